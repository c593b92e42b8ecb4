"""Multiplicative updates of non-negative factors, for several matrices at once.

Matrix n is modelled as V[n, t, f] = sum_k activations[n, t, k] bases[n, k, f]. All arrays are C-ordered float32:

    data, model, weights    (tiles, matrices, frames, LANES)
    bases                   (tiles, matrices, components, LANES), zero in the spare lanes
    activations             (matrices, frames, components)

Each update scales a factor by a power of (sum of upper weights / sum of lower weights), which minimises a bound
that touches the divergence, so the divergence never rises. Scale the data to a mean near 1 first.
"""

from typing import Any

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, Lanes, exp, log, maximum, splat, total
from rtbss.dsp.simd.views import View, real_scratch, reals
from rtbss.dsp.tiles import to_tiles, zeros

type Four = tuple[Any, Any, Any, Any]
FLOOR = 1e-12  # the least value of a model or a factor: it keeps ratios finite and denormal numbers away

# The (upper, lower) weights of a point with data x and model v, and q the shape:
GIVEN = 0  # the caller's own
ITAKURA_SAITO = 1  # x / v^2, 1 / v
KULLBACK_LEIBLER = 2  # x / v, 1
ALPHA = 3  # (x / v)^q, 1; at q = 0 the upper is log(x / v)
CONVEX = 4  # ((x + v) / 2)^q, v^q; at q = 0 the upper is log((x + v) / 2v)

_UNIT_LOWER = (KULLBACK_LEIBLER, ALPHA)  # their lower sums need no pass over the data
_BLOCK = 8  # frames whose sums stay in the first-level cache


@inline
def _weights(rule: int, shape: float, x: Lanes, v: Lanes) -> tuple[Lanes, Lanes]:
    if rule == GIVEN:
        return x, v
    v = maximum(v, FLOOR)
    inverse = 1.0 / v
    if rule == ITAKURA_SAITO:
        return x * inverse * inverse, inverse
    if rule == KULLBACK_LEIBLER:
        return x * inverse, splat(1.0)
    ratio = log(maximum(x, FLOOR) * inverse if rule == ALPHA else 0.5 + 0.5 * x * inverse)
    if shape == 0:
        return ratio, splat(1.0)
    lower = splat(1.0) if rule == ALPHA else exp(shape * log(v))
    return exp(shape * ratio) * lower, lower


@inline
def _add_four(
    rule: int, shape: float, x: Four, given: Four, one: Any, four: Four, live: int, upper: View, lower: View
) -> None:
    """Add four points' weights, times their own factors `four`, to the sums. Their other factor is `one`.

    Four at a time share each load and store. Only the first `live` count; the rest repeat the last of those.
    """
    g0, g1, g2, g3 = four
    v0, v1, v2, v3 = given
    if rule != GIVEN:
        v0 = v1 = v2 = v3 = splat(0.0)
        for k in range(upper.shape[0]):
            v0, v1, v2, v3 = v0 + one[k] * g0[k], v1 + one[k] * g1[k], v2 + one[k] * g2[k], v3 + one[k] * g3[k]
    a0, b0 = _weights(rule, shape, x[0], v0)
    a1, b1 = _weights(rule, shape, x[1], v1)
    a2, b2 = _weights(rule, shape, x[2], v2)
    a3, b3 = _weights(rule, shape, x[3], v3)
    if live < 4:
        a1, a2, a3 = a1 * int(live > 1), a2 * int(live > 2), splat(0.0)
        b1, b2, b3 = b1 * int(live > 1), b2 * int(live > 2), splat(0.0)
    if rule in _UNIT_LOWER:
        for k in range(upper.shape[0]):
            upper[k] += a0 * g0[k] + a1 * g1[k] + a2 * g2[k] + a3 * g3[k]
        return
    for k in range(upper.shape[0]):
        c0, c1, c2, c3 = g0[k], g1[k], g2[k], g3[k]
        upper[k] += a0 * c0 + a1 * c1 + a2 * c2 + a3 * c3
        lower[k] += b0 * c0 + b1 * c1 + b2 * c2 + b3 * c3


@kernel
def _sum_over_frames(
    rule: int,
    shape: float,
    data: np.ndarray,
    given: np.ndarray,
    bases: np.ndarray,
    gains: np.ndarray,
    sums: np.ndarray,
) -> None:
    x, y, all_bases, all_sums = reals(data), reals(given), reals(bases), reals(sums)
    tiles, matrices, frames = x.shape
    for tile in range(tiles):
        for n in range(matrices):
            w, upper, lower = all_bases[tile, n], all_sums[0, tile, n], all_sums[1, tile, n]
            a, b = x[tile, n], y[tile, n]
            for t in range(0, frames, 4):
                t1, t2, t3 = min(t + 1, frames - 1), min(t + 2, frames - 1), min(t + 3, frames - 1)
                h = gains[n, t], gains[n, t1], gains[n, t2], gains[n, t3]
                xs, ys = (a[t], a[t1], a[t2], a[t3]), (b[t], b[t1], b[t2], b[t3])
                _add_four(rule, shape, xs, ys, w, h, frames - t, upper, lower)


