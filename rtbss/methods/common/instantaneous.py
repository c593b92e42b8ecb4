"""What the methods for instantaneous mixes, x = A s, check and tell the user."""

import numpy as np
from scipy import fft

from rtbss.dsp.stft import frame_size, hann

_PAIRS = 200  # of frames looked at, spread over the file
_FEWEST_PAIRS = 8
_DELAYED = 0.05  # the imaginary coherence that panned mixes stay under, over and above chance
_FAINT = 0.01  # a source's power in the first channel, over that in its loudest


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


def faint_notes(mixing: np.ndarray, images: bool) -> tuple[str, ...]:
    """A line for the user, if a column of `mixing` (channels, sources) is panned away from the first channel."""
    faint = np.flatnonzero(mixing[0] ** 2 < _FAINT * (mixing**2).max(0))
    if images or not len(faint):
        return ()
    return (f"the first channel hardly carries source {', '.join(map(str, faint + 1))}; --images writes all channels",)


def mixing_notes(method: str, audio: np.ndarray, rate: float, mixing: np.ndarray, images: bool) -> tuple[str, ...]:
    """`faint_notes`, after one more line if the audio is from a room."""
    room = (
        f"{method} assumes instantaneous mixing, but these channels differ by delays or echoes, as in a room; "
        "use --method auto or auxiva",
    )
    return room * (imaginary_coherence(audio, rate) > _DELAYED) + faint_notes(mixing, images)
