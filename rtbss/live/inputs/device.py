"""Audio from a sound card, with a count of every frame that was lost."""

import threading
import time
from collections import deque

import numpy as np

from rtbss.io.recording import Event
from rtbss.io.ring import Ring
from rtbss.live.devices.clock import LossCounter
from rtbss.live.inputs.input import RING_SECONDS, WAIT_SECONDS, Input
from rtbss.settings import Settings


class DeviceInput(Input):
    """Filled by a sound card's callback, through `take`."""

    def __init__(self, name: str, rate: int, channels: int, settings: Settings) -> None:
        self.name, self.rate, self.channels, self.settings = name, rate, channels, settings
        self._ring = Ring(round(RING_SECONDS * rate), channels)
        self._counter = LossCounter(rate)
        self._gaps: deque[tuple[int, int]] = deque()  # where in the ring's stream, and how many frames
        self._unplaced = 0  # frames lost since the last that were kept
        self._called = time.perf_counter()
        self._away = False
        self._missed = 0  # frames, in absences that are over
        self._latest = (0, 0.0)  # the ring's count after the last write, and its time
        self._filled = threading.Event()

    def take(self, frames: np.ndarray, now: float) -> None:
        if self._away:
            missed = max(round((now - self._called) * self.rate) - len(frames), 0)
            self._unplaced, self._missed = self._unplaced + missed, self._missed + missed
            self._counter, self._away = LossCounter(self.rate), False
        self._called = now
        self._unplaced += self._counter.tick(len(frames), now)
        if len(frames) > self._ring.capacity - len(self._ring):
            self._unplaced += len(frames)
            return
        if self._unplaced:
            self._gaps.append((self._ring.written, self._unplaced))
            self._unplaced = 0
        self._ring.write(frames)
        self._latest = (self._ring.written, now)
        self._filled.set()

    def interrupt(self) -> None:
        """Note that the card has gone, so that the time until it returns counts as lost."""
        self._away = True

    def events(self) -> list[Event]:
        missing = round((time.perf_counter() - self._called) * self.rate) if self._away else 0
        self.absence, self.time_away = self._unplaced + missing, self._missed + missing
        due = []
        while self._gaps and self._gaps[0][0] <= self._ring.taken:
            due.append({"type": "dropout", "frames": self._gaps.popleft()[1]})
        return due

    def read(self, most: int) -> np.ndarray:
        self._filled.clear()
        if not len(self._ring):
            self._filled.wait(WAIT_SECONDS)
        most = min(most, len(self._ring))  # before the gaps are looked at: each is queued ahead of what follows it
        block = self._ring.read(min(most, self._gaps[0][0] - self._ring.taken) if self._gaps else most)
        written, when = self._latest
        self.arrived = when - (written - self._ring.taken) / self.rate
        self.unread = len(self._ring) / self.rate
        self.backlog = self.unread + self._counter.behind
        return block
