"""What the one-channel methods share: a spectrogram to model, and masks back to audio."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.ndimage import median_filter

from rtbss.dsp.threads import in_parallel, slices
from rtbss.dsp.tiles import from_tiles, to_tiles
from rtbss.inference.whitening import total_powers
from rtbss.methods.common.masks import masked
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation

_SUSTAIN_SECONDS = 1.2
_SPREAD_HERTZ = 250
_KICK_HERTZ = 75  # below about this, a tone is more often a kick drum than a note


def power_of(spectra: Spectra) -> np.ndarray:
    """(frames, bins), averaged over the channels: a panned source counts wherever it stands."""
    power = total_powers(spectra.tiles) / np.float32(spectra.microphones)
    return np.ascontiguousarray(from_tiles(power, spectra.bins))


def _running_median(rows: np.ndarray, width: float) -> np.ndarray:
    """Along the last axis. SciPy is many times quicker on one long row than on a matrix."""
    half = max(1, round(width / 2))

    def run(part: slice) -> np.ndarray:
        padded = np.pad(rows[part], [(0, 0), (half, half)], "symmetric")
        return median_filter(padded.ravel(), 2 * half + 1).reshape(padded.shape)[:, half:-half]

    return np.concatenate(in_parallel(run, slices(len(rows))))


def percussive_share(magnitudes: np.ndarray, spectra: Spectra) -> np.ndarray:
    """(frames, bins) from 0 to 1: a first guess, from whether a point spreads over frequency or lasts in time."""
    spread = _running_median(magnitudes, _SPREAD_HERTZ / spectra.frequencies[1]) ** 2
    sustained = _running_median(magnitudes.T, _SUSTAIN_SECONDS * spectra.rate / spectra.hop).T ** 2
    spread *= np.minimum(1 + (_KICK_HERTZ / (spectra.frequencies + 1)) ** 16, 1e3).astype(np.float32)
    return (spread + 1e-20) / (spread + sustained + 2e-20)


def wiener(spectra: Spectra, powers: Iterable[np.ndarray], *, images: bool, **fields: Any) -> Separation:
    """Share each point among sources in proportion to their `powers`, each (frames, bins). They sum to the input."""
    masks = np.stack(in_parallel(lambda power: to_tiles(power + np.float32(1e-30)), powers), 2)
    masks /= masks.sum(2, keepdims=True) + np.float32(1e-36)
    return masked(spectra, masks, "soft", images, **fields)


def draw_factors(figure: Any, rows: dict[str, tuple[np.ndarray, np.ndarray]], extras: dict[str, np.ndarray]) -> None:
    """Draw each named pair of bases (K, bins) and activations (frames, K), in decibels below their peak."""
    grid = figure.subplots(len(rows), 2, squeeze=False, width_ratios=(1, 2))
    for (left, right), (name, (bases, activations)) in zip(grid, rows.items(), strict=True):
        for axes, values, places, label in (
            (left, bases, extras["frequencies"] / 1000, "kHz"),
            (right, activations.T, extras["times"], "seconds"),
        ):
            level = 20 * np.log10(values / (values.max(1, keepdims=True) + 1e-30) + 1e-3)
            extent = (places[0], places[-1], 0.5, len(values) + 0.5)
            axes.imshow(level, origin="lower", aspect="auto", interpolation="nearest", cmap="magma", extent=extent)
            axes.set_xlabel(label)
        left.set_title(f"bases of {name}")
        right.set_title(f"activations of {name}")
