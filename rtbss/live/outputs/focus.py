"""One talker alone, at a steady level: for calls."""

from collections import deque

import numpy as np

from rtbss.dsp.leveller import Leveller
from rtbss.live.outputs.mixer import Ramp
from rtbss.live.status import Controls
from rtbss.results import Piece, Snapshot


class FocusMixer:
    """Passes the source whose id is `Controls.focus`, on whichever slot it is; silence while there is none."""

    def __init__(self, rate: int, slots: int) -> None:
        self._rate = rate
        self._ramp = Ramp(rate, np.zeros((slots, 1), np.float32))
        self._leveller = Leveller(rate)
        self._focus: int | None = None
        self._ids: tuple[int, ...] = ()
        self._snapshots: deque[Snapshot] = deque([Snapshot(0.0, ())])  # they come `latency` ahead of their audio

    def process(self, piece: Piece, controls: Controls) -> np.ndarray:
        """(samples, 2), both the same."""
        if controls.focus != self._focus:
            self._leveller.restart()
        if (controls.focus, piece.ids) != (self._focus, self._ids):
            self._focus, self._ids = controls.focus, piece.ids
            self._ramp.aim(np.array([[id == controls.focus] for id in piece.ids], np.float32))
        self._snapshots.extend(piece.snapshots)
        while len(self._snapshots) > 1 and self._snapshots[0].time <= piece.start / self._rate:
            self._snapshots.popleft()
        active = any(source.id == self._focus and source.active for source in self._snapshots[0].sources)
        voice = self._leveller.process(self._ramp.process(piece.audio)[:, 0], active)
        return np.column_stack([voice, voice])
