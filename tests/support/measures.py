"""Scores that the tests and the benchmarks share. They owe nothing to the product's own `rtbss.evaluate`."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import boxcox

WORST, BEST = -30.0, 120.0  # dB; a missing output scores the worst


def si_sdr(reference: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """Scale-invariant SDR in dB along the first axis; the other axes broadcast."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("t...,t...->...", a, b, dtype=float)

    wanted = dot(reference, estimate) ** 2 / np.maximum(dot(reference, reference), 1e-200)
    unwanted = np.maximum(dot(estimate, estimate) - wanted, 1e-200)
    return np.clip(10 * np.log10(np.maximum(wanted / unwanted, 1e-200)), WORST, BEST)


def match(references: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The outputs in the talkers' order, one each for the whole signal: (samples, talkers). Missing ones are silent."""
    talkers, columns = linear_sum_assignment(si_sdr(references[:, :, None], outputs[:, None]), maximize=True)
    ordered = np.zeros(references.shape, outputs.dtype)
    ordered[:, talkers] = outputs[:, columns]
    return ordered


def gains(mix: np.ndarray, references: np.ndarray, outputs: np.ndarray, part: slice = slice(None)) -> np.ndarray:
    """Each talker's SI-SDR gain in dB over the first microphone, within `part`. All are (samples, channels)."""
    return si_sdr(references[part], match(references, outputs)[part]) - si_sdr(references[part], mix[part, :1])


def amari(x: np.ndarray, v: np.ndarray, alpha: float) -> np.ndarray:
    """The alpha divergence of a model v from data x. Alpha 1 is Kullback-Leibler, and 0 its reverse."""
    if alpha < 0.5:
        return amari(v, x, 1 - alpha)
    return (x * boxcox(x / v, alpha - 1) - x + v) / alpha


def itakura_saito(x: np.ndarray, v: np.ndarray) -> np.ndarray:
    return x / v - np.log(x / v) - 1
