"""The two ends of `nb-ica` and `gp-ica`: audio to segments in units of the noise, and estimates to a result."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from rtbss.dsp.mdct import from_blocks, imdct, mdct, to_blocks
from rtbss.dsp.stft import frame_size
from rtbss.inference.mixing_dynamics import RandomWalk
from rtbss.inference.sequential_ica import Estimate, Sequence, activity
from rtbss.methods.common.instantaneous import mixing_notes
from rtbss.methods.common.options import Progress, check_array, check_range
from rtbss.results import Separation, Snapshot, SourceState

SegmentMs = Annotated[float, "Length of a segment in milliseconds"]
Iterations = Annotated[int, "The most variational updates in one fit of a segment"]

_FRAME_SECONDS = 0.032
_LEAST_NOISE = 1e-6  # of the mean power; float32 holds no more
_NOISE_CELLS = 4000
_SNAPSHOT_SECONDS = 0.25


def _non_gaussianity(values: np.ndarray) -> float:
    """How far the mean absolute value of `values` (channels, frames, size) lies from a Gaussian's."""
    return abs(np.abs(values).mean() / np.sqrt(np.mean(values**2) + 1e-30) - np.sqrt(2 / np.pi))


def _without_offsets(audio: np.ndarray, size: int) -> np.ndarray:
    """A steady offset would count as a source. One that comes and goes with a source belongs to it, and stays."""
    blocks = to_blocks(audio, size)
    means = blocks.mean(2)[:, blocks.any((0, 2))]
    if not means.size:
        return audio
    low, middle, high = np.quantile(means, [0.2, 0.5, 0.8], axis=1).astype(np.float32)
    return audio - np.where(np.abs(middle) > 2 * (high - low), middle, 0) * audio.any(1, keepdims=True)


