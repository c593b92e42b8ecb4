"""The stretch of time that the lanes show, the playhead, and what is selected."""

from typing import NamedTuple

import numpy as np
from PyQt5.QtCore import QObject, pyqtSignal

SHORTEST_SECONDS = 2.0
LEAD_SHARE = 0.05  # of the span, before a playhead that it has turned the page for


class Selection(NamedTuple):
    id: int
    start: float  # seconds
    stop: float


class Span(QObject):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.duration = self.seconds = SHORTEST_SECONDS
        self.start = self.playhead = 0.0
        self.selection: Selection | None = None

    def edges(self, pixels: int) -> np.ndarray:
        """The times between columns. They lie on a grid from 0, so that a waveform does not shimmer as it scrolls."""
        step = self.seconds / pixels
        return (round(self.start / step) + np.arange(pixels + 1)) * step

    def time_at(self, share: float) -> float:
        return min(max(self.start + share * self.seconds, 0.0), self.duration)

    def share_at(self, time: float) -> float:
        return (time - self.start) / self.seconds

    def show_all(self) -> None:
        self.seconds = self.duration
        self.scroll_to(0.0)

    def scroll_to(self, start: float) -> None:
        self.start = min(max(start, 0.0), self.duration - self.seconds)
        self.changed.emit()

    def zoom(self, factor: float, share: float | None = None) -> None:
        """Keep still what is at this share of the width; else the playhead if it is in view, else the middle."""
        if share is None:
            share = self.share_at(self.playhead) if self._shows(self.playhead) else 0.5
        still = self.time_at(share)
        self.seconds = min(max(self.seconds / factor, SHORTEST_SECONDS), self.duration)
        self.scroll_to(still - share * self.seconds)

    def reveal(self, time: float) -> None:
        if not self._shows(time):
            self.scroll_to(time - LEAD_SHARE * self.seconds)

    def move_playhead(self, time: float) -> None:
        """The view follows it, unless the user has scrolled away from it."""
        if time != self.playhead:
            if self._shows(self.playhead):
                self.reveal(time)
            self.playhead = time
            self.changed.emit()

    def select(self, selection: Selection | None) -> None:
        self.selection = selection
        self.changed.emit()

    def _shows(self, time: float) -> bool:
        return 0 <= self.share_at(time) <= 1
