"""EM for the full-rank mixture of `rtbss.inference.cacg`, over a whole recording."""

import numpy as np

from rtbss.dsp.blur import blur_bins
from rtbss.dsp.hermitian import add_scaled, cholesky, invert, outer, trace
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, log, maximum, splat, total, where_above
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.threads import over_tiles, sum_over_tiles
from rtbss.dsp.tiles import zeros
from rtbss.inference.cacg import class_posteriors
from rtbss.inference.low_rank import SILENT

LOADING = 1e-6  # of a covariance's mean eigenvalue: as little as float32 allows
_BY_BIN, _BY_FRAME, _BY_POINT = range(3)  # which class weights are learnt
_DOUBT = 1e-4  # the least weight that a point's neighbours can give a class


@inline
def _normalise(scatter: View, size: int) -> None:
    """Scale to a mean eigenvalue of 1, which the density ignores. With no data it becomes the identity."""
    for m in range(size):
        scatter[m * size + m] += 1e-12
    scale = size / trace(scatter, size)
    for i in range(size * size):
        scatter[i] *= scale


@kernel
def _start(tiles: np.ndarray, posteriors: np.ndarray, covariances: np.ndarray) -> None:
    x, gamma, scatter = complexes(tiles), reals(posteriors), reals(covariances)
    size = x.shape[2]
    point = real_scratch(size * size)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            power = outer(x[tile, t], point)
            scale = where_above(power, SILENT, 1.0 / power, 0.0)
            for k in range(gamma.shape[2]):
                add_scaled(scatter[tile, k], gamma[tile, t, k] * scale, point)
        for k in range(gamma.shape[2]):
            _normalise(scatter[tile, k], size)


@kernel
def _iterate(
    tiles: np.ndarray,
    posteriors: np.ndarray,
    covariances: np.ndarray,
    bin_weights: np.ndarray,
    frame_logs: np.ndarray,
    iterations: int,
    weighting: int,
    sums: np.ndarray,
) -> None:
    """`sums` (frames, classes + 1) gains the last iteration's posteriors, then its log likelihood."""
    x, gamma, scatter, weights = complexes(tiles), reals(posteriors), reals(covariances), reals(bin_weights)
    size, classes = x.shape[2], gamma.shape[2]
    point, factor = real_scratch(size * size), complex_scratch((size, size))
    precisions, offsets = real_scratch((classes, size * size)), real_scratch(classes)
    forms, counts = real_scratch(classes), real_scratch(classes)
    for tile in range(x.shape[0]):
        for iteration in range(iterations):
            for k in range(classes):
                offsets[k] = log(weights[tile, k]) - cholesky(scatter[tile, k], LOADING, factor)
                invert(factor, precisions[k])
                counts[k] = 1e-6
                for i in range(size * size):
                    scatter[tile, k, i] = 0.0
            for t in range(x.shape[1]):
                scores = gamma[tile, t]
                power = outer(x[tile, t], point)
                for k in range(classes):
                    scores[k] = offsets[k] + (
                        log(scores[k] + _DOUBT) if weighting == _BY_POINT else splat(frame_logs[t, k])
                    )
                likelihood = class_posteriors(point, power, size, precisions, scores, forms)
                heard = where_above(power, SILENT, 1.0, 0.0)
                for k in range(classes):
                    scores[k] = where_above(power, SILENT, scores[k], 1 / classes)  # else silence sways alignment
                    counts[k] += heard * scores[k]
                    add_scaled(scatter[tile, k], heard * scores[k] / forms[k], point)
                if iteration == iterations - 1:
                    sums[t, classes] += total(heard * likelihood)
                    for k in range(classes):
                        sums[t, k] += total(heard * scores[k])
            points = splat(0.0)
            for k in range(classes):
                points += counts[k]
                _normalise(scatter[tile, k], size)
            if weighting == _BY_BIN:
                for k in range(classes):
                    weights[tile, k] = maximum(counts[k] / points, 1e-6)


def _shares(counts: np.ndarray) -> np.ndarray:
    counts = counts + np.float32(1e-3)
    return counts / counts.sum(1, keepdims=True)


class Cacgmm:
    """A spatial covariance for each class and bin, fitted to `tiles` (tiles, frames, M, 2, LANES).

    It starts from `posteriors` (tiles, frames, classes, LANES), and keeps them up to date in place.
    """

    def __init__(self, tiles: np.ndarray, posteriors: np.ndarray) -> None:
        count, _, size = tiles.shape[:3]
        classes = posteriors.shape[2]
        self.tiles, self.posteriors = tiles, posteriors
        self.covariances = zeros(count, classes, size * size, LANES)  # packed
        self.bin_weights = np.full((count, classes, LANES), 1 / classes, np.float32)
        self.frame_weights = _shares(np.einsum("itkl->tk", posteriors))
        over_tiles(_start, (tiles, posteriors, self.covariances))

    def _run(self, weighting: int, frame_weights: np.ndarray, iterations: int) -> np.ndarray:
        bin_weights = self.bin_weights if weighting == _BY_BIN else np.ones_like(self.bin_weights)
        tiled = (self.tiles, self.posteriors, self.covariances, bin_weights)
        logs, shape = np.log(frame_weights, dtype=np.float32, order="C"), np.add(frame_weights.shape, (0, 1))
        return sum_over_tiles(_iterate, tiled, logs, iterations, weighting, shape=shape.tolist())

    def fit_bins(self, iterations: int, gates: np.ndarray | None = None) -> float:
        """Iterate with class weights for each bin, times any fixed `gates` (frames, classes).

        Returns the log likelihood before the last update.
        """
        sums = self._run(_BY_BIN, np.ones_like(self.frame_weights) if gates is None else gates, iterations)
        return float(sums[:, -1].sum(dtype=np.float64))

    def fit_frames(self) -> float:
        """One iteration with class weights for each frame. Shared by all bins, they hold the bins in one order."""
        sums = self._run(_BY_FRAME, self.frame_weights, 1)
        self.frame_weights = _shares(sums[:, :-1])
        return float(sums[:, -1].sum(dtype=np.float64))

    def fit_points(self, blur: float) -> None:
        """One iteration in which a point's weights are the posteriors of the frames and `blur` bins around it.

        These weights are no maximum-likelihood estimate, so nothing is bound to rise.
        """
        around = blur_bins(self.posteriors, blur)
        np.multiply(around, 2, out=self.posteriors)
        self.posteriors[:, 1:] += around[:, :-1]
        self.posteriors[:, :-1] += around[:, 1:]
        self._run(_BY_POINT, self.frame_weights, 1)
