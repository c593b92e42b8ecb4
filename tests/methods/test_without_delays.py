"""`auto` on what is no array: a microphone each, coincident microphones, and lossy stereo."""

import json

import numpy as np
import pytest
import soundfile as sf

import rtbss
from rtbss.dsp.reader import Reader
from rtbss.methods.common.panning import pan_positions
from tests.support import command
from tests.support.measures import gains, si_sdr
from tests.support.rooms import RATE, coincident, in_turns, lapels
from tests.support.scenes import scene
from tests.support.speech import talkers


def noisy(images):
    return images.sum(1) + 3e-4 * np.random.default_rng(0).standard_normal(images[:, 0].shape, np.float32)


def error_db(wanted, found):
    """Unlike SI-SDR, it counts a wrong level."""
    return 10 * np.log10(np.sum((found - wanted) ** 2, 0) / np.sum(wanted**2, 0))


@pytest.mark.parametrize(
    ("people", "microphones", "turns", "levels"),
    [(2, 2, False, (1, 1)), (3, 3, True, (1, 0.3, 2)), (2, 3, True, (1, 1, 1))],
)
def test_each_talker_is_written_as_their_lapel_hears_them_without_the_bleed(people, microphones, turns, levels):
    images = lapels(people, microphones, turns) * np.float32(levels)
    audio, wanted = noisy(images), images[:, range(people), range(people)]
    result = rtbss.separate(audio, RATE)
    assert result.microphones == tuple(range(1, people + 1))
    assert (error_db(wanted, result.sources) < error_db(wanted, audio[:, :people]) - 6).all()


def test_a_talker_keeps_their_voice_through_chunks_in_which_the_others_are_silent():
    both = lapels(2, 2, True)
    images = np.vstack([both, both * np.float32([[0], [1]]), both * np.float32([[0], [1]])])
    sources = rtbss.separate(noisy(images), RATE, chunk_seconds=10).sources[20 * RATE :]
    assert error_db(images[20 * RATE :, 1, 1], sources[:, 1]) < -25
    assert np.sum(sources[:, 0] ** 2) < 0.1 * np.sum(images[20 * RATE :, 1, 0] ** 2)


@pytest.mark.parametrize("form", ["at once", "in turns", "one quiet word"])
def test_both_sides_of_a_call_come_out_whole(tmp_path, form):
    voices = talkers(2, 12) if form == "at once" else in_turns(talkers(2, 12))
    if form == "one quiet word":
        voices = voices * np.float32([1, 0.05]) * np.column_stack([np.ones(12 * RATE), np.arange(12 * RATE) < 4 * RATE])
    sf.write(tmp_path / "call.wav", voices, RATE, "FLOAT")
    outcome = command.rtbss("separate", tmp_path / "call.wav", "-o", tmp_path / "out")
    assert "dead" not in outcome.err
    assert (error_db(voices, command.read_sources(tmp_path / "out")) < -28).all()
    run = json.loads((tmp_path / "out" / "run.json").read_text())
    assert run["microphones"] == {"source1.wav": 1, "source2.wav": 2}
    assert np.sum(sf.read(tmp_path / "out" / "residual.wav")[0] ** 2) < 0.01 * np.sum(voices**2)
    assert len({line.split()[7] for line in (tmp_path / "out" / "turns.rttm").read_text().splitlines()}) == 2


@pytest.mark.parametrize(
    ("kind", "azimuths"), [("xy", (50, 130)), ("xy", (30, 90, 150)), ("mid-side", (40, 130)), ("ambisonic", (40, 200))]
)
def test_coincident_microphones_are_no_panned_mix_and_are_separated(kind, azimuths):
    images = coincident(kind, azimuths)
    audio = noisy(images)
    assert not len(pan_positions(Reader.of(audio, RATE)))
    result = rtbss.separate(audio, RATE)
    assert result.sources.shape[1] == len(azimuths)
    found, peer = (
        gains(audio, images[:, :, 0], one.sources).mean() for one in (result, rtbss.separate(audio, RATE, "auxiva"))
    )
    assert found > max(6, peer - 2)


def test_coincident_talkers_keep_their_outputs_from_chunk_to_chunk():
    both = coincident("xy", (50, 130))
    images = np.vstack([both, both * np.float32([[0], [1]]), both * np.float32([[0], [1]]), both])
    audio = noisy(images)
    assert gains(audio, images[:, :, 0], rtbss.separate(audio, RATE, chunk_seconds=10).sources).min() > 8


def test_stereo_whose_treble_has_lost_its_phases_is_no_panned_mix(tmp_path):
    room = scene(array=2, azimuths=(30, 150))
    shadow = np.minimum(np.linspace(0, 8, len(room.mix) // 2 + 1), 1)[:, None, None] * [[0, 0.7], [0.7, 0]]  # of a head
    images = np.fft.irfft(np.fft.rfft(room.images, axis=0) * (1 - shadow), axis=0)
    sf.write(tmp_path / "a.ogg", images.sum(1), RATE, compression_level=0.8)
    audio = sf.read(tmp_path / "a.ogg", dtype="float32")[0]
    result = rtbss.separate(audio, RATE)
    assert not any("panned" in note for note in result.notes)
    wanted = images[:, :, 0]
    assert (
        si_sdr(wanted[:, :, None], result.sources[:, None]).max(1).mean() > si_sdr(wanted, audio[:, [0, 0]]).mean() + 3
    )


def test_a_line_beside_an_array_is_a_source_of_its_own_and_spoils_nothing():
    room, far_end = scene(), in_turns(talkers(3, 8), 1)[:, 2]
    result = rtbss.separate(np.column_stack([room.mix, far_end]), RATE)
    assert result.microphones == (5, 1, 1)
    assert np.array_equal(result.sources[:, 0], far_end)
    assert np.array_equal(result.sources[:, 1:], rtbss.separate(room.mix, RATE).sources)
    active = np.array([snapshot.sources[0].activity for snapshot in result.tracks])
    assert 0.2 < active.mean() < 0.5


def test_a_long_single_channel_comes_out_whole(monkeypatch):
    monkeypatch.setattr("rtbss.methods.auto._LONGEST_BY_TIMBRE", 5)
    voice = talkers(1, 25)
    assert error_db(voice, rtbss.separate(voice, RATE, chunk_seconds=10).sources) < -60
