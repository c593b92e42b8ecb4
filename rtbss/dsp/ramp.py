"""Gains that change without a click."""

import numpy as np

RAMP_SECONDS = 0.02


class Ramp:
    """An array of gains that moves linearly to each new value, alike however the samples are cut into blocks."""

    def __init__(self, rate: int, gains: np.ndarray) -> None:
        self._length = self._done = round(RAMP_SECONDS * rate)  # samples
        self._start = self._target = gains

    def aim(self, gains: np.ndarray) -> None:
        if not np.array_equal(gains, self._target):
            self._start, self._target, self._done = self._at(np.array([self._done]))[0], gains, 0

    def advance(self, count: int) -> np.ndarray:
        """The gains of the next `count` samples, along a new first axis. At rest, that axis has length 1."""
        if self._done >= self._length:
            return self._target[None]
        self._done += count
        return self._at(np.arange(self._done - count, self._done) + 1)

    def _at(self, samples: np.ndarray) -> np.ndarray:
        left = np.maximum(1 - samples / self._length, 0).astype(np.float32)
        return self._target + np.multiply.outer(left, self._start - self._target)
