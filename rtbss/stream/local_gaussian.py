"""The online local Gaussian model, which gives the covariances for the filters.

Masks give each point to one class, so a covariance under a mask keeps some of every other source. Here a point is
a sum instead: x has the covariance S = sum_k v_k R_k. The variances v start from the masks, and are smooth across
neighbouring bins. With z = S^-1 x, the likelihood rises along

    v_k <- v_k (z^H R_k z) / tr(S^-1 R_k),    R_k <- G R_k G^H,    G = I + step (U + L + damping R_k^-1)^-1 (U - L)

where U = sum_t v_k z z^H and L = sum_t v_k S^-1 over the frames at hand.
"""

import numpy as np

from rtbss.dsp.hermitian import add_scaled, cholesky, dot, invert, multiply, outer, solve, solve_noisy
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import Lanes, abs2, exp, maximum, minimum, pair, splat
from rtbss.dsp.simd.shuffles import one_apart, two_apart
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.stream.cacgmm import FADE, LOADING, MOTION_FADE, normalise, prior_covariance, turn
from rtbss.stream.framing import FRAMES_PER_SEGMENT

_LEAST_SHARE = 1e-4  # of a point's power, for any class
STEP, DAMPING, SHRINK, PACES = range(4)  # how a class's R moves; SHRINK is the share that its prior takes


@inline
def smooth(x: Lanes) -> Lanes:
    """Over about 8 Hz to each side."""
    x = 0.5 * x + 0.25 * one_apart(x)
    return 0.5 * x + 0.25 * two_apart(x)


@inline
def mean_power(x: View) -> Lanes:
    power = splat(1e-20)
    for m in range(x.shape[0]):
        power += abs2(x[m]) * (1 / x.shape[0])
    return power


@inline
def solve_point(x: View, r: View, v: View, classes: np.ndarray, s: View, factor: View, z: View) -> None:
    """Write S, its Cholesky factor and z = S^-1 x."""
    for i in range(s.shape[0]):
        s[i] = 0.0
    for k in classes:
        add_scaled(s, v[k], r[k])
    solve_noisy(s, 1e-20, LOADING, x, factor, z)


@inline
def _move(r: View, upper: View, lower: View, pace: np.ndarray, factor: View, root: View, vectors: View) -> None:
    """R = G R G^H. G is applied to the Cholesky factor of R, as no rounding can then make R indefinite."""
    size = factor.shape[0]
    column, change = vectors[0], vectors[1]
    cholesky(r, LOADING, root)
    for m in range(size):
        for n in range(m + 1):
            factor[m, n] = root[m, n]
    invert(factor, r)
    for i in range(size * size):
        upper[i], lower[i] = pace[STEP] * (upper[i] - lower[i]), upper[i] + lower[i] + pace[DAMPING] * r[i]
        r[i] = 0.0
    cholesky(lower, LOADING, factor)
    for k in range(size):
        for m in range(size):
            column[m] = root[m, k] if m > k else pair(0.0, 0.0)
        column[k] = 1.0 / root[k, k].real
        multiply(upper, column, change)
        solve(factor, change)
        for m in range(size):
            column[m] += change[m]
        outer(column, lower)
        add_scaled(r, splat(1.0), lower)
    normalise(r, size)


