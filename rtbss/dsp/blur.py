"""Gaussian smoothing of real tiled arrays across frequency."""

import math

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES, splat
from rtbss.dsp.simd.views import reals
from rtbss.dsp.threads import in_parallel, slices
from rtbss.dsp.tiles import zeros


@kernel
def _blur(values: np.ndarray, taps: np.ndarray, reach: int, start: int, stop: int, results: np.ndarray) -> None:
    """taps[j] is what the bin j - reach from a tile's start gives to each of its lanes."""
    tap, out = reals(taps), reals(results)
    rows = values.shape[1]
    for tile in range(start, stop):
        origin = tile * LANES - reach
        first, last = max(origin, 0), min(origin + len(taps), len(values) * LANES)
        weight = splat(0.0)
        for f in range(first, last):
            weight += tap[f - origin]
        # Four rows at a time hide the latency of the multiply-add.
        for r0 in range(0, rows, 4):
            r1, r2, r3 = min(r0 + 1, rows - 1), min(r0 + 2, rows - 1), min(r0 + 3, rows - 1)
            s0 = s1 = s2 = s3 = splat(0.0)
            for source in range(first // LANES, (last - 1) // LANES + 1):
                a0, a1, a2, a3 = values[source, r0], values[source, r1], values[source, r2], values[source, r3]
                for lane in range(max(first - source * LANES, 0), min(last - source * LANES, LANES)):
                    w, at = tap[source * LANES + lane - origin], np.uint64(lane)
                    s0, s1, s2, s3 = s0 + w * a0[at], s1 + w * a1[at], s2 + w * a2[at], s3 + w * a3[at]
            out[tile, r0], out[tile, r1], out[tile, r2], out[tile, r3] = (
                s0 / weight,
                s1 / weight,
                s2 / weight,
                s3 / weight,
            )


def blur_bins(values: np.ndarray, deviation: float) -> np.ndarray:
    """Smooth `values` (tiles, ..., LANES) with a Gaussian whose standard deviation is that many bins."""
    reach = math.ceil(3 * deviation)
    distances = np.arange(-reach, LANES + reach)[:, None] - np.arange(LANES)
    taps = zeros(*distances.shape)
    taps[:] = np.exp(-0.5 * (distances / deviation) ** 2) * (np.abs(distances) <= reach)
    rows, results = values.reshape(len(values), -1, LANES), zeros(len(values), math.prod(values.shape[1:-1]), LANES)
    in_parallel(lambda part: _blur(rows, taps, reach, part.start, part.stop, results), slices(len(rows)))
    return results.reshape(values.shape)
