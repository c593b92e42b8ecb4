"""Where the device's own loudspeakers are, so that what the echo canceller leaves of them is never a talker."""

import numpy as np

from rtbss.stream.framing import Framing
from rtbss.tracking.detections import EVIDENCE, tdoa_distances, tdoas_of

_KEPT, _ENOUGH = 200, 8  # detections of the echo
_CLEAR = 20.0  # the evidence of a detection that counts
_PATIENCE_SECONDS = 3.0  # of playback; with headphones no echo ever comes
_YOUNG_RESIDUE, _RESIDUE = 2.0, 0.03  # the share of the echo's power that the canceller may leave, at first and later
_ENERGY_SECONDS = 0.3
_PLAYING = 1e-3  # the peak of a playback channel that is in use


class Loudspeakers:
    def __init__(self, framing: Framing, microphones: int) -> None:
        self._framing = framing
        self._detector = framing.tdoa_detector(microphones)
        self._tdoas = np.zeros((0, microphones))
        self._played = 0.0
        self._energies = np.zeros(2)  # of the echo and of the rest, lately
        self.masking = False  # whether a newcomer could be a loudspeaker, or the room's answer to one

    def hear(self, echo: np.ndarray, rest: np.ndarray, playback: np.ndarray, end: int, now: float) -> None:
        """Take the long hop that ends at `end` of the `echo` that was removed, the `rest`, and the `playback`."""
        fresh, seconds = slice(end - self._framing.long_hop, end), self._framing.long_hop / self._framing.rate
        playing = bool(np.abs(playback[:, fresh]).max() > _PLAYING)
        if playing:
            self._played += seconds
            detections = self._detector.process(echo, end, now)
            self._tdoas = np.vstack([self._tdoas, tdoas_of(detections[detections[:, EVIDENCE] > _CLEAR])])[-_KEPT:]
        self._energies *= np.exp(-seconds / _ENERGY_SECONDS)
        self._energies += [np.square(part[0, fresh]).sum() for part in (echo, rest)]
        removed, left = self._energies
        young = self._played < _PATIENCE_SECONDS
        unplaced = playing and young and (len(self._tdoas) < 2 * _ENOUGH or self._played < 4 * _ENERGY_SECONDS)
        residue = _RESIDUE + _YOUNG_RESIDUE * np.exp(-self._played / _PATIENCE_SECONDS)
        self.masking = bool(unplaced or left < removed * residue)

    def stand_at(self, tdoa: np.ndarray) -> bool | None:
        """None until enough of the echo has been heard to say no."""
        if np.count_nonzero(tdoa_distances(self._tdoas, tdoa[None]) < 1.5) >= max(_ENOUGH, len(self._tdoas) / 5):
            return True
        return False if len(self._tdoas) >= 5 * _ENOUGH else None
