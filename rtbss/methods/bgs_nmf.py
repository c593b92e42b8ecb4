"""Rhythmic and harmonic parts of music, by Bayesian group-sparse NMF. The model is in `inference.bgs_nmf`."""

from itertools import islice
from typing import Annotated, Any

import numpy as np

from rtbss.errors import InputError
from rtbss.inference.bgs_nmf import Factors, sample
from rtbss.inference.nmf_fitting import multiplicative, start
from rtbss.methods.common.drums import drum_share
from rtbss.methods.common.monaural import draw_factors, power_of, wiener
from rtbss.methods.common.options import FrameMs, Progress, check_range, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation

_COMPRESSION = 0.7  # the power of the magnitudes that is modelled; below 1, a kick drum does not take all the counts
_COUNTS_PER_SECOND = 10_000
_SHAPES = (20.0, 2.0)  # shared bases see every segment's counts, so their prior must be firmer
_TRUST = 0.5  # the power of the first guess in the masks: it follows quick notes that a few bases cannot
_KEPT_EVERY = 2  # sweeps


def _by_segment(values: np.ndarray, frames: int) -> np.ndarray:
    return np.pad(values, [(0, -len(values) % frames), (0, 0)]).reshape(-1, frames, values.shape[1])


def _prior_means(
    rhythm: np.ndarray, harmony: np.ndarray, frames: int, shared: int, own: int, random: np.random.Generator
) -> Factors:
    """Bases that sum to 1 and gains to go with them, from a first guess at the two parts (all frames, bins).

    With flat priors nothing would say which group is which: a repeated note fits a shared basis as a drum does.
    """
    gains, bases = start(rhythm, shared, random)
    for _ in islice(multiplicative(rhythm, gains, bases, "kl", 1.0), 30):
        pass
    harmony = _by_segment(harmony, frames)
    notes = harmony.reshape(len(harmony), own, frames // own, -1).mean(2) + 1e-4
    both = _by_segment(gains * bases.sum(1), frames), np.repeat(harmony.sum(2, keepdims=True) / own, own, 2)
    factors = (
        (bases / bases.sum(1, keepdims=True) + 1e-7).T,
        (notes / notes.sum(2, keepdims=True)).swapaxes(1, 2),
        np.concatenate(both, 2) + 1e-3,
    )
    return Factors(*(np.ascontiguousarray(factor, np.float32) for factor in factors))


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None = None,
    images: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    rhythmic_bases: Annotated[int, "Bases that all segments share"] = 12,
    harmonic_bases: Annotated[int, "Bases of each segment's own"] = 4,
    segment_ms: Annotated[float, "Length of a segment in milliseconds"] = 1500.0,
    iterations: Annotated[int, "Gibbs sweeps; the second half is averaged"] = 40,
    frame_ms: FrameMs = 93.0,
) -> Separation:
    """Source 1 is rhythmic and source 2 harmonic. The extras hold the chain's last state."""
    if sources not in (None, 2):
        raise InputError(f"bgs-nmf gives two sources, rhythmic and harmonic, not {sources}; nmf gives any number")
    check_range("rhythmic_bases", rhythmic_bases, 1, 200)
    check_range("harmonic_bases", harmonic_bases, 1, 50)
    check_range("segment_ms", segment_ms, 100, 60_000)
    check_range("iterations", iterations, 2, 10_000)
    random = np.random.default_rng(seed)
    spectra = Spectra.of(audio, rate, frame_ms)
    magnitudes = power_of(spectra) ** (_COMPRESSION / 2)
    share = drum_share(audio, rate, spectra.times, spectra.frequencies)
    sounding_seconds = magnitudes.any(1).sum() * spectra.hop / rate
    magnitudes *= float(_COUNTS_PER_SECOND * sounding_seconds / (magnitudes.sum(dtype=float) or 1))
    frames = harmonic_bases * max(1, round(segment_ms / 1000 * rate / spectra.hop / harmonic_bases))
    means = _prior_means(magnitudes * share, magnitudes * (1 - share), frames, rhythmic_bases, harmonic_bases, random)
    counts = _by_segment(magnitudes, frames)
    counts = (counts + random.random(counts.shape, np.float32)).astype(np.int32)  # rounded without bias

    rhythm, harmony = np.zeros((2, *counts.shape), np.float32)
    for left, state in zip(range(iterations - 1, -1, -1), sample(counts, means, _SHAPES, random), strict=False):
        if left < iterations // 2 and left % _KEPT_EVERY == 0:
            for mean, part in zip((rhythm, harmony), state.parts(), strict=True):
                mean += part
        progress(1 - left / iterations)
    extras = {
        "rhythmic_bases": state.shared.T,
        "harmonic_bases": state.own.swapaxes(1, 2),
        "activations": state.gains.reshape(-1, state.gains.shape[2])[: spectra.frames],
        "frequencies": spectra.frequencies,
        "times": spectra.times,
    }
    models = (part.reshape(-1, spectra.bins)[: spectra.frames] for part in (rhythm, harmony))
    powers = (model * guess**_TRUST for model, guess in zip(models, (share, 1 - share), strict=True))
    return wiener(spectra, powers, images=images, notes=("source 1 is rhythmic, source 2 harmonic",), extras=extras)


def plot(figure: Any, separation: Separation) -> None:
    """The shared bases, and every segment's own, with their activations."""
    extras = separation.extras
    shared, own, gains = extras["rhythmic_bases"], extras["harmonic_bases"], extras["activations"]
    rows = {
        "the rhythm": (shared, gains[:, : len(shared)]),
        "the harmony, by segment": (own.reshape(-1, own.shape[2]), gains[:, len(shared) :]),
    }
    draw_factors(figure, rows, extras)
