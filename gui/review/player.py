"""Plays any mix of a folder's tracks, from any time."""

import threading
import time
from contextlib import ExitStack

import numpy as np

from rtbss.dsp.reader import resampled
from rtbss.errors import DeviceError, InputError, RtbssError
from rtbss.io.devices import accepts_rate
from rtbss.io.ring import Ring
from rtbss.io.streams import open_stream
from rtbss.live.devices.choice import choose_output
from rtbss.meeting.folder import RESIDUAL, Meeting

BUFFER_SECONDS = 0.15  # the device's, unless the user has chosen more: it must outlast a pause of the window's process
AHEAD_SECONDS = 0.2  # read before the device asks; a solo is heard this much later
BLOCK_SECONDS = 0.04  # a change of the mix fades over one block
STALL_SECONDS = 3.0
HEADROOM, MOST_GAIN = 0.7, 30.0  # arrays record quietly, so the loudest peak is raised to HEADROOM


class Player:
    """It plays from when it is made until `close`. A thread reads the files, and the device's callback only copies."""

    def __init__(self, meeting: Meeting, output: str, buffer: float) -> None:
        self.heard: frozenset[int] = frozenset()  # ids
        self.peak = 0.0  # the largest sample known in the tracks
        self._error: RtbssError | None = None
        self._closing = threading.Event()
        self._sought: list[float] = []
        self._mark = (0, 0)  # from this frame of the ring on, it holds the tracks from this sample on
        self._called = 0, time.perf_counter()  # the ring's frame at the last callback, and when
        with ExitStack() as stack:
            device = choose_output(output)
            channels = min(device.channels or 2, 2)
            self._rate = meeting.rate if accepts_rate(device, meeting.rate, channels) else device.rate
            files = {id: stack.enter_context(meeting.audio(id)) for id in (*meeting.sources, RESIDUAL)}
            self._tracks = {id: resampled(file.select((0,)), self._rate) for id, file in files.items()}
            self._length = self._tracks[RESIDUAL].length
            buffer = max(buffer, BUFFER_SECONDS)
            self._ahead = round((AHEAD_SECONDS + buffer) * self._rate)
            self._ring = Ring(4 * self._ahead, 1)
            self._stream = open_stream(device, self._rate, channels, buffer, self._fill)
            self._stream.start()
            stack.callback(self._stream.close)
            self._open = stack.pop_all()
        self._thread = threading.Thread(target=self._feed, daemon=True)

    def play_from(self, seconds: float) -> None:
        self._sought.append(seconds)
        if self._thread.ident is None:
            self._thread.start()

    def position(self) -> float:
        """The time that is heard now. It raises what has stopped the sound."""
        if self._error:
            raise self._error
        (frame, when), (marked, sample) = self._called, self._mark
        since = time.perf_counter() - when
        if since > STALL_SECONDS or self._stream.error:
            raise DeviceError(f"the output {self._stream.device.name} has stopped playing")
        if sought := self._sought[-1:]:
            return sought[0]
        played = (frame - marked) / self._rate + min(since, BUFFER_SECONDS) - self._stream.latency
        return sample / self._rate + (max(played, 0.0) if frame > marked else 0.0)

    def close(self) -> None:
        self._closing.set()
        if self._thread.ident is not None:
            self._thread.join()
        self._open.close()

    def _fill(self, frames: np.ndarray, now: float) -> None:
        self._ring.skip(max(self._mark[0] - self._ring.taken, 0))
        self._called = self._ring.taken, now
        frames[self._ring.read_into(frames) :] = 0

    def _feed(self) -> None:
        size = round(BLOCK_SECONDS * self._rate)
        fade, sample = np.linspace(0, 1, size, dtype=np.float32)[:, None], 0
        before: dict[int, float] = {}
        while not self._closing.is_set():
            if count := len(self._sought):
                sample, before = round(self._sought[count - 1] * self._rate), {}
                self._mark = self._ring.written, sample
                del self._sought[:count]
            ring = self._ring
            if ring.written - max(ring.taken, self._mark[0]) >= self._ahead or len(ring) + size > ring.capacity:
                self._closing.wait(BLOCK_SECONDS / 2)
                continue
            try:
                heard = self.heard
                blocks = {id: self._read(id, sample, size) for id in {*heard, *before}}
            except InputError as error:
                self._error = error
                return
            self.peak = max(self.peak, float(np.abs(sum(blocks.values(), 0 * fade)).max()))
            gain = HEADROOM / max(self.peak, HEADROOM / MOST_GAIN)
            mix = 0 * fade
            for id, block in blocks.items():
                first = min(before.get(id, 0.0), gain / HEADROOM)  # a new peak cannot wait for the fade
                mix += block * (first + fade * (gain * (id in heard) - first))
            ring.write(mix.clip(-1, 1))
            sample, before = sample + size, dict.fromkeys(heard, gain)

    def _read(self, id: int, start: int, size: int) -> np.ndarray:
        block = self._tracks[id].read(min(start, self._length), min(start + size, self._length))
        return np.pad(np.nan_to_num(block, posinf=0, neginf=0), [(0, size - len(block)), (0, 0)])
