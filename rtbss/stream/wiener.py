"""Each track's linear filter: the multichannel Wiener filter, made as good as it can be without the future.

With P_k the covariance of class k and P that of all, w = P^-1 P_k e_r estimates the source as microphone r hears it.
That filter needs far more of the future than the latency allows, and cutting it short would undo its nulls. So one
step of ADMM is taken at each update, towards the least-squares filter among those with only the allowed lags:

    w = (P + rho Q)^-1 (P_k e_r + rho Q (z - u)),    z = cut(w + u),    u <- leak (w + u - z)

Q is P smoothed over frequency, which makes the cut nearly a projection in its metric.
"""

import numpy as np

from rtbss.dsp.frames import backward, forward, frame_scratch, scatter_bins
from rtbss.dsp.hermitian import add_scaled, cholesky, entry, multiply, solve
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES, conj, maximum, splat, total
from rtbss.dsp.simd.views import complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.subband import causal_window, partition, partition_windows
from rtbss.dsp.tiles import zeros
from rtbss.stream.cacgmm import LOADING
from rtbss.stream.framing import Framing
from rtbss.stream.spatial_model import SpatialModel
from rtbss.stream.tuning import Tuning

_CUT, _DUAL = 0, 1  # z and u


@kernel
def wiener_filters(
    covariances: np.ndarray,
    powers: np.ndarray,
    weighted: np.ndarray,
    memory: np.ndarray,
    filters: np.ndarray,
    own: int,
    weights: np.ndarray,
    counts: np.ndarray,
    prior: float,
    ica: float,
    rho: float,
) -> None:
    """Write w + u for class `own` to `filters` (tiles, references, M, 2, LANES), conjugated so that it multiplies x.

    Class k's covariance is scaled by `weights`[k] and by its `powers` over `counts`[k]. A class that has seen little
    gets a `prior` share of all the power. The part `ica` of the interference comes from `weighted`. That, and `memory`
    (tiles, 2, references, M, 2, LANES) with z and u, may end before the other arrays do.
    """
    r, summed, out = reals(covariances), reals(powers), complexes(filters)
    v, states = reals(weighted), complexes(memory)
    size = out.shape[2]
    mixed, metric = real_scratch(size * size), real_scratch(size * size)
    factor, near = complex_scratch((size, size)), complex_scratch(size)
    for tile in range(r.shape[0]):
        level = splat(1e-25)
        for i in range(size * size):
            mixed[i] = 0.0
        for k in range(len(weights)):
            if weights[k] > 0:
                level += summed[tile, k] / (counts[k] + 0.1)
        for k in range(len(weights)):
            if weights[k] > 0 and k != own:
                power = (summed[tile, k] + level * (prior / (1 + counts[k]) if k else 1e-4)) / (counts[k] + 0.1)
                if k == 0 and tile < v.shape[0]:  # as measured in the pauses; the model counts as one segment of them
                    scale = 1.0 / (v[tile, 0, size * size] + 1.0)
                    add_scaled(mixed, scale * weights[0], v[tile, 0])
                    power *= scale
                add_scaled(mixed, power * weights[k], r[tile, k])
        if tile < v.shape[0]:
            # The measure stands in for the model only as far as this talker has been silent in the bin.
            seen = v[tile, own, size * size]
            scale = ica / maximum(seen, counts[own] + 1)
            for i in range(size * size):
                mixed[i] += scale * (v[tile, own, i] - seen * mixed[i])
        power = (summed[tile, own] + level * (prior / (1 + counts[own]))) / (counts[own] + 0.1)
        add_scaled(mixed, power, r[tile, own])
        pulled = rho > 0 and tile < states.shape[0]
        if pulled:
            for i in range(size * size):
                metric[i] = splat(total(mixed[i]) * (rho / LANES))
                mixed[i] += metric[i]
        cholesky(mixed, LOADING, factor)
        for reference in range(out.shape[1]):
            row = out[tile, reference]
            for m in range(size):
                row[m] = 0.0
                if pulled:
                    near[m] = conj(states[tile, _CUT, reference, m] - states[tile, _DUAL, reference, m])
            if pulled:
                multiply(metric, near, row)
            for m in range(size):
                row[m] += entry(r[tile, own], size, m, reference) * power
            solve(factor, row)
            for m in range(size):
                row[m] = conj(row[m])
                if pulled:
                    row[m] += states[tile, _DUAL, reference, m]


