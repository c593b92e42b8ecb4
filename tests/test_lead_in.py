import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rtbss.lead_in import LeadIns
from rtbss.results import Piece

RATE = 100


def through(stretches):
    """Pieces of 0.1 s, from (how many, the second slot's id, its level). Returns its ids and levels afterwards."""
    lead_ins, done = LeadIns(RATE), []
    for n, (id, level) in enumerate(each[1:] for each in stretches for _ in range(each[0])):
        done += lead_ins.feed(Piece(10 * n, (1, id), np.tile([0.5, level], (10, 1)), np.zeros(10)))
    done += lead_ins.finish()
    assert [piece.start for piece in done] == list(range(0, 10 * sum(each[0] for each in stretches), 10))
    assert all((piece.audio[:, 0] == 0.5).all() and piece.ids[0] == 1 for piece in done)
    return [(piece.ids[1], piece.audio[0, 1]) for piece in done]


def test_a_first_word_gets_the_id_that_follows_it():
    assert (
        through([(2, 0, 0), (3, 0, 1), (1, 0, 0), (2, 7, 1)]) == [(0, 0)] * 2 + [(7, 1)] * 3 + [(7, 0)] + [(7, 1)] * 2
    )


def test_a_sound_that_comes_to_nothing_is_taken_off_its_slot():
    assert through([(2, 0, 1), (6, 0, 0), (1, 7, 1)]) == [(0, 0)] * 8 + [(7, 1)]


def test_no_more_than_a_second_and_a_half_is_held_back():
    assert through([(40, 0, 1), (1, 7, 1)]) == [(0, 0)] * 24 + [(7, 1)] * 17


@given(st.lists(st.tuples(st.integers(1, 20), st.sampled_from([0, 0, 2]), st.sampled_from([0, 1])), max_size=8))
def test_a_slot_with_no_id_ends_up_silent(stretches):
    assert (0, 1) not in through(stretches)
