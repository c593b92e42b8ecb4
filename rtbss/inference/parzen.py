"""Binned Parzen densities of demixed signals, and the contrasts made from them (equations 12 and 13 of Chien et al.).

A signal y of unit variance is binned at u = y / (1 + |y|), so that a small grid holds both the sharp peak and the
long tails of audio. A contrast is a function of the histogram alone: one pass over the samples gives its value,
and one more its exact gradient.
"""

from collections.abc import Callable
from functools import cache, partial, reduce
from itertools import combinations

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.threads import in_parallel
from rtbss.inference.divergences import convex, convex_slope

CELLS = {1: 512, 2: 96, 3: 48}  # along each axis, by the number of axes
_TINY = 1e-9
_FEW_SAMPLES = 20_000  # are not worth another thread


@inline
def _place(y: float, cells: int) -> tuple[int, float, float]:
    """The cell below y, the share that goes to the one above, and that share's derivative by y."""
    squeeze = 1 / (1 + abs(y))
    position = min(max((y * squeeze + 1) * (cells / 2) - 0.5, 0.0), cells - 1.0)
    cell = min(int(position), cells - 2)
    return cell, position - cell, squeeze * squeeze * (cells / 2) if 0 < position < cells - 1 else 0.0


@kernel
def _bin(y: np.ndarray, cells: int, grid: np.ndarray) -> None:
    """Add y (signals, samples) to the flat `grid`, sharing each sample linearly among its corners."""
    for t in range(y.shape[1]):
        i, a, _ = _place(y[0, t], cells)
        if len(y) == 1:
            grid[i] += 1 - a
            grid[i + 1] += a
            continue
        j, b, _ = _place(y[1, t], cells)
        k, c, _ = _place(y[2, t], cells) if len(y) == 3 else (0, 0.0, 0.0)
        for layer in range(len(y) - 1):
            at, share = ((k + layer) * cells + j) * cells + i, c if layer else 1 - c
            grid[at] += share * (1 - b) * (1 - a)
            grid[at + 1] += share * (1 - b) * a
            grid[at + cells] += share * b * (1 - a)
            grid[at + cells + 1] += share * b * a


@kernel
def _pull(y: np.ndarray, cells: int, grid: np.ndarray) -> None:
    """The adjoint of `_bin`: given derivatives by the cells in `grid`, replace each sample by the derivative by it."""
    for t in range(y.shape[1]):
        i, a, da = _place(y[0, t], cells)
        if len(y) == 1:
            y[0, t] = da * (grid[i + 1] - grid[i])
            continue
        j, b, db = _place(y[1, t], cells)
        k, c, dc = _place(y[2, t], cells) if len(y) == 3 else (0, 0.0, 0.0)
        by_a = by_b = by_c = 0.0
        for layer in range(len(y) - 1):
            at, share = ((k + layer) * cells + j) * cells + i, c if layer else 1 - c
            low, high = grid[at + 1] - grid[at], grid[at + cells + 1] - grid[at + cells]
            below, above = grid[at] + a * low, grid[at + cells] + a * high
            by_a += share * (low + b * (high - low))
            by_b += share * (above - below)
            by_c += (2 * layer - 1) * (below + b * (above - below))
        y[0, t] = da * by_a
        y[1, t] = db * by_b
        if len(y) == 3:
            y[2, t] = dc * by_c


@cache
def _window(cells: int, bandwidth: float) -> np.ndarray:
    """(cells, cells): the density in y at each cell's centre that a unit mass in each cell gives."""
    u = (np.arange(cells) + 0.5) * (2 / cells) - 1
    gaussian = np.exp(-0.5 * np.minimum(((u[:, None] - u) / bandwidth) ** 2, 60))
    return gaussian / gaussian.sum(0) * (cells / 2) * (1 - np.abs(u[:, None])) ** 2


def _smooth(grid: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Apply `window` along every axis."""
    for _ in range(grid.ndim):
        grid = np.tensordot(grid, window, (0, 1))
    return grid


def _entropy(mass: np.ndarray, window: np.ndarray) -> tuple[float, np.ndarray]:
    density = window @ mass + _TINY
    return -mass @ np.log(density), -np.log(density) - (mass / density) @ window


def _dependence(mass: np.ndarray, window: np.ndarray, alpha: float) -> tuple[float, np.ndarray]:
    axes = range(mass.ndim)
    others = [tuple(other for other in axes if other != axis) for axis in axes]
    marginals = [window @ mass.sum(rest) + _TINY for rest in others]
    filled = np.nonzero(mass)
    weights, joint = mass[filled], _smooth(mass, window)[filled] + _TINY**mass.ndim
    product = reduce(np.multiply, (marginal[cells] for marginal, cells in zip(marginals, filled, strict=True)))
    terms, by_joint = convex(joint, product, alpha), np.zeros_like(mass)
    by_joint[filled] = weights * convex_slope(joint, product, alpha)
    by_mass = _smooth(by_joint, window.T)
    by_log_product = weights * product * convex_slope(product, joint, alpha)
    for marginal, cells, rest in zip(marginals, filled, others, strict=True):
        by_mass += np.expand_dims((np.bincount(cells, by_log_product, len(window)) / marginal) @ window, rest)
    by_mass[filled] += terms
    return weights @ terms, by_mass


def _over_groups(
    measure: Callable[..., tuple[float, np.ndarray]], size: int, y: np.ndarray, bandwidth: float
) -> tuple[float, np.ndarray]:
    """Sum a `measure` of histograms over every `size` rows of y. Returns it and its derivatives times y^T."""
    cells, samples = CELLS[size], y.shape[1]

    def run(rows: list[int]) -> tuple[float, np.ndarray]:
        own, counts, gradient = y[rows], np.zeros(cells**size), np.zeros((len(y), len(y)))
        _bin(own, cells, counts)
        value, by_mass = measure(counts.reshape((cells,) * size) / samples, _window(cells, bandwidth))
        _pull(own, cells, by_mass.ravel())
        gradient[rows] = own @ y.T
        return value, gradient

    groups = map(list, combinations(range(len(y)), size))
    values, gradients = zip(*(in_parallel if samples > _FEW_SAMPLES else map)(run, groups), strict=True)
    return sum(values), np.sum(gradients, 0) / samples


def likelihood_ratio(demixer: np.ndarray, white: np.ndarray, bandwidth: float) -> tuple[float, np.ndarray]:
    """Minus equation 12 for each sample, less a constant, and its derivative by the demixer W times W^T.

    The joint density of y = W z is that of z over |det W|, so only the marginals need estimating.
    """
    value, gradient = _over_groups(_entropy, 1, demixer.astype(white.dtype) @ white, bandwidth)
    return value - np.linalg.slogdet(demixer)[1], gradient - np.eye(len(demixer))


def convex_divergence(
    demixer: np.ndarray, white: np.ndarray, bandwidth: float, alpha: float
) -> tuple[float, np.ndarray]:
    """Equation 13 for each sample, and its derivative as above.

    A joint grid of four or more axes is too large to fill, so there the divergence is summed over all pairs:
    linear mixtures of independent sources are independent if they are so in pairs.
    """
    size = 3 if len(demixer) == 3 else 2
    return _over_groups(partial(_dependence, alpha=alpha), size, demixer.astype(white.dtype) @ white, bandwidth)