@kernel
def realise(
    filters: np.ndarray,
    memory: np.ndarray,
    reference: int,
    window: np.ndarray,
    leak: float,
    lead: int,
    windows: np.ndarray,
    long_scratch: tuple[np.ndarray, np.ndarray],
    short_scratch: tuple[np.ndarray, np.ndarray],
    taps: np.ndarray,
) -> None:
    """Cut one filter to the lags of `window`, and write its subband `taps`, and its z and u in `memory`."""
    channels, length = filters.shape[2], len(window)
    impulse, spectrum = long_scratch
    for m in range(channels):
        for n in range(len(filters) * LANES, spectrum.shape[1]):
            spectrum[m, n] = 0
        for tile in range(len(filters)):
            for lane in range(LANES):
                parts = filters[tile, reference, m]
                spectrum[m, np.uint64(tile * LANES + lane)] = complex(parts[0, lane], parts[1, lane])
    backward(spectrum, impulse)
    for m in range(channels):
        for n in range(length):
            impulse[m, n] *= window[n]
    partition(impulse, lead, windows, taps, reference, short_scratch)
    forward(impulse, spectrum)
    references, states, whole = filters.shape[1], complexes(memory), complexes(filters)
    scatter_bins(spectrum, memory.reshape(len(memory), 2 * references, channels, 2, LANES), reference)
    for tile in range(len(memory)):
        for m in range(channels):
            states[tile, _DUAL, reference, m] = (whole[tile, reference, m] - states[tile, _CUT, reference, m]) * leak


class FilterDesigner:
    """Call `solve` for each of the `stale_bands`, then `realise` for every reference."""

    def __init__(self, framing: Framing, model: SpatialModel, references: int, tuning: Tuning) -> None:
        self._framing, self._model, self._tuning = framing, model, tuning
        size, columns = model.history.spectra.shape[2], len(model.counts) - 1
        self._memory = zeros(columns, model.refined_tiles, 2, references, size, 2, LANES)
        self._designed_at = [-1] * columns  # in the model's updates
        self._filters = zeros(columns, framing.learned_tiles, references, size, 2, LANES)
        self._window = causal_window(framing.hop, framing.lead, framing.taps, framing.long_frame) / framing.long_frame
        self._windows = partition_windows(framing.hop, framing.taps)
        self._scratch = frame_scratch(size, framing.long_frame), frame_scratch(size, self._windows.shape[1])

    def start(self, column: int) -> None:
        self._designed_at[column] = -1

    def stale_bands(self, column: int) -> list[slice]:
        return self._model.bands_since(self._designed_at[column])

    def solve(self, column: int, band: slice, weights: np.ndarray) -> None:
        """`weights` (all classes,) is how much each other class must be cancelled."""
        model, tuning = self._model, self._tuning
        tiled = (model.covariances, model.powers, model.weighted, self._memory[column], self._filters[column])
        settings = (tuning.filter_prior, tuning.ica, tuning.causal_pull * (self._designed_at[column] >= 0))
        wiener_filters(*(a[band] for a in tiled), column + 1, weights, model.counts, *settings)

    def realise(self, column: int, reference: int, taps: np.ndarray) -> None:
        shape = (self._window, self._tuning.causal_leak, self._framing.lead, self._windows)
        realise(self._filters[column], self._memory[column], reference, *shape, *self._scratch, taps)
        self._designed_at[column] = self._model.updates
