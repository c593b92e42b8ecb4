import numpy as np
import pytest

from rtbss.dsp.hermitian import invert, pack, solve_noisy, unpack
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.views import complex_scratch, complexes, reals
from rtbss.dsp.tiles import from_complex_tiles, from_tiles, to_tiles, zeros

BINS = 21


@kernel
def solve_and_invert(matrices, vectors, log_determinants):
    a, b, logs = reals(matrices), complexes(vectors), reals(log_determinants)
    factor = complex_scratch((b.shape[1], b.shape[1]))
    for tile in range(a.shape[0]):
        logs[tile] = solve_noisy(a[tile], 0.5, 0.0, b[tile], factor, b[tile])
        invert(factor, a[tile])


def covariances(size):
    x = np.random.default_rng(size).normal(size=(BINS, size, 3 * size, 2)) @ [1, 1j]
    return x @ x.conj().swapaxes(1, 2)


def test_the_packed_dot_product_is_the_trace_of_the_product():
    a, b = covariances(3)[:2]
    assert pack(a) @ pack(b) == pytest.approx(np.trace(a @ b).real)
    np.testing.assert_allclose(unpack(pack(a)), a)


@pytest.mark.parametrize("size", [2, 3, 4, 16])
def test_inverse_determinant_and_solution_match_numpy(size):
    matrices = covariances(size)
    packed, vectors, logs = to_tiles(pack(matrices - 0.5 * np.eye(size)).T), to_tiles(matrices[:, :, 0].T), zeros(2, 16)
    solve_and_invert(packed, vectors, logs)
    np.testing.assert_allclose(unpack(from_tiles(packed, BINS).T), np.linalg.inv(matrices), atol=1e-5)
    np.testing.assert_allclose(from_tiles(logs, BINS), np.linalg.slogdet(matrices)[1], rtol=1e-5)
    np.testing.assert_allclose(from_complex_tiles(vectors, BINS).T, np.eye(size)[[0] * BINS], atol=1e-5)
