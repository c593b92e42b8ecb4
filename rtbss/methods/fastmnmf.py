"""Multichannel NMF whose spatial covariances are jointly diagonal (Sekiguchi et al., FastMNMF 1 and 2)."""

from typing import Annotated, Literal

import numpy as np

from rtbss.inference.fastmnmf import JointlyDiagonal
from rtbss.inference.low_rank import LowRank, fitting, masked_powers, with_background
from rtbss.inference.whitening import MOST_COMPONENTS
from rtbss.methods.common.counting import known_or_counted
from rtbss.methods.common.masks import cluster
from rtbss.methods.common.options import FrameMs, Iterations, Progress, check_array, check_range, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation
from rtbss.settings import Settings

Start = Annotated[Literal["clustering", "random"], "Start from the masks of `clustering`, or from random factors"]
Bases = Annotated[int, "NMF bases for each source"]
_START_STEPS = 10


def _first_gains(sources: int, microphones: int, background: bool) -> np.ndarray:
    """Each source leads in one channel. Spare channels are open to all, and the background leads in them."""
    gains = np.full((sources + background, microphones), 0.3)
    gains[:sources, :sources] = 0.03
    gains[np.arange(sources), np.arange(sources) % microphones] = 1
    gains[sources:, sources:] = 1
    return gains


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
    iterations: Iterations = 40,
    frame_ms: FrameMs = 256,
    bases: Bases = 48,
    start: Start = "clustering",
    background: Annotated[bool, "Model the noise as one more source, if a microphone is spare"] = True,
    shared_gains: Annotated[bool, "Give all bins the same channel gains (FastMNMF2), not their own"] = True,
) -> Separation:
    check_array(audio, "fastmnmf")
    check_range("iterations", iterations, 1, 10_000)
    check_range("bases", bases, 1, 256)
    count, notes = known_or_counted(audio, rate, sources, mics, max_sources)
    spectra = Spectra.of(audio, rate, frame_ms, flatten=True)
    size = min(spectra.microphones, max(count + 1, MOST_COMPONENTS))
    gains = _first_gains(count, size, background and count < spectra.microphones)
    # With more sources than channels, which of them share a channel differs from bin to bin.
    spatial = JointlyDiagonal(spectra.tiles, gains, shared=shared_gains and count <= spectra.microphones)
    spectral = LowRank.random(len(gains), spectra.frames, spectra.bins, bases, seed)
    if start == "clustering":
        masks = cluster(spectra, count, seed=seed)
        powers = masked_powers(spatial.channels, with_background(spectra.tiles, masks) if len(gains) > count else masks)
        for _ in range(_START_STEPS):
            spatial.update(powers.__getitem__)
            spectral.update(fitting(powers))
    for iteration in range(iterations):
        spectral.update(spatial.weights)
        spatial.update(spectral.variances)
        progress((iteration + 1) / iterations)
    estimates = spatial.images(spectral.variances, count, spectra.microphones if images else 1)
    return spectra.separation(estimates, images=images, notes=notes)
