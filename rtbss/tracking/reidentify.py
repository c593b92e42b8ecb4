"""Gives a talker who has jumped to another place, or whose array was turned, their old output back.

A source is known by its place, so such a talker is first a newcomer. If another source fell silent just as the
newcomer began, stays silent, and had the same voice, the two are one. If two have moved at once through the same
angle, it was the array that turned, and their voices need not be waited for.
"""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rtbss.tracking.track import Source
from rtbss.tracking.voices import SAME_VOICE, Voice

_KEPT_SECONDS = 16.0
_GAP_SECONDS = (-0.6, 2.5)  # from the last arrival of one to the first of the other
_TRIAL_AGES = (2.0, 2.7, 3.5, 4.5, 7.0)  # seconds into the newcomer's life
_PIECE_SECONDS = 2.0  # of audio that is analysed in one step
_TURN_SECONDS = 3.5  # within which both talkers must have been found again
_SAME_TURN = 12.0  # degrees
_GONE_SECONDS = 0.6  # without an arrival from the old place
_LEAST_SPEECH = 1.2  # seconds, of each voice


class _Segment(NamedTuple):
    end: float  # seconds
    outputs: dict[Source, np.ndarray]
    reference: np.ndarray


class Handover:
    def __init__(self, rate: int, segment_seconds: float) -> None:
        self._rate, self._seconds = rate, segment_seconds
        self._recent: deque[_Segment] = deque(maxlen=round(_KEPT_SECONDS / segment_seconds))
        self._last_move = -np.inf
        self._trials: deque[Iterator[tuple[Source, Source] | None]] = deque()

    def hear(self, now: float, outputs: dict[Source, np.ndarray], reference: np.ndarray) -> None:
        """Keep a segment's outputs, and open a trial for each newcomer that has come of age."""
        self._recent.append(_Segment(now, outputs, reference))
        for new in outputs:
            if any(0 <= now - new.first_heard - age < self._seconds for age in _TRIAL_AGES):
                suspects = [old for old in outputs if self._precedes(old, new)]
                if suspects:
                    self._trials.append(self._trial(suspects, new))
        if pairs := self._turned(list(outputs), now):
            self._trials.appendleft(iter(pairs))

    def _turned(self, sources: list[Source], now: float) -> list[tuple[Source, Source]]:
        """Old sources and the newcomers that they have become, if the array has turned."""
        young = [source for source in sources if now - source.first_heard < _TURN_SECONDS]
        moves = [
            ((new.azimuth - old.azimuth + 180) % 360 - 180, old, new)
            for old, new in itertools.product(sources, young)
            if new.azimuth is not None and old.azimuth is not None
            if now - old.path.last_heard > _GONE_SECONDS and self._precedes(old, new)
        ]
        moves.sort(key=lambda move: abs(move[0]))  # talkers who face each other fit two turns; take the smaller
        for (angle, old, new), (other_angle, other_old, other_new) in itertools.combinations(moves, 2):
            if abs(angle - other_angle) < _SAME_TURN and old is not other_old and new is not other_new:
                self._last_move = new.first_heard
                return [(old, new), (other_old, other_new)]
        return []

    def _leeway(self, new: Source) -> float:
        """A newcomer who began just as someone else moved has probably moved too: the array itself was turned."""
        return 1.8 if abs(new.first_heard - self._last_move) < _GAP_SECONDS[1] else 1.0

    def _precedes(self, old: Source, new: Source) -> bool:
        gap = (new.first_heard - old.path.last_heard) / self._leeway(new)
        return old.long_before(new) and old.id < new.id and _GAP_SECONDS[0] < gap < _GAP_SECONDS[1]

    @property
    def busy(self) -> bool:
        return bool(self._trials)

    def step(self) -> tuple[Source, Source] | None:
        """Do a few milliseconds of work. Returns an old source and the newcomer that it has become, if found."""
        try:
            return next(self._trials[0])
        except StopIteration:
            self._trials.popleft()
            return None

    def _trial(self, suspects: list[Source], new: Source) -> Iterator[tuple[Source, Source] | None]:
        voices: dict[Source, Voice] = {}
        size = round(_PIECE_SECONDS / self._seconds)
        for source in (new, *suspects):
            until = np.inf if source is new else source.path.last_heard + self._seconds
            own = [segment for segment in self._recent if source in segment.outputs and segment.end <= until]
            for start in range(0, len(own), size):
                piece = own[start : start + size]
                audio = np.concatenate([segment.outputs[source] for segment in piece])
                voice = Voice.of(audio, np.concatenate([segment.reference for segment in piece]), self._rate, 0.0)
                voices[source] = voices[source] + voice if source in voices else voice
                yield None
        heard = {source: voice for source, voice in voices.items() if voice.seconds > _LEAST_SPEECH}
        distances = {old: heard[old].distance(heard[new]) for old in suspects if old in heard and new in heard}
        if distances:
            old = min(distances, key=distances.__getitem__)
            if distances[old] < SAME_VOICE * self._leeway(new) and self._precedes(old, new):
                self._last_move = new.first_heard
                yield old, new
