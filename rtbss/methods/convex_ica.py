"""Instantaneous ICA by the convex divergence of the joint density from its marginals (equation 13 of Chien et al.)."""

from functools import partial
from typing import Annotated

import numpy as np

from rtbss.inference.parzen import convex_divergence
from rtbss.methods.common.contrast_ica import Bandwidth, Gradient, Iterations, plot, separate_by_contrast
from rtbss.methods.common.options import Progress, check_range, no_progress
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
    alpha: Annotated[float, "Convexity: -1 is the logarithm limit, and 1 the Shannon limit"] = -1.0,
    gradient: Gradient = "scaled",
    bandwidth: Bandwidth = 0.03,
    iterations: Iterations = 100,
) -> Separation:
    """Sources come loudest first. The extras are `mixing`, `demixing`, and the `contrast` after each step."""
    check_range("alpha", alpha, -1, 1)
    return separate_by_contrast(
        "convex-ica",
        partial(convex_divergence, alpha=alpha),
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
