"""A resampler whose ratio may change at any moment. It holds back about a millisecond, where soxr holds 20."""

import math

import numpy as np

from rtbss.dsp.simd.jit import kernel

REACH = 12  # the sinc's zero crossings on each side, which is the delay in samples of the slower rate
PHASES = 256
KAISER_BETA = 8.0  # images 80 dB down


@kernel
def _interpolate(samples: np.ndarray, table: np.ndarray, position: float, step: float, out: np.ndarray) -> None:
    taps = table.shape[1]
    for frame in range(len(out)):
        at = position + frame * step
        first = int(at)
        phase = (at - first) * PHASES
        row = int(phase)
        share = np.float32(phase - row)
        for tap in range(taps):
            weight = table[row, tap] + share * (table[row + 1, tap] - table[row, tap])
            for channel in range(out.shape[1]):
                out[frame, channel] += weight * samples[first + tap, channel]


class AsyncResampler:
    """Windowed-sinc interpolation. Between equal rates it is an exact delay, until `speed` first leaves 1."""

    def __init__(self, rate_in: float, rate_out: float, channels: int) -> None:
        self._step = rate_in / rate_out
        stretch = max(self._step, 1.0)
        self.delay = math.ceil(REACH * stretch)  # input samples
        offsets = np.arange(1 - self.delay, self.delay + 1) - np.linspace(0, 1, PHASES + 1)[:, None]
        table = np.sinc(offsets / stretch) * np.i0(KAISER_BETA * np.sqrt(1 - (offsets / self.delay) ** 2))
        self._table = (table / table.sum(1, keepdims=True)).astype(np.float32)  # (PHASES + 1, taps)
        self._held = np.zeros((2 * self.delay - 1, channels), np.float32)
        self._position = 0.0

    def process(self, block: np.ndarray, speed: float = 1.0) -> np.ndarray:
        """Resample `block` (samples, channels). A `speed` above 1 gives fewer samples."""
        samples = np.concatenate([self._held, block], dtype=np.float32)
        step = self._step * speed
        self._held = samples[len(block) :]
        if step == 1 and self._position == 0:
            return samples[self.delay - 1 : self.delay - 1 + len(block)]
        # The margin keeps rounding from putting the last position on len(block), past the samples.
        count = max(math.ceil((len(block) - self._position) / step - 1e-6), 0)
        out = np.zeros((count, samples.shape[1]), np.float32)
        _interpolate(samples, self._table, self._position, step, out)
        self._position = max(self._position + count * step - len(block), 0.0)
        return out


def warm_up() -> None:
    """Compile or load the kernel, so that the first drift does not stall the audio."""
    AsyncResampler(1, 2, 1).process(np.zeros((1, 1), np.float32))
