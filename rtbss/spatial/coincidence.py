"""Whether channels differ by delays, as an array's do, or by gains alone, as in a panned mix or a coincident pair."""

import numpy as np
from scipy import fft

from rtbss.dsp.reader import Reader
from rtbss.dsp.stft import frame_size, hann

DELAYED = 0.1  # imaginary coherence; coincident microphones in a room stay under it
_PAIRS, _FEWEST_PAIRS = 200, 8  # of frames looked at, spread over the audio
_MOST_EXCERPTS = 500


def excerpts(audio: Reader) -> np.ndarray:
    """Pairs of 64 ms frames from all over the recording, end to end, with a peak of 1."""
    size = 2 * frame_size(0.064, audio.rate)
    starts = range(0, audio.length - size + 1, size * max(-(-audio.length // size // _MOST_EXCERPTS), 1))
    samples = np.vstack([np.zeros((size, audio.channels), np.float32), *(audio.read(at, at + size) for at in starts)])
    return samples / (np.abs(samples).max() or 1)


def imaginary_coherence(audio: np.ndarray, rate: float) -> float:
    """How far the channels are out of phase beyond chance: 0 for real mixing, and more for delays and echoes.

    Real mixing gives x x^H an imaginary part only where sources overlap, and with a random sign. A delay gives
    the same one in successive frames. This is the root of their agreement in a typical bin, after whitening.
    """
    size, channels = frame_size(0.064, rate), audio.shape[1]
    pairs = audio[: len(audio) // (2 * size) * 2 * size].reshape(-1, 2, size, channels)
    sounding = np.flatnonzero(pairs.any((1, 2, 3)))
    if len(sounding) < _FEWEST_PAIRS:
        return 0.0
    pairs = pairs[sounding[:: -(-len(sounding) // _PAIRS)]].astype(float)
    x = fft.rfft(pairs * hann(size)[:, None], axis=2)[:, :, round(200 * size / rate) : round(4000 * size / rate)]
    x = np.moveaxis(x / (np.linalg.norm(x, axis=3, keepdims=True) + 1e-300), 2, 0).reshape(x.shape[2], -1, channels)
    covariance = (x.swapaxes(1, 2) @ x.conj()).real / x.shape[1] + 1e-3 * np.eye(channels)
    x = x @ np.linalg.inv(np.linalg.cholesky(covariance)).swapaxes(1, 2)
    x /= np.linalg.norm(x, axis=2, keepdims=True) + 1e-300
    first, second = x[:, ::2], x[:, 1::2]
    agreement = (np.abs((first * second.conj()).sum(2)) ** 2 - np.abs((first * second).sum(2)) ** 2).mean(1)
    return float(np.sqrt(max(np.median(agreement) - 4 * agreement.std() / np.sqrt(len(agreement)), 0)))
