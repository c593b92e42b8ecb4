"""Independent vector analysis by the auxiliary-function update in `inference.iterative_projection` (Ono).

A source's variance is at first shared by all bins, which keeps them in one order. In the second half it may be
shared by nearby bins only, or have low rank (ILRMA, Kitamura et al.).
It works on the principal components. The other channels may hold a steady Gaussian background (Scheibler and Ono).
"""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np

from rtbss.dsp.blur import blur_bins
from rtbss.dsp.hermitian import outer
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, abs2, maximum, total
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.threads import in_parallel, over_tiles, slices, sum_over_tiles
from rtbss.dsp.tiles import zeros
from rtbss.inference.iterative_projection import combine, update_row
from rtbss.inference.low_rank import LowRank
from rtbss.inference.nmf_updates import ITAKURA_SAITO, activation_sums, balance, bases_sums, rescale
from rtbss.inference.permutation import align, reorder
from rtbss.inference.whitening import by_bin, by_tile, transform, whiten
from rtbss.methods.common.demixing import determined_count, identities, power_ratios, scaled
from rtbss.methods.common.options import FrameMs, Iterations, Progress, check_range, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation
from rtbss.settings import Settings

Model = Literal["smooth", "laplace", "gauss", "low-rank"]
_BLUR_HERTZ = 20
_LOADING = 1e-6
_LEAST_VARIANCE = 1e-6  # where the mean is near 1: else one frame's weight drowns the others in float32
_EMPTY = 1e-8  # added to a covariance's diagonal, for bins that hold nothing


@inline
def _weighted_covariances(x: View, variances: View, points: View, sums: View) -> None:
    """sums[n] = mean_t x x^H / variances[n, t], packed. `points` is scratch (4, M*M)."""
    frames, size = x.shape
    p0, p1, p2, p3 = points[0], points[1], points[2], points[3]
    for n in range(sums.shape[0]):
        for i in range(size * size):
            sums[n, i] = _EMPTY if i % (size + 1) == 0 else 0.0
    # Four frames share each store. Past the end, the last frame repeats with no weight.
    for t in range(0, frames, 4):
        t1, t2, t3 = min(t + 1, frames - 1), min(t + 2, frames - 1), min(t + 3, frames - 1)
        for j in range(4):
            outer(x[min(t + j, frames - 1)], points[j])
        for n in range(sums.shape[0]):
            v, target = variances[n], sums[n]
            w0 = 1 / frames / maximum(v[t], _LEAST_VARIANCE)
            w1 = (t1 - t) / frames / maximum(v[t1], _LEAST_VARIANCE)
            w2 = (t2 - t1) / frames / maximum(v[t2], _LEAST_VARIANCE)
            w3 = (t3 - t2) / frames / maximum(v[t3], _LEAST_VARIANCE)
            for i in range(size * size):
                target[i] += w0 * p0[i] + w1 * p1[i] + w2 * p2[i] + w3 * p3[i]


@kernel
def project(
    tiles: np.ndarray, demixers: np.ndarray, mixers: np.ndarray, variances: np.ndarray, learn: bool, powers: np.ndarray
) -> None:
    """Update each source's row if `learn`, then add |y|^2 to `powers`.

    `variances` and `powers` are (tiles, N, frames, LANES), or (1, N, frames, LANES) if all tiles share them.
    """
    x, w, a, v, out = complexes(tiles), complexes(demixers), complexes(mixers), reals(variances), reals(powers)
    size, sources = x.shape[2], v.shape[1]
    points, sums = real_scratch((4, size * size)), real_scratch((sources, size * size))
    factor, unit = complex_scratch((size, size)), real_scratch(size * size)
    for i in range(size * size):
        unit[i] = 1.0 if i % (size + 1) == 0 else 0.0
    for tile in range(x.shape[0]):
        own = tile % v.shape[0]
        if learn:
            _weighted_covariances(x[tile], v[own], points, sums)
            for n in range(sources):
                for row in range(sources - 1, size):  # row n, then the background's, whose covariance is white
                    source = row < sources
                    update_row(sums[n] if source else unit, _LOADING, n if source else row, w[tile], a[tile], factor)
        for t in range(x.shape[1]):
            for n in range(sources):
                out[own, n, t] += abs2(combine(w[tile, n], x[tile, t]))


@kernel
def _share(powers: np.ndarray, bins: int, laplace: bool) -> None:
    """Turn summed powers (N, frames, LANES) into the variance of each frame, in every lane."""
    v = reals(powers)
    for n in range(v.shape[0]):
        for t in range(v.shape[1]):
            mean = total(v[n, t]) / bins
            v[n, t] = np.sqrt(mean) if laplace else mean


