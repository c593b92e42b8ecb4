"""Audio from a file, with its transport and its recorded events."""

import time
from bisect import bisect_left
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rtbss.errors import InputError
from rtbss.io.audio import open_audio
from rtbss.io.recording import Event, open_recording
from rtbss.live.inputs.input import RING_SECONDS, WAIT_SECONDS, Input
from rtbss.live.plan import Plan
from rtbss.settings import Settings

REPLAYED_EVENTS = ("freeze", "shed", "reset", "name", "dropout")
BLOCK_SECONDS = 0.016


class FileInput(Input):
    """A recording or an audio file, at real speed or as fast as it is taken."""

    def __init__(self, plan: Plan, stack: ExitStack) -> None:
        assert plan.file is not None
        path = Path(plan.file)
        if path.is_dir():
            recording = stack.enter_context(open_recording(path))
            self.audio, self.paths = recording.audio, (path, *recording.parts)
            self.settings, self.work_rate = Settings.of(recording.settings), recording.work_rate
            self._events = [event for event in recording.events if event["type"] in REPLAYED_EVENTS]
        else:
            self.audio, self.paths = stack.enter_context(open_audio(path)), (path,)
            self.settings, self._events = Settings(), []
        self.name, self.rate, self.channels = path.resolve().name, self.audio.rate, self.audio.channels
        self.notes = self.audio.notes  # on damage
        self.duration = self.audio.length / self.rate
        if plan.start >= self.duration:
            raise InputError(f"--start is {plan.start:g} s, but {self.name} lasts only {self.duration:.2f} s")
        self.blocking, self.loop, self._linger = plan.fast, plan.loop, plan.linger
        self.paused = False
        self._due: list[Event] = []
        self.seek(plan.start)

    @property
    def position(self) -> float:
        return self._next / self.rate

    @property
    def at_end(self) -> bool:
        return self._next == self.audio.length

    def seek(self, seconds: float) -> None:
        self._next = round(min(max(0, seconds * self.rate), self.audio.length))
        self._event = bisect_left(self._events, self._next, key=lambda event: event["sample"])
        for kind in ("freeze", "shed") if self._events else ():
            earlier = [event for event in self._events[: self._event] if event["type"] == kind]
            if earlier or self.arrived:
                self._due.append(earlier[-1] if earlier else {"type": kind, "on": False})

    def steer(self, command: Event) -> None:
        """Obey a seek, loop or pause. To play on from the end is to start again."""
        if command["type"] == "seek":
            self.seek(command["seconds"])
        elif command["type"] == "loop":
            self.loop = command["on"]
        else:
            if self.at_end and not command["on"]:
                self.seek(0)
            self.paused = command["on"]

    def events(self) -> list[Event]:
        due, self._due = self._due, []
        while self._event < len(self._events) and self._events[self._event]["sample"] <= self._next:
            due.append(self._events[self._event])
            self._event += 1
        return due

    def read(self, most: int) -> np.ndarray:
        if self.at_end and self.loop and not self.paused:
            self.seek(0)
            return self._nothing()
        if self.at_end or self.paused:
            self.ended = self.at_end and not (self._linger or self.loop)
            self.paused, self.arrived = True, time.perf_counter() + WAIT_SECONDS
            time.sleep(0 if self.ended else WAIT_SECONDS)
            return self._nothing()
        stop = min(self._next + most, self.audio.length)
        if self._event < len(self._events):
            stop = min(stop, self._events[self._event]["sample"])
        now = time.perf_counter()
        if self.blocking:
            self.arrived = now
        else:
            self.arrived = max(self.arrived or now, now - RING_SECONDS)
            stop = min(stop, self._next + round(max(now - self.arrived, BLOCK_SECONDS) * self.rate))
            self.arrived += (stop - self._next) / self.rate
            time.sleep(max(self.arrived - now, 0))
        block, self._next = self.audio.read(self._next, stop), stop
        return block
