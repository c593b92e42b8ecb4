"""One talker alone, at a steady level: for calls."""

from collections import deque

import numpy as np

from rtbss.dsp.leveller import Leveller
from rtbss.dsp.ramp import Ramp
from rtbss.live.status import Controls
from rtbss.results import Piece, Snapshot


class FocusMixer:
    """Passes the source whose id is `Controls.focus`, on whichever slot it is; silence while there is none.

    An engine that is `focused` itself has one slot, which counts as id 1 from before its first word.
    """

    def __init__(self, rate: int, slots: int, focused: bool = False) -> None:
        self._rate, self._focused = rate, focused
        self._ramp = Ramp(rate, np.zeros(slots, np.float32))
        self._leveller = Leveller(rate)
        self._focus: int | None = None
        self._ids: tuple[int, ...] = ()
        self._snapshots: deque[Snapshot] = deque([Snapshot(0.0, ())])  # they come `latency` ahead of their audio

    def process(self, piece: Piece, controls: Controls) -> np.ndarray:
        """(samples, 2), both the same."""
        if controls.focus != self._focus:
            self._leveller.restart()
        ids = (1,) if self._focused else piece.ids
        if (controls.focus, ids) != (self._focus, self._ids):
            self._focus, self._ids = controls.focus, ids
            self._ramp.aim(np.array([id == controls.focus for id in ids], np.float32))
        self._snapshots.extend(piece.snapshots)
        while len(self._snapshots) > 1 and self._snapshots[0].time <= piece.start / self._rate:
            self._snapshots.popleft()
        active = any(source.id == self._focus and source.active for source in self._snapshots[0].sources)
        voice = self._leveller.process((piece.audio * self._ramp.advance(len(piece.audio))).sum(1), active)
        return np.column_stack([voice, voice])
