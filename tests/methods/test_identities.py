import numpy as np

from rtbss.methods.auto.identities import Identities
from tests.support.speech import speech

RATE = 16000


def turns(*spans, seconds=20):
    """A column for each (voice, from, to)."""
    sources = np.zeros((seconds * RATE, len(spans)), np.float32)
    for column, (voice, start, stop) in enumerate(spans):
        sources[start * RATE : stop * RATE, column] = speech(voice, seconds, RATE)[start * RATE : stop * RATE]
    return sources, sources.sum(1)


def test_a_talker_who_goes_on_from_another_place_keeps_the_output():
    chunk = turns((0, 0, 10), (1, 0, 10), (1, 10, 20), (0, 10, 20))
    assert Identities(RATE).name((3, 4, 7, 9), *chunk, 0) == [1, 2, 2, 1]


def test_another_voice_or_one_that_speaks_at_the_same_time_gets_its_own():
    assert Identities(RATE).name((1, 2), *turns((0, 0, 10), (1, 10, 20)), 0) == [1, 2]
    assert Identities(RATE).name((1, 2), *turns((0, 0, 20), (0, 10, 20)), 0) == [1, 2]


def test_the_two_part_when_the_first_speaks_again():
    identities = Identities(RATE)
    assert identities.name((1, 2), *turns((0, 0, 10), (0, 10, 20)), 0) == [1, 1]
    assert identities.name((2,), *turns((0, 0, 20)), 20 * RATE) == [1]
    assert identities.name((1, 2), *turns((0, 0, 20), (0, 5, 15)), 40 * RATE) == [1, 2]


def test_a_walker_whom_the_engine_took_for_two_is_one():
    chunk = turns((0, 0, 20), (0, 10, 20), (1, 10, 20))
    assert Identities(RATE).name((1, 2, 3), *chunk, 0, offshoots={(2, 1), (3, 1)}) == [1, 1, 2]
