"""The output device's end of the jitter buffer. It copies and fades; the worker decides everything else."""

import queue
import threading
from typing import NamedTuple

import numpy as np

from rtbss.io.ring import Ring

FADE_SECONDS = 0.002


class Schedule(NamedTuple):
    offset: int  # the device's frame count less the ring's, as it should be
    patience: float  # seconds for which a server's stream may wait for the worker; 0 where that gains nothing


class Report(NamedTuple):
    """One callback."""

    time: float
    start: int  # the device's frame count before it
    frames: int
    skipped: int  # frames that had come too late
    ran_dry: bool


class Player:
    """Three things pass between its thread and the worker, each one way and with no lock: the audio in `ring`, the
    `schedule`, which the worker replaces whole, and the `reports`, where None says that the device has gone."""

    def __init__(self, ring: Ring, rate: int, channels: int) -> None:
        self.schedule: Schedule | None = None
        self.reports: queue.SimpleQueue[Report | None] = queue.SimpleQueue()
        self.fed = threading.Event()  # set after each write; only `wait` uses it
        self._ring = ring
        ramp = np.linspace(0, 1, round(FADE_SECONDS * rate), dtype=np.float32)
        self._rising = np.repeat(ramp[:, None], channels, 1)  # at full size, or NumPy would allocate to broadcast it
        self._falling = 1 - self._rising
        self._held = np.zeros_like(self._rising)
        self._last = np.zeros(channels, np.float32)
        self._played = 0
        self._interrupted = True  # the next audio does not continue the last

    def read(self, out: np.ndarray, now: float) -> None:
        """The callback: fill `out` (frames, channels)."""
        ring, frames, schedule = self._ring, len(out), self.schedule
        late = self._played - ring.taken - schedule.offset if schedule else -frames
        skipped = late if 0 < late <= len(ring) - frames else 0
        ring.skip(skipped)
        first = min(max(-late, 0), frames)  # audio that is early waits
        stop = first + ring.read_into(out[first:])
        self._interrupted |= bool(skipped or first)
        if first:
            self._fade_out(out[:first], self._last)
        if stop > first:
            if self._interrupted:
                self._fade_in(out[first:stop], out[first - 1] if first else self._last)
            self._interrupted = False
        ran_dry = stop < frames and not self._interrupted
        if stop < frames:
            self._fade_out(out[stop:], out[stop - 1] if stop else self._last)
            self._interrupted = True
        self._last[:] = out[-1]
        self.reports.put(Report(now, self._played, frames, skipped, ran_dry))
        self._played += frames

    def interrupt(self) -> None:
        """Say that the device has gone."""
        self.reports.put(None)

    def wait(self, frames: int) -> None:
        """For a server's stream, before the callback: let the worker finish the audio that is due in this cycle."""
        if (schedule := self.schedule) and schedule.patience and not self._interrupted:
            due = self._played + frames - schedule.offset
            self.fed.clear()
            while self._ring.written < due and self.fed.wait(schedule.patience):
                self.fed.clear()

    def _fade_out(self, audio: np.ndarray, last: np.ndarray) -> None:
        audio[:] = 0
        self._fade_in(audio, last)

    def _fade_in(self, audio: np.ndarray, last: np.ndarray) -> None:
        """Fade from the frame `last` into `audio`, in place, so that a cut makes no click."""
        head = audio[: len(self._rising)]
        held = self._held[: len(head)]
        held[:] = last
        held *= self._falling[: len(head)]
        head *= self._rising[: len(head)]
        head += held
