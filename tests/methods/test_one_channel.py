from functools import cache

import numpy as np
import pytest
import soundfile as sf
import soxr

import rtbss
from rtbss.errors import InputError
from rtbss.methods import bgs_nmf, nmf
from rtbss.methods.common.drums import drum_share
from tests.support import command
from tests.support.measures import gains, si_sdr
from tests.support.speech import speech

RATE = 16000


@cache
def band(seconds=6, seed=0):
    """(samples, 2) at equal level: drums of noise, and a tune of plucked notes."""
    random, clock = np.random.default_rng(seed), np.arange(RATE) / RATE
    noise = np.random.default_rng(9).normal(size=(2, RATE))
    kit = noise[0] * np.exp(-clock / 0.02), np.convolve(noise[1], np.ones(12) / 3, "same") * np.exp(-clock / 0.06)
    parts = np.zeros((2, (seconds + 1) * RATE))
    for beat, at in enumerate(range(0, seconds * RATE, RATE // 4)):
        parts[0, at : at + RATE] += kit[random.integers(2)]
        if beat % 3 == 0:
            hertz = 220 * 2 ** (random.choice([0, 3, 5, 7, 10]) / 12)
            note = sum(np.sin(2 * np.pi * n * hertz * clock) / n for n in range(1, 7))
            parts[1, at : at + RATE] += note * np.minimum(clock / 0.02, 1 - clock)
    parts = parts[:, : seconds * RATE].T
    return (0.05 * parts / parts.std(0)).astype(np.float32)


def mono(parts):
    return parts.sum(1, keepdims=True)


def test_bgs_nmf_writes_rhythm_first_and_harmony_second():
    result = rtbss.separate(mono(band()), RATE, "bgs-nmf")
    assert si_sdr(band(), result.sources).min() > 8
    assert si_sdr(mono(band())[:, 0], result.sources.sum(1)) > 60


@pytest.mark.parametrize(("rate", "frame_ms"), [(8000, 93), (48000, 93), (16000, 46)])
def test_bgs_nmf_tells_a_kick_drum_from_the_bass_notes_that_it_strikes_with(rate, frame_ms):
    random, clock = np.random.default_rng(0), np.arange(rate // 2) / rate
    kick = np.sin(2 * np.pi * (50 * clock - 3 * np.exp(-clock / 0.03))) * np.exp(-clock / 0.06)
    pitches = 55 * 2 ** (random.choice([0, 3, 5, 7, 10], 12) / 12)
    notes = [sum(np.sin(2 * np.pi * n * hertz * clock) / n for n in range(1, 5)) for hertz in pitches]
    parts = np.column_stack([np.tile(kick, 12), np.ravel(notes * np.minimum(clock / 0.01, 1 - 2 * clock))])
    parts = (0.05 * parts / parts.std(0)).astype(np.float32)
    assert si_sdr(parts, bgs_nmf.separate(mono(parts), rate, frame_ms=frame_ms).sources).min() > 5


def test_the_share_of_drums_does_not_depend_on_where_a_long_file_is_cut():
    audio, hop, hertz = np.tile(mono(band()), (5, 1)), 384, np.arange(0, 8000, 100.0)
    times = np.arange(900, 1100) * hop / RATE
    later = drum_share(audio[600 * hop :], RATE, times - 600 * hop / RATE, hertz)
    np.testing.assert_allclose(drum_share(audio, RATE, times, hertz), later, atol=0.01)


@pytest.mark.parametrize(
    "options",
    [
        *({"divergence": name} for name in ("kl", "is", "ls", "alpha", "convex")),
        *(
            {"divergence": "ls", "penalty": name, "bases_sparsity": 1, "activation_sparsity": 1}
            for name in ("abs", "linear", "entropy")
        ),
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_nmf_groups_drums_and_notes_blindly(options):
    assert gains(mono(band()), band(), nmf.separate(mono(band()), RATE, **options).sources).min() > 4


def test_examples_set_the_order_and_one_is_enough():
    parts = np.column_stack([band()[:, 1], speech(0, 6)])
    examples = [band(seed=1)[:, 1], speech(0, 8, start=6)]
    for given in examples, examples[:1]:
        assert si_sdr(parts, rtbss.separate(mono(parts), RATE, "nmf", examples=given).sources).min() > 6


@pytest.mark.parametrize("method", [nmf, bgs_nmf])
def test_level_silence_and_panning_do_not_matter_and_results_repeat(method):
    parts = np.pad(band() * 1e-4, [(3 * RATE, 0), (0, 0)])
    mix = parts @ np.float32([[1, -0.8], [0.7, 1]])
    result = method.separate(mix, RATE, images=True)
    assert gains(mix[:, 1:], parts, result.images[:, :, 1]).min() > 4
    assert not result.sources[: 2 * RATE].any()
    np.testing.assert_array_equal(result.sources, method.separate(mix, RATE).sources)


def test_the_command_reads_examples_at_another_rate_and_draws_the_factors(tmp_path):
    sf.write(tmp_path / "mix.wav", mono(band(3)), RATE)
    for name, part in zip(("drums", "tune"), band(seed=1).T, strict=True):
        sf.write(tmp_path / f"{name}.wav", soxr.resample(part, RATE, 44100), 44100)
    examples = "--examples", tmp_path / "tune.wav", "--examples", tmp_path / "drums.wav"
    done = command.rtbss(
        "separate", tmp_path / "mix.wav", "-o", tmp_path / "out", "--method", "nmf", *examples, "--plot"
    )
    assert done.code == 0
    assert si_sdr(band(3)[:, ::-1], command.read_sources(tmp_path / "out")).min() > 8


@pytest.mark.parametrize(
    "method, options, cause",
    [
        ("nmf", {"bases_sparsity": 1}, "--divergence ls"),
        ("nmf", {"examples": [np.zeros(RATE)]}, "example 1 is silent"),
        ("nmf", {"examples": ["absent.wav"]}, "absent.wav"),
        ("nmf", {"examples": [np.ones(RATE)] * 3, "sources": 2}, "3 examples for 2 sources"),
        ("bgs-nmf", {"sources": 3}, "two sources"),
    ],
)
def test_bad_options_are_named(method, options, cause):
    with pytest.raises(InputError, match=cause):
        rtbss.separate(mono(band(3)), RATE, method, **options)
