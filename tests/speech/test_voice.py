import itertools

import numpy as np
import pytest

from rtbss.speech.voice import Voice
from tests.support.speech import speech


def test_halves_of_one_voice_are_likely_one_person_and_two_voices_are_not():
    halves = [[Voice.of(half, 16000) for half in np.split(speech(number, 20), 2)] for number in range(3)]
    for a, b in itertools.product(range(3), repeat=2):
        assert (halves[a][0].odds(halves[b][1]) > 2) == (a == b)


@pytest.mark.parametrize(("rate", "gain"), [(16000, 1e-4), (44100, 1), (48000, 3)])
def test_rate_and_level_do_not_matter(rate, gain):
    assert Voice.of(gain * speech(0, 10, rate), rate).similarity(Voice.of(speech(0, 10), 16000)) > 0.97


def test_silence_says_nothing():
    assert Voice.of(np.zeros(16000, np.float32), 16000).odds(Voice.of(speech(0, 5), 16000)) == 0
