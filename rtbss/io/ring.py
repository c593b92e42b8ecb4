"""The buffer between a sound device's callback and the worker."""

import numpy as np


class Ring:
    """Frames in order, for one writing and one reading thread, with no lock.

    Each counter has a single writer, and moves only after the samples have been copied.
    """

    def __init__(self, capacity: int, channels: int) -> None:
        self._store = np.zeros((capacity, channels), np.float32)
        self.capacity = capacity
        self.written = 0
        self.taken = 0

    def __len__(self) -> int:
        return self.written - self.taken

    def write(self, block: np.ndarray) -> bool:
        """Append `block` (frames, channels) whole, or return False if it does not fit."""
        frames = len(block)
        if frames > self.capacity - len(self):
            return False
        start = self.written % self.capacity
        head = self.capacity - start
        if frames <= head:
            self._store[start : start + frames] = block
        else:
            self._store[start:] = block[:head]
            self._store[: frames - head] = block[head:]
        self.written += frames
        return True

    def read(self, most: int) -> np.ndarray:
        """Remove the oldest frames, up to `most`, and return a copy of them."""
        block = np.empty((min(most, len(self)), self._store.shape[1]), np.float32)
        self.read_into(block)
        return block

    def read_into(self, out: np.ndarray) -> int:
        """Move the oldest frames to the start of `out`, and say how many there were."""
        frames = min(len(out), len(self))
        start = self.taken % self.capacity
        head = min(frames, self.capacity - start)
        out[:head] = self._store[start : start + head]
        if head < frames:
            out[head:frames] = self._store[: frames - head]
        self.taken += frames
        return frames

    def skip(self, frames: int) -> None:
        """Discard the oldest frames."""
        self.taken += min(frames, len(self))
