import numpy as np
import pytest

from rtbss.dsp.leveller import TARGET_DB
from rtbss.live.outputs.focus import FocusMixer
from rtbss.live.status import Controls
from rtbss.results import Piece, Snapshot, SourceState
from tests.support.measures import si_sdr
from tests.support.scenes import scene

RATE, HOP = 16000, 250


def mixed(audio, active=lambda time: True, focus=lambda time: 7):
    """`audio` is (samples, 2), of the sources 4 and 7."""
    mixer, blocks = FocusMixer(RATE, 2), []
    for start in range(0, len(audio), HOP):
        time, block = start / RATE, audio[start : start + HOP].astype(np.float32)
        snapshot = Snapshot(time, (SourceState(4, 1, 1.0), SourceState(7, 2, float(active(time)))))
        piece = Piece(start, (4, 7), block, block[:, 0], None, () if start % 4000 else (snapshot,))
        blocks.append(mixer.process(piece, Controls(focus=focus(time))))
    return np.vstack(blocks)[:, 0]


def level(audio):
    return 10 * np.log10(np.mean(audio**2))


@pytest.fixture(scope="module")
def voices():
    references = scene().references[RATE:]
    return np.tile(references / np.sqrt(np.mean(references**2, 0)), (4, 1))  # at 0 dB


@pytest.mark.parametrize("db", [-50, -35, -15])
def test_a_quiet_or_a_loud_voice_comes_out_at_one_level_and_alone(voices, db):
    out = mixed(voices * 10 ** (db / 20))[4 * RATE :]
    assert level(out) == pytest.approx(TARGET_DB, abs=2.5)
    assert si_sdr(voices[4 * RATE :, 1], out) > 15


def test_the_level_holds_when_the_talker_leans_back(voices):
    out = mixed(voices * np.where(np.arange(len(voices)) < 7 * RATE, 0.03, 0.01)[:, None])
    assert level(out[21 * RATE :]) == pytest.approx(TARGET_DB, abs=2.5)


def test_the_gain_does_not_rise_on_what_leaks_through_a_long_pause(voices):
    audio = np.vstack([0.03 * voices[: 7 * RATE], np.tile(0.0005 * voices, (3, 1))])
    out = mixed(audio, active=lambda time: time < 7.5)
    assert level(out[-7 * RATE :]) - level(out[: 7 * RATE]) < -33


def test_the_focus_moves_without_a_click_and_none_is_silence():
    out = mixed(np.full((3 * RATE, 2), [-0.05, 0.05]), focus=lambda time: (7, 4, None)[int(time)])
    assert out[[RATE - 1, 2 * RATE - 1, -1]] == pytest.approx([0.05, -0.05, 0], abs=0.01)
    assert np.abs(np.diff(out)).max() < 0.001


def test_a_focused_engine_is_heard_before_it_has_an_id():
    audio = np.full((HOP, 1), 0.05, np.float32)
    mixer, piece = FocusMixer(RATE, 1, focused=True), Piece(0, (0,), audio, audio[:, 0])
    assert [mixer.process(piece, Controls(focus=1)) for _ in range(3)][-1] == pytest.approx(0.05)
