"""Nonstationary Bayesian ICA: sequential variational Bayes with ARD, for sources that come and go."""

import numpy as np

from rtbss.inference.mixing_dynamics import RandomWalk
from rtbss.methods.common.bayesian_ica import Iterations, SegmentMs, Segments, assemble, follow, plot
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
    progress: Progress = no_progress,
    segment_ms: SegmentMs = 250.0,
    iterations: Iterations = 30,
) -> Separation:
    """Sources come in order of appearance. The extras hold `activity` and `mixing`, with their times."""
    segments = Segments.of(audio, rate, segment_ms)
    estimates, kept = follow("nb-ica", segments, RandomWalk, sources, max_sources, iterations, progress)
    paths = np.zeros((len(kept), *segments.values.shape[:2]))
    for segment, estimate in estimates.items():
        for number, column in zip(estimate.numbers, estimate.mixing.T, strict=True):
            if number in kept:
                paths[kept.index(number)][:, segments.frames[segment]] = column[:, None]
    return assemble("nb-ica", segments, estimates, kept, paths, images)
