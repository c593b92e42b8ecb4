"""A local Gaussian model whose sources may move: x has the covariance S = sum_n v_n(t, f) R_n(t, f).

A source has one full-rank R for each of its poses, the places where it has been, and at each frame blends the two
nearest. A talker who sits still has one pose, which learns from all frames. The variances v are free but for a blur
across frequency. That is what makes the model work on frames as long as a room's response: a voice's spectrum is
smooth on the scale of 10 Hz and the room's is not, so neighbouring bins vouch for each other's v and keep their own R.
"""

from typing import NamedTuple

import numpy as np

from rtbss.dsp.blur import blur_bins
from rtbss.dsp.hermitian import add_scaled, cholesky, dot, invert, multiply, outer, solve_noisy, trace
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, Lanes, maximum, minimum, splat, total, where_above
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.threads import over_tiles
from rtbss.dsp.tiles import zeros
from rtbss.inference.covariance_step import step_covariance
from rtbss.inference.iterative_projection import combine

NOISE = 1e-6  # added to the diagonal of S, where the data are white
_LOADING = 1e-6
_LEAST_VARIANCE = 1e-9
_STEP = 0.8  # at 1, a scalar R would about reach its fixed point in one step
_FIRST_LOADING = 1e-3


class Poses(NamedTuple):
    """R_n(t) = sum_j shares[t, n, j] R[numbers[t, n, j]]. Where shares[t, n, 0] is zero the source is absent."""

    numbers: np.ndarray  # (frames, sources, 2) int64
    shares: np.ndarray  # (frames, sources, 2) float32

    @staticmethod
    def still(frames: int, sources: int) -> Poses:
        numbers = np.tile(np.arange(sources)[:, None], (frames, 1, 2))
        return Poses(numbers, np.tile(np.array([1, 0], np.float32), (frames, sources, 1)))


@inline
def _solve_point(
    x: View, r: View, v: View, numbers: np.ndarray, shares: np.ndarray, s: View, factor: View, z: View
) -> Lanes:
    """Write S, its Cholesky factor and z = S^-1 x. Returns log det S."""
    size = x.shape[0]
    for i in range(size * size):
        s[i] = 0.0
    for n in range(v.shape[0]):
        for j in range(2):
            if shares[n, j] > 0:
                add_scaled(s, v[n] * shares[n, j], r[numbers[n, j]])
    return solve_noisy(s, NOISE, _LOADING, x, factor, z)


@inline
def _move(r: View, upper: View, lower: View, factor: View, root: View, vectors: View) -> None:
    """R = G R G^H with G = I + step (upper + lower)^-1 (upper - lower). The sums are spoilt."""
    size = factor.shape[0]
    cholesky(r, _LOADING, root)
    for i in range(size * size):
        upper[i], lower[i] = _STEP * (upper[i] - lower[i]), upper[i] + lower[i]
    cholesky(lower, 10 * _LOADING, factor)
    step_covariance(r, root, upper, factor, lower, vectors)
    load = trace(r, size) * (10 * _LOADING / size) + 1e-12
    for m in range(size):
        r[m * size + m] += load


@kernel
def _update(
    tiles: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    numbers: np.ndarray,
    shares: np.ndarray,
    room: np.ndarray,
) -> float:
    """One round for v and R together. `room` (2, poses, M*M, LANES) is too large for the stack."""
    x, r, v, sums = complexes(tiles), reals(covariances), reals(variances), reals(room)
    size, poses = x.shape[2], r.shape[1]
    s, precision, excess = real_scratch(size * size), real_scratch(size * size), real_scratch(size * size)
    factor, root = complex_scratch((size, size)), complex_scratch((size, size))
    z, vectors = complex_scratch(size), complex_scratch((2, size))
    cost = 0.0
    for tile in range(x.shape[0]):
        for p in range(poses):
            for i in range(size * size):
                sums[0, p, i] = sums[1, p, i] = 0.0
        summed = splat(0.0)
        for t in range(x.shape[1]):
            point = v[tile, t]
            log_determinant = _solve_point(x[tile, t], r[tile], point, numbers[t], shares[t], s, factor, z)
            invert(factor, precision)
            heard = where_above(outer(z, excess), 1e-12, 1.0, 0.0)
            summed += heard * (log_determinant + dot(excess, s))
            for n in range(point.shape[0]):
                upper = lower = splat(0.0)
                for j in range(2):
                    if shares[t, n, j] > 0:
                        p = numbers[t, n, j]
                        upper += shares[t, n, j] * dot(excess, r[tile, p])
                        lower += shares[t, n, j] * dot(precision, r[tile, p])
                        weight = heard * point[n] * shares[t, n, j]
                        add_scaled(sums[0, p], weight, excess)
                        add_scaled(sums[1, p], weight, precision)
                point[n] = maximum(point[n] * minimum(upper / maximum(lower, 1e-20), 1e4), _LEAST_VARIANCE)
        cost += total(summed)
        for p in range(poses):
            _move(r[tile, p], sums[0, p], sums[1, p], factor, root, vectors)
    return cost


