"""The mixture of equations 6 to 8 of Chien, Sawada and Makino: unit vectors that lie about a line for each class.

    log p(x | k) = -(M - 1) log s_k - d / s_k + constant,    d = |x - (a_k^H x) a_k|^2 = 1 - |a_k^H x|^2

The best a_k is the principal eigenvector of the class's scatter, and the best variance s_k is mean(d) / (M - 1).
"""

import numpy as np

from rtbss.dsp.hermitian import add_scaled, dot, multiply, outer, trace
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, abs2, log, maximum, splat, sqrt, total, where_above
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.threads import over_tiles
from rtbss.dsp.tiles import from_tiles, zeros
from rtbss.inference.cacg import softmax
from rtbss.inference.low_rank import SILENT
from rtbss.inference.whitening import by_tile, to_matrices

LEAST_VARIANCE = 1e-4
_POWER_STEPS = 8


@inline
def _turn(scatter: View, direction: View, product: View) -> None:
    """Steps of the power method. Each raises a^H S a, which is all that EM asks."""
    for _ in range(_POWER_STEPS):
        multiply(scatter, direction, product)
        energy = splat(0.0)
        for m in range(direction.shape[0]):
            product[m] += direction[m] * 1e-6
            energy += abs2(product[m])
        for m in range(direction.shape[0]):
            direction[m] = product[m] / sqrt(energy + 1e-30)


@kernel
def _iterate(
    tiles: np.ndarray,
    posteriors: np.ndarray,
    directions: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    scatters: np.ndarray,
    expect: bool,
    turn: bool,
    iterations: int,
) -> float:
    x, gamma, a, scatter = complexes(tiles), reals(posteriors), complexes(directions), reals(scatters)
    variance, weight = reals(variances), reals(weights)
    size, classes = x.shape[2], gamma.shape[2]
    point, lines, product = real_scratch(size * size), real_scratch((classes, size * size)), complex_scratch(size)
    offsets, precisions = real_scratch(classes), real_scratch(classes)
    likelihood = 0.0
    for tile in range(x.shape[0]):
        summed = splat(0.0)
        for _ in range(iterations):
            summed, points = splat(0.0), splat(1e-6)
            for k in range(classes):
                outer(a[tile, k], lines[k])
                offsets[k] = log(weight[tile, k]) - (size - 1) * log(variance[tile, k])
                precisions[k] = 1.0 / variance[tile, k]
                for i in range(size * size):
                    scatter[tile, k, i] = 0.0
            for t in range(x.shape[1]):
                scores = gamma[tile, t]
                power = outer(x[tile, t], point)
                heard, scale = where_above(power, SILENT, 1.0, 0.0), where_above(power, SILENT, 1.0 / power, 0.0)
                if expect:
                    for k in range(classes):
                        scores[k] = offsets[k] - (heard - dot(lines[k], point) * scale) * precisions[k]
                    summed += heard * softmax(scores)
                points += heard
                for k in range(classes):
                    scores[k] = where_above(power, SILENT, scores[k], 1 / classes)
                    add_scaled(scatter[tile, k], scores[k] * scale, point)
            for k in range(classes):
                if turn:
                    _turn(scatter[tile, k], a[tile, k], product)
                    outer(a[tile, k], lines[k])
                count = trace(scatter[tile, k], size) + 1e-6
                variance[tile, k] = maximum(
                    (1.0 - dot(lines[k], scatter[tile, k]) / count) / (size - 1), LEAST_VARIANCE
                )
                weight[tile, k] = count / points
        likelihood += total(summed)
    return likelihood


class LineMixture:
    """A line for each class and bin, fitted to `tiles` (tiles, frames, M, 2, LANES).

    It starts from `posteriors` (tiles, frames, classes, LANES), and keeps them up to date in place.
    """

    def __init__(self, tiles: np.ndarray, posteriors: np.ndarray) -> None:
        count, _, size = tiles.shape[:3]
        classes = posteriors.shape[2]
        self.tiles, self.posteriors = tiles, posteriors
        self.directions = zeros(count, classes, size, 2, LANES)
        self.directions[:, :, :, 0] = size**-0.5
        self.variances = np.full((count, classes, LANES), 0.1, np.float32)
        self.weights = np.full_like(self.variances, 1 / classes)
        self.scatters = zeros(count, classes, size * size, LANES)
        self._start()

    def _start(self) -> None:
        self._run(expect=False, turn=True, iterations=1)

    def _run(self, expect: bool, turn: bool, iterations: int) -> float:
        tiled = self.tiles, self.posteriors, self.directions, self.variances, self.weights, self.scatters
        return sum(over_tiles(_iterate, tiled, expect, turn, iterations))

    def fit_bins(self, iterations: int) -> float:
        """Returns the log likelihood before the last update."""
        return self._run(expect=True, turn=True, iterations=iterations)


class AnechoicMixture(LineMixture):
    """The lines are those of free space, gain * exp(-j omega delay), with one gain and delay for all bins.

    So the bins need no alignment. `delays` (classes, M) in seconds is the start; `posteriors` is only written.
    """

    def __init__(self, tiles: np.ndarray, posteriors: np.ndarray, frequencies: np.ndarray, delays: np.ndarray) -> None:
        self.delays, self.gains = delays.copy(), np.full(delays.shape, delays.shape[1] ** -0.5)
        self._angular = 2 * np.pi * frequencies[:, None, None]
        super().__init__(tiles, posteriors)

    def _start(self) -> None:
        self.directions = by_tile(self.gains * np.exp(-1j * self._angular * self.delays))

    def _steer(self) -> None:
        """Raise sum_f a^H S a / s: by a step on the delays that a bound on the curvature makes safe, then the gains."""
        bins = len(self._angular)
        scatters = to_matrices(self.scatters)[:bins] / from_tiles(self.variances, bins).T[:, :, None, None]

        def steered() -> np.ndarray:
            phases = np.exp(1j * self._angular * self.delays)
            return phases[..., None] * scatters * phases[:, :, None].conj()

        terms = steered() * (self.gains[:, :, None] * self.gains[:, None] * (1 - np.eye(self.tiles.shape[2])))
        slope, curvature = (self._angular * terms.imag.sum(3)).sum(0), (self._angular**2 * abs(terms).sum(3)).sum(0)
        self.delays -= slope / (2 * curvature + 1e-30)
        self.gains = np.linalg.eigh(steered().real.sum(0))[1][:, :, -1]
        self._start()

    def fit_bins(self, iterations: int) -> float:
        likelihood = 0.0
        for _ in range(iterations):
            likelihood = self._run(expect=True, turn=False, iterations=1)
            self._steer()
        return likelihood
