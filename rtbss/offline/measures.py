"""SI-SDR, and BSS Eval's SDR, SIR and SAR, in dB. Signals are (signals, samples).

Each measure is a share of an output's energy, which a projection onto references explains. That needs only
correlations at a few hundred lags, and these are summed block by block: an FFT of a long recording takes gigabytes.
"""

import numpy as np
from scipy import fft, linalg

FILTER_TAPS = 512  # of the distortion that SDR forgives, as in BSS Eval 3
LIMIT = 100  # dB, either way
_SIZE = 1 << 14


def _decibels(share: np.ndarray) -> np.ndarray:
    share = np.clip(share, 10 ** (-LIMIT / 10), 1 - 10 ** (-LIMIT / 10))
    return 10 * np.log10(share / (1 - share))


def _norms(signals: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("st,st->s", signals, signals) + 1e-200)


def _correlations(references: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(references, others, lags): the sum over t of reference[t] other[t + lag], with each signal at unit energy."""
    hop, spectra = _SIZE - FILTER_TAPS, np.zeros((len(references), len(others), _SIZE // 2 + 1), complex)
    for at in range(0, references.shape[1], hop):
        spectra += fft.rfft(references[:, None, at : at + hop], _SIZE).conj() * fft.rfft(
            others[:, at : at + _SIZE], _SIZE
        )
    return fft.irfft(spectra)[:, :, :FILTER_TAPS] / np.outer(_norms(references), _norms(others))[:, :, None]


def si_sdr(references: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(references, outputs)"""
    return _decibels((references @ outputs.T / np.outer(_norms(references), _norms(outputs))) ** 2)


def bss_eval(references: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(references, outputs, 3): SDR, SIR and SAR."""
    among, cross = _correlations(references, references), _correlations(references, outputs).swapaxes(1, 2)

    def explained(rows: range) -> np.ndarray:
        gram = np.block([[linalg.toeplitz(among[i, j], among[j, i]) for j in rows] for i in rows])
        target = np.concatenate(cross[rows])
        return (target * np.linalg.solve(gram + 1e-10 * np.eye(len(gram)), target)).sum(0)

    own = np.array([explained(range(row, row + 1)) for row in range(len(references))])
    every = explained(range(len(references))) + 1e-200
    return _decibels(np.stack(np.broadcast_arrays(own, own / every, every), -1))
