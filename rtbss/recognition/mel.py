"""Short frames and mel bands, alike at every sample rate."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from rtbss.dsp.mel import mel_bank, mel_position
from rtbss.dsp.stft import frame_size, hann

BANDS = 40
LOWEST, HIGHEST = 60.0, 7600.0  # Hz, the outer edges
FRAME_SECONDS = 0.032
HOP_SECONDS = 0.016


def to_mel(hertz: np.ndarray) -> np.ndarray:
    """In bands: band b peaks at b."""
    return mel_position(hertz, BANDS, LOWEST, HIGHEST)


@cache
def cosines(count: int) -> np.ndarray:
    """(count, BANDS): the orthonormal DCT-II, from log bands to the cepstral coefficients 0 to count - 1."""
    return fft.dct(np.eye(BANDS, dtype=np.float32), norm="ortho", axis=0)[:count]


def in_pairs(values: np.ndarray) -> np.ndarray:
    """From (rows, BANDS) to the squares and then the products of neighbours: (rows, 2 BANDS - 1)."""
    return np.concatenate([values * values, values[:, :-1] * values[:, 1:]], 1)


class MelBank:
    """Frame t is centred on sample t * hop."""

    def __init__(self, rate: int, hop_seconds: float = HOP_SECONDS) -> None:
        self.rate, self.size, self.hop = rate, frame_size(FRAME_SECONDS, rate), round(hop_seconds * rate)
        hertz = np.fft.rfftfreq(self.size, 1 / rate)
        self.hertz = hertz[hertz <= HIGHEST]
        self._window = hann(self.size) * np.float32((2 / self.size / (hann(self.size) ** 2).sum()) ** 0.5)
        weights = mel_bank(self.hertz, BANDS, LOWEST, HIGHEST)
        self.weights = weights.astype(np.float32)  # (bins, BANDS)
        self.heard = int(np.clip(to_mel(np.array(0.475 * rate)) + 1e-3, 1, BANDS))  # bands below the rate's limit
        # The Hann window correlates the errors in neighbouring bins, so a band varies more than its bins would apart.
        lags = abs(np.arange(len(weights))[:, None] - np.arange(len(weights)))
        coupling = np.select([lags == 0, lags == 1, lags == 2], [1, 4 / 9, 1 / 36])
        redundancy = (weights * (coupling @ weights)).sum(0) / np.maximum((weights**2).sum(0), 1e-9)
        # From the variance of each bin's power, to the variances of the bands and the covariances of neighbours.
        self.pair_weights = in_pairs(weights * np.sqrt(redundancy)).astype(np.float32)

    def padded(self, audio: np.ndarray) -> np.ndarray:
        """`audio` (samples,), with the silence that centres the frames."""
        return np.pad(audio, self.size // 2)

    def spectra(self, samples: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The chosen whole frames of `samples`: (frames, bins). The bins' powers sum to the power of a sample."""
        frames = sliding_window_view(samples, self.size)[:: self.hop][chosen]
        return fft.rfft(frames * self._window, overwrite_x=True)[:, : len(self.hertz)]
