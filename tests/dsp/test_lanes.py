import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import abs2, conj, exp, log, maximum, minimum, sqrt, total, where_above
from rtbss.dsp.simd.views import array_scratch, complexes, reals
from rtbss.dsp.tiles import from_complex_tiles, from_tiles, to_tiles, zeros


@kernel
def real_functions(values, results):
    x, out = reals(values), reals(results)
    summed = 0.0
    for tile in range(x.shape[0]):
        row = out[tile]
        row[0] = log(x[tile])
        row[1] = exp(log(x[tile]))
        row[2] = sqrt(x[tile])
        row[3] = minimum(maximum(x[tile], 0.5), 2)
        row[4] = where_above(x[tile], 1.0, 3 - x[tile], 1 / x[tile])
        summed += total(row[3])
    return summed


@kernel
def complex_arithmetic(values, results):
    z, out = complexes(values), complexes(results)
    for tile in range(z.shape[0]):
        a, b = z[tile, 0], z[tile, 1]
        out[tile] = (2 - a * conj(b)) / (abs2(b) + 1) + a.imag * b


def test_real_functions_match_numpy_over_forty_decades():
    x = (10 ** np.random.default_rng(0).uniform(-20, 20, 1600)).astype(np.float32)
    results = zeros(100, 5, 16)
    summed = real_functions(to_tiles(x), results)
    expected = [np.log(x), x, np.sqrt(x), np.clip(x, 0.5, 2), np.where(x > 1, 3 - x, 1 / x)]
    np.testing.assert_allclose(from_tiles(results, 1600), expected, rtol=2e-5)
    np.testing.assert_allclose(summed, expected[3].sum(), rtol=1e-5)


def test_complex_arithmetic_matches_numpy_on_a_ragged_tile():
    a, b = z = np.random.default_rng(0).normal(size=(2, 37, 2)) @ [1, 1j]
    results = zeros(3, 2, 16)
    complex_arithmetic(to_tiles(z), results)
    expected = (2 - a * b.conj()) / (abs(b) ** 2 + 1) + a.imag * b
    np.testing.assert_allclose(from_complex_tiles(results, 37), expected, atol=1e-5)


@kernel
def fill_scratch(out):
    scratch = array_scratch(out.shape)
    for index, _ in np.ndenumerate(scratch):
        scratch[index] = 100 * index[0] + 10 * index[1] + index[2]
    out[:] = scratch[:, ::-1]


def test_an_array_on_the_stack_has_its_shape_and_strides():
    fill_scratch(out := np.zeros((2, 3, 5)))
    assert np.array_equal(out[:, ::-1], np.tensordot([100, 10, 1], np.indices(out.shape), 1))