@kernel
def _filter(
    tiles: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    colour: np.ndarray,
    images: np.ndarray,
    numbers: np.ndarray,
    shares: np.ndarray,
) -> None:
    x, r, v, back, out = complexes(tiles), reals(covariances), reals(variances), complexes(colour), complexes(images)
    size = x.shape[2]
    s, factor = real_scratch(size * size), complex_scratch((size, size))
    z, white = complex_scratch(size), complex_scratch(size)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            _solve_point(x[tile, t], r[tile], v[tile, t], numbers[t], shares[t], s, factor, z)
            for n in range(out.shape[2]):
                for j in range(2):
                    if shares[t, n, j] > 0:
                        multiply(r[tile, numbers[t, n, j]], z, white)
                        for m in range(out.shape[3]):
                            out[tile, t, n, m] += combine(back[tile, m], white) * (v[tile, t, n] * shares[t, n, j])


@kernel
def _start(
    tiles: np.ndarray, covariances: np.ndarray, variances: np.ndarray, numbers: np.ndarray, shares: np.ndarray
) -> None:
    """`variances` comes in as masks. Each pose starts from the covariance under its source's mask."""
    x, r, v = complexes(tiles), reals(covariances), reals(variances)
    size = x.shape[2]
    point = real_scratch(size * size)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            power = outer(x[tile, t], point) / size
            for n in range(v.shape[2]):
                for j in range(2):
                    if shares[t, n, j] > 0:
                        add_scaled(r[tile, numbers[t, n, j]], v[tile, t, n] * shares[t, n, j], point)
                v[tile, t, n] = v[tile, t, n] * power + 1e-7
        for p in range(r.shape[1]):
            scale = size / (trace(r[tile, p], size) + 1e-12)
            for i in range(size * size):
                r[tile, p, i] *= scale
            for m in range(size):
                r[tile, p, m * size + m] += _FIRST_LOADING


class PosedGaussian:
    """The model of whitened `tiles` (tiles, frames, M, 2, LANES), started from `masks`, which it takes over."""

    def __init__(self, tiles: np.ndarray, masks: np.ndarray, poses: Poses) -> None:
        self.tiles, self.variances, self.poses = tiles, masks, poses
        self.covariances = zeros(len(tiles), int(poses.numbers.max()) + 1, tiles.shape[2] ** 2, LANES)
        over_tiles(_start, (tiles, self.covariances, self.variances), *poses)

    def update(self, blur: float) -> float:
        """One round, then a blur of the variances by `blur` bins. Returns the cost before it."""
        costs = over_tiles(
            lambda *tiled: _update(*tiled, *self.poses, zeros(2, *self.covariances.shape[1:])),
            (self.tiles, self.covariances, self.variances),
        )
        self.variances = blur_bins(self.variances, blur)
        return sum(costs)

    def images(self, colour: np.ndarray, sources: int) -> np.ndarray:
        """Wiener estimates (tiles, frames, sources, microphones), through `colour` (tiles, microphones, M)."""
        images = zeros(*self.tiles.shape[:2], sources, colour.shape[1], 2, LANES)
        over_tiles(_filter, (self.tiles, self.covariances, self.variances, colour.copy(), images), *self.poses)
        return images
