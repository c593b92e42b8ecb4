"""The online cACGMM, which gives the dominance masks. Class 0 is the background; class c + 1 is column c's track.

Class k has a covariance B_k in each bin, with an inverse-Wishart prior of `strength` frames about its direct path:

    B_k ~ strength * (a a^H + blur * diffuse) + M * scatter_k,    scatter_k = sum fade * posterior * x x^H / q

The tiled arguments come first, so that a caller can pass any band of tiles. Only `classes` are worked on.
"""

import math

import numpy as np

from rtbss.dsp.hermitian import add_scaled, cholesky, entry, invert, outer, put_upper, trace
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import Lanes, cis, conj, exp, log, splat, where_above
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.inference.cacg import TINY, class_posteriors
from rtbss.speech.bands import BAND_TILES
from rtbss.speech.presence import POWER, SHARE
from rtbss.speech.talker import SPEAKING

LOADING = 1e-5  # of the mean eigenvalue: what float32 needs to factor a small array's covariance
_SHADOWED = 2 * np.pi * 1200  # rad/s: longer waves go round a head or a casing
_RUMBLE = 2 * np.pi * 65  # rad/s: below any voice
_SOUND_PRIOR = 2.5  # of a sound with a track, over the background, which could learn it just as well
FADE, MOTION_FADE, RATES = range(3)  # a class's sums fade by exp(-FADE - MOTION_FADE * angular frequency)


@kernel
def class_priors(
    presence: np.ndarray,
    odds: np.ndarray,
    ends: np.ndarray,
    window: np.ndarray,
    classes: np.ndarray,
    voiced: np.ndarray,
    doubt: float,
    priors: np.ndarray,
) -> None:
    """Fill `priors` (frames, classes + 1, BAND_TILES, LANES) from the speech model's log, for frames with these `ends`.

    Each talker has the speech in a band. The background, and any class that is not `voiced`, has the rest plus `doubt`,
    and also what sounds like speech while no talker speaks. The last row gets the speech that is left. The priors are
    cubed, because the likelihood is overconfident.
    """
    mixture, out, count = reals(presence), reals(priors), len(classes)
    for t in range(len(ends)):
        for tile in range(BAND_TILES):
            power, speech, spoken = splat(1e-30), splat(0.0), splat(0.0)
            for age in range(len(window)):
                step, nobody = (ends[t] - 1 - age) % len(presence), 1.0
                for k in classes[1:]:
                    nobody *= 1 / (1 + math.exp(odds[step, k - 1, SPEAKING]))
                weight = mixture[step, POWER, tile] * window[age]
                power += weight
                speech += weight * mixture[step, SHARE, tile]
                spoken += weight * mixture[step, SHARE, tile] * (1 - nobody)
            talker, rest = speech / power + 0.1 * doubt, 1.0 - spoken / power + doubt
            for k in range(count):
                prior = talker if voiced[classes[k]] else rest * (_SOUND_PRIOR if k else 1.0)
                out[t, k, tile] = prior * prior * prior
            out[t, count, tile] = spoken / power


@inline
def normalise(covariance: View, size: int) -> None:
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
    normalise(out, size)


@inline
def _at_bins(bands: np.ndarray, ends: np.ndarray, ramp: Lanes) -> Lanes:
    """Values for the lanes of a tile, between those of the `bands` at its two `ends`."""
    return bands[ends[0]] + (bands[ends[1]] - bands[ends[0]]) * ramp


