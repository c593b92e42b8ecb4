"""Instantaneous ICA by the nonparametric likelihood ratio of independence (equation 12 of Chien et al.)."""

import numpy as np

from rtbss.inference.parzen import likelihood_ratio
from rtbss.methods.common.contrast_ica import Bandwidth, Gradient, Iterations, plot, separate_by_contrast
from rtbss.methods.common.options import Progress, no_progress
from rtbss.results import Separation
from rtbss.settings import Settings

__all__ = ["plot", "separate"]


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    images: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    gradient: Gradient = "scaled",
    bandwidth: Bandwidth = 0.03,
    iterations: Iterations = 100,
) -> Separation:
    """Sources come loudest first. The extras are `mixing`, `demixing`, and the `contrast` after each step."""

    return separate_by_contrast(
        "nlr-ica",
        likelihood_ratio,
        audio,
        rate,
        sources=sources,
        max_sources=max_sources,
        images=images,
        seed=seed,
        progress=progress,
        iterations=iterations,
        bandwidth=bandwidth,
        gradient=gradient,
    )
