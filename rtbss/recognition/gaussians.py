"""Diagonal Gaussians seen through uncertain features (Vincent, sections 3.1 and 3.3).

A feature y with the covariance U has the density N(y | mean, C), with C = diag(variances) + U. Given y, the clean
feature has the mean `mean + variances z` and the variances `variances - variances^2 diag(C^-1)`, with
z = C^-1 (y - mean). In the kernels each lane is one Gaussian.
"""

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, Lanes, log, maximum, splat, sqrt
from rtbss.dsp.simd.views import View, real_scratch, reals
from rtbss.dsp.threads import in_parallel
from rtbss.dsp.tiles import from_tiles, to_tiles, zeros
from rtbss.recognition.propagation import Cepstra

_ROWS = 4  # factored together, to hide the latency of the multiply-add
_FRAMES_A_TASK = 256


@inline
def _factor(y: np.ndarray, uncertainty: np.ndarray, mean: View, variances: View, factor: View) -> Lanes:
    """Return log det C. `factor` gets C's Cholesky factor L with its diagonal inverted, then a row L^-1 (y - mean)."""
    size = len(y)
    for row in range(size):
        for column in range(row + 1):
            factor[row, column] = uncertainty[row, column]
        factor[size, row] = y[row] - mean[row]
        for spare in range(1, _ROWS):
            factor[size + spare, row] = 0.0
    log_determinant = splat(0.0)
    for column in range(size):
        own = factor[column]
        pivot = own[column]
        for k in range(column):
            pivot -= own[k] * own[k]
        pivot = maximum(pivot + variances[column], variances[column])
        log_determinant += log(pivot)
        scale = own[column] = 1.0 / sqrt(pivot)
        for row in range(column + 1, size + 1, _ROWS):
            r0, r1, r2, r3 = factor[row], factor[row + 1], factor[row + 2], factor[row + 3]
            v0, v1, v2, v3 = r0[column], r1[column], r2[column], r3[column]
            for k in range(column):
                v0, v1, v2, v3 = v0 - r0[k] * own[k], v1 - r1[k] * own[k], v2 - r2[k] * own[k], v3 - r3[k] * own[k]
            r0[column], r1[column], r2[column], r3[column] = v0 * scale, v1 * scale, v2 * scale, v3 * scale
    return log_determinant


@kernel
def _costs(y: np.ndarray, uncertainty: np.ndarray, means: np.ndarray, variances: np.ndarray, costs: np.ndarray) -> None:
    """`costs` (frames, tiles, LANES) gets log det C + (y - mean)' C^-1 (y - mean)."""
    mean, variance, out = reals(means), reals(variances), reals(costs)
    size = y.shape[1]
    factor = real_scratch((size + _ROWS, size))
    for t in range(len(y)):
        for tile in range(mean.shape[0]):
            cost = _factor(y[t], uncertainty[t], mean[tile], variance[tile], factor)
            for k in range(size):
                cost += factor[size, k] * factor[size, k]
            out[t, tile] = cost


@kernel
def _moments(
    y: np.ndarray,
    uncertainty: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`sums` (tiles, 2, size, LANES) gains z and z^2 - diag(C^-1), weighted by `shares` (tiles, frames, LANES)."""
    mean, variance, share, out = reals(means), reals(variances), reals(shares), reals(sums)
    size = y.shape[1]
    factor, inverse = real_scratch((size + _ROWS, size)), real_scratch(size)
    for t in range(len(y)):
        for tile in range(mean.shape[0]):
            _factor(y[t], uncertainty[t], mean[tile], variance[tile], factor)
            for column in range(size):  # of L^-1
                z = precision = splat(0.0)
                for row in range(column, size):
                    value = splat(int(row == column))
                    for k in range(column, row):
                        value -= factor[row, k] * inverse[k]
                    value = inverse[row] = value * factor[row, row]
                    z += value * factor[size, row]
                    precision += value * value
                out[tile, 0, column] += share[tile, t] * z
                out[tile, 1, column] += share[tile, t] * (z * z - precision)


class Gaussians:
    """`means` and `variances` are (Gaussians, coefficients)."""

    def __init__(self, means: np.ndarray, variances: np.ndarray) -> None:
        self.means, self.variances = means.astype(float), variances.astype(float)
        self._tiles = to_tiles(means.T), np.maximum(to_tiles(variances.T), 1e-6)  # spare lanes stay finite

    def log_densities(self, features: Cepstra) -> np.ndarray:
        """(frames, Gaussians): the noise-robust likelihood of uncertainty decoding."""
        y, uncertainty = features.mean, features.covariance
        if uncertainty is None:
            precisions = 1 / self.variances
            offsets = (self.means**2 * precisions + np.log(self.variances)).sum(1)
            costs = np.square(y, dtype=float) @ precisions.T - y @ (2 * self.means * precisions).T + offsets
        else:
            tiled = zeros(len(y), len(self._tiles[0]), LANES)
            in_parallel(lambda part: _costs(y[part], uncertainty[part], *self._tiles, tiled[part]), _tasks(len(y)))
            costs = tiled.reshape(len(y), -1)[:, : len(self.means)]
        return -0.5 * (costs + y.shape[1] * float(np.log(2 * np.pi)))

    def clean_moments(self, features: Cepstra, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums of E[x] and of E[x^2] for the clean features x, weighted by `shares` (frames, Gaussians)."""
        y, uncertainty = features.mean, features.covariance
        if uncertainty is None:
            return shares.T @ y, shares.T @ np.square(y, dtype=float)

        def run(part: slice) -> np.ndarray:
            sums = zeros(len(self._tiles[0]), 2, y.shape[1], LANES)
            _moments(y[part], uncertainty[part], *self._tiles, to_tiles(shares[part]), sums)
            return sums

        sums = np.sum(in_parallel(run, _tasks(len(y))), 0, dtype=float)
        slope, curvature = from_tiles(sums, len(self.means)).swapaxes(1, 2)
        counts, m, v = shares.sum(0)[:, None], self.means, self.variances
        return counts * m + v * slope, counts * (m * m + v) + 2 * m * v * slope + v * v * curvature


def _tasks(frames: int) -> list[slice]:
    return [slice(start, start + _FRAMES_A_TASK) for start in range(0, frames, _FRAMES_A_TASK)]
