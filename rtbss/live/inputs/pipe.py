"""Audio from standard input."""

import queue
import time

import numpy as np

from rtbss.errors import InputError
from rtbss.io import pcm
from rtbss.live.inputs.input import WAIT_SECONDS, Input
from rtbss.live.plan import Plan
from rtbss.spatial.arrays import load_array


class PipeInput(Input):
    """Raw PCM, which the parent process relays in chunks. An empty chunk is the end."""

    def __init__(self, plan: Plan, chunks: queue.Queue[bytes]) -> None:
        array = None if plan.settings.array is None else load_array(plan.settings.array)
        rate = plan.input_rate or (array.rate if array else None) or plan.rate
        channels = plan.input_channels or ((array.channels or len(array.mics)) if array else None)
        if not (rate and channels):
            raise InputError("raw PCM has no header; give --input-rate and --input-channels")
        self.name, self.rate, self.channels = "standard input", rate, channels
        self.blocking = True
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
            # A sound device cannot take a file as fast as `cat` gives it. A live writer never meets this brake.
            self._due = max(self._due, time.perf_counter() - WAIT_SECONDS) + 0.999 * frames / self.rate
            time.sleep(max(self._due - time.perf_counter(), 0))
        self.arrived = time.perf_counter()
        return pcm.decode(data, self._format, self.channels)
