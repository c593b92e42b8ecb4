"""Activity and direction, worked out from the outputs of a method that reports neither."""

from itertools import combinations

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.special import expit

from rtbss.dsp.stft import analyse, frame_size, hann
from rtbss.dsp.threads import in_parallel
from rtbss.results import Snapshot, SourceState
from rtbss.spatial.directions import SPEED_OF_SOUND, DoaEstimator

FRAME_SECONDS = 0.032
STEP_SECONDS = 0.25  # at most
BAND = (100, 7000)  # Hz
BELOW_OWN_LOUDEST, BELOW_OTHERS = 20, 17  # dB at which a source is as likely silent as not
_MOST_PAIRS = 28
_STEPS_AT_ONCE = 20
_SPARSE = slice(None, None, 2)  # neighbouring bins say much the same about direction
_TINY = 1e-20

Angles = tuple[float | None, float | None]  # azimuth, elevation


def derive_tracks(sources: np.ndarray, audio: np.ndarray, rate: int, mics: np.ndarray | None) -> tuple[Snapshot, ...]:
    """`sources` is (samples, found); `audio` (samples, microphones) is their mixture."""
    size = frame_size(FRAME_SECONDS, rate)
    frames = int(STEP_SECONDS * rate / size)  # in a step
    step, count = frames * size, sources.shape[1]
    times = np.minimum(np.arange(step, len(audio) + step, step), len(audio)) / rate
    if not count:
        return tuple(Snapshot(time, ()) for time in times.tolist())
    hertz = np.fft.rfftfreq(size, 1 / rate)
    band = slice(*np.searchsorted(hertz, BAND))
    gain = np.float32(1 / max(audio.max(), -audio.min(), _TINY))

    def spectra(signal: np.ndarray, start: int) -> np.ndarray:
        """(steps, frames, channels, bins)"""
        part = signal[start : start + _STEPS_AT_ONCE * step].T
        part = np.pad(part, [(0, 0), (0, -part.shape[1] % step)])
        bins = analyse(part, hann(size) * gain, size)[:, :, band]
        return bins.reshape(-1, frames, *bins.shape[1:])

    finder = None if mics is None or len(mics) < 2 else _Directions(mics, hertz[band][_SPARSE])

    def measure(start: int) -> tuple[np.ndarray, np.ndarray | None]:
        power = np.abs(spectra(sources, start)) ** 2
        votes = finder.votes(spectra(audio, start)[..., _SPARSE], power[..., _SPARSE]) if finder else None
        return power.sum((1, 3)), votes

    levels, votes = zip(*in_parallel(measure, range(0, len(audio), _STEPS_AT_ONCE * step)), strict=True)
    activity = _activity(10 * np.log10(np.concatenate(levels) + _TINY))
    unknown: list[Angles] = [(None, None)] * count
    angles = finder.paths(np.concatenate(votes), activity) if finder else [unknown] * len(times)
    return tuple(
        Snapshot(time, tuple(SourceState(n + 1, n + 1, shares[n], *directions[n]) for n in range(count)))
        for time, shares, directions in zip(times.tolist(), activity.tolist(), angles, strict=True)
    )


def at_loudest(sources: np.ndarray, images: np.ndarray | None) -> np.ndarray:
    """Each source at the microphone that hears it best, if there are `images`: else it would pass for leakage."""
    if images is None:
        return sources
    return images[:, range(images.shape[1]), np.einsum("snm,snm->nm", images, images).argmax(1)]


def _activity(levels: np.ndarray) -> np.ndarray:
    """`levels` is (steps, sources) in dB. A source is silent when far below its own speech, or mere leakage."""
    own = np.percentile(maximum_filter1d(levels, 9, axis=0), 98, axis=0) - 3
    threshold = np.maximum(own - BELOW_OWN_LOUDEST, levels.max(1, keepdims=True) - BELOW_OTHERS)
    return expit((levels - np.maximum(threshold, 10 * np.log10(_TINY) + 60)) / 2)


class _Directions:
    """Steered response with the phase transform, over the points at which a source rises and dominates."""

    def __init__(self, mics: np.ndarray, hertz: np.ndarray) -> None:
        self._doa = DoaEstimator(mics)
        pairs = np.array(list(combinations(range(len(mics)), 2)))
        self._first, self._second = np.random.default_rng(0).permutation(pairs)[:_MOST_PAIRS].T
        level = np.ptp(mics[:, 2]) < 1e-3  # such an array hears above and below alike
        around, up = np.radians(np.mgrid[0:360:3, 0 if level else -72 : 73 : 12].reshape(2, -1))
        towards = np.column_stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
        self._delays = -towards @ (mics - mics.mean(0)).T / SPEED_OF_SOUND  # (directions, microphones)
        lags = self._delays[:, self._first] - self._delays[:, self._second]
        angles = (-2 * np.pi * lags[:, :, None] * hertz).astype(np.float32)
        self._steering = np.stack([np.cos(angles), np.sin(angles)], 3).reshape(len(lags), -1)

    def votes(self, mixture: np.ndarray, power: np.ndarray) -> np.ndarray:
        """Both arguments are (steps, frames, channels, bins). Returns (steps, sources, directions)."""
        phases = mixture * (1 / (np.abs(mixture) + np.float32(_TINY)))
        rise = np.maximum(power - 2 * np.roll(power.reshape(-1, *power.shape[2:]), 1, 0).reshape(power.shape), 0)
        weights = rise / (power.sum(2, keepdims=True) + np.float32(_TINY))
        weights *= weights * weights * (weights > 1e-3)  # cubed, short of denormal numbers
        cross = np.ascontiguousarray(phases[:, :, self._first] * phases[:, :, self._second].conj())
        sums = np.einsum("stnf,stpf->snpf", weights.repeat(2, axis=3), cross.view(np.float32))
        return (sums.reshape(-1, self._steering.shape[1]) @ self._steering.T).reshape(*sums.shape[:2], -1)

    def paths(self, votes: np.ndarray, activity: np.ndarray) -> list[list[Angles]]:
        votes *= activity[:, :, None]
        # In a pause the votes of the whole recording decide.
        best = (gaussian_filter1d(votes, 3, axis=0) + 0.05 * votes.mean(0)).argmax(2)
        angles = {index: self._doa.angles(self._delays[index]) for index in np.unique(best).tolist()}
        return [[angles[index] for index in row] for row in best.tolist()]
