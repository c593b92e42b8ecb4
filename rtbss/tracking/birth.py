"""Proposes a new source where arrivals that no present source explains keep coming from one place."""

from typing import NamedTuple

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.spatial.directions import DoaEstimator
from rtbss.stream.tuning import Tuning
from rtbss.tracking.detections import (
    EVIDENCE,
    PATH,
    TIME,
    VOICE,
    absorb,
    delays_of,
    no_detections,
    separation,
    separations,
)

_TOGETHER, _APART = 0.8, 1.5  # widths within which arrivals come from one place, and beyond which they do not
_CROWDED = 1.65  # widths from a source at which a newcomer needs twice the evidence: a wall may bend its delays
_KNOCK_SECONDS = 0.04  # the arrivals of a knock span no more
_LEAST_DOUBT, _UNLIKELY = 0.8, 4.0  # factors on the evidence, from the geometry


class Proposal(NamedTuple):
    first_heard: float
    arrival: np.ndarray  # the pool of those that revealed it


@kernel
def _best_pool(pending: np.ndarray, voice: float, best: np.ndarray) -> float:
    """Put in `best` the strongest pool of neighbouring arrivals that has enough `voice`. Returns when it began."""
    end, first = (PATH + pending.shape[1]) // 2, 0.0
    for centre in range(len(pending)):
        pooled, began, ended = np.zeros(pending.shape[1]), np.inf, 0.0
        for other in range(len(pending)):
            if separation(pending[other, PATH:end], pending[centre, PATH:end]) < _TOGETHER:
                absorb(pooled, pending[other])
                began, ended = min(began, pending[other, TIME]), max(ended, pending[other, TIME])
        if ended - began > _KNOCK_SECONDS and pooled[VOICE] >= voice and pooled[EVIDENCE] > best[EVIDENCE]:
            first = began
            for column in range(len(best)):
                best[column] = pooled[column]
    return first


class Births:
    def __init__(self, microphones: int, compass: DoaEstimator | None, tuning: Tuning) -> None:
        self._size, self._compass, self._tuning = microphones, compass, tuning
        self._pending = no_detections(microphones)

    def propose(self, strays: np.ndarray, now: float, known: np.ndarray, speaking: bool) -> Proposal | None:
        """Add some `strays`, and see if they reveal a source. `known` holds the present sources' delays.

        Others who are `speaking` hide a newcomer's low bins, so less voice will then do.
        """
        tuning, pending = self._tuning, self._pending
        self._pending = np.concatenate([pending[pending[:, TIME] > now - tuning.birth_seconds], strays])
        best = no_detections(self._size, 1)
        first = _best_pool(self._pending, tuning.crowded_voice if speaking else tuning.birth_voice, best[0])
        evidence = best[0, EVIDENCE] / tuning.birth_evidence
        if evidence < _LEAST_DOUBT or evidence < self._doubt(delays_of(best), known):
            return None
        # The rest were judged without this source, so they count for less.
        self._pending = self._pending[separations(delays_of(self._pending), delays_of(best))[:, 0] > _APART]
        self._pending[:, EVIDENCE] *= 0.7
        return Proposal(first, best[0])

    def _doubt(self, place: np.ndarray, known: np.ndarray) -> float:
        """The factor on the evidence that a source at `place` (1, M) needs."""
        doubt = 1 + ((_CROWDED / (separations(place, known) + 0.01)) ** 6).sum()
        if (compass := self._compass) is None:
            return doubt
        misfit, checked = compass.misfit(place[0]), self._size > compass.dimensions + 1
        if len(known):
            # No direction gives its delays, though the geometry has been right so far.
            usual = max(map(compass.misfit, known))
            astray = (misfit > 0.8 and usual < 0.4) or (checked and misfit > 0.25 and usual < 0.15)
            # The ceiling, and sound from all sides, seem to lie far above the talkers.
            height, *heights = (compass.vector(delays)[2] for delays in (place[0], *known))
            if astray or (compass.dimensions == 2 and height > max(0.75, max(heights) + 0.2)):
                return _UNLIKELY * doubt
        return doubt * (_LEAST_DOUBT if checked and misfit < 0.1 else 1)
