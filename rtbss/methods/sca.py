"""Sparse component analysis (Vincent, 2.1): at each point, the sources of least l1 norm that explain the mixture.

The mixing vectors are the gains of a panned mix, or else come from bin-wise clustering. The cost
|x - A s|^2 / noise + (2 / p) sum |s_n|^p is lowered by reweighted least squares: with V = diag |s_n|^(2 - p), the
next s is V A^H (A V A^H + noise I)^-1 x.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np

from rtbss.dsp.hermitian import add_scaled, outer, solve_noisy
from rtbss.dsp.reader import Reader
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES, abs2, conj, exp, log, pair, sqrt
from rtbss.dsp.simd.views import complex_scratch, complexes, real_scratch
from rtbss.dsp.threads import over_tiles
from rtbss.dsp.tiles import zeros
from rtbss.inference.whitening import by_bin, by_tile, to_matrices, weighted_covariances, whiten
from rtbss.methods.common.counting import count_note, known_or_counted
from rtbss.methods.common.demixing import scaled
from rtbss.methods.common.instantaneous import faint_notes
from rtbss.methods.common.masks import cluster
from rtbss.methods.common.options import Iterations, Progress, check_array, check_range, no_progress, rounds
from rtbss.methods.common.panning import pan_positions
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation
from rtbss.settings import Settings


@kernel
def reweight(
    tiles: np.ndarray, columns: np.ndarray, estimates: np.ndarray, norm: float, noise: float, iterations: int
) -> None:
    """Improve `estimates` (tiles, frames, N), which must not start at zero, for the mixing `columns` (tiles, N, M)."""
    x, a, s = complexes(tiles), complexes(columns), complexes(estimates)
    size, sources = x.shape[2], a.shape[1]
    lines, covariance, weights = real_scratch((sources, size * size)), real_scratch(size * size), real_scratch(sources)
    factor, z = complex_scratch((size, size)), complex_scratch(size)
    for tile in range(x.shape[0]):
        for n in range(sources):
            outer(a[tile, n], lines[n])
        for _ in range(iterations):
            for t in range(x.shape[1]):
                for i in range(size * size):
                    covariance[i] = 0.0
                for n in range(sources):
                    power = abs2(s[tile, t, n]) + 1e-12
                    weights[n] = sqrt(power) if norm == 1 else exp((1 - norm / 2) * log(power))
                    add_scaled(covariance, weights[n], lines[n])
                solve_noisy(covariance, noise, 1e-6, x[tile, t], factor, z)
                for n in range(sources):
                    value = pair(0.0, 0.0)
                    for m in range(size):
                        value += conj(a[tile, n, m]) * z[m]
                    s[tile, t, n] = value * weights[n]


def _sparsest(
    tiles: np.ndarray,
    vectors: np.ndarray,
    norm: float,
    noise: float,
    iterations: int,
    progress: Progress,
) -> np.ndarray:
    """The sources (tiles, frames, N) of `tiles`, for the mixing `vectors` (bins, N, M)."""
    estimates = zeros(*tiles.shape[:2], vectors.shape[1], 2, LANES)
    estimates[:, :, :, 0] = 1
    for some in rounds(iterations, progress):
        over_tiles(reweight, (tiles, by_tile(vectors), estimates), float(norm), float(noise), some)
    return estimates


def unpan(
    audio: np.ndarray,
    rate: float,
    gains: np.ndarray,
    count: int,
    *,
    images: bool,
    norm: float,
    iterations: int = 20,
    frame_ms: float | None = None,
    tolerance: float | None = None,
    progress: Progress = no_progress,
) -> Separation:
    """The first `count` sources of a panned mix, whose unit `gains` are (sources, channels). Norm 2 is linear."""
    spectra = Spectra.of(audio, rate, 64 if frame_ms is None else frame_ms, flatten=True)
    vectors = np.tile(gains.astype(complex), (spectra.bins, 1, 1))
    estimates = _sparsest(spectra.tiles, vectors, norm, tolerance or 1e-3, iterations, progress)
    return scaled(spectra, np.ascontiguousarray(estimates[:, :, :count]), by_tile(vectors[:, :count]), images, ())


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
    iterations: Iterations = 20,
    frame_ms: Annotated[float | None, "Length of an STFT frame in milliseconds: 192, or 64 if panned"] = None,
    norm: Annotated[float, "The p of the lp norm; below 1 it is sparser, and no longer convex"] = 1.0,
    tolerance: Annotated[float | None, "How much of the mixture may stay unexplained: 0.1, or 0.001 if panned"] = None,
) -> Separation:
    check_array(audio, "sca")
    check_range("iterations", iterations, 1, 10_000)
    check_range("norm", norm, 0.1, 2)
    if tolerance is not None:
        check_range("tolerance", tolerance, 1e-6, 1)
    if mics is None and len(gains := pan_positions(Reader.of(audio, round(rate)))) >= (sources or 1):
        count = sources or min(len(gains), max_sources)
        result = unpan(
            audio, rate, gains, count, images=images, norm=norm, iterations=iterations, frame_ms=frame_ms,
            tolerance=tolerance, progress=progress,
        )  # fmt: skip
        return replace(result, notes=(() if sources else (count_note(count),)) + faint_notes(gains[:count].T, images))
    count, notes = known_or_counted(audio, rate, sources, mics, max_sources)
    spectra = Spectra.of(audio, rate, 192 if frame_ms is None else frame_ms, flatten=True)
    white, colour = whiten(spectra.tiles, count)
    scatters = to_matrices(weighted_covariances(white, cluster(spectra, count, seed=seed) ** 2))
    vectors = np.linalg.eigh(scatters)[1][..., -1]  # (bins, N, M)
    estimates = _sparsest(white, vectors, norm, tolerance or 0.1, iterations, progress)
    columns = vectors @ by_bin(colour).swapaxes(1, 2)
    return scaled(spectra, estimates, by_tile(columns), images, notes)