@kernel
def _sum_over_bins(
    rule: int,
    shape: float,
    data: np.ndarray,
    given: np.ndarray,
    bases: np.ndarray,
    gains: np.ndarray,
    sums: np.ndarray,
) -> None:
    x, y, all_bases = reals(data), reals(given), reals(bases)
    tiles, matrices, frames = x.shape
    components = gains.shape[2]
    running = real_scratch((_BLOCK, 2, components))
    for n in range(matrices):
        for start in range(0, frames, _BLOCK):
            stop = min(start + _BLOCK, frames)
            for t in range(_BLOCK):
                for k in range(components):
                    running[t, 0, k] = running[t, 1, k] = splat(0.0)
            for f in range(0, tiles, 4):
                f1, f2, f3 = min(f + 1, tiles - 1), min(f + 2, tiles - 1), min(f + 3, tiles - 1)
                w = all_bases[f, n], all_bases[f1, n], all_bases[f2, n], all_bases[f3, n]
                for t in range(start, stop):
                    xs = x[f, n, t], x[f1, n, t], x[f2, n, t], x[f3, n, t]
                    ys = y[f, n, t], y[f1, n, t], y[f2, n, t], y[f3, n, t]
                    _add_four(
                        rule, shape, xs, ys, gains[n, t], w, tiles - f, running[t - start, 0], running[t - start, 1]
                    )
            for t in range(start, stop):
                for k in range(components):
                    sums[0, n, t, k] = total(running[t - start, 0, k])
                    sums[1, n, t, k] = total(running[t - start, 1, k])


def bases_sums(
    data: np.ndarray, bases: np.ndarray, activations: np.ndarray, rule: int | np.ndarray, shape: float = 0.0
) -> np.ndarray:
    """(2, *bases.shape): the upper and the lower weights, times the activations, summed over frames.

    `rule` names a divergence. Or it is an array of lower weights, and `data` holds the upper ones.
    """
    sums = zeros(2, *bases.shape)
    number, given = (GIVEN, rule) if isinstance(rule, np.ndarray) else (rule, data)
    _sum_over_frames(number, float(shape), data, given, bases, activations, sums)
    if number in _UNIT_LOWER:
        sums[1] = activations.sum(1)[:, :, None]
    return sums


def activation_sums(
    data: np.ndarray, bases: np.ndarray, activations: np.ndarray, rule: int | np.ndarray, shape: float = 0.0
) -> np.ndarray:
    """(2, *activations.shape): as `bases_sums`, but times the bases and summed over bins."""
    sums = np.empty((2, *activations.shape), np.float32)
    number, given = (GIVEN, rule) if isinstance(rule, np.ndarray) else (rule, data)
    _sum_over_bins(number, float(shape), data, given, bases, activations, sums)
    if number in _UNIT_LOWER:
        sums[1] = bases.sum(0).sum(2)[:, None]
    return sums


def rescale(factor: np.ndarray, sums: np.ndarray, order: float = 2.0) -> None:
    """factor *= (upper / lower)^(1 / order), in place; at order 0, exp(upper / lower). Zeros stay zero.

    The order is 2 for Itakura-Saito (equation 15 of Chien et al.), 1 for Kullback-Leibler, and otherwise the shape.
    """
    if order == 0:
        step = np.exp(sums[0] / np.maximum(sums[1], 1e-30))
    else:
        step = (np.maximum(sums[0], 1e-30) / np.maximum(sums[1], 1e-30)) ** (1 / order)
    np.copyto(factor, np.maximum(factor * step, FLOOR), where=factor > 0)


@kernel
def expand(bases: np.ndarray, activations: np.ndarray, model: np.ndarray) -> None:
    """Write the model, which is at least FLOOR."""
    all_bases, v = reals(bases), reals(model)
    tiles, matrices, frames = v.shape
    for tile in range(tiles):
        for n in range(matrices):
            w = all_bases[tile, n]
            for t in range(0, frames, 4):
                t1, t2, t3 = min(t + 1, frames - 1), min(t + 2, frames - 1), min(t + 3, frames - 1)
                h0, h1, h2, h3 = activations[n, t], activations[n, t1], activations[n, t2], activations[n, t3]
                v0 = v1 = v2 = v3 = splat(FLOOR)
                for k in range(w.shape[0]):
                    v0, v1, v2, v3 = v0 + w[k] * h0[k], v1 + w[k] * h1[k], v2 + w[k] * h2[k], v3 + w[k] * h3[k]
                v[tile, n, t], v[tile, n, t1], v[tile, n, t2], v[tile, n, t3] = v0, v1, v2, v3


def random_factors(
    matrices: int, frames: int, bins: int, components: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Bases and activations to start from, whose model is near 1."""
    bases = to_tiles(random.uniform(0.2, 1.8, (matrices, components, bins)))
    return bases, (random.uniform(0.2, 1.8, (matrices, frames, components)) / components).astype(np.float32)


def balance(bases: np.ndarray, activations: np.ndarray) -> None:
    """Give each basis a mean of 1 and leave the model as it is, so that neither factor drifts out of range."""
    means = np.maximum(bases.sum((0, 3)) / (len(bases) * LANES), FLOOR)
    bases /= means[:, :, None]
    activations *= means[:, None]
