"""The demixing filters: multichannel Wiener filters from the mixture's covariances, deepened by online ICA.

With R_k the mean covariance of class k, the filter for microphone r is (sum_j R_j)^-1 R_k e_r. It estimates the
source as that microphone hears it, so no scaling is left to do.
"""

import numpy as np

from rtbss.dsp.hermitian import cholesky, entry, outer, solve, trace
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES, conj, exp, splat
from rtbss.dsp.simd.views import complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.tiles import zeros
from rtbss.inference.online_ica import add_frame, find_leaks, return_leaks
from rtbss.stream.cacgmm import Mixture
from rtbss.stream.cacgmm_kernels import LOADING, prior_covariance
from rtbss.stream.framing import Framing
from rtbss.stream.tuning import Tuning

_ICA_HERTZ = 4000  # speech has too little power above it to repay the work


@kernel
def wiener_filters(
    angular: np.ndarray,
    diffuse: np.ndarray,
    powers: np.ndarray,
    counts: np.ndarray,
    filters: np.ndarray,
    paths: np.ndarray,
    weights: np.ndarray,
    blur: float,
    strength: float,
) -> None:
    """Fill `filters` (tiles, references, sources, M, 2, LANES). `weights` (classes,) scales each covariance."""
    frequencies, fields, covariance, count = reals(angular), reals(diffuse), reals(powers), reals(counts)
    out = complexes(filters)
    classes, size = paths.shape[0], paths.shape[2]
    part, mixed = real_scratch(size * size), real_scratch(size * size)
    steering, factor = complex_scratch(size), complex_scratch((size, size))
    for tile in range(covariance.shape[0]):
        level = splat(1e-25)
        for k in range(classes):
            level += trace(covariance[tile, k], size) / (count[tile, k] + 0.1)
        for i in range(size * size):
            mixed[i] = covariance[tile, 0, i] * (weights[0] / (count[tile, 0] + 0.1))
        for k in range(1, classes):
            prior_covariance(fields[tile], frequencies[tile], paths[k], blur, steering, part)
            weight = weights[k] / (count[tile, k] + 0.1)
            for i in range(size * size):
                part[i] = (part[i] * level * (strength / size) + covariance[tile, k, i]) * weight
                mixed[i] += part[i]
            for reference in range(out.shape[1]):
                for m in range(size):
                    out[tile, reference, k - 1, m] = entry(part, size, m, reference)
        cholesky(mixed, LOADING, factor)
        for reference in range(out.shape[1]):
            for k in range(classes - 1):
                row = out[tile, reference, k]
                solve(factor, row)
                for m in range(size):
                    row[m] = conj(row[m])


@kernel
def steer_filters(
    spectra: np.ndarray,
    angular: np.ndarray,
    weighted: np.ndarray,
    filters: np.ndarray,
    places: np.ndarray,
    fade: float,
    motion: float,
    floor: float,
    step: float,
) -> None:
    """Add each new frame to the `weighted` covariances (tiles, sources, M*M, LANES), then take one ICA step."""
    frames, frequencies, covariances, out = complexes(spectra), reals(angular), reals(weighted), complexes(filters)
    _, references, sources, size = out.shape
    point, work = real_scratch(size * size), complex_scratch((max(sources, 2), size))
    leaks = complex_scratch((sources, sources))
    for tile in range(frames.shape[0]):
        kept = exp(-fade - frequencies[tile] * motion)
        for k in range(sources):
            for i in range(size * size):
                covariances[tile, k, i] *= kept
        for t in range(len(places)):
            vector = frames[tile, places[t]]
            least = outer(vector, point) * (floor / size) + 1e-25
            for k in range(sources):
                add_frame(covariances[tile, k], out[tile, 0, k], vector, point, least)
        for reference in range(references):
            find_leaks(covariances[tile], out[tile, reference], step, work, leaks)
            return_leaks(leaks, out[tile, reference], work)


class Demixer:
    def __init__(self, framing: Framing, mixture: Mixture, references: int, tuning: Tuning) -> None:
        self._mixture, self._references, self._tuning = mixture, references, tuning
        self._size = mixture.history.spectra.shape[2]
        self._tiles = framing.long_frame // 2 // LANES
        self._ica_tiles = min(round(_ICA_HERTZ / mixture.history.hertz[LANES]), framing.learned_tiles)
        self._weighted = zeros(self._ica_tiles, 0, self._size**2, LANES)
        self.seat([0])

    def seat(self, origins: list[int | None]) -> None:
        """Follow `Mixture.seat`."""
        former, self._weighted = self._weighted, zeros(self._ica_tiles, len(origins) - 1, self._size**2, LANES)
        for k, origin in enumerate(origins[1:]):
            if origin:
                self._weighted[:, k] = former[:, origin - 1]
        self.filters = zeros(self._tiles, self._references, len(origins) - 1, self._size, 2, LANES)

    def update(self, band: slice, weights: np.ndarray) -> None:
        mixture, history, tuning = self._mixture, self._mixture.history, self._tuning
        tiled = (history.angular, mixture.diffuse, mixture.powers, mixture.counts, self.filters)
        wiener_filters(*(a[band] for a in tiled), mixture.paths, weights, tuning.prior_blur, tuning.filter_prior)
        low = slice(band.start, min(band.stop, self._ica_tiles))
        if tuning.ica_step and len(weights) > 2 and low.start < low.stop:
            fade, motion, _ = mixture.fades[1:].max(0).tolist()
            tiled_low = (a[low] for a in (history.spectra, history.angular, self._weighted, self.filters))
            steer_filters(*tiled_low, history.newest, fade, motion, tuning.ica_floor, tuning.ica_step)
        if band.stop == len(mixture.counts) < self._tiles:
            for reference in range(self._references):
                self.filters[band.stop :, reference, :, reference, 0] = mixture.gains[0, 1:, None]
