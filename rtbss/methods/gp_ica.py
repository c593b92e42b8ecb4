"""Nonstationary Bayesian ICA with Gaussian-process priors on the mixing and on the sources, for mixing that drifts.

The first pass is `nb-ica`'s, with a Gaussian process to predict each column. The columns are joined into smooth paths.
The second takes the drift along those paths out of each segment, and fits it again with the sources' priors.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from scipy import fft
from scipy.interpolate import Akima1DInterpolator

from rtbss.inference.mixing_dynamics import Autoregression
from rtbss.inference.sequential_ica import Estimate, fit_segment, read_off
from rtbss.methods.common.bayesian_ica import Iterations, SegmentMs, Segments, assemble, follow, plot
from rtbss.methods.common.options import Progress, check_range, no_progress
from rtbss.results import Separation
from rtbss.settings import Settings

__all__ = ["plot", "separate"]

_LEFT = 0.05  # of the noise that the first pass allowed for, once the drift is out
# The sources' mixture once the envelope has taken out most of their range.
_ENVELOPED = 4 * np.array([np.ones(5), np.zeros(5), [4, 1, 0.3, 0.03, 0.003]])


def source_envelope(signals: np.ndarray, order: int) -> np.ndarray:
    """One over the prior's standard deviation at each MDCT coefficient of `signals` (sources, frames, size).

    A source's samples are a Gaussian-process function of the `order` before them. With the kernel in its linear
    limit that is an autoregression, whose covariance is diagonal in frequency. It is fitted to each frame.
    """
    power = signals.astype(float) ** 2 + 0.1  # what lies well under the noise is unknown, not zero
    size, lags = power.shape[2], np.arange(order)
    correlation = fft.dct(power)[..., : order + 1] / (2 * size)
    weights = np.linalg.solve(correlation[..., np.abs(lags[:, None] - lags)], correlation[..., 1:, None])[..., 0]
    innovation = correlation[..., :1] - (weights * correlation[..., 1:]).sum(-1, keepdims=True)
    angles = np.outer(lags + 1, np.pi * (np.arange(size) + 0.5) / size)
    inverse = ((1 - weights @ np.cos(angles)) ** 2 + (weights @ np.sin(angles)) ** 2) / innovation
    return np.sqrt(inverse * power.mean((1, 2), keepdims=True)).reshape(len(power), -1).astype(np.float32)


def _energy_shares(estimate: Estimate, frames: int) -> np.ndarray:
    """(fitted, frames): how much each frame has to say about each column."""
    energy = np.abs(estimate.signals).reshape(len(estimate.signals), frames, -1).sum(2) + 1e-20
    return energy / energy.sum(1, keepdims=True)


def _join(segments: Segments, estimates: dict[int, Estimate], number: int) -> np.ndarray:
    """(channels, frames): a smooth path through one source's columns, each placed at the centre of its sound."""
    times: list[float] = []
    columns: list[np.ndarray] = []
    for clear_only in (True, False):
        for segment, estimate in estimates.items():
            if number in estimate.numbers and (estimate.clear[m := estimate.numbers.index(number)] or not clear_only):
                frames, column = segments.frames[segment], estimate.mixing[:, m]
                times.append(_energy_shares(estimate, len(frames))[m] @ frames)
                columns.append(-column if columns and column @ columns[-1] < 0 else column)
        if times:
            break
    frames = np.arange(segments.values.shape[1])
    if len(times) == 1:
        return np.repeat(columns[0][:, None], len(frames), 1)
    curve = Akima1DInterpolator(times, np.array(columns), method="makima")
    inside, reach = np.clip(frames, times[0], times[-1]), len(frames) / len(segments.frames)
    path = (curve(inside) + curve(inside, 1) * np.clip(frames - inside, -reach, reach)[:, None]).T
    return path / np.linalg.norm(path, axis=0)


def _refit(x: np.ndarray, estimate: Estimate, paths: np.ndarray, order: int, iterations: int) -> Estimate:
    """Fit again, given the `paths` (fitted, channels, frames) of the segment's columns."""
    fitted, channels, frames = paths.shape
    centres = np.einsum("mnt,mt->nm", paths, _energy_shares(estimate, frames))
    by_frame, points = paths.T, x.reshape(channels, frames, -1).swapaxes(0, 1)
    # The drift is taken out with sources from regularised least squares; their error in it is of second order.
    powers = (estimate.signals**2).reshape(fitted, frames, -1).mean(2).T + 1e-2
    normal = by_frame.swapaxes(1, 2) @ by_frame + np.eye(fitted) / powers[:, None]
    signals = np.linalg.solve(normal, by_frame.swapaxes(1, 2)) @ points
    steady = (points - (by_frame - centres) @ signals).swapaxes(0, 1).reshape(channels, -1).astype(np.float32)
    shape, rate = estimate.priors.noise
    priors = replace(estimate.priors, noise=np.array([shape, np.maximum(shape, _LEFT * rate)]))
    envelope = None
    if order:
        envelope = source_envelope(signals.swapaxes(0, 1), order)
        priors = replace(priors, mixtures=np.tile(_ENVELOPED, (fitted, 1, 1)))
    posterior = fit_segment(steady, priors, centres / np.linalg.norm(centres, axis=0), iterations, envelope)
    return replace(read_off(posterior, estimate.numbers, priors), clear=estimate.clear)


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
    order: Annotated[int, "Past samples in the sources' Gaussian process; 0 turns it off"] = 16,
) -> Separation:
    """Sources come in order of appearance. The extras hold `activity` and `mixing`, with their times."""
    check_range("order", order, 0, 64)
    segments = Segments.of(audio, rate, segment_ms)
    estimates, kept = follow(
        "gp-ica", segments, Autoregression, sources, max_sources, iterations, lambda done: progress(0.6 * done)
    )
    numbers = {number for estimate in estimates.values() for number in estimate.numbers}
    paths = {number: _join(segments, estimates, number) for number in numbers}
    for segment, estimate in estimates.items():
        own = np.array([paths[number][:, segments.frames[segment]] for number in estimate.numbers])
        estimates[segment] = _refit(segments.points(segment), estimate, own, order * segments.spectral, iterations)
        progress(0.6 + 0.4 * (segment + 1) / len(segments.frames))
    joined = np.reshape([_join(segments, estimates, number) for number in kept], (-1, *segments.values.shape[:2]))
    return assemble("gp-ica", segments, estimates, kept, joined, images)
