"""Keeps outputs below full scale."""

import math

import numpy as np

from rtbss.dsp.simd.jit import kernel

CEILING = 0.98
RELEASE_SECONDS = 0.1


@kernel
def _limit(block: np.ndarray, peaks: np.ndarray, decay: float) -> None:
    for frame in range(block.shape[0]):
        for channel in range(block.shape[1]):
            peaks[channel] = max(abs(block[frame, channel]), peaks[channel] * decay, CEILING)
            block[frame, channel] *= CEILING / peaks[channel]


class Limiter:
    """Each channel's gain falls at once to meet a peak and recovers slowly. It adds no delay, and audio that has
    stayed below the ceiling passes to the bit."""

    def __init__(self, rate: float, channels: int) -> None:
        self._decay = math.exp(-1 / (RELEASE_SECONDS * rate))
        self._peaks = np.full(channels, CEILING)

    def process(self, block: np.ndarray) -> np.ndarray:
        """A limited copy of `block` (samples, channels)."""
        out = np.array(block, np.float32, order="C")
        _limit(out, self._peaks, self._decay)
        return out


def warm_up() -> None:
    """Compile or load the kernel."""
    Limiter(1, 1).process(np.zeros((1, 1), np.float32))
