"""Multichannel Itakura-Saito NMF with clustering of the bases (Sawada et al., 2013)."""

from typing import Annotated

import numpy as np

from rtbss.inference.local_gaussian import LocalGaussian
from rtbss.inference.low_rank import Clustered, LowRank, fitting, masked_powers
from rtbss.methods.common.counting import known_or_counted
from rtbss.methods.common.masks import cluster
from rtbss.methods.common.options import FrameMs, Iterations, Progress, check_array, check_range, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.methods.fastmnmf import Bases, Start
from rtbss.results import Separation
from rtbss.settings import Settings

_START_STEPS = 20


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
    iterations: Iterations = 30,
    frame_ms: FrameMs = 256,
    bases: Bases = 24,
    start: Start = "clustering",
    cluster_bases: Annotated[bool, "Pool the bases and learn which source each belongs to"] = True,
) -> Separation:
    check_array(audio, "mnmf")
    check_range("iterations", iterations, 1, 10_000)
    check_range("bases", bases, 1, 64)
    count, notes = known_or_counted(audio, rate, sources, mics, max_sources)
    spectra = Spectra.of(audio, rate, frame_ms, flatten=True)
    spatial = LocalGaussian(spectra.tiles, count)
    spectral = LowRank.random(count, spectra.frames, spectra.bins, bases, seed)
    if start == "clustering":
        masks = cluster(spectra, count, seed=seed)
        powers = masked_powers(spatial.white, masks)
        spatial.start(masks, powers)
        for _ in range(_START_STEPS):
            spectral.update(fitting(powers))
    else:
        spatial.set_as_heard(np.tile(np.eye(spectra.microphones), (1, count, 1, 1)))
    if cluster_bases:
        spectral = Clustered(spectral.bases, spectral.activations)
    for iteration in range(iterations):
        spectral.update(spatial.weights)
        spatial.majorise(spectral.variances)
        progress((iteration + 1) / iterations)
    estimates = spatial.images(spectral.variances, count, spectra.microphones if images else 1)
    extras = {"shares": spectral.shares} if isinstance(spectral, Clustered) else {}
    return spectra.separation(estimates, images=images, notes=notes, extras=extras)
