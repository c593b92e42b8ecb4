"""The kernels of a segment's spatial update. Class 0 is the background, and the sources follow.

Class k has a covariance B_k in each bin, with an inverse-Wishart prior of `strength` frames about its direct path:

    B_k ~ strength * (a a^H + blur * diffuse) + M * scatter_k,    scatter_k = sum fade * posterior * x x^H / q

The tiled arguments come first, so that a caller can pass any band of tiles.
"""

import numpy as np

from rtbss.dsp.floor import track_floor, trust_in_floor
from rtbss.dsp.hermitian import add_scaled, cholesky, entry, invert, outer, put_upper, trace
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import Lanes, abs2, cis, conj, exp, log, splat, where_above
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.inference.cacg import TINY, class_posteriors

LOADING = 1e-5  # of the mean eigenvalue: what float32 needs to factor a small array's covariance
_SHADOWED = 2 * np.pi * 1200  # rad/s: longer waves go round a head or a casing
_FILLING_SECONDS = 0.3
_RUMBLE = 2 * np.pi * 65  # rad/s: below any voice


@kernel
def background_priors(
    spectra: np.ndarray,
    angular: np.ndarray,
    floor: np.ndarray,
    priors: np.ndarray,
    places: np.ndarray,
    seconds: float,
    gate: float,
    least: float,
) -> None:
    """Write the background's log prior at each new point. It falls as the point rises above the noise floor."""
    frames, frequencies, states, out = complexes(spectra), reals(angular), reals(floor), reals(priors)
    for tile in range(frames.shape[0]):
        for t in range(len(places)):
            power = splat(0.0)
            for m in range(frames.shape[2]):
                power += abs2(frames[tile, places[t], m])
            lowest = track_floor(states[tile], power, seconds, _FILLING_SECONDS)
            ratio = power / (gate * lowest * trust_in_floor(states[tile]) + 1e-12 * power + TINY)
            out[tile, places[t]] = where_above(frequencies[tile], _RUMBLE, log(least + 1 / (1 + ratio * ratio)), 40.0)


@inline
def _normalise(covariance: View, size: int) -> None:
    scale = size / trace(covariance, size)
    for i in range(size * size):
        covariance[i] *= scale


@inline
def prior_covariance(diffuse: View, angular: Lanes, path: np.ndarray, blur: float, steering: View, out: View) -> None:
    """Write a a^H + blur * diffuse, with trace M.

    `path` (3, M) makes a: it holds the delays, the amplitudes in the treble, and those in the bass.
    """
    size, shadow = steering.shape[0], angular * angular / (angular * angular + _SHADOWED**2)
    for m in range(size):
        steering[m] = cis(angular * -path[0, m]) * (path[2, m] + (path[1, m] - path[2, m]) * shadow)
    outer(steering, out)
    add_scaled(out, splat(blur), diffuse)
    _normalise(out, size)


@kernel
def likelihoods(
    spectra: np.ndarray,
    priors: np.ndarray,
    angular: np.ndarray,
    diffuse: np.ndarray,
    scatters: np.ndarray,
    evidence: np.ndarray,
    places: np.ndarray,
    paths: np.ndarray,
    blur: float,
    strength: float,
) -> None:
    """Fill `evidence` (tiles, 2, frames, classes, LANES) with each class's relative likelihood, and with its q."""
    frames, background, frequencies = complexes(spectra), reals(priors), reals(angular)
    fields, scatter, out = reals(diffuse), reals(scatters), reals(evidence)
    size, classes = frames.shape[2], scatter.shape[1]
    precisions, logs = real_scratch((classes, size * size)), real_scratch(classes)
    point, steering, factor = real_scratch(size * size), complex_scratch(size), complex_scratch((size, size))
    for tile in range(frames.shape[0]):
        for k in range(classes):
            prior_covariance(fields[tile], frequencies[tile], paths[k], blur, steering, point)
            add_scaled(point, splat(size / strength), scatter[tile, k])
            _normalise(point, size)
            logs[k] = cholesky(point, LOADING, factor)
            invert(factor, precisions[k])
        for t in range(len(places)):
            power = outer(frames[tile, places[t]], point)
            scores = out[tile, 0, t]
            for k in range(classes):
                scores[k] = 0.0 - logs[k]
            scores[0] += where_above(power, TINY, background[tile, places[t]], 1e3)  # digital silence is no source's
            class_posteriors(point, power, size, precisions, scores, out[tile, 1, t])


@inline
def _turn(covariance: View, phases: View) -> None:
    """Replace B by D B D^H, with D = diag(phases): the direct path follows a source that has moved."""
    size = phases.shape[0]
    for m in range(size):
        for n in range(m + 1, size):
            put_upper(covariance, size, m, n, entry(covariance, size, m, n) * phases[m] * conj(phases[n]))


@kernel
def accumulate(
    spectra: np.ndarray,
    angular: np.ndarray,
    evidence: np.ndarray,
    scatters: np.ndarray,
    powers: np.ndarray,
    counts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    use: float,
    limits: np.ndarray,
    fades: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Turn the likelihoods in `evidence` into posteriors, fade each class's sums, and add the frames times `use`.

    `powers` sums limit * posterior * x x^H, and `counts` the segments in it. A row of `fades` (classes, 3) holds
    a, b and c: the sums fade by exp(-a - b * angular frequency), and the count grows by c. `shifts` (classes, M) is
    how far each class's delays have moved, in seconds.
    """
    frames, found, frequencies = complexes(spectra), reals(evidence), reals(angular)
    scatter, covariance, count = reals(scatters), reals(powers), reals(counts)
    size, classes, length = frames.shape[2], scatter.shape[1], len(places)
    points, phases = real_scratch((length, size * size)), complex_scratch(size)
    masks, scaled = real_scratch((classes, length)), real_scratch((classes, length))
    for tile in range(frames.shape[0]):
        for t in range(length):
            outer(frames[tile, places[t]], points[t])
            row = found[tile, 0, t]
            mixed = splat(1e-30)
            for k in range(classes):
                mixed += row[k] * weights[t, k]
            mixed = 1.0 / mixed
            for k in range(classes):
                row[k] *= mixed * weights[t, k]
                masks[k, t] = row[k] * (use * limits[places[t]])
                scaled[k, t] = row[k] * use / found[tile, 1, t, k]
        for k in range(classes):
            if fades[k, 1] > 0:
                for m in range(size):
                    phases[m] = cis(frequencies[tile] * -shifts[k, m])
                _turn(scatter[tile, k], phases)
                _turn(covariance[tile, k], phases)
            fade = exp(-fades[k, 0] - frequencies[tile] * fades[k, 1])
            count[tile, k] = count[tile, k] * fade + fades[k, 2]
            for i in range(size * size):
                a, b = scatter[tile, k, i] * fade, covariance[tile, k, i] * fade
                for t in range(length):
                    a += scaled[k, t] * points[t, i]
                    b += masks[k, t] * points[t, i]
                scatter[tile, k, i], covariance[tile, k, i] = a, b
