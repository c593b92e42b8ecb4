"""Group the bases of a one-channel factorisation into sources, with nothing known about them."""

import numpy as np
from scipy import fft
from scipy.cluster.vq import kmeans, vq

from rtbss.dsp.mel import mel_bank
from rtbss.methods.common.monaural import percussive_share
from rtbss.methods.common.spectra import Spectra

_BANDS, _CEPSTRA = 20, 9
_TOP_HERTZ = 8000
_LAGS = np.array([0.05, 0.1, 0.2, 0.4, 0.8])  # seconds


def _timbre(bases: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """Mel cepstra of each basis."""
    bands = bases**2 @ mel_bank(hertz, _BANDS, 0, min(hertz[-1], _TOP_HERTZ))
    return fft.dct(np.log1p(100 * bands / (bands.max(1, keepdims=True) + 1e-30)), norm="ortho")[:, 1 : 1 + _CEPSTRA]


def _persistence(activations: np.ndarray, frames_per_second: float) -> np.ndarray:
    """The autocorrelation of each activation at a few lags."""
    centred = activations - activations.mean(0)
    lags = np.maximum(1, np.round(_LAGS * frames_per_second).astype(int))
    products = np.column_stack([(centred[lag:] * centred[:-lag]).sum(0) for lag in lags])
    return products / ((centred**2).sum(0)[:, None] + 1e-30)


def group_bases(
    activations: np.ndarray, bases: np.ndarray, spectra: Spectra, sources: int, random: np.random.Generator
) -> np.ndarray:
    """A source number for each basis of a magnitude model, the loudest source first.

    This is k-means on timbre, persistence and percussiveness, each with an equal say; louder bases count for more.
    """
    sizes = activations.sum(0, dtype=float) * bases.sum(1) + 1e-30
    weights = sizes / sizes.sum()
    percussive = ((activations.T @ percussive_share(activations @ bases, spectra)) * bases).sum(1) / sizes
    kinds = _timbre(bases, spectra.frequencies), _persistence(activations, spectra.rate / spectra.hop), percussive
    centred = [(kind - weights @ kind).reshape(len(bases), -1) for kind in kinds]
    features = np.hstack([kind / np.sqrt(weights @ (kind**2).sum(1) + 1e-12) for kind in centred])
    copies = np.ceil(20 * len(bases) * weights).astype(int)
    labels = vq(features, kmeans(np.repeat(features, copies, 0), sources, 30, seed=random)[0])[0]
    return np.argsort(np.argsort(-np.bincount(labels, weights, sources)))[labels]
