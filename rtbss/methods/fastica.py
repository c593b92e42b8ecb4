"""Bin-wise complex FastICA (Bingham and Hyvarinen), scaled and aligned as `fdica` is.

On whitened data, each row's fixed point for the contrast mean G(|y|^2), with g = G', is

    row = mean(g y conj(x)) - mean(g + |y|^2 g') row

and then all rows are made orthonormal together: W = (W W^H)^(-1/2) W.
"""

from typing import Annotated, Literal

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import abs2, conj, pair, splat, sqrt
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch
from rtbss.dsp.threads import over_tiles
from rtbss.inference.iterative_projection import combine
from rtbss.methods.common.demixing import bin_wise_ica, determined_count
from rtbss.methods.common.options import FrameMs, Iterations, Progress, check_range, no_progress, rounds
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation
from rtbss.settings import Settings

SOFTNESS = 0.1  # negentropy takes G(u) = sqrt(SOFTNESS + u); kurtosis takes G(u) = u^2 / 2
_POLISHES = 40  # each raises a small singular value by half, and the last few converge quadratically


@inline
def _orthonormalise(w: View, gram: View, column: View) -> None:
    """The Newton-Schulz iteration W = (3 I - W W^H) W / 2, which needs no eigenvectors."""
    size = w.shape[0]
    energy = splat(1e-30)
    for i in range(size):
        for j in range(size):
            energy += abs2(w[i, j])
    for i in range(size):
        for j in range(size):
            w[i, j] /= sqrt(energy)
    for _ in range(_POLISHES):
        for i in range(size):
            for j in range(size):
                value = pair(1.5 if i == j else 0.0, 0.0)
                for k in range(size):
                    value -= w[i, k] * conj(w[j, k]) * 0.5
                gram[i, j] = value
        for j in range(size):
            for i in range(size):
                column[i] = w[i, j]
            for i in range(size):
                w[i, j] = combine(gram[i], column)


@kernel
def fixed_point(tiles: np.ndarray, demixers: np.ndarray, kurtosis: bool, iterations: int) -> None:
    """Update the unitary `demixers` (tiles, N, N) for whitened `tiles` (tiles, frames, N)."""
    x, all_demixers = complexes(tiles), complexes(demixers)
    frames, size = x.shape[1], x.shape[2]
    pulls, slopes, column = complex_scratch((size, size)), real_scratch(size), complex_scratch(size)
    for tile in range(x.shape[0]):
        w = all_demixers[tile]
        for _ in range(iterations):
            for i in range(size):
                slopes[i] = 0.0
                for j in range(size):
                    pulls[i, j] = 0.0
            for t in range(frames):
                for i in range(size):
                    y = combine(w[i], x[tile, t])
                    power = abs2(y)
                    g = power if kurtosis else 0.5 / sqrt(SOFTNESS + power)
                    slopes[i] += 2.0 * g if kurtosis else g - 2.0 * power * g * g * g
                    for j in range(size):
                        pulls[i, j] += (y * g) * conj(x[tile, t, j])
            for i in range(size):
                for j in range(size):
                    w[i, j] = (pulls[i, j] - w[i, j] * slopes[i]) / frames
            _orthonormalise(w, pulls, column)


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    mics: np.ndarray | None = None,
    images: bool = False,
    progress: Progress = no_progress,
    iterations: Iterations = 30,
    frame_ms: FrameMs = 256,
    contrast: Annotated[Literal["negentropy", "kurtosis"], "The measure of non-Gaussianity"] = "negentropy",
) -> Separation:
    check_range("iterations", iterations, 1, 10_000)
    count, notes = determined_count(audio, rate, "fastica", sources, mics, max_sources)

    def learn(*tiled: np.ndarray) -> None:
        for some in rounds(iterations, progress):
            over_tiles(fixed_point, tiled, contrast == "kurtosis", some)

    return bin_wise_ica(Spectra.of(audio, rate, frame_ms, flatten=True), count, learn, images, notes)
