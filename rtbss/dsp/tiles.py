"""The storage that kernels work on: bins cut into tiles of LANES, with the tile first and the lanes last.

Everything that one tile needs then lies together, and stays in the cache while a kernel works through it.
"""

import math

import numpy as np

from rtbss.dsp.simd.lanes import LANES

_CACHE_LINE = 64  # bytes


def zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    storage = np.zeros(size + _CACHE_LINE // 4, np.float32)
    start = -storage.ctypes.data % _CACHE_LINE // 4
    return storage[start : start + size].reshape(shape)


def tile_count(bins: int) -> int:
    return -(-bins // LANES)


def to_tiles(values: np.ndarray) -> np.ndarray:
    """(..., bins) to (tiles, ..., LANES), or to (tiles, ..., 2, LANES) if complex. Spare lanes are zero."""
    if np.iscomplexobj(values):
        pairs = np.ascontiguousarray(values, np.complex64).view(np.float32).reshape(*values.shape, 2)
        values = pairs.swapaxes(-1, -2)
    *leading, bins = values.shape
    tiles = zeros(tile_count(bins), *leading, LANES)
    whole, rest = divmod(bins, LANES)
    tiles[:whole] = np.moveaxis(values[..., : whole * LANES].reshape(*leading, whole, LANES), -2, 0)
    tiles[whole:, ..., :rest] = values[..., whole * LANES :]
    return tiles


def from_tiles(tiles: np.ndarray, bins: int) -> np.ndarray:
    """(tiles, ..., LANES) to (..., bins)."""
    return np.moveaxis(tiles, 0, -2).reshape(*tiles.shape[1:-1], len(tiles) * LANES)[..., :bins]


def from_complex_tiles(tiles: np.ndarray, bins: int) -> np.ndarray:
    """(tiles, ..., 2, LANES) to complex64 (..., bins)."""
    values = np.empty((*tiles.shape[1:-2], len(tiles), LANES), np.complex64)
    values.real, values.imag = np.moveaxis(tiles, (-2, 0), (0, -2))
    return values.reshape(*tiles.shape[1:-2], len(tiles) * LANES)[..., :bins]
