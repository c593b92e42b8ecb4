"""Bin-wise complex ICA by natural gradient (Chien, Sawada and Makino, III-A, III-C and equation 11).

With the polar score phi(y) = y / |y| and G = mean(phi(y) y^H), a plain step is W += step (I - G) W. The scaled
step (Douglas and Gupta) first divides W, and so G, by d = sum |G| / N: then it cannot grow without bound.
"""

from typing import Annotated, Literal

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import abs2, conj, maximum, pair, splat, sqrt, where_above
from rtbss.dsp.simd.views import complex_scratch, complexes
from rtbss.dsp.threads import over_tiles
from rtbss.inference.iterative_projection import combine
from rtbss.methods.common.demixing import bin_wise_ica, determined_count
from rtbss.methods.common.options import FrameMs, Iterations, Progress, check_range, no_progress, rounds
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation
from rtbss.settings import Settings


@kernel
def natural_gradient(tiles: np.ndarray, demixers: np.ndarray, step: float, scale: bool, iterations: int) -> None:
    """Update `demixers` (tiles, N, N) for `tiles` (tiles, frames, N)."""
    x, all_demixers = complexes(tiles), complexes(demixers)
    frames, size = x.shape[1], x.shape[2]
    y, g, change = complex_scratch(size), complex_scratch((size, size)), complex_scratch((size, size))
    for tile in range(x.shape[0]):
        w = all_demixers[tile]
        for _ in range(iterations):
            for i in range(size):
                for j in range(size):
                    g[i, j] = 0.0
            for t in range(frames):
                for i in range(size):
                    y[i] = combine(w[i], x[tile, t])
                for i in range(size):
                    score = y[i] * (1.0 / sqrt(abs2(y[i]) + 1e-12))
                    for j in range(size):
                        g[i, j] += score * conj(y[j])
            length = splat(0.0)
            for i in range(size):
                for j in range(size):
                    g[i, j] *= 1 / frames
                    length += sqrt(abs2(g[i, j])) / size
            shrink = where_above(length, 1e-9, 1.0 / maximum(length, 1e-9), 1.0) if scale else splat(1.0)
            for i in range(size):
                # An output that holds nothing would grow for ever.
                rate = where_above(g[i, i].real * shrink, 1e-4, step, 0.0)
                for j in range(size):
                    pull = pair(0.0, 0.0)
                    for k in range(size):
                        pull += g[i, k] * w[k, j]
                    change[i, j] = (w[i, j] - pull * shrink) * rate
            for i in range(size):
                for j in range(size):
                    w[i, j] = (w[i, j] + change[i, j]) * shrink


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    mics: np.ndarray | None = None,
    images: bool = False,
    progress: Progress = no_progress,
    iterations: Iterations = 100,
    frame_ms: FrameMs = 256,
    gradient: Annotated[Literal["scaled", "plain"], "The natural gradient, with or without rescaling"] = "scaled",
    step: Annotated[float, "Learning rate"] = 0.2,
) -> Separation:
    check_range("iterations", iterations, 1, 10_000)
    check_range("step", step, 1e-4, 1)
    count, notes = determined_count(audio, rate, "fdica", sources, mics, max_sources)

    def learn(*tiled: np.ndarray) -> None:
        for some in rounds(iterations, progress):
            over_tiles(natural_gradient, tiled, float(step), gradient == "scaled", some)

    return bin_wise_ica(Spectra.of(audio, rate, frame_ms, flatten=True), count, learn, images, notes)
