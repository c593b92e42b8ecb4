"""The convex divergence between positive numbers, point by point, in NumPy."""

import numpy as np
from scipy.special import boxcox


def convex(p: np.ndarray, q: np.ndarray, alpha: float) -> np.ndarray:
    """The terms of equation 13 of Chien et al. Alpha 1 is the Shannon limit, and -1 the logarithm limit."""
    order, middle = (1 + alpha) / 2, (p + q) / 2
    if order < 0.5:  # each form is smooth through the limit on its own side
        return (2 * boxcox(middle, order) - boxcox(p, order) - boxcox(q, order)) / (2 - 2 * order)
    return (p * boxcox(p, order - 1) + q * boxcox(q, order - 1) - 2 * middle * boxcox(middle, order - 1)) / (2 * order)


def convex_slope(p: np.ndarray, q: np.ndarray, alpha: float) -> np.ndarray:
    """The derivative of `convex` by p. It is symmetric: swap p and q for the other."""
    shape = (alpha - 1) / 2
    return (boxcox(p, shape) - boxcox((p + q) / 2, shape)) / 2
