"""Whether two stretches of separated speech are in the same voice, by cepstral covariance and pitch."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from rtbss.dsp.stft import frame_size, stft

_FRAME_SECONDS, _OVERLAP = 0.064, 4
_CEPSTRA = 19
_PITCHES = np.arange(6, 8.8, 0.05)  # octaves above 1 Hz
_STRAY_SECONDS = 0.4  # of sound that may lie before a first or after a last time
_CHANCE = 2.4  # seconds: by this over their length, the covariances of two samples of one voice differ
SAME_VOICE = 0.85  # nearer than this lie 1 or 2 pairs of talkers in 100, and a talker and themselves 9 times in 10


@dataclass(frozen=True, eq=False)
class Voice:
    """Sums over the frames in which a source sounds."""

    moments: np.ndarray  # of (1, cepstra), with the frames weighted by their length in seconds
    pitches: np.ndarray  # a histogram on _PITCHES
    first: float  # seconds
    last: float

    @classmethod
    def of(cls, source: np.ndarray, mixture: np.ndarray, rate: int, start: float) -> "Voice":
        """From a separated `source` and the `mixture` it came from, both (samples,), which begin at `start` seconds."""
        size = frame_size(_FRAME_SECONDS, rate)
        step, hertz = size / _OVERLAP / rate, np.fft.rfftfreq(size, 1 / rate)
        both = np.column_stack([source, mixture]) / (np.abs(mixture).max() or 1)
        powers = np.abs(stft(both, size, size // _OVERLAP)) ** 2
        own, whole = powers[:, :, hertz > 90].sum(2).T
        frames = np.flatnonzero(own > np.maximum(np.sort(own)[-min(len(own), 60)] / 100, whole / 30))
        power = powers[frames, 0]
        mels = np.linspace(np.log1p(100 / 700), np.log1p(min(7000, 0.45 * rate) / 700), 34)
        bands = np.maximum(0, 1 - abs(np.log1p(hertz / 700)[:, None] - mels[1:-1]) / (mels[1] - mels[0]))
        rows = fft.dct(np.log(power @ bands + 1e-12), norm="ortho")[:, : _CEPSTRA + 1]
        rows[:, 0] = 1
        times = start + step * (frames if len(frames) else np.zeros(1))
        stray = min(round(_STRAY_SECONDS / step), len(times) // 2)
        return cls(step * rows.T @ rows, _pitches(power, hertz, rate), times[stray], times[-1 - stray])

    @property
    def seconds(self) -> float:
        return float(self.moments[0, 0])

    def __add__(self, later: "Voice") -> "Voice":
        return Voice(self.moments + later.moments, self.pitches + later.pitches, self.first, later.last)

    def _gaussian(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.moments[0, 1:] / self.seconds
        return mean, self.moments[1:, 1:] / self.seconds - np.outer(mean, mean) + 1e-6 * np.eye(_CEPSTRA)

    def distance(self, other: "Voice") -> float:
        """A sum of Bhattacharyya distances. The mean spectra count for little, as a seat colours them."""
        (mean, spread), (other_mean, other_spread) = self._gaussian(), other._gaussian()
        pooled, shift = (spread + other_spread) / 2, mean - other_mean
        shapes = np.linalg.slogdet([pooled, spread, other_spread])[1] @ [0.5, -0.25, -0.25]
        shapes -= _CHANCE * (1 / self.seconds + 1 / other.seconds)
        shared = np.sqrt(self.pitches * other.pitches).sum() / np.sqrt(self.pitches.sum() * other.pitches.sum() + 1e-30)
        return float(shapes + 0.3 * shift @ np.linalg.solve(pooled, shift) / 8 - 3 * np.log(shared + 1e-9))


def _pitches(power: np.ndarray, hertz: np.ndarray, rate: int) -> np.ndarray:
    """A smooth histogram of the pitch in the more periodic half of the frames of `power` (frames, bins)."""
    if not len(power):
        return np.zeros(len(_PITCHES))
    shortest, longest = rate // 400, rate // 70
    correlation = fft.irfft(np.sqrt(power) * ((hertz > 60) & (hertz < 1500)))
    periodic = correlation[:, shortest:longest] / (correlation[:, :1] + 1e-30)
    periods = (shortest + periodic.argmax(1))[periodic.max(1) >= np.median(periodic.max(1))]
    return np.exp(-0.5 * ((np.log2(rate / periods)[:, None] - _PITCHES) / 0.07) ** 2).sum(0)
