"""Weighted prediction error (WPE): late reverberation as a linear prediction from earlier frames, in each bin.

With p_t the `taps` frames of all M microphones that end `delay` frames before frame t, L = taps * M numbers:

    e_t = x_t - G^H p_t        v_t = |e_t|^2 / M        G = (sum_t p_t p_t^H / v_t)^-1 sum_t p_t x_t^H / v_t

Alternating these lowers sum_t log v_t. A tile's `spectra` are (frames * M, 2, LANES), so that p_t is one run of
it, and row m of its `filters` (M, L, 2, LANES) is column m of G.
"""

import numpy as np

from rtbss.dsp.hermitian import cholesky, entry, put_upper, solve
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import Lanes, abs2, maximum, pair, splat, where_above
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals

_CHUNK = 64  # frames that are summed while they are in the cache
_SILENCE = 1e-30  # a power below this is digital silence


@inline
def _add_product(running: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """running + a conj(b), in the order that makes four fused multiply-adds."""
    return pair(running.real + a.real * b.real + a.imag * b.imag, running.imag + a.imag * b.real - a.real * b.imag)


@kernel
def predict(spectra: np.ndarray, filters: np.ndarray, first: int, late: np.ndarray) -> None:
    """Write G^H p to `late` (tiles, frames, M, 2, LANES). The first p starts at frame `first` of `spectra`."""
    all_spectra, all_filters, out = complexes(spectra), complexes(filters), complexes(late)
    tiles, frames, channels = out.shape
    for tile in range(tiles):
        x, g = all_spectra[tile], all_filters[tile]
        for t in range(0, frames, 2):
            t1 = min(t + 1, frames - 1)
            p0, p1 = (first + t) * channels, (first + t1) * channels
            for m in range(0, channels, 2):
                m1 = min(m + 1, channels - 1)
                s00 = s01 = s10 = s11 = pair(0.0, 0.0)
                for i in range(g.shape[1]):
                    a0, a1, b0, b1 = x[p0 + i], x[p1 + i], g[m, i], g[m1, i]
                    s00, s01 = _add_product(s00, a0, b0), _add_product(s01, a0, b1)
                    s10, s11 = _add_product(s10, a1, b0), _add_product(s11, a1, b1)
                out[tile, t, m], out[tile, t, m1], out[tile, t1, m], out[tile, t1, m1] = s00, s01, s10, s11


@kernel
def weigh(spectra: np.ndarray, late: np.ndarray, lead: int, floor: float, weights: np.ndarray) -> None:
    """Write 1 / v to `weights` (tiles, frames, LANES), for the frames of `spectra` from `lead` on.

    v is at least `floor` times the power of the `lead` frames before, so that no one frame outweighs the rest.
    Digital silence gets no weight: it says nothing about the room.
    """
    all_spectra, predicted, out = complexes(spectra), complexes(late), reals(weights)
    tiles, frames, channels = predicted.shape
    recent = real_scratch(lead)
    for tile in range(tiles):
        x = all_spectra[tile]
        for t in range(-lead, frames):
            power = error = past = splat(0.0)
            for m in range(channels):
                power += abs2(x[(lead + t) * channels + m])
            if t >= 0:
                for m in range(channels):
                    error += abs2(x[(lead + t) * channels + m] - predicted[tile, t, m])
                for lag in range(lead):
                    past += recent[lag]
                variance = maximum(error, (past + power) * (floor / lead))
                out[tile, t] = where_above(power, _SILENCE, channels / maximum(variance, _SILENCE), 0.0)
            recent[(t + lead) % lead] = power


@inline
def _correlate(x: View, start: int, channels: int, frames: int, last: int, rows: View, sums: View) -> None:
    """sums[r, j] = sum_t rows[t, r] conj(x[start + t M + j]) for two rows and four j, with j held to `last`."""
    j1, j2, j3 = min(1, last), min(2, last), min(3, last)
    s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = pair(0.0, 0.0)
    for t in range(frames):
        at = start + t * channels
        a0, a1, b0, b1, b2, b3 = rows[t, 0], rows[t, 1], x[at], x[at + j1], x[at + j2], x[at + j3]
        s00, s01 = _add_product(s00, a0, b0), _add_product(s01, a0, b1)
        s02, s03 = _add_product(s02, a0, b2), _add_product(s03, a0, b3)
        s10, s11 = _add_product(s10, a1, b0), _add_product(s11, a1, b1)
        s12, s13 = _add_product(s12, a1, b2), _add_product(s13, a1, b3)
    sums[0, 0], sums[0, 1], sums[0, 2], sums[0, 3] = s00, s01, s02, s03
    sums[1, 0], sums[1, 1], sums[1, 2], sums[1, 3] = s10, s11, s12, s13


@kernel
def accumulate(spectra: np.ndarray, weights: np.ndarray, lead: int, covariance: np.ndarray, cross: np.ndarray) -> None:
    """Add p p^H / v to the packed `covariance` (tiles, L*L, LANES), and p x^H / v to `cross`, shaped as the filters."""
    all_spectra, all_weights = complexes(spectra), reals(weights)
    all_covariances, all_cross = reals(covariance), complexes(cross)
    tiles, channels, size = all_cross.shape
    rows, sums = complex_scratch((_CHUNK, 2)), complex_scratch((2, 4))
    for tile in range(tiles):
        x, w, packed, right = all_spectra[tile], all_weights[tile], all_covariances[tile], all_cross[tile]
        for first in range(0, w.shape[0], _CHUNK):
            frames, start = min(_CHUNK, w.shape[0] - first), first * channels
            for i in range(0, size, 2):
                height = min(2, size - i)
                for t in range(frames):
                    at = start + t * channels + i
                    rows[t, 0], rows[t, 1] = x[at] * w[first + t], x[at + height - 1] * w[first + t]
                for j in range(i, size, 4):
                    _correlate(x, start + j, channels, frames, size - 1 - j, rows, sums)
                    for row in range(i, i + height):
                        for column in range(max(j, row), min(j + 4, size)):
                            value = sums[row - i, column - j]
                            if row == column:
                                packed[row * size + row] += value.real
                            else:
                                put_upper(packed, size, row, column, entry(packed, size, row, column) + value)
                for m in range(0, channels, 4):
                    _correlate(x, start + lead * channels + m, channels, frames, channels - 1 - m, rows, sums)
                    for row in range(i, i + height):
                        for column in range(m, min(m + 4, channels)):
                            right[column, row] += sums[row - i, column - m]


@kernel
def fit(covariance: np.ndarray, cross: np.ndarray, loading: float, factor: np.ndarray, filters: np.ndarray) -> None:
    """Solve for the filters. `factor` (L, L, 2, LANES) is working storage, too large for the stack."""
    all_covariances, right, g, lower = reals(covariance), complexes(cross), complexes(filters), complexes(factor)
    for tile in range(g.shape[0]):
        cholesky(all_covariances[tile], loading, lower)
        for m in range(g.shape[1]):
            for i in range(g.shape[2]):
                g[tile, m, i] = right[tile, m, i]
            solve(lower, g[tile, m])
