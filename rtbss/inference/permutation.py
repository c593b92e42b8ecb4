"""Permutation alignment: put the classes of every bin in one order.

A source dominates neighbouring and harmonic bins at the same times. So the order of each bin is chosen to raise
the correlation of its dominance measures (power ratios or posteriors: equations 9 and 10 of Chien, Sawada and
Makino) with those of other bins: first with a centroid of many bins, then with its neighbours and harmonics.
"""

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.threads import in_parallel, over_tiles

_SEED_BANDS = ((300, 900), (600, 1800), (1200, 3000), (2400, 5000))  # Hz: each is tried as the start
_GROWTH = 1.25  # of the aligned band, at each step
_NEIGHBOURS = 3
_PASSES = 8


@kernel
def _standardise(dominance: np.ndarray, sequences: np.ndarray) -> None:
    """(tiles, frames, classes, LANES) to (tiles, LANES, classes, frames), at zero mean and unit length."""
    tiles, frames, classes, _ = dominance.shape
    for tile in range(tiles):
        for lane in range(LANES):
            for k in range(classes):
                row = sequences[tile, lane, k]
                mean = energy = np.float32(0)
                for t in range(frames):
                    row[t] = dominance[tile, t, k, lane]
                    mean += row[t]
                mean /= np.float32(frames)
                for t in range(frames):
                    row[t] -= mean
                    energy += row[t] * row[t]
                gain = np.float32(1 / np.sqrt(energy + 1e-6 * frames))
                for t in range(frames):
                    row[t] *= gain


@inline
def _assign(sequences: np.ndarray, target: np.ndarray, order: np.ndarray, match: np.ndarray) -> bool:
    """Swap pairs in `order`, the best first, while that betters its match with `target`. Say whether any were."""
    classes, frames = target.shape
    for row in range(classes):
        for k in range(classes):
            product = np.float32(0)
            for t in range(frames):
                product += sequences[row, t] * target[k, t]
            match[row, k] = product
    changed = False
    while True:
        best, first, second = 1e-6, 0, 0
        for j in range(classes):
            for k in range(j):
                gain = match[order[j], k] + match[order[k], j] - match[order[j], j] - match[order[k], k]
                if gain > best:
                    best, first, second = gain, j, k
        if first == second:
            return changed
        order[first], order[second], changed = order[second], order[first], True


@inline
def _add(target: np.ndarray, sequences: np.ndarray, order: np.ndarray) -> None:
    for k in range(len(target)):
        row = sequences[order[k]]
        for t in range(len(row)):
            target[k, t] += row[t]


@kernel
def _match(sequences: np.ndarray, orders: np.ndarray, target: np.ndarray, summed: np.ndarray, work: np.ndarray) -> int:
    """Align each bin to `target`, and add it to `summed`. Returns how many changed."""
    changes = 0
    for f in range(len(sequences)):
        changes += _assign(sequences[f], target, orders[f], work)
        _add(summed, sequences[f], orders[f])
    return changes


@kernel
def _match_locally(sequences: np.ndarray, orders: np.ndarray, target: np.ndarray, work: np.ndarray) -> int:
    """Align each bin in turn to its neighbours and to the bins around half and twice its frequency."""
    bins, changes = len(sequences), 0
    for f in range(bins):
        target.fill(0)
        for middle, reach in ((f, _NEIGHBOURS), (f // 2, 1), (2 * f, 1)):
            for other in range(max(0, middle - reach), min(bins, middle + reach + 1)):
                if other != f:
                    _add(target, sequences[other], orders[other])
        changes += _assign(sequences[f], target, orders[f], work)
    return changes


def best_order(matches: np.ndarray) -> np.ndarray:
    """The row for each column of the square `matches`, such that no swap raises their sum."""
    unit, orders = np.eye(len(matches), dtype=np.float32), np.arange(len(matches))[None]
    _match(np.array([matches], np.float32), orders, unit, unit.copy(), np.empty(unit.shape))
    return orders[0]


def _grow(sequences: np.ndarray, low: int, high: int) -> tuple[float, np.ndarray]:
    """Align the bins from `low` to `high` to their centroid, then the rest outwards. Returns the fit and the orders."""
    bins, classes, _ = sequences.shape
    orders, work = np.tile(np.arange(classes), (bins, 1)), np.empty((classes, classes))

    def match(start: int, stop: int, target: np.ndarray, passes: int) -> np.ndarray:
        for _ in range(passes):
            summed = np.zeros_like(target)
            changes = _match(sequences[start:stop], orders[start:stop], target, summed, work)
            target = summed
            if not changes:
                break
        return target

    below = above = centroid = match(low, high, sequences[(low + high) // 2], _PASSES)
    while low > 0 or high < bins:
        lower, higher = int(low / _GROWTH), min(bins, int(high * _GROWTH) + 1)
        # The nearest band counts for more than the rest: hiss and voicing come at different times.
        lows, highs = match(lower, low, below, 1), match(high, higher, above, 1)
        below, above, centroid = below / 2 + lows, above / 2 + highs, centroid + lows + highs
        low, high = lower, higher
    return float((centroid**2).sum()), orders


def align(dominance: np.ndarray, frequencies: np.ndarray, *, local: bool = True) -> np.ndarray:
    """For `dominance` (tiles, frames, classes, LANES), the class of each bin that is source k: (bins, classes)."""
    tiles, frames, classes, _ = dominance.shape
    bins = len(frequencies)
    sequences = np.empty((tiles, LANES, classes, frames), np.float32)
    over_tiles(_standardise, (dominance, sequences))
    sequences = sequences.reshape(-1, classes, frames)[:bins]
    edges = np.searchsorted(frequencies, np.minimum(_SEED_BANDS, frequencies[-1] * np.array([0.5, 1])))
    _, orders = max(in_parallel(lambda band: _grow(sequences, *band), edges), key=lambda result: result[0])
    target, work = np.empty_like(sequences[0]), np.empty((classes, classes))
    for _ in range(_PASSES if local else 0):
        if _match_locally(sequences, orders, target, work) <= bins // 500:
            break
    return orders


@kernel
def _permute(values: np.ndarray, orders: np.ndarray) -> None:
    """`values` is (tiles, before, classes, after, LANES) and `orders` (tiles, LANES, classes)."""
    tiles, before, classes, after, _ = values.shape
    old = np.empty(classes, np.float32)
    for tile in range(tiles):
        for i in range(before):
            for j in range(after):
                for lane in range(LANES):
                    for k in range(classes):
                        old[k] = values[tile, i, k, j, lane]
                    for k in range(classes):
                        values[tile, i, k, j, lane] = old[orders[tile, lane, k]]


def reorder(values: np.ndarray, orders: np.ndarray, axis: int) -> None:
    """Apply the `orders` of `align`, in place, to the class `axis` of any contiguous tiled array.

    Any further classes stay where they are.
    """
    tiles, classes = len(values), values.shape[axis]
    padded = np.tile(np.arange(classes), (tiles * LANES, 1))
    padded[: len(orders), : orders.shape[1]] = orders
    shaped = values.reshape(tiles, int(np.prod(values.shape[1:axis])), classes, -1, LANES)
    over_tiles(_permute, (shaped, padded.reshape(tiles, LANES, classes)))
