"""Faults of single channels in a file: each is named, and left out or corrected."""

from functools import cache

import numpy as np
import pytest

import rtbss
from rtbss.dsp.reader import Reader
from rtbss.methods.runner.channels import examine
from rtbss.settings import Settings
from tests.support.measures import gains, si_sdr
from tests.support.scenes import scene
from tests.support.wiring import from_then_on, hiss, late, rotated_hat, timecode

RATE = 16000
ROOM = scene(seconds=12)


def examined(audio, **settings):
    return examine(Reader.of(np.asarray(audio, np.float32), RATE), Settings(**settings))


def kinds(examination):
    return [(finding.kind, finding.channels) for finding in examination.findings]


@cache
def clean_gain():
    return gains(ROOM.mix, ROOM.references, rtbss.separate(ROOM.mix, RATE).sources).mean()


@pytest.mark.parametrize(
    "room",
    [{}, {"talkers": 1}, {"array": 2, "rt60": 0.6}, {"array": "uma16", "seconds": 4}, {"snr": 0}, {"walk": 90}],
    ids=str,
)
def test_a_sound_array_has_no_findings_and_keeps_its_samples(room):
    room = scene(**room)
    for array in None, room.mics:
        examination = examined(room.mix, array=array)
        assert (examination.findings, examination.close) == ((), False)
        assert np.array_equal(examination.audio.whole(), room.mix)


@pytest.mark.parametrize("make", [hiss, timecode])
@pytest.mark.parametrize("place", [0, 3])
def test_a_channel_that_is_no_microphone_is_left_out(make, place):
    examination = examined(np.insert(ROOM.mix, place, make(len(ROOM.mix)), axis=1))
    assert kinds(examination) == [("noise", (place + 1,))]
    assert np.array_equal(examination.audio.whole(), ROOM.mix)


@pytest.mark.parametrize("channel", [0, 2])
@pytest.mark.parametrize("start", [0, 5.3])
def test_an_inverted_channel_is_put_right(channel, start):
    examination = examined(from_then_on(ROOM.mix, start, ROOM.mix * np.where(np.arange(4) == channel, -1, 1)))
    assert kinds(examination) == [("inverted", (channel + 1,))]
    assert si_sdr(ROOM.mix, examination.audio.whole()).min() > 30


@pytest.mark.parametrize(("channels", "ms"), [((2, 3), 3), ((1,), 20), ((3,), -2)])
def test_a_fixed_delay_is_found_to_within_the_arrays_own(channels, ms):
    examination = examined(late(ROOM.mix, channels, 16 * ms))
    assert kinds(examination) == [("late", tuple(n + 1 for n in channels))]
    mended = examination.audio.whole()[:, channels[0]]
    assert any(np.array_equal(np.roll(mended, n)[999:-999], ROOM.mix[999:-999, channels[0]]) for n in range(-3, 4))


def test_a_slip_is_undone_to_the_sample():
    examination = examined(from_then_on(ROOM.mix, 6.4, late(ROOM.mix, (2, 3), 77)))
    assert kinds(examination) == [("late", (3, 4))]
    assert np.mean((examination.audio.whole() != ROOM.mix).any(1)) < 0.02


@pytest.mark.parametrize(
    ("channel", "start", "stop", "level"), [(0, 5, 12, 0), (0, 3.2, 6.1, 0.02), (0, 0, 3, 1e-5), (2, 7, 7.3, 0)]
)
def test_a_microphone_that_drops_out_costs_under_2_db(channel, start, stop, level):
    audio, span = ROOM.mix.copy(), slice(int(start * RATE), int(stop * RATE))
    audio[span, channel] = level / 0.01 * hiss(span.stop - span.start)
    result = rtbss.separate(audio, RATE)
    assert [note.split(" is ")[0] for note in result.notes] == [f"channel {channel + 1}"]
    assert result.microphones == (1, 1)
    assert gains(ROOM.mix, ROOM.references, result.sources).mean() > clean_gain() - 2


def test_when_the_first_of_two_microphones_dies_the_speech_goes_on():
    audio = from_then_on(ROOM.mix[:, ::2], 6, ROOM.mix[:, ::2] * [0, 1])
    later = rtbss.separate(audio, RATE).sources.sum(1)[7 * RATE :]
    assert si_sdr(ROOM.mix[7 * RATE :, 0], later) > 4
    assert np.sum(later**2) > np.sum(ROOM.mix[7 * RATE :, 0] ** 2) / 2


def test_a_microphone_that_is_gone_for_long_is_left_out_where_enough_remain():
    examination = examined(from_then_on(ROOM.mix, 5, ROOM.mix * [1, 1, 0, 1]))
    assert (kinds(examination), examination.microphones) == ([("dead", (3,))], (1, 2, 4))


@pytest.mark.parametrize("turn", [1, 4, 7])
def test_a_rotated_hat_is_put_in_order(turn):
    room, audio = rotated_hat(turn)
    examination = examined(audio, array="respeaker-hat6")
    assert [finding.kind for finding in examination.findings] == ["order"]
    assert np.array_equal(examination.audio.whole(), room.mix)
    assert np.array_equal(examination.positions, room.mics)


def test_channels_that_do_not_fit_the_geometry_are_separated_without_directions():
    result = rtbss.separate(ROOM.mix[:, [0, 2, 1, 3]], RATE, array="respeaker-usb")
    assert "do not fit the array's positions" in result.notes[0]
    assert {source.azimuth for snapshot in result.tracks for source in snapshot.sources} == {None}
    assert gains(ROOM.mix, ROOM.references, result.sources).mean() > clean_gain() - 2


@pytest.mark.parametrize("scale", [100, 1000, 39.37])
def test_a_geometry_in_other_units_is_refused(scale):
    with pytest.raises(rtbss.InputError, match="in metres"):
        rtbss.separate(ROOM.mix, RATE, array=ROOM.mics * scale)
