"""A mixture of directions whose Dirichlet prior counts the sources (Araki et al.; Chien, Sawada and Makino, III).

A point's feature is each microphone's phase against the first. Class k expects -omega delay[k, m], give or take a
Gaussian error and any whole number of turns: that hidden integer is what allows for spatial aliasing, and the
likeliest is taken. One more class is uniform. There are too many classes at first. Under a Dirichlet prior whose
concentration is below 1, a weight becomes max(0, count + concentration - 1), so classes that explain little die.
"""

from typing import Annotated

import numpy as np

from rtbss.dsp.blur import blur_bins
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, Lanes, log, splat, total, where_above
from rtbss.dsp.simd.views import real_scratch, reals
from rtbss.dsp.threads import over_tiles, together
from rtbss.dsp.tiles import from_tiles, to_tiles, zeros
from rtbss.inference.cacg import softmax
from rtbss.inference.whitening import total_powers
from rtbss.methods.common.masks import Mask, masked
from rtbss.methods.common.options import FrameMs, Iterations, Progress, check_array, check_range, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.methods.common.tdoas import NEAREST, find_tdoas
from rtbss.results import Separation
from rtbss.settings import Settings
from rtbss.text import counted

OBSERVATIONS = 30  # what all points together count for against the prior: neighbouring points are far from independent
_ONSET_FRAME_MS = 32
_BAND = (300, 8000)  # Hz in which directions are learnt
_LEAST_VARIANCE = 1e-3  # square radians
_MASK_ROUNDS = 4


@inline
def _wrap(angle: Lanes) -> Lanes:
    """From within two half turns to within one."""
    return angle - where_above(angle, np.pi, 2 * np.pi, where_above(-np.pi, angle, -2 * np.pi, 0.0))


@kernel
def _expect(
    phases: np.ndarray,  # (tiles, frames, M - 1, LANES)
    trust: np.ndarray,  # (tiles, frames, LANES)
    means: np.ndarray,  # (tiles, classes, M - 1, LANES)
    variances: np.ndarray,  # (tiles, LANES)
    posteriors: np.ndarray,  # (tiles, frames, classes + 1, LANES) out
    sums: np.ndarray,  # (tiles, classes, M + 1, LANES) out: each microphone's error, the squared errors, the count
    log_weights: np.ndarray,  # (classes + 1,)
) -> float:
    o, w, mean, variance = reals(phases), reals(trust), reals(means), reals(variances)
    gamma, out = reals(posteriors), reals(sums)
    _, classes, pairs = mean.shape
    errors = real_scratch((classes, pairs + 1))
    likelihood = 0.0
    for tile in range(o.shape[0]):
        offset, precision, summed = -0.5 * pairs * log(2 * np.pi * variance[tile]), 0.5 / variance[tile], splat(0.0)
        for t in range(o.shape[1]):
            scores = gamma[tile, t]
            for k in range(classes):
                squares = splat(0.0)
                for m in range(pairs):
                    errors[k, m] = _wrap(o[tile, t, m] - mean[tile, k, m])
                    squares += errors[k, m] * errors[k, m]
                errors[k, pairs] = squares
                scores[k] = log_weights[k] + offset - squares * precision
            scores[classes] = log_weights[classes] - pairs * np.log(2 * np.pi)
            summed += w[tile, t] * softmax(scores)
            for k in range(classes):
                share = w[tile, t] * scores[k]
                out[tile, k, pairs + 1] += share
                for m in range(pairs + 1):
                    out[tile, k, m] += share * errors[k, m]
        likelihood += total(summed)
    return likelihood


def _phases(tiles: np.ndarray) -> np.ndarray:
    real, imag = tiles[..., 0, :], tiles[..., 1, :]
    a, b, c, d = real[:, :, 1:], imag[:, :, 1:], real[:, :, :1], imag[:, :, :1]
    return np.arctan2(b * c - a * d, a * c + b * d)


