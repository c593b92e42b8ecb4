"""Full-rank spatial covariances that one matrix Q in each bin makes diagonal together (FastMNMF).

The channels y = Q x are then independent, and channel m has the variance sum_n gains[n, m] v_n. The cost is

    sum over points and channels of (|y|^2 / variance + log variance)  -  frames * log |det Q|^2

Only y and the inverse of Q are kept: updating y itself keeps every matrix near the identity.
"""

from collections.abc import Callable

import numpy as np

from rtbss.dsp.hermitian import add_scaled, outer
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, Lanes, abs2, maximum, splat, where_above
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.threads import in_parallel, slices
from rtbss.dsp.tiles import zeros
from rtbss.inference.iterative_projection import combine, update_row
from rtbss.inference.low_rank import SILENT
from rtbss.inference.nmf_updates import rescale
from rtbss.inference.whitening import whiten

FLOOR = 1e-7  # added to each channel's variance
_LOADING = 2e-6  # of each diagonal entry: one of the trace would swamp a quiet channel, and shrink it without end
_LEAST_GAIN = 1e-6  # of a source's largest: with no noise, the likelihood has no maximum


@inline
def _precisions(point: View, gains: View, variances: View, t: int, precisions: View) -> Lanes:
    """Write 1 / variance for each channel, or 0 where the point is silent. Return 1 where it is not."""
    power = splat(0.0)
    for m in range(point.shape[0]):
        power += abs2(point[m])
    heard = where_above(power, SILENT, 1.0, 0.0)
    for m in range(point.shape[0]):
        variance = splat(FLOOR)
        for n in range(gains.shape[0]):
            variance += gains[n, m] * variances[n, t]
        precisions[m] = heard / variance
    return heard


