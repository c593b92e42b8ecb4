"""Where a session's audio comes from: a sound card, a file, or a pipe."""

import queue
import threading
import time
from bisect import bisect_left
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from rtbss.errors import InputError
from rtbss.io import pcm
from rtbss.io.audio import open_audio
from rtbss.io.recording import Event, open_recording
from rtbss.io.ring import Ring
from rtbss.live.clock import LossCounter
from rtbss.live.plan import Plan

WAIT_SECONDS = 0.05  # the longest that `read` blocks, so that commands and reports go on
RING_SECONDS = 8.0
REPLAYED_EVENTS = ("freeze", "shed", "reset", "name", "dropout")


class Input:
    """The worker takes `events`, which are due now, and then a block."""

    name: str
    rate: int
    channels: int
    settings: dict[str, Any]  # the engine's, as far as the input knows them
    work_rate: int | None = None
    paths: tuple[Path, ...] = ()  # files that no output may overwrite
    duration: float | None = None
    patient = False  # whether it can wait for a slow output
    ended = False
    arrived = 0.0  # the time at which the last block's last sample came
    unread = 0.0  # seconds of audio that have been captured and not yet read
    backlog = 0.0  # the same, with what still waits in the card or the server
    absence = 0  # frames lost since the last that came, which no event has told of yet
    time_away = 0  # in frames, all the time for which the card was gone

    def events(self) -> list[Event]:
        return []

    def read(self, most: int) -> np.ndarray:
        """Up to `most` frames, (frames, channels); none if they are slow to come."""
        raise NotImplementedError

    def _nothing(self) -> np.ndarray:
        return np.zeros((0, self.channels), np.float32)


class CardInput(Input):
    """Filled by a sound card's callback, through `take`."""

    def __init__(self, name: str, rate: int, channels: int, settings: dict[str, Any]) -> None:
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


class FileInput(Input):
    """A recording or an audio file, at real speed or as fast as it is taken."""

    BLOCK_SECONDS = 0.016

    def __init__(self, plan: Plan, stack: ExitStack) -> None:
        assert plan.file is not None
        path = Path(plan.file)
        if path.is_dir():
            recording = stack.enter_context(open_recording(path))
            self._file, self.paths = recording.audio, (path, *recording.parts)
            self.settings, self.work_rate = recording.settings, recording.work_rate
            self._events = [event for event in recording.events if event["type"] in REPLAYED_EVENTS]
        else:
            self._file, self.paths = stack.enter_context(open_audio(path)), (path,)
            self.settings, self._events = {}, []
        self.name, self.rate, self.channels = path.resolve().name, self._file.rate, self._file.channels
        self.duration = self._file.length / self.rate
        if plan.start >= self.duration:
            raise InputError(f"--start is {plan.start:g} s, but {self.name} lasts only {self.duration:.2f} s")
        self.patient, self.loop, self._linger = plan.fast, plan.loop, plan.linger
        self.paused = False
        self._due: list[Event] = []
        self.seek(plan.start)

    @property
    def position(self) -> float:
        return self._next / self.rate

    @property
    def at_end(self) -> bool:
        return self._next == self._file.length

    def seek(self, seconds: float) -> None:
        self._next = round(min(max(0, seconds * self.rate), self._file.length))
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
        stop = min(self._next + most, self._file.length)
        if self._event < len(self._events):
            stop = min(stop, self._events[self._event]["sample"])
        now = time.perf_counter()
        if self.patient:
            self.arrived = now
        else:
            self.arrived = max(self.arrived or now, now - RING_SECONDS)
            stop = min(stop, self._next + round(max(now - self.arrived, self.BLOCK_SECONDS) * self.rate))
            self.arrived += (stop - self._next) / self.rate
            time.sleep(max(self.arrived - now, 0))
        block, self._next = self._file.read(self._next, stop), stop
        return block


class PipeInput(Input):
    """Raw PCM, which the parent process relays in chunks. An empty chunk is the end."""

    def __init__(self, plan: Plan, chunks: queue.Queue[bytes]) -> None:
        array = plan.settings.get("array") or {}
        rate = plan.input_rate or array.get("rate") or plan.rate
        channels = plan.input_channels or array.get("channels") or len(array.get("mics", ()))
        if not (rate and channels):
            raise InputError("raw PCM has no header; give --input-rate and --input-channels")
        self.name, self.rate, self.channels, self.settings = "standard input", rate, channels, {}
        self.patient = True
        self._chunks, self._format = chunks, plan.pcm_format
        self._frame_bytes = channels * pcm.FORMATS[plan.pcm_format].itemsize
        self._held = b""
        self._paced = plan.is_heard
        self._due = 0.0

    def read(self, most: int) -> np.ndarray:
        if len(self._held) < self._frame_bytes:
            try:
                chunk = self._chunks.get(timeout=WAIT_SECONDS)
            except queue.Empty:
                return self._nothing()
            if not self.arrived and (not chunk or (chunk[:4] in (b"RIFF", b"RF64") and chunk[8:12] == b"WAVE")):
                cause = "is a WAV file; use `rtbss replay FILE`, or `arecord -t raw`" if chunk else "holds no audio"
                raise InputError(f"standard input {cause}")
            self._held += chunk
            self.ended = not chunk
        frames = min(most, len(self._held) // self._frame_bytes)
        data, self._held = self._held[: frames * self._frame_bytes], self._held[frames * self._frame_bytes :]
        if self._paced:
            # A sound card cannot take a file as fast as `cat` gives it. A live writer never meets this brake.
            self._due = max(self._due, time.perf_counter() - WAIT_SECONDS) + 0.999 * frames / self.rate
            time.sleep(max(self._due - time.perf_counter(), 0))
        self.arrived = time.perf_counter()
        return pcm.decode(data, self._format, self.channels)
