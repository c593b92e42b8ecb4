"""One-channel separation by NMF (equations 14 and 15 of Chien et al.), blind or from example clips."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from rtbss.dsp.reader import resampled
from rtbss.errors import InputError
from rtbss.inference.nmf_fitting import least_squares, multiplicative, start
from rtbss.methods.common.grouping import group_bases
from rtbss.methods.common.monaural import draw_factors, power_of, wiener
from rtbss.methods.common.options import FrameMs, Iterations, Progress, check_range, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation

_FLOOR = 1e-9  # of the mean power: the logarithmic divergences are infinite at zero
_SHORTEST_EXAMPLE = 0.05  # seconds


def _example(given: Path | np.ndarray, number: int, rate: float) -> np.ndarray:
    """(samples, channels) from a file at any rate, or from samples at the recording's."""
    if isinstance(given, np.ndarray):
        clip, name = np.atleast_2d(given.T).T, str(number)
    else:
        from rtbss.io.audio import open_audio  # only this option makes the method touch a file

        with open_audio(Path(given)) as reader:
            clip, name = resampled(reader, round(rate)).whole(), str(given)
    if clip.ndim != 2 or len(clip) < _SHORTEST_EXAMPLE * rate:
        raise InputError(f"the example {name} must be (samples, channels), and last {_SHORTEST_EXAMPLE} s or more")
    clip = np.nan_to_num(clip.astype(np.float32), posinf=0, neginf=0)
    if not clip.any():
        raise InputError(f"the example {name} is silent")
    return clip


def _data(spectra: Spectra, exponent: float) -> tuple[np.ndarray, np.ndarray]:
    """The matrix to factorise, at a mean of 1, and which frames are in it: digital silence is left out."""
    power = power_of(spectra)
    sounding = power.max(1) > 0 if power.any() else np.ones(len(power), bool)
    data = (power[sounding] + np.float32(_FLOOR)) ** (exponent / 2)
    return data / data.mean(), sounding


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None = None,
    images: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    examples: Annotated[list[Path] | None, "A clip of one source alone; repeat it for each, in order"] = None,
    divergence: Annotated[
        Literal["kl", "is", "ls", "alpha", "convex"], "Kullback-Leibler, Itakura-Saito, least squares, alpha or convex"
    ] = "kl",
    alpha: Annotated[float, "Parameter of the alpha and convex divergences"] = 0.5,
    penalty: Annotated[
        Literal["abs", "linear", "entropy"], "Sparsity penalty of least squares: |h|, h or h log h"
    ] = "abs",
    bases_sparsity: Annotated[float, "Weight of the penalty on the bases"] = 0.0,
    activation_sparsity: Annotated[float, "Weight of the penalty on the activations"] = 0.0,
    bases: Annotated[int, "Spectral bases for each source"] = 12,
    iterations: Iterations = 100,
    frame_ms: FrameMs = 96.0,
) -> Separation:
    """Sources with examples come first, then the others, loudest first. The extras hold the factors."""
    check_range("alpha", alpha, -2, 2)
    check_range("bases_sparsity", bases_sparsity, 0, 1e6)
    check_range("activation_sparsity", activation_sparsity, 0, 1e6)
    check_range("bases", bases, 1, 200)
    check_range("iterations", iterations, 1, 100_000)
    if divergence != "ls" and (bases_sparsity or activation_sparsity or penalty != "abs"):
        raise InputError("the sparsity penalties belong to least squares: add --divergence ls")
    if examples is not None and not isinstance(examples, list | tuple):
        raise InputError("examples must be a list, with a file or an array for each source")
    clips = [_example(given, number, rate) for number, given in enumerate(examples or (), 1)]
    count = sources or max(2, len(clips))
    if count < len(clips):
        raise InputError(f"there are {len(clips)} examples for {count} sources; give one for each source at most")
    random = np.random.default_rng(seed)
    exponent = 2 if divergence == "is" else 1  # Itakura-Saito is the likelihood of powers; the rest fit magnitudes

    def rounds(data: np.ndarray, gains: np.ndarray, shapes: np.ndarray, fixed: int) -> Iterator[None]:
        if divergence != "ls":
            return multiplicative(data, gains, shapes, divergence, alpha, fixed=fixed)
        weights = {"bases_weight": float(bases_sparsity), "activations_weight": float(activation_sparsity)}
        return least_squares(data, gains, shapes, **weights, entropy=penalty == "entropy", fixed=fixed)

    def fit(data: np.ndarray, components: int, known: list[np.ndarray], stage: int) -> tuple[np.ndarray, np.ndarray]:
        gains, shapes = start(data, components, random)
        for number, learned in enumerate(known):
            shapes[number * bases : (number + 1) * bases] = learned / learned.mean(1, keepdims=True)
        for done, _ in enumerate(islice(rounds(data, gains, shapes, len(known) * bases), iterations), 1):
            progress((stage + done / iterations) / (len(clips) + 1))
        return gains, shapes

    spectra = Spectra.of(audio, rate, frame_ms)
    known = [fit(_data(Spectra.of(clip, rate, frame_ms), exponent)[0], bases, [], n)[1] for n, clip in enumerate(clips)]
    data, sounding = _data(spectra, exponent)
    activations = np.zeros((spectra.frames, count * bases), np.float32)
    activations[sounding], shapes = fit(data, count * bases, known, len(clips))

    groups, blind = np.repeat(np.arange(count), bases), slice(len(clips) * bases, None)
    notes: tuple[str, ...] = ()
    if count - len(clips) > 1:
        factors = activations[sounding, blind] ** (1 / exponent), shapes[blind] ** (1 / exponent)
        groups[blind] = len(clips) + group_bases(*factors, spectra, count - len(clips), random)
        notes = (
            f"nmf grouped {len(shapes[blind])} spectral bases into {count - len(clips)} sources by timbre and rhythm; "
            "it cannot count sources (--sources), nor tell voices apart without --examples",
        )
    powers = ((activations[:, groups == n] @ shapes[groups == n]) ** (2 / exponent) for n in range(count))
    extras = {"bases": shapes, "activations": activations, "source_of_basis": groups + 1}
    extras |= {"frequencies": spectra.frequencies, "times": spectra.times}
    return wiener(spectra, powers, images=images, notes=notes, extras=extras)


def plot(figure: Any, separation: Separation) -> None:
    """Each source's bases and activations."""
    extras = separation.extras
    members = {source: extras["source_of_basis"] == source for source in np.unique(extras["source_of_basis"])[:6]}
    rows = {f"source{n}": (extras["bases"][own], extras["activations"][:, own]) for n, own in members.items()}
    draw_factors(figure, rows, extras)