@kernel
def _weights(tiles: np.ndarray, gains: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> None:
    y, g, v, out = complexes(tiles), reals(gains), reals(variances), reals(weights)
    size = y.shape[2]
    precisions, excess = real_scratch(size), real_scratch(size)
    for tile in range(y.shape[0]):
        for t in range(y.shape[1]):
            _precisions(y[tile, t], g[tile], v[tile], t, precisions)
            for m in range(size):
                excess[m] = abs2(y[tile, t, m]) * precisions[m] * precisions[m]
            for n in range(g.shape[1]):
                upper = lower = splat(0.0)
                for m in range(size):
                    upper += g[tile, n, m] * excess[m]
                    lower += g[tile, n, m] * precisions[m]
                out[0, tile, n, t], out[1, tile, n, t] = upper, lower


@kernel
def _gain_sums(tiles: np.ndarray, gains: np.ndarray, variances: np.ndarray, sums: np.ndarray) -> None:
    y, g, v, out = complexes(tiles), reals(gains), reals(variances), reals(sums)
    precisions = real_scratch(y.shape[2])
    for tile in range(y.shape[0]):
        upper, lower = out[0, tile], out[1, tile]
        for t in range(y.shape[1]):
            _precisions(y[tile, t], g[tile], v[tile], t, precisions)
            for m in range(y.shape[2]):
                excess = abs2(y[tile, t, m]) * precisions[m] * precisions[m]
                for n in range(g.shape[1]):
                    upper[n, m] += v[tile, n, t] * excess
                    lower[n, m] += v[tile, n, t] * precisions[m]


@kernel
def _project(tiles: np.ndarray, gains: np.ndarray, variances: np.ndarray, mixers: np.ndarray, room: np.ndarray) -> None:
    """One round of iterative projection. `room` (M, M*M, LANES) is too large for the stack."""
    y, g, v, mixer, covariances = complexes(tiles), reals(gains), reals(variances), complexes(mixers), reals(room)
    size = y.shape[2]
    point, precisions, old = real_scratch(size * size), real_scratch(size), complex_scratch(size)
    step, inverse, factor = complex_scratch((size, size)), complex_scratch((size, size)), complex_scratch((size, size))
    for tile in range(y.shape[0]):
        for m in range(size):
            for i in range(size * size):
                covariances[m, i] = 0.0
            for k in range(size):
                step[m, k] = inverse[m, k] = 1.0 if m == k else 0.0
        count = splat(0.0)
        for t in range(y.shape[1]):
            count += _precisions(y[tile, t], g[tile], v[tile], t, precisions)
            outer(y[tile, t], point)
            for m in range(size):
                add_scaled(covariances[m], precisions[m], point)
        scale = 1.0 / maximum(count, 1.0)
        for m in range(size):
            for i in range(size * size):
                covariances[m, i] *= scale
            for k in range(size):
                covariances[m, k * size + k] *= 1 + _LOADING
                covariances[m, k * size + k] += where_above(count, size, 0.0, 1.0)  # too few points to learn from
            update_row(covariances[m], 1e-12, m, step, inverse, factor)
        for t in range(y.shape[1]):
            for m in range(size):
                old[m] = y[tile, t, m]
            for m in range(size):
                y[tile, t, m] = combine(step[m], old)
        for microphone in range(mixer.shape[1]):
            for m in range(size):
                old[m] = mixer[tile, microphone, m]
            for m in range(size):
                mixer[tile, microphone, m] = combine(inverse[m], old)


@kernel
def _filter(
    tiles: np.ndarray, gains: np.ndarray, variances: np.ndarray, mixers: np.ndarray, images: np.ndarray
) -> None:
    y, g, v, mixer, out = complexes(tiles), reals(gains), reals(variances), complexes(mixers), complexes(images)
    size = y.shape[2]
    precisions, share = real_scratch(size), complex_scratch(size)
    for tile in range(y.shape[0]):
        for t in range(y.shape[1]):
            _precisions(y[tile, t], g[tile], v[tile], t, precisions)
            for n in range(out.shape[2]):
                for m in range(size):
                    share[m] = y[tile, t, m] * (g[tile, n, m] * v[tile, n, t] * precisions[m])
                for microphone in range(out.shape[3]):
                    out[tile, t, n, microphone] = combine(mixer[tile, microphone], share)


class JointlyDiagonal:
    """The spatial model of the M strongest components of `tiles`, starting from `gains` (sources, M).

    With `shared` gains, all bins have the same ones (FastMNMF2), which holds the channels in one order.
    """

    def __init__(self, tiles: np.ndarray, gains: np.ndarray, *, shared: bool = True) -> None:
        self.channels, self.mixers = whiten(tiles, gains.shape[1])  # y, and Q^-1 (tiles, microphones, M, 2, LANES)
        self.gains = zeros(len(tiles), *gains.shape, LANES) + gains[:, :, None].astype(np.float32)
        self.shared = shared

    def weights(self, part: slice, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """See `rtbss.inference.low_rank.Weights`."""
        both = zeros(2, *variances.shape)
        _weights(self.channels[part], self.gains[part], variances, both)
        return both[0], both[1]

    def update(self, variances: Callable[[slice], np.ndarray]) -> None:
        """Q, then the gains. `variances` gives those of a slice of the tiles."""
        size = self.channels.shape[2]

        def run(part: slice) -> np.ndarray:
            tiled = self.channels[part], self.gains[part], variances(part)
            _project(*tiled, self.mixers[part], zeros(size, size * size, LANES))
            sums = zeros(2, *tiled[1].shape)
            _gain_sums(*tiled, sums)
            return sums

        sums: np.ndarray = np.concatenate(in_parallel(run, slices(len(self.channels))), 1)
        rescale(self.gains, sums.sum((1, 4), keepdims=True) if self.shared else sums)
        np.maximum(self.gains, _LEAST_GAIN * self.gains.max(2, keepdims=True), out=self.gains)

    def images(self, variances: Callable[[slice], np.ndarray], sources: int, microphones: int) -> np.ndarray:
        """Wiener estimates of the first sources and microphones: (tiles, frames, sources, microphones, 2, LANES)."""
        images = zeros(*self.channels.shape[:2], sources, microphones, 2, LANES)

        def run(part: slice) -> None:
            _filter(self.channels[part], self.gains[part], variances(part), self.mixers[part], images[part])

        in_parallel(run, slices(len(images)))
        return images
