"""The online local Gaussian model, which gives the covariances for the filters.

Masks give each point to one class, so a covariance under a mask keeps some of every other source. Here a point is
a sum instead: x has the covariance S = sum_k v_k R_k. The variances v start from the speech model's outputs,
and are smooth across neighbouring bins. With z = S^-1 x, the likelihood rises along

    v_k <- v_k (z^H R_k z) / tr(S^-1 R_k),    R_k <- G R_k G^H,    G = I + step (U + L + damping R_k^-1)^-1 (U - L)

where U = sum_t v_k z z^H and L = sum_t v_k S^-1 over the frames at hand.
"""

import numpy as np

from rtbss.dsp.hermitian import add_scaled, cholesky, dot, invert, outer, solve_noisy
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import Lanes, abs2, exp, log, maximum, minimum, splat
from rtbss.dsp.simd.shuffles import one_apart, two_apart
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.inference.covariance_step import step_covariance
from rtbss.stream.cacgmm import FADE, LOADING, MOTION_FADE, normalise, prior_covariance, rotate_phases

_LEAST_SHARE = 1e-4  # of a point's power, for any class
_LEAST_GUIDE = 2e-3  # the same at the start, from which a talker whom the guide has missed can still come back
STEP, DAMPING, PACES = range(3)  # how a class's R moves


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
    """R = G R G^H. The sums are spoilt."""
    size = factor.shape[0]
    cholesky(r, LOADING, root)
    for m in range(size):
        for n in range(m + 1):
            factor[m, n] = root[m, n]
    invert(factor, r)
    for i in range(size * size):
        upper[i], lower[i] = pace[STEP] * (upper[i] - lower[i]), upper[i] + lower[i] + pace[DAMPING] * r[i]
    cholesky(lower, LOADING, factor)
    step_covariance(r, root, upper, factor, lower, vectors)
    normalise(r, size)


@kernel
def guide_variances(
    spectra: np.ndarray, variances: np.ndarray, outputs: np.ndarray, frames: np.ndarray, classes: np.ndarray
) -> None:
    """Start the `variances` of `frames` from the talkers' `outputs` (tiles, frames, classes - 1, 2, LANES).

    `variances` is (tiles, all frames, all classes + 1, LANES). Its last row is a point's weight for the background,
    which starts from what the outputs leave of the first microphone.
    """
    points, heard, variance = complexes(spectra), complexes(outputs), reals(variances)
    for tile in range(variance.shape[0]):
        for t in range(len(frames)):
            x, v = points[tile, frames[t]], variance[tile, frames[t]]
            rest, power = x[0], smooth(mean_power(x))
            scale = power / smooth(abs2(x[0]) + 1e-20)
            for k in range(v.shape[0]):
                v[k] = _LEAST_GUIDE * power
            for n in range(1, len(classes)):
                rest -= heard[tile, t, n - 1]
                v[classes[n]] += scale * smooth(abs2(heard[tile, t, n - 1]))
            v[0] += scale * smooth(abs2(rest))
            v[v.shape[0] - 1] = 1.0


@kernel
def heed_masks(
    spectra: np.ndarray,
    variances: np.ndarray,
    evidence: np.ndarray,
    frames: np.ndarray,
    classes: np.ndarray,
    weight: float,
) -> None:
    """Take a geometric mean of the variances and the masked powers. Outputs alone would confirm their own errors."""
    points, masks, variance = complexes(spectra), reals(evidence), reals(variances)
    for tile in range(variance.shape[0]):
        for t in range(len(frames)):
            power, v = mean_power(points[tile, frames[t]]), variance[tile, frames[t]]
            for n in range(len(classes)):
                masked = smooth(masks[tile, 0, t, n] * power) + _LEAST_GUIDE * power
                v[classes[n]] *= exp(weight * log(masked / v[classes[n]]))
            v[v.shape[0] - 1] = masks[tile, 1, t, 0]


@kernel
def follow_paths(
    angular: np.ndarray,
    diffuse: np.ndarray,
    covariances: np.ndarray,
    classes: np.ndarray,
    paths: np.ndarray,
    rates: np.ndarray,
    shifts: np.ndarray,
    blur: float,
    shrink: float,
) -> None:
    """Turn each R with its source, and draw it towards its prior: by `shrink` over a memory, and more as it moves."""
    frequencies, fields, r = reals(angular), reals(diffuse), reals(covariances)
    prior, phases = real_scratch(r.shape[2]), complex_scratch(paths.shape[2])
    for tile in range(r.shape[0]):
        for k in classes:
            if rates[k, MOTION_FADE] > 0:
                rotate_phases(r[tile, k], frequencies[tile], shifts[k], phases)
            prior_covariance(fields[tile], frequencies[tile], paths[k], blur, phases, prior)
            share = 1.0 - exp(frequencies[tile] * -rates[k, MOTION_FADE] - shrink * rates[k, FADE])
            for i in range(r.shape[2]):
                r[tile, k, i] += share * (prior[i] - r[tile, k, i])


@kernel
def refine(
    spectra: np.ndarray,
    variances: np.ndarray,
    covariances: np.ndarray,
    scratch: np.ndarray,
    frames: np.ndarray,
    classes: np.ndarray,
    paces: np.ndarray,
) -> None:
    """One step for the `variances` of `frames`, and the `covariances`. `scratch` is (2, classes, M*M, LANES)."""
    points, r, variance, sums = complexes(spectra), reals(covariances), reals(variances), reals(scratch)
    size, count = points.shape[2], len(classes)
    s, precision, excess = real_scratch(size * size), real_scratch(size * size), real_scratch(size * size)
    factor, root = complex_scratch((size, size)), complex_scratch((size, size))
    z, vectors = complex_scratch(size), complex_scratch((2, size))
    for tile in range(variance.shape[0]):
        for n in range(count):
            for i in range(size * size):
                sums[0, n, i] = sums[1, n, i] = 0.0
        for frame in frames:
            x, v = points[tile, frame], variance[tile, frame]
            power = mean_power(x)
            solve_point(x, r[tile], v, classes, s, factor, z)
            invert(factor, precision)
            outer(z, excess)
            for n in range(count):
                k = classes[n]
                if paces[k, STEP] > 0:
                    weight = v[k] * v[v.shape[0] - 1] if n == 0 else v[k]
                    add_scaled(sums[0, n], weight, excess)
                    add_scaled(sums[1, n], weight, precision)
                rise = minimum(dot(excess, r[tile, k]) / maximum(dot(precision, r[tile, k]), 1e-20), 1e3)
                v[k] = minimum(maximum(smooth(v[k] * rise), _LEAST_SHARE * power), 10.0 * smooth(power))
        for n in range(count):
            if paces[classes[n], STEP] > 0:
                _move(r[tile, classes[n]], sums[0, n], sums[1, n], paces[classes[n]], factor, root, vectors)


@kernel
def sum_variances(
    variances: np.ndarray,
    powers: np.ndarray,
    frames: np.ndarray,
    weights: np.ndarray,
    classes: np.ndarray,
    rates: np.ndarray,
) -> None:
    """Fade `powers` (tiles, all classes, LANES), and add the variances of `frames` times their `weights`."""
    variance, summed = reals(variances), reals(powers)
    for k in classes:
        kept = np.exp(-rates[k, FADE])
        for tile in range(variance.shape[0]):
            summed[tile, k] *= kept
            for t in range(len(frames)):
                v = variance[tile, frames[t]]
                summed[tile, k] += weights[t] * (v[k] if k else v[0] * v[v.shape[0] - 1])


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
