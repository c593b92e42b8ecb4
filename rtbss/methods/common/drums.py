"""What drums sound like beside notes: a small network on the surroundings of each point of a spectrogram.

training/drums.py makes its weights.
"""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from rtbss.dsp.stft import frame_size, stft
from rtbss.dsp.threads import in_parallel

WEIGHTS = Path(__file__).with_name("drums.npz")
FRAME_SECONDS, OVERLAP = 0.093, 4
_HIGHEST, _TREBLE = 7500.0, 5500.0  # Hz: all above the first follows the band between them
_BAND_EDGES = (20, 70, 130, 250, 500, 1000, 2000, 4000)  # Hz
_KNOTS = (30, 45, 60, 80, 110, 160, 250, 450, 900, 2000, 4000, 7500)  # Hz, between which a bin's place is interpolated
_LAGS, _STEPS = (1, 2, 3, 5, 8, 12), (1, 2, 3, 5)  # frames and bins, to either side
_SHORT, _LONG = 25, 129  # frames, over which means are taken
_FLOOR = 1e-4  # of the mean power
_MARGIN, _FRAMES_A_TASK, _FRAMES_AT_ONCE = _LONG, 1024, 8


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS, allow_pickle=False) as stored:
        return {name: np.ascontiguousarray(stored[name].T, np.float32) for name in stored}


def _shifted(values: np.ndarray, offsets: tuple[int, ...], axis: int = 0) -> list[np.ndarray]:
    """For each offset n, the values n further along `axis`. The last ones repeat."""
    most, length = max(map(abs, offsets)), values.shape[axis]
    padded = np.pad(values, [(most * (n == axis),) * 2 for n in range(values.ndim)], "edge").swapaxes(0, axis)
    return [padded[most + offset :][:length].swapaxes(0, axis) for offset in offsets]


def _turn(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The phase from `first` to `second` (frames, channels, bins) over all channels, as (frames, bins) of length 1."""
    product = (second * first.conj()).sum(1)
    return product * (1 / (abs(product) + np.float32(1e-12)))


def surroundings(spectra: np.ndarray, hertz: np.ndarray) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """The network's inputs for `spectra` (frames, channels, bins), at any level.

    They are: a list of (frames, bins) for the points, (frames, inputs) for the frames, and (bins, inputs) for the bins.
    """
    spectra = spectra / (abs(spectra).max() + np.float32(1e-30))
    power = (spectra.real**2 + spectra.imag**2).mean(1)
    power /= uniform_filter1d(power.mean(1), _LONG).clip(1e-12)[:, None]

    def log(values: np.ndarray) -> np.ndarray:
        return np.float32(0.3) * np.log(values.clip(0) + np.float32(_FLOOR))

    level = log(power)
    envelope = uniform_filter1d(level, 9, 1)
    near = [*_shifted(level, (*_LAGS, *(-n for n in _LAGS))), *_shifted(level, (*_STEPS, *(-n for n in _STEPS)), 1)]
    near += [*_shifted(envelope, (-5, -2, 0, 2, 5)), uniform_filter1d(level, 33, 1)]
    near += [
        uniform_filter1d(level, _SHORT, 0),
        uniform_filter1d(level, _LONG, 0),
        log(uniform_filter1d(power, _LONG, 0)),
    ]
    peaks, bins = maximum_filter1d(level - envelope, 3, 1), np.arange(len(hertz))
    harmonics = [peaks.take((bins * ratio).round().astype(int), 1, mode="clip") for ratio in (0.5, 1.5, 2, 3)]
    # A note's phase advances evenly, and a drum's glides or is random. Across bins it says when in a frame a sound is.
    advance = _turn(*_shifted(spectra, (0, 1)))[:, None]
    glide, drift = (_turn(*_shifted(advance, lags)) for lags in ((-1, 0), (-1, 2)))
    place = _turn(*_shifted(spectra, (0, 1), 2))
    phases = [*_shifted(glide.real, (-2, 0, 2, 4)), *_shifted(glide.imag, (0, 2)), drift.real, drift.imag]
    points = [level, *(other - level for other in near), *harmonics, *phases, place.real, place.imag]

    members = np.digitize(hertz, _BAND_EDGES)[:, None] == 1 + np.arange(len(_BAND_EDGES))
    bands = level @ (members / members.sum(0).clip(1)).astype(np.float32)
    usual = uniform_filter1d(bands, _LONG, 0)
    frames = np.hstack([usual, *(2 * (other - usual) for other in _shifted(bands, (-5, -3, -1, 0, 1, 3)))])
    knots = np.column_stack([np.interp(hertz, _KNOTS, row) for row in np.eye(len(_KNOTS))])
    return points, frames, knots.astype(np.float32)


def heard(audio: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """The spectra (frames, channels, bins) that the network judges, and their frequencies."""
    size = frame_size(FRAME_SECONDS, rate)
    hertz = np.arange(0, _HIGHEST, rate / size)
    spectra = stft(audio, size, size // OVERLAP)[..., : len(hertz)]
    return np.pad(spectra, [(0, 0), (0, 0), (0, len(hertz) - spectra.shape[2])]), hertz


def _shares(spectra: np.ndarray, hertz: np.ndarray, own: range) -> np.ndarray:
    (points, frames, knots), weights = surroundings(spectra, hertz), _weights()
    by_frame, by_bin, logits = frames @ weights["frames"], knots @ weights["bins"] + weights["first_bias"], []
    for start in own[::_FRAMES_AT_ONCE]:
        part = slice(start, min(start + _FRAMES_AT_ONCE, own.stop))
        hidden = np.array([values[part] for values in points]).reshape(len(points), -1).T @ weights["points"]
        by_point = hidden.reshape(-1, *by_bin.shape)  # a view
        by_point += by_bin
        by_point += by_frame[part, None]
        hidden = np.maximum(hidden, 0, out=hidden) @ weights["second"] + weights["second_bias"]
        logits.append(np.maximum(hidden, 0, out=hidden) @ weights["last"] + weights["last_bias"])
    return 0.5 + 0.5 * np.tanh(np.concatenate(logits).reshape(len(own), -1) / 2)


def drum_share(audio: np.ndarray, rate: float, times: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(times, frequencies) from 0 to 1: how much of `audio` (samples, channels) is drums there."""
    size = frame_size(FRAME_SECONDS, rate)
    hop = size // OVERLAP
    count = -(-(len(audio) + size - hop) // hop)

    def run(start: int) -> np.ndarray:
        first, stop = max(start - _MARGIN, 0), min(start + _FRAMES_A_TASK, count)
        spectra, hertz = heard(audio[first * hop : (stop + _MARGIN) * hop], rate)
        shares = _shares(spectra, hertz, range(start - first, stop - first))
        return np.hstack([shares, shares[:, hertz > _TREBLE].mean(1, keepdims=True)])

    shares = np.concatenate(in_parallel(run, range(0, count, _FRAMES_A_TASK)))
    frames = (times * rate / hop + OVERLAP / 2 - 1).round().astype(int)
    return shares.take(frames, 0, mode="clip").take((frequencies * size / rate).round().astype(int), 1, mode="clip")
