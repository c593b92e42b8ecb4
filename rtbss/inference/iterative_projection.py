"""The auxiliary-function ICA update (iterative projection), for one tile of bins.

Output k is y_k = sum_m demixer[k, m] x_m. With V = mean(x x^H / variance of y_k), the row w^H that lowers
w^H V w - log |det W|^2 the most is w = V^-1 a / sqrt(a^H V^-1 a), where a is column k of the mixer A = W^-1.
The mixer is stored by source: mixer[k, m] = A[m, k].
"""

from rtbss.dsp.hermitian import cholesky, solve
from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import Lanes, conj, maximum, pair, sqrt
from rtbss.dsp.simd.views import View


@inline
def combine(row: View, vector: View) -> Lanes:
    """sum_m row[m] vector[m], with no conjugate."""
    value = pair(0.0, 0.0)
    for m in range(vector.shape[0]):
        value += row[m] * vector[m]
    return value


@inline
def update_row(covariance: View, loading: float, k: int, demixer: View, mixer: View, factor: View) -> Lanes:
    """Update row k of `demixer` (M, M) for the packed `covariance` V, and keep `mixer` (M, M) its inverse.

    `factor` is complex (M, M) scratch. Returns the factor by which |det W| grew. Rounding does not build up in
    the mixer: each update makes row k of W A exact again.
    """
    size = demixer.shape[0]
    row, column = demixer[k], mixer[k]
    cholesky(covariance, loading, factor)
    for m in range(size):
        row[m] = column[m]
    solve(factor, row)
    for m in range(size):
        row[m] = conj(row[m])
    growth = sqrt(maximum(combine(row, column).real, 1e-30))
    scale = 1.0 / growth
    for m in range(size):
        row[m] *= scale
        column[m] *= scale
    for other in range(size):
        if other != k:
            leak = combine(row, mixer[other])
            for m in range(size):
                mixer[other, m] -= leak * column[m]
    return growth
