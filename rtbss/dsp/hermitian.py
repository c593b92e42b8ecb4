"""Small Hermitian matrices, one in each lane.

An M x M Hermitian matrix A is packed as M*M reals: A[m, m] at m*M + m and, for m < n, sqrt(2) Re A[m, n] at
m*M + n and sqrt(2) Im A[m, n] at n*M + m. Then trace(A B) is the plain dot product of the packed forms,
and so is the quadratic form x^H A x = trace(A x x^H). The `inline` helpers take views of one tile.
"""

import numpy as np

from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import Lanes, abs2, conj, log, maximum, pair, splat, sqrt
from rtbss.dsp.simd.views import View

_ROOT2 = 2**0.5
_SMALLEST_PIVOT = 1e-30


def pack(matrices: np.ndarray) -> np.ndarray:
    """Hermitian (..., M, M) to real (..., M*M)."""
    size = matrices.shape[-1]
    packed = _ROOT2 * (np.triu(matrices.real, 1) - np.tril(matrices.imag, -1)) + matrices.real * np.eye(size)
    return packed.reshape(*matrices.shape[:-2], size * size)


def unpack(packed: np.ndarray) -> np.ndarray:
    """Real (..., M*M) to Hermitian (..., M, M)."""
    size = round(packed.shape[-1] ** 0.5)
    square = packed.reshape(*packed.shape[:-1], size, size)
    upper = (np.triu(square, 1) + 1j * np.triu(square.swapaxes(-1, -2), 1)) / _ROOT2
    return upper + upper.conj().swapaxes(-1, -2) + square * np.eye(size, dtype=packed.dtype)


@inline
def entry(packed: View, size: int, row: int, column: int) -> Lanes:
    """A[row, column], as a complex value."""
    if row == column:
        return pair(packed[row * size + row], 0.0)
    if row < column:
        return pair(packed[row * size + column], packed[column * size + row]) * (1 / _ROOT2)
    return conj(pair(packed[column * size + row], packed[row * size + column])) * (1 / _ROOT2)


@inline
def put_upper(packed: View, size: int, row: int, column: int, value: Lanes) -> None:
    """Set A[row, column], and so its mirror image, for row < column."""
    packed[row * size + column] = value.real * _ROOT2
    packed[column * size + row] = value.imag * _ROOT2


@inline
def outer(vector: View, packed: View) -> Lanes:
    """Write x x^H, and return its trace."""
    size = vector.shape[0]
    power = splat(0.0)
    for m in range(size):
        x = vector[m]
        packed[m * size + m] = abs2(x)
        power += abs2(x)
        for n in range(m + 1, size):
            put_upper(packed, size, m, n, x * conj(vector[n]))
    return power


@inline
def trace(packed: View, size: int) -> Lanes:
    value = splat(0.0)
    for m in range(size):
        value += packed[m * size + m]
    return value


@inline
def dot(a: View, b: View) -> Lanes:
    """trace(A B) of two packed matrices."""
    count = a.shape[0]
    # Four running sums hide the latency of the multiply-add.
    s0 = s1 = s2 = s3 = splat(0.0)
    for i in range(0, count - 3, 4):
        s0 += a[i] * b[i]
        s1 += a[i + 1] * b[i + 1]
        s2 += a[i + 2] * b[i + 2]
        s3 += a[i + 3] * b[i + 3]
    for i in range(count & ~3, count):
        s0 += a[i] * b[i]
    return (s0 + s1) + (s2 + s3)


@inline
def add_scaled(target: View, weight: Lanes, source: View) -> None:
    """target += weight * source."""
    for i in range(target.shape[0]):
        target[i] += weight * source[i]


@inline
def cholesky(packed: View, loading: float, factor: View) -> Lanes:
    """Factor A + loading * trace(A) / M * I as L L^H, and return its log determinant.

    `factor` is complex (M, M). It gets L below its diagonal, and 1 / L[m, m] on it.
    """
    size = factor.shape[0]
    load = trace(packed, size) * (loading / size) + _SMALLEST_PIVOT
    log_determinant = splat(0.0)
    for column in range(size):
        pivot = packed[column * size + column] + load
        for k in range(column):
            pivot -= abs2(factor[column, k])
        pivot = maximum(pivot, load)  # true in exact arithmetic; rounding can break it
        log_determinant += log(pivot)
        scale = 1.0 / sqrt(pivot)
        factor[column, column] = scale
        for row in range(column + 1, size):
            value = entry(packed, size, row, column)
            for k in range(column):
                value -= factor[row, k] * conj(factor[column, k])
            factor[row, column] = value * scale
    return log_determinant


@inline
def solve(factor: View, vector: View) -> None:
    """Replace b by A^-1 b, given the `cholesky` factor of A."""
    size = factor.shape[0]
    for row in range(size):
        value = vector[row]
        for k in range(row):
            value -= factor[row, k] * vector[k]
        vector[row] = value * factor[row, row].real
    for row in range(size - 1, -1, -1):
        value = vector[row]
        for k in range(row + 1, size):
            value -= conj(factor[k, row]) * vector[k]
        vector[row] = value * factor[row, row].real


@inline
def solve_noisy(packed: View, noise: float, loading: float, x: View, factor: View, z: View) -> Lanes:
    """Add noise * I to A, then write its `cholesky` factor and z = A^-1 x. Returns log det A."""
    size = x.shape[0]
    for m in range(size):
        packed[m * size + m] += noise
        z[m] = x[m]
    log_determinant = cholesky(packed, loading, factor)
    solve(factor, z)
    return log_determinant


@inline
def invert(factor: View, packed: View) -> None:
    """Write A^-1 = L^-H L^-1, given the `cholesky` factor of A, which is overwritten by L^-1."""
    size = factor.shape[0]
    for column in range(size):
        for row in range(column + 1, size):
            value = pair(0.0, 0.0)
            for k in range(column, row):
                value -= factor[row, k] * factor[k, column]
            factor[row, column] = value * factor[row, row].real
    for m in range(size):
        diagonal = splat(0.0)
        for k in range(m, size):
            diagonal += abs2(factor[k, m])
        packed[m * size + m] = diagonal
        for n in range(m + 1, size):
            value = pair(0.0, 0.0)
            for k in range(n, size):
                value += conj(factor[k, m]) * factor[k, n]
            put_upper(packed, size, m, n, value)


@inline
def multiply(packed: View, vector: View, product: View) -> None:
    """product = A x."""
    size = vector.shape[0]
    for row in range(size):
        value = pair(0.0, 0.0)
        for column in range(size):
            value += entry(packed, size, row, column) * vector[column]
        product[row] = value
