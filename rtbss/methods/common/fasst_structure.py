"""Which of FASST's factors are patterns and which are free: the presets, and the values that EM starts from."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtbss.errors import InputError
from rtbss.inference.fasst_factors import NAMES, FourFactors
from rtbss.inference.patterns import harmonic_combs, smooth_bands, smooth_decay
from rtbss.methods.common.spectra import Spectra

_PITCHES_PER_OCTAVE = 24
_ENVELOPE_BANDS = 10
_FILTER_BANDS = 24
_UNVOICED = 8  # wideband components beside the harmonic ones
PARTS = ("excitation", "filter")


@dataclass(frozen=True)
class Structure:
    frame_ms: float
    spectral: str  # "harmonic" or "free"
    temporal: str  # "decay" or "free"
    bases: int  # of a free excitation
    filters: int  # components of the filter; 0 for none
    decay_ms: float
    lowest_pitch: float  # Hz
    highest_pitch: float
    learn_excitation: str | None = None  # letters of NAMES; None: all but the patterns
    learn_filter: str = "UG"


PRESETS = {
    "speech": Structure(256, "harmonic", "decay", 48, 6, 400, 70, 400),
    "music": Structure(256, "free", "decay", 16, 0, 500, 41, 1400),
}


def _read(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as an .npz of factors: {error}") from None


def _overwrite(values: dict[str, dict[str, np.ndarray]], path: Path) -> None:
    """Replace starting values by the arrays `excitation_W` to `filter_H` of a file."""
    for key, given in _read(path).items():
        part, _, name = key.partition("_")
        if part == "uncertainty":  # beside the factors in an extras.npz
            continue
        if name not in values.get(part, ()):
            raise InputError(f"{path} holds {key}, which is no factor of this model")
        shape = values[part][name].shape
        sources = len(values[part]["U"])
        if given.shape not in ((1, *shape[1:]), (sources, *shape[1:])):
            raise InputError(f"{key} in {path} has the shape {given.shape}; this model needs {(sources, *shape[1:])}")
        if given.dtype.kind not in "fiu" or not (np.isfinite(given).all() and given.min() >= 0):
            raise InputError(f"{key} in {path} must be real, finite and not negative")
        values[part][name] = given if name == "W" else np.broadcast_to(given, shape)


def build(structure: Structure, spectra: Spectra, sources: int, seed: int, path: Path | None) -> list[FourFactors]:
    """The excitation and, if the structure has one, the filter. Both start near 1."""
    random, hertz = np.random.default_rng(seed), spectra.frequencies

    def draw(*shape: int) -> np.ndarray:
        return random.uniform(0.2, 1.8, (sources, *shape))

    def around(fine: np.ndarray, course: np.ndarray) -> dict[str, np.ndarray]:
        components, bands = fine.shape[1:3]
        return {
            "W": fine,
            "U": draw(components, bands),
            "G": draw(spectra.frames, components) / components,
            "H": np.tile(course / course.sum(), (sources, spectra.frames, 1)),
        }

    if structure.spectral == "harmonic":
        combs = harmonic_combs(hertz, structure.lowest_pitch, structure.highest_pitch, _PITCHES_PER_OCTAVE)
        fine = np.pad(combs, [(0, _UNVOICED), (0, 0)], constant_values=1)[None, :, None]
        fine, learned = fine * smooth_bands(hertz, _ENVELOPE_BANDS), "UG"
    else:
        fine, learned = draw(structure.bases, 1, spectra.bins), "WG"
    impulse = np.ones(1)
    decay = smooth_decay(spectra.hop / spectra.rate, structure.decay_ms / 1000)
    values = {"excitation": around(fine, decay if structure.temporal == "decay" else impulse)}
    if structure.filters:
        values["filter"] = around(np.tile(smooth_bands(hertz, _FILTER_BANDS), (1, structure.filters, 1, 1)), impulse)
    if path:
        _overwrite(values, path)
    parts = []
    letters = (learned if structure.learn_excitation is None else structure.learn_excitation, structure.learn_filter)
    for (part, factors), names in zip(values.items(), letters, strict=False):
        if names.lower() != "none" and set(names.upper()) - set(NAMES):
            raise InputError(f"--learn-{part} takes letters of {NAMES}, or none; not {names!r}")
        parts.append(FourFactors(factors, names.upper()))
    return parts