@kernel
def likelihoods(
    spectra: np.ndarray,
    angular: np.ndarray,
    bands: np.ndarray,
    diffuse: np.ndarray,
    scatters: np.ndarray,
    evidence: np.ndarray,
    ramp: np.ndarray,
    frames: np.ndarray,
    classes: np.ndarray,
    priors: np.ndarray,
    paths: np.ndarray,
    blur: float,
    strength: float,
) -> None:
    """Fill `evidence` (tiles, 2, frames, classes, LANES) with each class's relative likelihood, and with its q."""
    points, frequencies, fields, scatter = complexes(spectra), reals(angular), reals(diffuse), reals(scatters)
    out, size, count = reals(evidence), points.shape[2], len(classes)
    precisions, logs = real_scratch((count, size * size)), real_scratch(count)
    point, steering, factor = real_scratch(size * size), complex_scratch(size), complex_scratch((size, size))
    for tile in range(points.shape[0]):
        for k in range(count):
            prior_covariance(fields[tile], frequencies[tile], paths[classes[k]], blur, steering, point)
            add_scaled(point, splat(size / strength), scatter[tile, classes[k]])
            normalise(point, size)
            logs[k] = cholesky(point, LOADING, factor)
            invert(factor, precisions[k])
        for t in range(len(frames)):
            power, scores = outer(points[tile, frames[t]], point), out[tile, 0, t]
            for k in range(count):
                scores[k] = log(_at_bins(priors[t, k], bands[tile], reals(ramp)[0])) - logs[k]
            # Neither digital silence nor rumble is any source's.
            scores[0] += where_above(power, TINY, where_above(frequencies[tile], _RUMBLE, 0.0, 40.0), 1e3)
            class_posteriors(point, power, size, precisions, scores, out[tile, 1, t])


@inline
def rotate_phases(covariance: View, angular: Lanes, shift: np.ndarray, phases: View) -> None:
    """Replace B by D B D^H, with D the phases of a `shift` in the delays: the direct path follows a moving source."""
    size = phases.shape[0]
    for m in range(size):
        phases[m] = cis(angular * -shift[m])
    for m in range(size):
        for n in range(m + 1, size):
            put_upper(covariance, size, m, n, entry(covariance, size, m, n) * phases[m] * conj(phases[n]))


@kernel
def accumulate(
    spectra: np.ndarray,
    angular: np.ndarray,
    bands: np.ndarray,
    scatters: np.ndarray,
    evidence: np.ndarray,
    ramp: np.ndarray,
    frames: np.ndarray,
    classes: np.ndarray,
    priors: np.ndarray,
    weights: np.ndarray,
    rates: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Turn the likelihoods in `evidence` into posteriors, fade each class's scatter, and add the frames.

    The background does not learn from speech that no class explains, or it would cancel a newcomer. Its weight at
    each point replaces its q in `evidence`. `shifts` (all classes, M) is how far the delays have moved, in seconds.
    """
    points, found, frequencies, scatter = complexes(spectra), reals(evidence), reals(angular), reals(scatters)
    size, count, length = points.shape[2], len(classes), len(frames)
    products, phases, scaled = real_scratch((length, size * size)), complex_scratch(size), real_scratch((count, length))
    for tile in range(points.shape[0]):
        for t in range(length):
            outer(points[tile, frames[t]], products[t])
            row, mixed = found[tile, 0, t], splat(1e-30)
            for k in range(count):
                mixed += row[k] * weights[t, k]
            mixed = 1.0 / mixed
            for k in range(count):
                row[k] *= mixed * weights[t, k]
                scaled[k, t] = row[k] / found[tile, 1, t, k]
            trust = 1.0 - row[0] * _at_bins(priors[t, count], bands[tile], reals(ramp)[0])
            found[tile, 1, t, 0] = trust * trust
            scaled[0, t] *= trust * trust
        for k in range(count):
            own, rate = scatter[tile, classes[k]], rates[classes[k]]
            if rate[MOTION_FADE] > 0:
                rotate_phases(own, frequencies[tile], shifts[classes[k]], phases)
            fade = exp(-rate[FADE] - frequencies[tile] * rate[MOTION_FADE])
            for i in range(size * size):
                summed = own[i] * fade
                for t in range(length):
                    summed += scaled[k, t] * products[t, i]
                own[i] = summed
