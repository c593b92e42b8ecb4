"""Covariances and linear maps of tiled spectra (tiles, frames, M, 2, LANES), one matrix for each bin."""

import numpy as np

from rtbss.dsp.hermitian import add_scaled, outer, unpack
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES, abs2, splat
from rtbss.dsp.simd.views import complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.threads import WIDE, over_tiles
from rtbss.dsp.tiles import from_complex_tiles, from_tiles, to_tiles, zeros
from rtbss.inference.iterative_projection import combine

MOST_COMPONENTS = 8  # that a full spatial model keeps, unless it has more sources: the work grows with their cube
_LEAST_EIGENVALUE = 1e-6  # of the largest: below this a float32 covariance holds only rounding


@kernel
def _scatter(tiles: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    x, weight, scatter = complexes(tiles), reals(weights), reals(sums)
    point = real_scratch(scatter.shape[2])
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            outer(x[tile, t], point)
            for n in range(weight.shape[2]):
                add_scaled(scatter[tile, n], weight[tile, t, n], point)


@kernel
def _transform(tiles: np.ndarray, matrices: np.ndarray, results: np.ndarray) -> None:
    x, matrix, y = complexes(tiles), complexes(matrices), complexes(results)
    point = complex_scratch(x.shape[2])
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            for m in range(x.shape[2]):
                point[m] = x[tile, t, m]
            for row in range(y.shape[2]):
                y[tile, t, row] = combine(matrix[tile, row], point)


@kernel
def _powers(tiles: np.ndarray, powers: np.ndarray) -> None:
    x, out = complexes(tiles), reals(powers)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            power = splat(0.0)
            for m in range(x.shape[2]):
                power += abs2(x[tile, t, m])
            out[tile, t] = power


def total_powers(tiles: np.ndarray) -> np.ndarray:
    """|x|^2 at each point, summed over the channels: (tiles, frames, LANES)."""
    powers = zeros(*tiles.shape[:2], LANES)
    over_tiles(_powers, (tiles, powers), least=WIDE)
    return powers


def channel_powers(tiles: np.ndarray) -> np.ndarray:
    """|x_m|^2 at each point: (tiles, frames, M, LANES)."""
    return total_powers(tiles.reshape(len(tiles), -1, 1, 2, LANES)).reshape(*tiles.shape[:3], LANES)


def weighted_covariances(tiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """sum_t weight x x^H, packed (tiles, N, M*M, LANES), for `weights` (tiles, frames, N, LANES)."""
    sums = zeros(len(tiles), weights.shape[2], tiles.shape[2] ** 2, LANES)
    over_tiles(_scatter, (tiles, weights, sums))
    return sums


def to_matrices(packed: np.ndarray) -> np.ndarray:
    """Packed (tiles, ..., M*M, LANES) to complex128 (every lane, ..., M, M)."""
    return unpack(np.moveaxis(from_tiles(packed, len(packed) * LANES), -1, 0).astype(np.float64))


def by_tile(matrices: np.ndarray) -> np.ndarray:
    """An array whose first axis is the bin, as tiles."""
    return to_tiles(np.moveaxis(matrices, 0, -1))


def by_bin(tiles: np.ndarray) -> np.ndarray:
    """Complex tiles to complex128 (every lane, ...): the inverse of `by_tile`."""
    return np.moveaxis(from_complex_tiles(tiles, len(tiles) * LANES), -1, 0).astype(complex)


def transform(tiles: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """A x at each point, for `matrices` (tiles, rows, M, 2, LANES)."""
    results = zeros(*tiles.shape[:2], matrices.shape[1], 2, LANES)
    over_tiles(_transform, (tiles, matrices, results))
    return results


def whiten(tiles: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The `most` strongest components of each bin, in order and with unit covariance; and the matrices that undo that.

    Close microphones hear nearly the same at low frequencies. Whitened, the differences survive in float32.
    """
    count, frames, size = tiles.shape[:3]
    kept = min(most or size, size)

    def run(tiles: np.ndarray, white: np.ndarray, colour: np.ndarray) -> None:
        sums = zeros(len(tiles), 1, size * size, LANES)
        _scatter(tiles, np.full((len(tiles), frames, 1, LANES), 1 / frames, np.float32), sums)
        values, vectors = np.linalg.eigh(to_matrices(sums[:, 0]))
        values, vectors = values[:, : -kept - 1 : -1], vectors[:, :, : -kept - 1 : -1]
        levels = np.sqrt(np.maximum(values, _LEAST_EIGENVALUE * values[:, :1] + 1e-20))[:, None]
        _transform(tiles, by_tile((vectors / levels).conj().swapaxes(1, 2)), white)
        colour[:] = by_tile(vectors * levels)

    white, colour = zeros(count, frames, kept, 2, LANES), zeros(count, size, kept, 2, LANES)
    over_tiles(run, (tiles, white, colour), least=WIDE)
    return white, colour
