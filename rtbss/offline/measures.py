"""SI-SDR, BSS Eval's SDR, SIR and SAR, and the diarisation error.

Each of the first four is a share of an output's energy, which a projection onto references explains. That needs only
correlations at a few hundred lags, and these are summed block by block: an FFT of a long recording takes gigabytes.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, linalg
from scipy.optimize import linear_sum_assignment

from rtbss.dsp.reader import Reader
from rtbss.io.scenes import TurnTimes

FILTER_TAPS = 512  # of the distortion that SDR forgives, as in BSS Eval 3
LIMIT = 100  # dB, either way
COLLAR = 0.25  # seconds on each side of a true turn's start and end, which are not judged
_SIZE = 1 << 14


def _decibels(share: np.ndarray) -> np.ndarray:
    share = np.clip(share, 10 ** (-LIMIT / 10), 1 - 10 ** (-LIMIT / 10))
    return 10 * np.log10(share / (1 - share))


def energies(signals: Reader) -> np.ndarray:
    """(channels,)"""
    blocks = (np.einsum("tc,tc->c", block, block, dtype=float) for block in signals.blocks(4 * _SIZE))
    return sum(blocks, np.zeros(signals.channels))


def sdr_figures(signals: Reader, energy: np.ndarray, references: int) -> np.ndarray:
    """(references, others, 4): SDR, SIR, SAR and SI-SDR in dB. The first channels of `signals` are the references."""
    hop, spectra = _SIZE - FILTER_TAPS, np.zeros((references, signals.channels, _SIZE // 2 + 1), complex)
    for at in range(0, signals.length, hop):
        block = np.array(signals.padded(at, at + _SIZE).T, float, order="C")
        spectra += fft.rfft(block[:references, None, :hop], _SIZE).conj() * fft.rfft(block)
    # The sum over t of reference[t] other[t + lag], with each signal at unit energy.
    lags = fft.irfft(spectra)[:, :, :FILTER_TAPS] / np.sqrt(np.outer(energy[:references], energy) + 1e-300)[:, :, None]
    cross = lags[:, references:].swapaxes(1, 2)

    def explained(rows: range) -> np.ndarray:
        gram = np.block([[linalg.toeplitz(lags[i, j], lags[j, i]) for j in rows] for i in rows])
        target = np.concatenate(cross[rows])
        return (target * np.linalg.solve(gram + 1e-10 * np.eye(len(gram)), target)).sum(0)

    own = np.array([explained(range(row, row + 1)) for row in range(references)])
    every = explained(range(references)) + 1e-200
    return _decibels(np.stack(np.broadcast_arrays(own, own / every, every, cross[:, 0] ** 2), -1))


def _covered(speakers: Sequence[TurnTimes], times: np.ndarray) -> np.ndarray:
    """(times, speakers): whether any of a speaker's turns holds that time."""
    spans = (np.sort(np.reshape(turns, (-1, 2)), axis=0) for turns in speakers)
    columns = [np.searchsorted(own[:, 0], times) > np.searchsorted(own[:, 1], times) for own in spans]
    return np.array(columns, bool).reshape(len(speakers), len(times)).T


def diarisation_error(truth: Sequence[TurnTimes], said: Sequence[TurnTimes]) -> tuple[float, dict[int, int]]:
    """Missed, false and confused speech in percent of the true speech, overlaps included; NaN if there is none.

    Also {true speaker: the one in `said` who stands for them}, by their places in the lists.
    """
    true_edges = [edge for turns in truth for turn in turns for edge in turn]
    collars = [(edge - COLLAR, edge + COLLAR) for edge in true_edges]
    edges = np.unique(true_edges + [edge for turns in (collars, *said) for turn in turns for edge in turn])
    middles = (edges[1:] + edges[:-1]) / 2
    seconds = np.diff(edges) * ~_covered([collars], middles)[:, 0]
    true, found = _covered(truth, middles), _covered(said, middles)
    rows, columns = linear_sum_assignment(together := (true.T * seconds) @ found, maximize=True)
    wrong, speech = (
        seconds @ np.maximum(true.sum(1), found.sum(1)) - together[rows, columns].sum(),
        seconds @ true.sum(1),
    )
    return max(float(100 * wrong / speech), 0.0) if speech else np.nan, dict(
        zip(rows.tolist(), columns.tolist(), strict=True)
    )
