"""The flexible variance model of Ozerov, Vincent and Bimbot (Vincent's section 2.2), and its uncertainty (3.2)."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from rtbss.dsp.stft import hann
from rtbss.dsp.tiles import from_tiles, to_tiles
from rtbss.errors import InputError
from rtbss.inference.local_gaussian import LocalGaussian
from rtbss.inference.low_rank import masked_powers, with_background
from rtbss.inference.patterns import smooth_bands
from rtbss.inference.source_filter import SourceFilter
from rtbss.methods.common.counting import known_or_counted
from rtbss.methods.common.fasst_structure import PARTS, PRESETS, Structure, build
from rtbss.methods.common.masks import cluster
from rtbss.methods.common.options import Progress, check_array, check_range, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation
from rtbss.settings import Settings

_SPATIAL_START_STEPS = 5
_SPECTRAL_START_STEPS = 30
_VARIATIONAL_STEPS = 10
_NOISE = 1e-5  # of the mixture's covariance
_RANK_1_NOISE = (3e-2, 3e-3)  # at the first and the last step: with no noise, EM cannot move a steering vector


def _without_tilt(powers: np.ndarray, spectra: Spectra) -> np.ndarray:
    """Divide by the smoothed long-term spectrum, which the spatial covariances then hold. Harmonics stay."""
    bands = smooth_bands(spectra.frequencies, 30)
    levels = np.log(from_tiles(powers.mean((1, 2)), spectra.bins) + 1e-12)
    smooth = (bands @ levels / np.maximum(bands.sum(1), 1e-6)) @ bands
    # At the edge of a low-pass filter, the rest would pass the range of float32.
    return powers * to_tiles(np.exp(-np.clip(smooth, levels - 4, levels + 4)))[:, None, None]


def start(
    spectra: Spectra, masks: np.ndarray, structure: Structure, seed: int = 0, factors: Path | None = None
) -> SourceFilter:
    """A full-rank model of the sources as `masks` (tiles, frames, sources, LANES) shares them out."""
    sources = masks.shape[2]
    model = SourceFilter(
        LocalGaussian(spectra.tiles, sources, _NOISE), build(structure, spectra, sources, seed, factors)
    )
    powers = _without_tilt(masked_powers(spectra.tiles, masks), spectra)
    model.spatial.start(masks, powers)
    for _ in range(_SPATIAL_START_STEPS):
        model.spatial.majorise(powers.__getitem__)
    heard = model.spatial.heard[:, None]
    silence = not heard[:-1].all()
    for _ in range(_SPECTRAL_START_STEPS):
        model.fit_powers(np.where(heard, powers, model.variances()) if silence else powers)
    return model


def uncertainty_of(model: SourceFilter, spectra: Spectra, sources: int) -> dict[str, np.ndarray]:
    """The posterior variance of the first `sources`, as the power per sample of a white error that is as strong."""
    errors = from_tiles(model.spatial.errors(model.variances())[:, :sources], spectra.bins).swapaxes(0, 1)
    window_power = (hann(2 * (spectra.bins - 1)) ** 2).sum()
    return {"uncertainty": errors * (spectra.scale**2 / window_power), "uncertainty_times": spectra.times}


def _structure(preset: str, **options: Any) -> Structure:
    structure = replace(PRESETS[preset], **{name: value for name, value in options.items() if value is not None})
    check_range("bases", structure.bases, 1, 256)
    check_range("filters", structure.filters, 0, 64)
    check_range("decay_ms", structure.decay_ms, 10, 5000)
    check_range("lowest_pitch", structure.lowest_pitch, 20, 4000)
    check_range("highest_pitch", structure.highest_pitch, 20, 4200)
    if structure.highest_pitch <= structure.lowest_pitch:
        raise InputError("--highest-pitch must be above --lowest-pitch")
    return structure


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
    preset: Annotated[Literal["speech", "music"], "What sets the options that are left out"] = "speech",
    iterations: Annotated[int, "EM iterations"] = 50,
    frame_ms: Annotated[float | None, "Length of an STFT frame in milliseconds"] = None,
    rank: Annotated[Literal["full", "1"], "Rank of the spatial covariances"] = "full",
    spectral: Annotated[Literal["harmonic", "free"] | None, "Spectral fine structure of the excitation"] = None,
    temporal: Annotated[Literal["decay", "free"] | None, "Temporal fine structure of the excitation"] = None,
    bases: Annotated[int | None, "Components of a free excitation"] = None,
    filters: Annotated[int | None, "Components of the filter; 0 for no filter"] = None,
    decay_ms: Annotated[float | None, "Time in which the decay pattern falls by 60 dB"] = None,
    lowest_pitch: Annotated[float | None, "Of the harmonic patterns, in hertz"] = None,
    highest_pitch: Annotated[float | None, "Of the harmonic patterns, in hertz"] = None,
    learn_excitation: Annotated[str | None, "The excitation's learned factors: letters of WUGH, or none"] = None,
    learn_filter: Annotated[str | None, "The filter's learned factors: letters of WUGH, or none"] = None,
    background: Annotated[
        bool, "Model the noise as one more source, if a microphone is spare; always at rank 1"
    ] = True,
    factors: Annotated[Path | None, "An .npz of values for the factors, fixed or to start from"] = None,
    uncertainty: Annotated[
        Literal["none", "wiener", "variational"], "Estimate the posterior variance of the sources, for --features"
    ] = "none",
) -> Separation:
    check_array(audio, "fasst")
    check_range("iterations", iterations, 1, 10_000)
    structure = _structure(
        preset,
        frame_ms=frame_ms,
        spectral=spectral,
        temporal=temporal,
        bases=bases,
        filters=filters,
        decay_ms=decay_ms,
        lowest_pitch=lowest_pitch,
        highest_pitch=highest_pitch,
        learn_excitation=learn_excitation,
        learn_filter=learn_filter,
    )
    count, notes = known_or_counted(audio, rate, sources, mics, max_sources)
    spectra = Spectra.of(audio, rate, structure.frame_ms)
    masks = cluster(spectra, count, seed=seed)
    if count < spectra.microphones and (background or str(rank) == "1"):
        masks = with_background(spectra.tiles, masks)
    model = start(spectra, masks, structure, seed, factors and Path(factors))
    if str(rank) == "1":
        model.spatial.make_points(count)
    steps = iterations + _VARIATIONAL_STEPS * (uncertainty == "variational")
    for step in range(steps):
        if step == iterations:
            model.integrate()
        elif str(rank) == "1" and step < iterations:
            model.spatial.noise = float(np.geomspace(*_RANK_1_NOISE, iterations)[step])
        model.step()
        progress((step + 1) / steps)
    extras = {
        f"{part}_{name}": factor
        for part, values in zip(PARTS, model.parts, strict=False)
        for name, factor in values.point.factors.items()
    }
    if uncertainty != "none":
        extras |= uncertainty_of(model, spectra, count)
    estimates = model.spatial.images(model.variances, count, spectra.microphones if images else 1)
    return spectra.separation(estimates, images=images, notes=notes, extras=extras)
