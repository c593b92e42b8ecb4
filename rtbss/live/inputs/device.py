"""Audio from a sound device, with a count of every frame that was lost."""

import queue
import time
from collections import deque
from contextlib import suppress

import numpy as np

from rtbss.io.recording import Event
from rtbss.io.ring import Ring
from rtbss.live.devices.clock import LossCounter
from rtbss.live.inputs.input import RING_SECONDS, WAIT_SECONDS, Input


class DeviceInput(Input):
    """The device's thread calls `take`, and the supervisor's `interrupt`. Both only queue, and the worker counts."""

    is_live = True

    def __init__(self, name: str, rate: int, channels: int) -> None:
        self.name, self.rate, self.channels = name, rate, channels
        self._ring = Ring(round(RING_SECONDS * rate), channels)
        # For each callback: its frames, whether the ring took them, and its time. None when the device has gone.
        self._arrivals: queue.SimpleQueue[tuple[int, bool, float] | None] = queue.SimpleQueue()
        self._counter = LossCounter(rate)
        self._gaps: deque[tuple[int, int]] = deque()  # where in the ring's stream, and how many frames
        self._unplaced = 0  # frames lost since the last that were kept
        self._called = time.perf_counter()
        self._away = False
        self._missed = 0  # frames, in absences that are over
        self._counted, self._counted_at = 0, 0.0  # the ring's frames that are accounted for, and when the last came

    def take(self, frames: np.ndarray, now: float) -> None:
        self._arrivals.put((len(frames), self._ring.write(frames), now))

    def interrupt(self) -> None:
        """Note that the device has gone, so that the time until it returns counts as lost."""
        self._arrivals.put(None)

    def events(self) -> list[Event]:
        self._account(0)
        missing = round((time.perf_counter() - self._called) * self.rate) if self._away else 0
        self.absence, self.time_away = self._unplaced + missing, self._missed + missing
        due = []
        while self._gaps and self._gaps[0][0] <= self._ring.taken:
            due.append({"type": "dropout", "frames": self._gaps.popleft()[1]})
        return due

    def read(self, most: int, wait: float = WAIT_SECONDS) -> np.ndarray:
        ring = self._ring
        self._account(0 if self._counted > ring.taken else wait)
        block = ring.read(min(most, (self._gaps[0][0] if self._gaps else self._counted) - ring.taken))
        self.unread = (self._counted - ring.taken) / self.rate
        self.arrived, self.backlog = self._counted_at - self.unread, self.unread + self._counter.behind
        return block

    def _account(self, wait: float) -> None:
        """Go through the callbacks since the last time, after waiting so many seconds for the first."""
        with suppress(queue.Empty):
            if wait:
                self._count(self._arrivals.get(timeout=wait))
        while not self._arrivals.empty():
            self._count(self._arrivals.get())

    def _count(self, arrival: tuple[int, bool, float] | None) -> None:
        if arrival is None:
            self._away = True
            return
        frames, kept, now = arrival
        if self._away:
            missed = max(round((now - self._called) * self.rate) - frames, 0)
            self._unplaced, self._missed = self._unplaced + missed, self._missed + missed
            self._counter, self._away = LossCounter(self.rate), False
        self._called = now
        self._unplaced += self._counter.tick(frames, now) + (0 if kept else frames)
        if kept:
            if self._unplaced:
                self._gaps.append((self._counted, self._unplaced))
            self._unplaced, self._counted, self._counted_at = 0, self._counted + frames, now
