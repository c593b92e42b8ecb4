import numpy as np
import pytest

from rtbss.stream.dereverb import Dereverberator
from tests.support.echoes import reverberant
from tests.support.measures import si_sdr


def run(mix, rate=16000, hop=128, learning=lambda start: True):
    block, out = Dereverberator(rate, mix.shape[1], hop), []
    for start in range(0, len(mix) - hop + 1, hop):
        out.append(block.process(mix[start : start + hop].T, learning(start)))
    return np.hstack(out).T


def gain(mix, early, out, seconds=4, rate=16000):
    last = slice(len(out) - seconds * rate, len(out))
    return si_sdr(early[last], out[last, 0]) - si_sdr(early[last], mix[last, 0])


@pytest.mark.parametrize("rate, channels, hop", [(16000, 4, 128), (8000, 2, 16), (44100, 3, 353), (16000, 16, 1000)])
def test_it_removes_late_reverberation_and_adds_no_delay(rate, channels, hop):
    mix, early = reverberant(channels, 10, rate)
    assert gain(mix, early, run(mix, rate, hop), rate=rate) > 3


def test_no_output_depends_on_a_later_input():
    mix = reverberant(2, 3)[0]
    changed = mix.copy()
    changed[32_050:] *= -1
    np.testing.assert_array_equal(run(mix)[:32_050], run(changed)[:32_050])


def test_neither_the_hop_nor_the_level_matters():
    mix = reverberant(2, 4)[0]
    out = run(mix)
    np.testing.assert_array_equal(run(mix, hop=50), out)
    assert si_sdr(out, run(mix * 1e-4)).min() > 50


def test_digital_silence_comes_out_silent_and_the_room_is_remembered():
    mix, early = reverberant(4, 10)
    paused = np.concatenate([mix, np.zeros((30 * 16000, 4), np.float32), mix[:32_000]])
    out = run(paused)
    assert not out[len(mix) : -32_000].any()
    assert gain(mix[:32_000], early[:32_000], out[-32_000:], seconds=2) > 3


def test_a_dead_and_a_copied_microphone_do_no_harm():
    mix, early = reverberant(2, 10)
    assert gain(mix, early, run(np.column_stack([mix, mix[:, 0], 0 * mix[:, 0]]))) > 3


def test_without_learning_the_filters_stand_still():
    mix, early = reverberant(4, 10)
    np.testing.assert_array_equal(run(mix[:32_000], learning=lambda start: False), mix[:32_000])
    assert gain(mix, early, run(mix, learning=lambda start: start < 6 * 16000)) > 3