def _noise_power(values: np.ndarray, most: float) -> float:
    """The power in the quietest direction, over cells of a few frames and bins, among the quieter cells.

    It is at most `most` times the mean power.
    """
    channels, frames, size = values.shape
    length = min(frames, 2 * channels)
    cells = values[:, : frames // length * length].reshape(channels, -1, length, size // 16, 16)
    cells = cells.transpose(1, 3, 0, 2, 4)[:: 1 + cells[0].size // (16 * length * _NOISE_CELLS)].astype(float)
    cells = cells.reshape(-1, channels, 16 * length)
    quietest = np.linalg.eigvalsh(cells @ cells.swapaxes(1, 2))[:, 0] / (16 * length)
    mean = float(np.mean(values**2))
    noise = np.quantile(quietest, 0.2) / 0.6  # for white noise, the quantile is that share of the power
    return float(np.clip(noise, _LEAST_NOISE * mean, most * mean))


@dataclass(frozen=True, eq=False)
class Segments:
    """A recording in the basis that suits it. Mixing and white noise are the same in any orthonormal one.

    Audio is far sparser in the MDCT, whose coefficients are also nearly independent, as the model assumes.
    Signals with no structure in time are Gaussian there, and stay as samples.
    """

    audio: np.ndarray
    rate: float
    values: np.ndarray  # (channels, frames, size), in units of the noise
    unit: float
    spectral: bool
    frames: list[np.ndarray]  # of each segment, without digital silence
    seconds: float  # of a segment

    @classmethod
    def of(cls, audio: np.ndarray, rate: float, segment_ms: float) -> Segments:
        check_range("segment_ms", segment_ms, 64, 10_000)
        size, peak = frame_size(_FRAME_SECONDS, rate), float(np.abs(audio).max(initial=0)) or 1.0
        centred = _without_offsets(audio / np.float32(peak), size)
        samples, coefficients = to_blocks(centred, size), mdct(centred, size)
        spectral = _non_gaussianity(samples) < 0.01 + 3 * _non_gaussianity(coefficients)
        values = coefficients if spectral else samples
        sounding = np.flatnonzero(values.any((0, 2)))
        # Signals that fill every cell never uncover the noise, which must then be assumed.
        unit = _noise_power(values[:, sounding], 1.0 if spectral else 1e-3) ** 0.5 if len(sounding) else 1.0
        count = max(1, round(len(audio) / rate / segment_ms * 1000))
        edges = np.searchsorted(sounding, np.arange(count) * segment_ms / 1000 * rate / size - 0.5)
        frames = [sounding[start:stop] for start, stop in pairwise([*edges, len(sounding)])]
        return cls(audio, rate, values / np.float32(unit), unit * peak, spectral, frames, segment_ms / 1000)

    def points(self, segment: int) -> np.ndarray:
        return self.values[:, self.frames[segment]].reshape(len(self.values), -1)

    def restore(self, values: np.ndarray) -> np.ndarray:
        """(signals, frames, size) to (samples, signals) at the true level."""
        return (imdct if self.spectral else from_blocks)(values * np.float32(self.unit), len(self.audio))


def follow(
    method: str,
    segments: Segments,
    carrier: type[RandomWalk],
    sources: int | None,
    max_sources: int,
    iterations: int,
    progress: Progress,
) -> tuple[dict[int, Estimate], list[int]]:
    """Fit the segments in order. Returns their estimates, and the sources that stood, in order of appearance."""
    check_array(segments.audio, method)
    check_range("iterations", iterations, 1, 1000)
    channels, limit, count = len(segments.values), sources or max_sources, len(segments.frames)
    sequence = Sequence(channels, min(channels, limit), limit, carrier, iterations)
    estimates = {}
    for segment, frames in enumerate(segments.frames):
        if len(frames) and (estimate := sequence.step(segment, segments.points(segment))):
            estimates[segment] = estimate
        progress((segment + 1) / count)
    return estimates, [n for n, source in enumerate(sequence.sources) if source.stands(count)]


def assemble(
    method: str, segments: Segments, estimates: dict[int, Estimate], kept: list[int], paths: np.ndarray, images: bool
) -> Separation:
    """The result for the `kept` sources, whose unit columns are `paths` (kept, channels, frames)."""
    _, frames, size = segments.values.shape
    signals = np.zeros((len(kept), frames, size), np.float32)
    for segment, estimate in estimates.items():
        for number, column, signal in zip(estimate.numbers, estimate.mixing.T, estimate.signals, strict=True):
            if number in kept:
                n, own = kept.index(number), segments.frames[segment]
                signals[n, own] = signal.reshape(-1, size) * np.sign(column @ paths[n][:, own])[:, None]
    # Powers are taken from the samples, because frames reach over a segment's edges.
    sounding, relevance = np.zeros((2, len(segments.frames), len(kept)))
    edges = np.round(np.arange(1, len(sounding)) * segments.seconds * segments.rate).astype(int)
    for segment, part in enumerate(np.split(segments.restore(signals), edges)):
        if segment in estimates:
            powers, noise = ((part / segments.unit) ** 2).mean(0, dtype=float), estimates[segment].noise
            sounding[segment] = activity(powers, noise, len(segments.values))
            relevance[segment] = powers / (powers.sum() + noise)
    heard = paths.swapaxes(0, 1)[: None if images else 1, :, :, None].astype(np.float32)
    audio = np.stack([segments.restore(signals * gains) for gains in heard], 2)

    seconds = len(segments.audio) / segments.rate
    tracks = []
    for start in np.arange(0, seconds, _SNAPSHOT_SECONDS).tolist():
        stop = min(start + _SNAPSHOT_SECONDS, seconds)
        segment = min(int((start + stop) / 2 / segments.seconds), len(sounding) - 1)
        pairs = enumerate(zip(sounding[segment].tolist(), relevance[segment].tolist(), strict=True), 1)
        tracks.append(Snapshot(stop, tuple(SourceState(n, n, sure, relevance=share) for n, (sure, share) in pairs)))
    extras = {
        "activity": sounding,
        "segment_times": (np.arange(len(sounding)) + 0.5) * segments.seconds,
        "mixing": paths.T.astype(np.float32),
        "mixing_times": (np.arange(frames) + 0.5) * size / segments.rate,
    }
    notes = mixing_notes(method, segments.audio, segments.rate, np.abs(paths).mean(2).T, images)
    return Separation(np.ascontiguousarray(audio[:, :, 0]), audio if images else None, tuple(tracks), notes, extras)


def plot(figure: Any, separation: Separation) -> None:
    """Each source's activity, and its mixing coefficients while it sounds."""
    extras = separation.extras
    activity, mixing, times = extras["activity"], extras["mixing"], extras["mixing_times"]
    top, *rows = figure.subplots(1 + min(mixing.shape[1], 4), sharex=True)
    for n, sure in enumerate(activity.T):
        top.plot(extras["segment_times"], sure, drawstyle="steps-mid", label=f"source{n + 1}")
        sounding = np.interp(times, extras["segment_times"], sure) > 0.5
        for channel, axes in enumerate(rows):
            axes.plot(times, np.where(sounding, mixing[:, channel, n], np.nan))
            axes.set(ylabel=f"channel {channel + 1}", ylim=(-1.05, 1.05))
    top.set(ylabel="activity", title="ARD activity, and mixing columns of unit length")
    if activity.size:
        top.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    rows[-1].set_xlabel("seconds")
