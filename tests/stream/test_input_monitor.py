"""The live checks on the channels, by themselves."""

import numpy as np
import pytest

import rtbss
from rtbss.spatial.arrays import choose_microphones
from rtbss.stream.input_monitor import InputMonitor
from tests.support.measures import gains
from tests.support.rooms import coincident, lapels
from tests.support.scenes import scene
from tests.support.speech import talkers
from tests.support.wiring import from_then_on, hiss, late, rotated_hat, skewed, timecode

RATE, SEGMENT, HOP = 16000, 3840, 1280
ROOM = scene(seconds=12)


class Watched:
    """`audio` through a monitor, in blocks of `size`."""

    def __init__(self, audio, array=None, size=HOP):
        layout = choose_microphones(array, audio.shape[1])
        self.monitor = monitor = InputMonitor(RATE, layout, None, True)
        audio = np.ascontiguousarray(audio[: len(audio) // SEGMENT * SEGMENT], np.float32)
        samples, self.rows = np.zeros((len(layout.microphones + layout.playback), len(audio)), np.float32), []
        for start in range(0, len(audio), size):
            monitor.admit(audio[start : start + size], samples, start)
            if (start + size) % HOP == 0:
                monitor.watch(samples[:, start + size - HOP : start + size])
            if (start + size) % SEGMENT == 0:
                monitor.inspect(samples[:, start + size - SEGMENT : start + size])
                self.rows.append(monitor.rows)
        self.audio, self.warnings = samples.T, monitor.take_warnings()

    def rows_between(self, start, stop):
        return {tuple(rows) for rows in self.rows[int(start * RATE / SEGMENT) : int(stop * RATE / SEGMENT)]}

    def equals(self, clean, start, shift=0):
        span = slice(int(start * RATE), len(self.audio))
        return np.array_equal(self.audio[span, : clean.shape[1]], np.roll(clean, shift, 0)[span])


@pytest.mark.parametrize(
    "room", [{}, {"talkers": 1}, {"array": 2, "rt60": 0.6}, {"snr": 0}, {"walk": 90}, {"array": "uma8"}], ids=str
)
def test_a_sound_array_is_left_alone(room):
    room = scene(**room)
    for array in None, room.mics:
        watched = Watched(room.mix, array)
        assert (watched.warnings, watched.monitor.revision) == ((), 0)
        assert watched.equals(room.mix, 0)


def test_lapels_are_left_alone():
    watched = Watched(lapels(3, 3, True).sum(1))
    assert (watched.monitor.revision, watched.rows_between(0, 10)) == (0, {(0, 1, 2)})


@pytest.mark.parametrize("make", [hiss, timecode, lambda length: talkers(3, length / RATE)[:, 2]])
def test_a_channel_that_is_no_microphone_is_left_out_within_a_second(make):
    watched = Watched(np.column_stack([make(len(ROOM.mix)), ROOM.mix]))
    assert watched.rows_between(1, 12) == {(1, 2, 3, 4)}
    assert [line[:18] for line in watched.warnings] == ["left out channel 1"]


def test_a_processed_channel_is_left_out_and_not_taken_for_an_inverted_one():
    watched = Watched(skewed(ROOM.mix, [3]))
    assert (watched.rows_between(1.5, 12), watched.monitor.revision) == ({(0, 1, 2)}, 0)
    assert "processed" in watched.warnings[0]


def test_a_microphone_that_turns_to_hiss_is_left_out_and_taken_back():
    audio = ROOM.mix.copy()
    audio[4 * RATE : 8 * RATE, 1] = hiss(4 * RATE)
    watched = Watched(audio)
    assert watched.rows_between(0, 4) == watched.rows_between(9, 12) == {(0, 1, 2, 3)}
    assert watched.rows_between(4.8, 8) == {(0, 2, 3)}


@pytest.mark.parametrize(("start", "seconds"), [(0, 1), (5.1, 0.2), (5.3, 1)], ids=["first", "in speech", "in a pause"])
def test_an_inverted_channel_is_soon_put_right(start, seconds):
    watched = Watched(from_then_on(ROOM.mix, start, ROOM.mix * [-1, 1, 1, 1]))
    assert watched.equals(ROOM.mix, start + seconds)
    assert watched.monitor.restored == (start > 0)
    assert watched.warnings == ("channel 1 is inverted in polarity; that was corrected",)


def test_a_microphone_that_is_cut_off_is_left_out_at_once_and_taken_back_after_the_gap_has_passed():
    audio = ROOM.mix.copy()
    audio[SEGMENT * 20 + HOP : SEGMENT * 24, 2] = 0
    rows = Watched(audio).rows
    assert rows[19:21] == [[0, 1, 2, 3], [0, 1, 3]]
    assert rows[25:27] == [[0, 1, 3], [0, 1, 2, 3]]


def test_the_others_wait_for_channels_that_slip_whatever_the_block_size():
    audio = from_then_on(ROOM.mix, 5.3, late(ROOM.mix, (2, 3), 77))
    watched = Watched(audio)
    assert (watched.monitor.lag, watched.monitor.revision) == (77, 1)
    assert watched.equals(ROOM.mix, 6.5, 77)
    assert np.array_equal(Watched(audio, size=40).audio, watched.audio)


def test_a_slip_that_slips_back_leaves_no_lag():
    watched = Watched(from_then_on(late(ROOM.mix, (3,), 60), 6, ROOM.mix))
    assert watched.monitor.lag == 0
    assert watched.equals(ROOM.mix, 7.5)


@pytest.mark.parametrize("turn", [1, 4])
def test_a_rotated_hat_is_put_in_order(turn):
    room, audio = rotated_hat(turn)
    watched = Watched(audio, "respeaker-hat6")
    assert watched.equals(room.mix, 1)
    assert (watched.monitor.left_out, watched.monitor.geometry_fits) == ({}, True)
    assert watched.monitor.numbers == [(n + turn) % 8 + 1 for n in range(6)]


def test_channels_out_of_order_contradict_the_geometry():
    assert not Watched(ROOM.mix[:, [0, 2, 1, 3]], ROOM.mics).monitor.geometry_fits


@pytest.mark.parametrize(
    "make",
    [
        lambda: talkers(2, 8),
        lambda: talkers(2, 8) @ [[0.9, 0.3], [0.4, -0.8]],
        lambda: coincident("xy", (50, 130)).sum(1),
        lambda: coincident("ambisonic", (40, 200)).sum(1),
    ],
    ids=["call", "panned", "xy", "ambisonic"],
)
def test_it_says_when_there_are_no_delays_to_go_by(make):
    assert sum("no delays to go by" in line for line in Watched(make()).warnings) == 1


@pytest.mark.parametrize("spoil", [lambda mix: mix * np.float32([1, -1, 1, 1]), lambda mix: late(mix, (2, 3), 48)])
def test_the_engine_soon_separates_within_2_db_of_the_clean_input_and_in_step_with_it(spoil):
    """The clean input starts as late as the correction can: a first onset that is missed delays a talker's birth."""
    after_two_looks = ROOM.mix * (np.arange(len(ROOM.mix)) >= 2 * HOP)[:, None]
    clean, mended = (
        gains(ROOM.mix, ROOM.references, rtbss.separate(audio, RATE, "stream").sources, slice(3 * RATE, None)).mean()
        for audio in (after_two_looks, spoil(ROOM.mix))
    )
    assert mended > clean - 2


def test_an_inversion_in_mid_stream_costs_the_engine_under_2_db_and_adds_no_talker():
    clean, mended = (
        rtbss.separate(audio, RATE, "stream").sources
        for audio in (ROOM.mix, from_then_on(ROOM.mix, 5.1, ROOM.mix * [1, 1, 1, -1]))
    )
    assert mended.shape == clean.shape
    assert gains(ROOM.mix, ROOM.references, mended).mean() > gains(ROOM.mix, ROOM.references, clean).mean() - 2
