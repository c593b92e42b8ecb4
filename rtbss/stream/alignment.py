"""Permutation alignment: two sources are swapped in a bin where each follows the other's dominance.

A source's dominance in a frame is its share of all bins, plus its share of the neighbouring ones.
"""

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, Lanes, total, where_above
from rtbss.dsp.simd.views import View, reals


@inline
def _swap(first: View, second: View, gain: Lanes) -> None:
    for i in range(first.shape[0]):
        a, b = first[i], second[i]
        first[i], second[i] = where_above(gain, 0.0, b, a), where_above(gain, 0.0, a, b)


@kernel
def align(
    evidence: np.ndarray,
    agreements: np.ndarray,
    scatters: np.ndarray,
    powers: np.ndarray,
    shares: np.ndarray,
    reach: int,
    local: float,
    fade: float,
    margin: float,
) -> None:
    """`evidence`[:, 0] holds the posteriors, and `shares` (frames, classes) their means over all bins.

    `agreements` (tiles, classes, classes, LANES) keeps the covariance over time of the posterior of class k with
    the dominance of class j. A tile's neighbours are those within `reach`, and count `local` times.
    """
    found, agreement, scatter, covariance = reals(evidence), reals(agreements), reals(scatters), reals(powers)
    tiles, (frames, classes) = found.shape[0], shares.shape
    means, dominance = np.empty((tiles, frames, classes), np.float32), np.empty(frames, np.float32)
    for tile in range(tiles):
        for t in range(frames):
            for k in range(1, classes):
                means[tile, t, k] = total(found[tile, 0, t, k]) / LANES
    for tile in range(tiles):
        table, low, high = agreement[tile], max(tile - reach, 0), min(tile + reach + 1, tiles)
        for j in range(1, classes):
            mean = 0.0
            for t in range(frames):
                near = -means[tile, t, j]
                for other in range(low, high):
                    near += means[other, t, j]
                dominance[t] = shares[t, j] + local * near / (2 * reach)
                mean += dominance[t] / frames
            for k in range(1, classes):
                summed = table[k, j] * fade
                for t in range(frames):
                    summed += found[tile, 0, t, k] * ((dominance[t] - mean) / frames)
                table[k, j] = summed
        for k in range(1, classes):
            for j in range(k + 1, classes):
                gain = table[k, j] + table[j, k] - table[k, k] - table[j, j] - margin
                if total(where_above(gain, 0.0, 1.0, 0.0)) > 0:
                    _swap(table[k], table[j], gain)
                    _swap(scatter[tile, k], scatter[tile, j], gain)
                    _swap(covariance[tile, k], covariance[tile, j], gain)