@kernel
def refine(
    spectra: np.ndarray,
    angular: np.ndarray,
    diffuse: np.ndarray,
    evidence: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    powers: np.ndarray,
    room: np.ndarray,
    frames: np.ndarray,
    weights: np.ndarray,
    classes: np.ndarray,
    paths: np.ndarray,
    rates: np.ndarray,
    shifts: np.ndarray,
    paces: np.ndarray,
    blur: float,
    renewal: float,
) -> None:
    """One step for the `variances` of `frames` and for the `covariances`, from the masks in `evidence`.

    A replayed frame takes the part `renewal` of its variances from its new masks. `powers` (tiles, all classes, LANES)
    fades, and gains the variances times the frames' `weights`. `room` (2, classes, M*M, LANES) is scratch.
    """
    points, frequencies, fields, masks = complexes(spectra), reals(angular), reals(diffuse), reals(evidence)
    r, variance, summed, sums = reals(covariances), reals(variances), reals(powers), reals(room)
    size, count = points.shape[2], len(classes)
    s, precision, excess = real_scratch(size * size), real_scratch(size * size), real_scratch(size * size)
    factor, root = complex_scratch((size, size)), complex_scratch((size, size))
    z, vectors = complex_scratch(size), complex_scratch((2, size))
    for tile in range(points.shape[0]):
        for n in range(count):
            k = classes[n]
            summed[tile, k] *= np.exp(-rates[k, FADE])
            if rates[k, MOTION_FADE] > 0:
                turn(r[tile, k], frequencies[tile], shifts[k], z)
            for i in range(size * size):
                sums[0, n, i] = sums[1, n, i] = 0.0
        for t in range(len(frames)):
            x, v, fresh = points[tile, frames[t]], variance[tile, frames[t]], t < FRAMES_PER_SEGMENT
            power = mean_power(x)
            for k in range(v.shape[0] * fresh):
                v[k] = 0.0
            for n in range(count):
                masked = smooth(masks[tile, 0, t, n] * power) + 10 * _LEAST_SHARE * power
                v[classes[n]] += (masked - v[classes[n]]) * (1.0 if fresh else renewal)
            for final in range(1 - fresh, 2):
                solve_point(x, r[tile], v, classes, s, factor, z)
                invert(factor, precision)
                outer(z, excess)
                for n in range(count):
                    k = classes[n]
                    trust = masks[tile, 1, t, 0] if n == 0 else splat(1.0)
                    if final:
                        add_scaled(sums[0, n], trust * v[k], excess)
                        add_scaled(sums[1, n], trust * v[k], precision)
                    rise = minimum(dot(excess, r[tile, k]) / maximum(dot(precision, r[tile, k]), 1e-20), 1e3)
                    v[k] = minimum(maximum(smooth(v[k] * rise), _LEAST_SHARE * power), 10.0 * smooth(power))
                    if final:
                        summed[tile, k] += trust * v[k] * weights[t]
        for n in range(count):
            k = classes[n]
            if paces[k, STEP] > 0:
                _move(r[tile, k], sums[0, n], sums[1, n], paces[k], factor, root, vectors)
                prior_covariance(fields[tile], frequencies[tile], paths[k], blur, z, s)
                shrink = 1.0 - (1.0 - paces[k, SHRINK]) * exp(frequencies[tile] * -rates[k, MOTION_FADE])
                for i in range(size * size):
                    r[tile, k, i] += shrink * (s[i] - r[tile, k, i])


@kernel
def adopt_masks(
    spectra: np.ndarray,
    angular: np.ndarray,
    diffuse: np.ndarray,
    evidence: np.ndarray,
    covariances: np.ndarray,
    scatters: np.ndarray,
    powers: np.ndarray,
    frames: np.ndarray,
    weights: np.ndarray,
    classes: np.ndarray,
    paths: np.ndarray,
    rates: np.ndarray,
    blur: float,
    strength: float,
) -> None:
    """Take the cACGMM's covariances, and the powers under its masks. In the treble, speech is sparse enough."""
    points, frequencies, fields, masks = complexes(spectra), reals(angular), reals(diffuse), reals(evidence)
    r, scatter, summed = reals(covariances), reals(scatters), reals(powers)
    size, steering = points.shape[2], complex_scratch(points.shape[2])
    for tile in range(points.shape[0]):
        for k in classes:
            prior_covariance(fields[tile], frequencies[tile], paths[k], blur, steering, r[tile, k])
            add_scaled(r[tile, k], splat(size / strength), scatter[tile, k])
            normalise(r[tile, k], size)
            summed[tile, k] *= np.exp(-rates[k, FADE])
        for t in range(len(frames)):
            power = mean_power(points[tile, frames[t]]) * weights[t]
            for n in range(len(classes)):
                trust = masks[tile, 1, t, 0] if n == 0 else splat(1.0)
                summed[tile, classes[n]] += smooth(masks[tile, 0, t, n] * trust * power)
