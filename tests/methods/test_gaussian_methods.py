import numpy as np
import pytest

from rtbss.errors import InputError
from rtbss.methods import fasst, fastmnmf, mnmf
from tests.support.measures import gains, match, si_sdr
from tests.support.scenes import scene
from tests.support.speech import talkers

QUICK = {"frame_ms": 128, "iterations": 10}
METHODS = pytest.mark.parametrize("method", [fasst, mnmf, fastmnmf], ids=lambda module: module.__name__)


def gain(method, room, **options):
    result = method.separate(room.mix, room.rate, sources=room.references.shape[1], **QUICK | options)
    return gains(room.mix, room.references, result.sources).mean()


@pytest.mark.parametrize(
    ("method", "options", "least"),
    [
        (fastmnmf, {}, 12),
        (fastmnmf, {"shared_gains": False, "background": False}, 12),
        (mnmf, {"bases": 8}, 12),
        (fasst, {"rank": "1"}, 8),
    ],
)
def test_two_talkers_at_four_microphones(method, options, least):
    assert gain(method, scene(), **options) > least


@pytest.mark.parametrize(
    ("method", "options", "least"),
    [
        (fastmnmf, {}, 6),
        (mnmf, {"cluster_bases": False}, 6),
        (fasst, {}, 7),
        (fasst, {"preset": "music"}, 6),
        (fasst, {"spectral": "free", "temporal": "free", "filters": 0, "uncertainty": "variational", "rank": "1"}, 5),
    ],
)
def test_three_talkers_at_two_microphones(method, options, least):
    assert gain(method, scene(3, array=2), **options) > least


@pytest.mark.parametrize("method", [mnmf, fastmnmf])
def test_a_random_start_separates_sources_that_fit_the_model(method):
    random = np.random.default_rng(0)
    sources = 0.1 * random.normal(size=(48000, 2)) * random.random((30, 2)).repeat(1600, 0) ** 3
    mix = np.column_stack([sources.sum(1), np.roll(sources[:, 0], 2) + np.roll(sources[:, 1], -3)])
    options = {"start": "random", "bases": 1, "iterations": 60, "frame_ms": 32}
    assert gains(mix, sources, method.separate(mix.astype(np.float32), 16000, sources=2, **options).sources).min() > 10


@METHODS
def test_level_and_digital_silence_do_not_matter_and_images_add_up(method):
    room = scene(array=2)
    gap = 65536
    mix = np.pad(room.mix, [(gap, 0), (0, 0)]) * np.float32(1e-3)
    result = method.separate(mix, room.rate, sources=2, images=True, **QUICK)
    assert not result.sources[: gap - 4000].any()
    assert gains(room.mix, room.references, result.sources[gap:]).mean() > gain(method, room) - 1
    assert si_sdr(mix, result.images.sum(1)).min() > 40


@METHODS
def test_many_iterations_on_a_mix_with_no_noise_or_room_stay_sound(method):
    sources = talkers(2, 1.5)
    mix = (sources @ [[1, 0.3], [1, 1]]).astype(np.float32)
    options = {"frame_ms": 16, "iterations": 400, "bases": 8} | ({"preset": "music"} if method is fasst else {})
    assert gains(mix, sources, method.separate(mix, 16000, sources=2, **options).sources).min() > 15


@METHODS
@pytest.mark.parametrize("kind", ["silence", "a few samples", "one tone"])
def test_degenerate_input_gives_finite_output(method, kind):
    tone = np.sin(np.arange(8000)[:, None] * 0.3) * [1, 0.5]
    audio = {"silence": 0 * tone, "a few samples": tone[:5], "one tone": tone}[kind].astype(np.float32)
    sources = method.separate(audio, 16000, sources=2, **QUICK).sources
    np.testing.assert_allclose(sources.sum(1), audio[:, 0], atol=0.05)


@METHODS
def test_a_lone_talker_is_not_lost_to_the_background_even_when_low_passed(method):
    room = scene(1, 3)
    mix = np.fft.irfft(np.fft.rfft(room.mix, axis=0)[:6000], len(room.mix), axis=0).astype(np.float32)
    assert si_sdr(mix[:, :1], method.separate(mix, room.rate, sources=1, **QUICK).sources) > 15


@pytest.mark.parametrize("kind", ["wiener", "variational"])
def test_fasst_states_an_uncertainty_near_its_error(kind):
    room = scene(3, array=2)
    result = fasst.separate(room.mix, room.rate, sources=3, uncertainty=kind, **QUICK)
    error = np.mean((match(room.references, result.sources) - room.references) ** 2)
    assert -10 < 10 * np.log10(result.extras["uncertainty"].mean() / error) < 2


def test_fasst_takes_fixed_factors_from_a_file(tmp_path):
    room, options = scene(array=2), {"sources": 2, "preset": "music", **QUICK}
    bases = fasst.separate(room.mix, room.rate, **options).extras["excitation_W"]
    np.savez(tmp_path / "bases.npz", excitation_W=bases)
    again = fasst.separate(room.mix, room.rate, factors=tmp_path / "bases.npz", learn_excitation="G", **options)
    np.testing.assert_array_equal(again.extras["excitation_W"], bases)
    assert gains(room.mix, room.references, again.sources).mean() > 8
    with pytest.raises(InputError, match=r"excitation_W .* shape"):
        fasst.separate(room.mix, room.rate, factors=tmp_path / "bases.npz", bases=3, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"learn_filter": "X"}, "letters of WUGH"), ({"lowest_pitch": 500}, "above"), ({"factors": "absent"}, "absent")],
)
def test_fasst_names_a_bad_option(options, cause):
    with pytest.raises(InputError, match=cause):
        fasst.separate(scene(array=2).mix[:8000], 16000, sources=2, **options)


@pytest.mark.parametrize("method", [mnmf, fastmnmf, fasst])
def test_a_large_array_is_reduced_and_still_gives_images_at_every_microphone(method):
    room = scene(2, 4, 10, rate=8000)
    images = method.separate(room.mix, room.rate, sources=2, images=True, iterations=3, frame_ms=128).images
    order = np.argsort(-si_sdr(room.references[:, :1], images[:, :, 0]))
    assert si_sdr(room.images, images[:, order]).min() > 8