class VectorAnalysis:
    """Demixers (tiles, M, M) for whitened `tiles`, whose first rows give the sources. `step` improves them."""

    def __init__(self, tiles: np.ndarray, bins: int, demixers: np.ndarray, sources: int, model: Model) -> None:
        self.tiles, self.bins, self.model = tiles, bins, model
        self.demixers, self.mixers = demixers, by_tile(np.linalg.inv(by_bin(demixers)).swapaxes(1, 2))
        self.variances = zeros(1, sources, tiles.shape[1], LANES)
        self.step(learn=False)

    def step(self, learn: bool = True) -> None:
        tiled = self.tiles, self.demixers, self.mixers
        self.variances = sum_over_tiles(project, tiled, self.variances, learn, shape=self.variances.shape)
        _share(self.variances[0], self.bins, self.model == "laplace")

    def powers(self) -> np.ndarray:
        """|y|^2 at each point: (tiles, N, frames, LANES)."""
        powers = zeros(len(self.tiles), *self.variances.shape[1:])
        over_tiles(lambda *tiled: project(*tiled, False, tiled[-1]), (self.tiles, self.demixers, self.mixers, powers))
        return powers

    def outputs(self, colour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sources (tiles, frames, N) and their mixing columns (tiles, N, M), given the inverse of the whitening."""
        sources, size = self.variances.shape[1], self.tiles.shape[2]
        columns = by_tile(by_bin(self.mixers[:, :sources]) @ by_bin(colour[:, :, :size]).swapaxes(1, 2))
        return transform(self.tiles, self.demixers[:, :sources].copy()), columns

    def realign(self, frequencies: np.ndarray, colour: np.ndarray) -> None:
        orders = align(power_ratios(*self.outputs(colour)), frequencies)
        reorder(self.demixers, orders, axis=1)
        reorder(self.mixers, orders, axis=1)


class SmoothAnalysis:
    """Goes on from a `VectorAnalysis`. A point's variance is the mean power of the `blur` bins around it."""

    def __init__(self, start: VectorAnalysis, blur: float) -> None:
        self._tiled, self._blur = (start.tiles, start.demixers, start.mixers), blur
        self.powers = start.powers()

    def step(self) -> None:
        variances = blur_bins(self.powers, self._blur)

        def run(tiles: np.ndarray, w: np.ndarray, a: np.ndarray, variances: np.ndarray, powers: np.ndarray) -> None:
            # A bin's scale is free, and would drift out of range.
            variances *= variances.shape[2] / (np.einsum("intl->inl", variances)[:, :, None] + np.float32(1e-20))
            powers.fill(0)
            project(tiles, w, a, variances, True, powers)

        over_tiles(run, (*self._tiled, variances, self.powers))


class LowRankAnalysis:
    """Goes on from a `VectorAnalysis`, with variances of low rank."""

    def __init__(self, start: VectorAnalysis, bases: int, seed: int) -> None:
        self._tiled = start.tiles, start.demixers, start.mixers
        _, sources, frames, _ = start.variances.shape
        self.model = LowRank.random(sources, frames, start.bins, bases, seed)
        self.model.activations *= start.variances[0, :, :, :1] + _LEAST_VARIANCE
        self.powers = start.powers()

    def step(self) -> None:
        model = self.model

        def run(part: slice) -> np.ndarray:
            powers, bases = self.powers[part], model.bases[part]
            rescale(bases, bases_sums(powers, bases, model.activations, ITAKURA_SAITO))
            powers.fill(0)
            project(*(array[part] for array in self._tiled), model.variances(part), True, powers)
            return activation_sums(powers, bases, model.activations, ITAKURA_SAITO)

        rescale(model.activations, np.sum(in_parallel(run, slices(len(self.powers))), 0))
        balance(model.bases, model.activations)


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    mics: np.ndarray | None = None,
    images: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    iterations: Iterations = 50,
    frame_ms: FrameMs = 256,
    model: Annotated[Model, "A source's variance: from nearby bins; one for all bins; or NMF (ILRMA)"] = "smooth",
    bases: Annotated[int, "NMF bases for each source, with the low-rank model"] = 10,
    realign: Annotated[bool, "Half way through, mend bands whose sources have swapped, as `fdica` does"] = True,
    background: Annotated[bool, "Use spare microphones to cancel steady noise, in the second half"] = True,
) -> Separation:
    check_range("iterations", iterations, 1, 10_000)
    check_range("bases", bases, 1, 256)
    count, notes = determined_count(audio, rate, "auxiva", sources, mics, max_sources)
    spectra = Spectra.of(audio, rate, frame_ms, flatten=True)
    white, colour = whiten(spectra.tiles)
    # Given all channels from the start, two rows can settle on one talker. The principal ones hold every talker.
    principal = np.ascontiguousarray(white[:, :, :count])
    analysis = VectorAnalysis(principal, spectra.bins, identities(len(white), count), count, model)
    step: Callable[[], None] = analysis.step
    for iteration in range(iterations):
        if iteration == iterations // 2:
            if realign:
                analysis.realign(spectra.frequencies, colour)
            size = spectra.microphones if background else count
            demixers = identities(len(white), size)
            demixers[:, :count, :count] = analysis.demixers
            analysis = VectorAnalysis(white if background else principal, spectra.bins, demixers, count, model)
            step = analysis.step
            # These hold the bins together only weakly, so shared variances have found the order first.
            if model == "low-rank":
                step = LowRankAnalysis(analysis, bases, seed).step
            elif model == "smooth":
                step = SmoothAnalysis(analysis, _BLUR_HERTZ / spectra.frequencies[1]).step
        step()
        progress((iteration + 1) / iterations)
    return scaled(spectra, *analysis.outputs(colour), images, notes)
