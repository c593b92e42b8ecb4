"""Measures the worker's load, and decides when learning must give way to the audio."""

import math

from rtbss.spatial.findings import Finding

SMOOTHING_SECONDS = 1.0
MOST_LOAD = 0.85
MOST_BACKLOG, CLEAR_BACKLOG = 1.0, 0.1  # seconds; far less than the ring holds
HOLD_SECONDS = 1.0
SLOW = Finding(
    "speed",
    (),
    "this computer does not keep up with the input",
    "close other programs, work at --rate 16000, or use fewer microphones with --channels",
)


class LoadShedder:
    def __init__(self) -> None:
        self.share = 0.0  # of real time
        self.shedding = False
        self._held = 0.0

    def update(self, busy: float, audio: float, backlog: float) -> None:
        """`audio` seconds took `busy` seconds, and `backlog` seconds still wait."""
        self.share += (busy / audio - self.share) * -math.expm1(-audio / SMOOTHING_SECONDS)
        self._held = self._held + audio if self.shedding else 0.0
        if self.share > MOST_LOAD or backlog > MOST_BACKLOG:
            self.shedding = True
        elif self._held > HOLD_SECONDS and backlog < CLEAR_BACKLOG:
            self.shedding = False
