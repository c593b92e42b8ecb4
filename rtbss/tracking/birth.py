"""Finds where detections that no track explains keep coming from."""

import math

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.views import array_scratch
from rtbss.spatial.directions import DoaEstimator
from rtbss.tracking.constants import Constants
from rtbss.tracking.detections import (
    EVIDENCE,
    SPEECH,
    TDOA,
    TIME,
    absorb,
    no_detections,
    tdoa_distance,
    tdoa_distances,
    tdoas_of,
)


@kernel
def _best_cluster(pending: np.ndarray, width: float, worth: float, best: np.ndarray) -> float:
    """Put in `best` the strongest cluster, and return its score. Evidence that is not speech counts `worth` times."""
    end, highest = (TDOA + pending.shape[1]) // 2, 0.0
    cluster = array_scratch(pending.shape[1])
    for centre in range(len(pending)):
        for column in range(len(cluster)):
            cluster[column] = 0.0
        for other in range(len(pending)):
            if tdoa_distance(pending[other, TDOA:end], pending[centre, TDOA:end]) < width:
                absorb(cluster, pending[other])
        score = cluster[SPEECH] + worth * (cluster[EVIDENCE] - cluster[SPEECH])
        if score > highest:
            highest = score
            for column in range(len(best)):
                best[column] = cluster[column]
    return highest


class Births:
    def __init__(self, microphones: int, doa: DoaEstimator | None, sounds: bool, constants: Constants) -> None:
        self._size, self._doa, self._constants = microphones, doa, constants
        self._worth = sounds * constants.birth_evidence / constants.sound_evidence
        self._born: list[float] = []  # when, lately
        self._pending = no_detections(microphones)
        self._clutter: list[tuple[float, np.ndarray]] = []

    def mark_clutter(self, tdoa: np.ndarray, now: float) -> None:
        self._clutter = [mark for mark in self._clutter if now - mark[0] < self._constants.wary_seconds]
        self._clutter.append((now, tdoa))

    def needed_odds(self, now: float) -> float:
        """To confirm a track: the more false ones a room has lately given, the likelier is this one to be false."""
        constants = self._constants
        failed = sum(now - time < constants.wary_seconds for time, _ in self._clutter)
        return constants.confirm_odds + constants.clutter_odds * math.log1p(min(failed, constants.most_clutter))

    def propose(self, unassociated: np.ndarray, now: float, known: np.ndarray) -> np.ndarray | None:
        """Add detections. Returns a cluster of them, if one is worth a track. `known` holds the tracks' TDOAs."""
        constants, pending = self._constants, self._pending
        self._pending = np.concatenate([pending[pending[:, TIME] > now - constants.cluster_seconds], unassociated])
        best = no_detections(self._size, 1)
        score = _best_cluster(self._pending, constants.cluster_width, self._worth, best[0]) / constants.birth_evidence
        if score < 1 or score < self._clutter_density(tdoas_of(best), known, now):
            return None
        apart = tdoa_distances(tdoas_of(self._pending), tdoas_of(best))[:, 0] > constants.neighbour_width
        self._pending = self._pending[apart]
        self._born = [time for time in self._born if now - time < constants.crowd_seconds] + [now]
        return best[0]

    def _clutter_density(self, tdoa: np.ndarray, known: np.ndarray, now: float) -> float:
        """The factor on the evidence that a birth at `tdoa` (1, M) needs."""
        constants, doa = self._constants, self._doa
        density = 1 + ((constants.neighbour_width / (tdoa_distances(tdoa, known) + 0.01)) ** 4).sum()
        marks = (mark for time, mark in self._clutter if now - time < constants.clutter_seconds)
        density += sum(tdoa_distances(tdoa, mark[None])[0, 0] < constants.neighbour_width for mark in marks)
        # A real person who moves in a live room throws up a swarm of reflections, which would share out their voice.
        density *= 1 + (sum(now - time < constants.crowd_seconds for time in self._born) / constants.crowd_births) ** 4
        if doa and len(known):
            astray = doa.misfit(tdoa[0]) > constants.direction_misfit + 2 * min(map(doa.misfit, known))
            height, *heights = (doa.vector(each)[2] for each in (tdoa[0], *known))
            if astray or (doa.dimensions == 2 and height > max(constants.overhead, min(heights) + 0.2)):
                density *= constants.misfit_factor
        return density