class DirectionMixture:
    """`trust` (tiles, frames, LANES) weighs the points; `delays` (classes, M - 1) is in seconds after the first."""

    def __init__(self, spectra: Spectra, trust: np.ndarray, delays: np.ndarray, stray: float) -> None:
        self.phases = np.concatenate(over_tiles(_phases, (spectra.tiles,)))
        self.trust, self.delays = trust, delays
        self.weights = np.append(np.full(len(delays), (1 - stray) / len(delays)), stray)
        self.variances = np.full((len(trust), LANES), 0.1, np.float32)
        self._angular = 2 * np.pi * np.arange(len(trust) * LANES) * spectra.frequencies[1]

    def expect(self) -> float:
        """Set `posteriors` and their sums. Returns the log likelihood."""
        classes, pairs = self.delays.shape
        means = to_tiles((np.pi - self.delays[:, :, None] * self._angular) % (2 * np.pi) - np.pi)
        self.posteriors = zeros(*self.trust.shape[:2], classes + 1, LANES)
        sums = zeros(len(means), classes, pairs + 2, LANES)
        tiled = self.phases, self.trust, means, self.variances, self.posteriors, sums
        likelihood = sum(over_tiles(_expect, tiled, np.log(self.weights + 1e-30)))
        by_bin = from_tiles(sums, len(self._angular)).astype(float)
        self._errors, self._squares, self._counts = by_bin[:, :pairs], by_bin[:, pairs], by_bin[:, pairs + 1]
        return likelihood

    def update_variances(self, by_bin: bool) -> None:
        squares, counts = self._squares.sum(0), self._counts.sum(0) * self.delays.shape[1] + 1e-9
        variances = squares / counts if by_bin else np.full(len(counts), squares.sum() / counts.sum())
        self.variances = to_tiles(np.maximum(variances, _LEAST_VARIANCE))

    def update_delays(self) -> None:
        self.delays = self.delays - self._errors @ self._angular / (self._counts @ self._angular**2 + 1e-9)[:, None]

    def update_weights(self, concentration: float, fewest: int, most: int) -> None:
        """The mode of the posterior. One class may go: if that leaves it nothing, if it is a twin, or one too many."""
        counts = self._counts.sum(1) + 1e-9
        explained = min(counts.sum() / (self.trust.sum(dtype=float) + 1e-6), 1)
        counts *= OBSERVATIONS / counts.sum()
        kept = np.maximum(counts + concentration - 1, 1e-2 * counts)
        distances = np.pad(self.delays[:, None] - self.delays, [(0, 0), (0, 0), (1, 0)]).std(2)
        twins = ((distances < NEAREST) & (counts > counts[:, None])).any(1)  # beside a stronger class
        weakest = np.where(twins, 0, counts).argmin()
        if len(kept) > most or (len(kept) > fewest and (twins[weakest] or counts[weakest] + concentration < 1)):
            self.delays, kept = np.delete(self.delays, weakest, 0), np.delete(kept, weakest)
        self.weights = np.append(explained * kept / kept.sum(), 1 - explained)


def _onsets(spectra: Spectra) -> np.ndarray:
    """How far each point rises above the frames before it, from 0 to 1: there the direct sound leads."""
    power = total_powers(spectra.tiles) + np.float32(1e-20)
    past = np.float32(20) * np.quantile(power, 0.1, axis=1, keepdims=True).astype(np.float32) + np.zeros_like(power)
    for lag in (1, 2, 3, 4):
        past[:, lag:] += power[:, :-lag] * np.float32(3 / lag)
    band = to_tiles((spectra.frequencies > _BAND[0]) & (spectra.frequencies < _BAND[1]))
    rise = np.maximum(1 - past / power, 0)
    return rise * blur_bins(rise, 8) * band[:, None]


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    images: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    iterations: Iterations = 30,
    frame_ms: FrameMs = 96,
    concentration: Annotated[float, "Of the Dirichlet prior: the lower, the fewer sources survive"] = 0.1,
    mask: Mask = "soft",
) -> Separation:
    check_array(audio, "doa-gmm")
    check_range("iterations", iterations, 1, 10_000)
    check_range("concentration", concentration, 0, 1)
    fewest, most = (sources, sources) if sources else (1, max_sources)
    short = Spectra.of(audio, rate, _ONSET_FRAME_MS, overlap=2)
    tdoas, onsets = together(lambda: find_tdoas(audio, rate, most + 2, seed), lambda: _onsets(short))
    mixture = DirectionMixture(short, onsets, tdoas[:, 1:] - tdoas[:, :1], stray=0.3)
    iterations += 2  # the two spare classes go one at a time
    for iteration in range(iterations):
        mixture.expect()
        mixture.update_variances(by_bin=False)
        mixture.update_delays()
        mixture.update_weights(concentration, fewest, most + 2 * (iteration < iterations - 2))
        progress((iteration + 1) / iterations)
    spectra = Spectra.of(audio, rate, frame_ms, flatten=True)
    heard = np.asarray(spectra.tiles[:, :, 0].any(2), np.float32)
    final = DirectionMixture(spectra, heard, mixture.delays, stray=0)
    for _ in range(_MASK_ROUNDS):
        final.expect()
        final.update_variances(by_bin=True)
    count = len(final.delays)
    notes = () if sources else (f"The prior kept {counted(count, 'source')}; --sources sets the number.",)
    extras = {"delays": np.pad(final.delays, [(0, 0), (1, 0)]), "weights": mixture.weights[:-1]}
    return masked(spectra, final.posteriors[:, :, :-1], mask, images, notes=notes, extras=extras)
