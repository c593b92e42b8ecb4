from dataclasses import replace

import numpy as np
import pytest

from rtbss.meeting.utterances import Merge, Start, Utterance, UtteranceFinder
from rtbss.results import Piece, Snapshot, SourceState
from tests.support.speech import speech

RATE = 16000


def engine_output(turns, seconds, born=None, merges=None, kinds=None):
    """One piece, as a perfect engine would give it. An id has no output until it is `born`; `merges` are by time."""
    clock = np.arange(seconds * RATE) / RATE
    gates = [np.any([(clock >= start) & (clock < stop) for start, stop in own], axis=0) for own in turns.values()]
    voices = np.column_stack([speech(n, seconds, start=0.5) * gate for n, gate in enumerate(gates)])
    born = dict.fromkeys(turns, 0) | (born or {})
    snapshots = tuple(
        Snapshot(
            time,
            tuple(
                SourceState(
                    id,
                    1,
                    float(any(a < time < b + 0.25 for a, b in own)),
                    10.0 * id,
                    kind=(kinds or {}).get(id, "speech"),
                )
                for id, own in turns.items()
                if time >= born[id]
            ),
            merges=(merges or {}).get(time, ()),
        )
        for time in np.arange(1, 4 * seconds + 1) / 4
    )
    reference = voices.sum(1) + np.random.default_rng(0).normal(0, 1e-4, len(clock)).astype(np.float32)
    return Piece(0, tuple(turns), voices, reference, None, snapshots), born


def events_of(whole, born, block=128, delay=512):
    """Each event, with the time at which it came. Snapshots run ahead of the audio by `delay` samples."""
    finder, events = UtteranceFinder(RATE), []
    for start in range(0, whole.stop, block):
        piece = whole.cut(start, start + block)
        ids = tuple(id * (born[id] * RATE <= start) for id in whole.ids)
        due = tuple(s for s in whole.snapshots if (start > 0) * (start + delay) < s.time * RATE <= piece.stop + delay)
        events += [(piece.stop / RATE, event) for event in finder.feed(replace(piece, ids=ids, snapshots=due))]
    return events + [(whole.stop / RATE, event) for event in finder.finish()]


def test_starts_come_at_once_and_utterances_have_their_audio():
    whole, born = engine_output({1: [(1.03, 3), (3.4, 4), (7.01, 9)], 2: [(3.52, 6)]}, 9)
    events = events_of(whole, born)
    starts = [(when, event) for when, event in events if isinstance(event, Start)]
    assert [event.id for _, event in starts] == [1, 2, 1]
    assert all(0 < when - true < 0.2 for (when, _), true in zip(starts, (1.03, 3.52, 7.01), strict=True))
    said = [event for _, event in events if isinstance(event, Utterance)]
    assert [(each.id, each.azimuth) for each in said] == [(1, 10), (2, 20), (1, 10)]
    assert [each.start for each in said] == [event.time for _, event in starts]
    assert np.allclose([(each.start, each.end) for each in said], [(1.03, 4), (3.52, 6), (7.01, 9)], atol=0.1)
    for each in said:
        first = round(each.audio_start * RATE)
        assert each.start - each.audio_start == pytest.approx(0.25)
        assert (each.audio == whole.audio[first : first + len(each.audio), each.id - 1]).all()
    assert sum(np.square(each.audio).sum() for each in said) == pytest.approx(np.square(whole.audio).sum())


def test_events_depend_on_neither_the_blocks_nor_the_engines_delay():
    whole, born = engine_output({1: [(0, 2), (4, 5)], 2: [(1, 4.5)]}, 6)
    runs = [[event.as_json() for _, event in events_of(whole, born, *way)] for way in [(), (777, 0), (16000, 32000)]]
    assert runs[0] == runs[1] == runs[2] and len(runs[0]) == 6


def test_a_newcomer_has_the_words_from_before_their_output():
    whole, born = engine_output({1: [(2, 5)]}, 6, born={1: 2.75})
    _, (_, said) = events_of(whole, born)
    assert said.start == pytest.approx(2, abs=0.1)
    assert np.square(said.audio).sum() == pytest.approx(np.square(whole.audio).sum(), rel=0.001)


def test_an_utterance_goes_on_through_a_merge():
    whole, born = engine_output({4: [(3, 4.25)], 2: [(0, 1), (4.25, 6)]}, 7, merges={4.25: ((4, 2),)})
    whole = replace(
        whole, snapshots=tuple(s if s.time < 4.25 else replace(s, sources=s.sources[1:]) for s in whole.snapshots)
    )
    *_, start, merge, said = (event for _, event in events_of(whole, born))
    assert (start.id, merge, said.id, said.start) == (4, Merge(4, 2, 4.25), 2, start.time)
    assert np.square(said.audio).sum() == pytest.approx(np.square(whole.audio[2 * RATE :]).sum(), rel=0.001)


def test_endless_speech_is_cut_with_nothing_lost_and_sounds_are_no_utterances():
    whole, born = engine_output({1: [(1, 60)], 2: [(1, 9)]}, 60, kinds={2: "sound"})
    said = [event for _, event in events_of(whole, born, 4000) if isinstance(event, Utterance)]
    assert [each.id for each in said] == [1, 1, 1] and max(len(each.audio) for each in said) < 30 * RATE
    assert (np.concatenate([each.audio for each in said]) == whole.audio[round(said[0].audio_start * RATE) :, 0]).all()
