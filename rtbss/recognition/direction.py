"""Which points of a clip come from its main talker's direction.

In loud noise the speech model passes much that is not speech, and a single bin has too little of the talker to tell.
But the talker's TDOAs are the same in all bins, so together those show them.
"""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from rtbss.dsp.tiles import from_complex_tiles, from_tiles, to_tiles
from rtbss.methods.common.spectra import Spectra

_LOWEST, _HIGHEST, _KNEE = 200, 7500, 1500  # Hz; above the knee, each octave counts about the same
_LONGEST_TDOA = 0.005  # seconds
_OVERSAMPLING = 4
_SHARPNESS = 3  # the exponent on a point's own fit
_AROUND_SECONDS, _AROUND_HERTZ = 0.032, 600


def _tdoa(spectra: Spectra, phases: np.ndarray, speech: np.ndarray) -> float:
    """By GCC-PHAT on the speech, less that of the noise. `phases` and `speech` are (frames, bins)."""
    hertz, spoken, other = spectra.frequencies, speech**2, (1 - speech) ** 2
    amounts = spoken.sum(0)
    cross = (spoken * phases).sum(0) - amounts * (other * phases).sum(0) / (other.sum(0) + 1e-9)
    cross *= ((hertz > _LOWEST) & (hertz < _HIGHEST)) / (hertz + _KNEE) / np.sqrt(amounts + 1)
    size = 2 * (spectra.bins - 1) * _OVERSAMPLING
    lags = np.fft.fftfreq(size, hertz[1])
    return float(lags[np.where(np.abs(lags) < _LONGEST_TDOA, np.fft.irfft(cross, size), -np.inf).argmax()])


def from_talker(spectra: Spectra, speech: np.ndarray) -> np.ndarray:
    """From 0 to 1: how well each point fits the talker's TDOAs, if those around it fit better than is usual.

    It is (tiles, frames, LANES), as is the share of `speech`.
    """
    x, shares = from_complex_tiles(spectra.tiles, spectra.bins), from_tiles(speech, spectra.bins)
    hertz = spectra.frequencies
    fits = np.zeros_like(shares)
    for microphone in range(1, spectra.microphones):
        phases = x[:, microphone] * x[:, 0].conj()
        phases /= np.abs(phases) + 1e-12
        fits += (phases * np.exp(2j * np.pi * hertz * _tdoa(spectra, phases, shares))).real / (spectra.microphones - 1)
    widths = _AROUND_SECONDS * spectra.rate / spectra.hop, _AROUND_HERTZ / hertz[1]
    around = gaussian_filter(fits - fits.mean(0), widths)
    around = expit(4 * around / (around.std(0) + 1e-9) - 2)  # a half, at half a standard deviation above the usual
    return to_tiles(np.maximum((1 + fits) / 2, 0) ** _SHARPNESS * around)
