"""Find the offset and the drift between two devices that heard the same room, and put one on the other's clock.

The rise and fall of the level places excerpts of one in the other to a hundredth of a second. The drift is then the
one at which the phase correlations of many short windows add up most sharply. Each talker has their own peak, and all
peaks sharpen together, so a change of talker does not pass for drift as it would with a line fitted to the peaks.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft

from rtbss.dsp.reader import Reader, from_chunks

MOST_DRIFT = 1e-3  # crystals are within 1e-4; video's pull-down is this
_STEP = 0.01  # seconds, of the envelope
_EXCERPT_SECONDS, _MOST_EXCERPTS = 10, 24
_TOLERANCE = 0.04  # seconds by which the envelopes may misplace an excerpt
_RATE, _BAND = 8000, (100, 3800)  # Hz, of the phase correlation
_WINDOW_SECONDS, _MOST_WINDOWS = 1.0, 120
_REACH = 0.1  # seconds of lag
_CLEAR = 7  # deviations by which a peak of the summed correlation must stand out; the best of chance is about 5
_ROOM = 0.015  # seconds: an offset up to this can be the talker's own TDOA
_SHARPER = 1.5  # than with no drift, to be believed of files that begin together
_STEADY = 6  # dB between the quietest and the loudest moments
_HERTZ = np.fft.rfftfreq(round(_WINDOW_SECONDS * _RATE), 1 / _RATE)


class Clock(NamedTuple):
    """What the first device heard at t seconds, the other heard at offset + (1 + drift) t."""

    offset: float = 0.0
    drift: float = 0.0


def envelope(audio: Reader) -> np.ndarray:
    """The level in dB for each `_STEP`, with the treble raised, and no lower than 40 dB under its loud passages."""
    edges = np.round(np.arange(round(1 / _STEP)) * _STEP * audio.rate).astype(int)
    lag, powers = max(audio.rate // 8000, 1), []
    for block in audio.blocks(audio.rate):
        steps = np.square(block[lag:, 0] - block[:-lag, 0], dtype=float)
        powers.append(np.add.reduceat(steps, edges[edges < len(steps)]) if len(steps) else np.zeros(0))
    joined = np.concatenate([*powers, [0]])
    return 10 * np.log10(joined + 1e-4 * np.percentile(joined, 99.5) + 1e-30)


def is_steady(levels: np.ndarray) -> bool:
    """Whether an `envelope` has nothing to find an offset by, as with a dead microphone."""
    blocks = levels[: len(levels) // 5 * 5].reshape(-1, 5)[:-1].mean(1)
    return len(blocks) < 10 or float(np.ptp(np.percentile(blocks, [2, 99.5]))) < _STEADY


def take_turns(first: np.ndarray, other: np.ndarray) -> bool:
    """Whether two `envelope`s sound together much less than chance would have it, as the two sides of a call do."""
    one, two = (levels[: min(len(first), len(other))] > np.percentile(levels, 99.5) - 20 for levels in (first, other))
    return bool((one & two).mean() < 0.5 * one.mean() * two.mean())


def _rough_clock(first: np.ndarray, other: np.ndarray) -> Clock:
    """From two `envelope`s: the line on which most excerpts of the second find their match in the first."""
    first, other = (np.maximum(levels[2:] - levels[:-2], 0) for levels in (first, other))  # onsets outlast a room
    size = min(round(_EXCERPT_SECONDS / _STEP), len(other))
    starts = np.linspace(0, len(other) - size, min(-(-2 * len(other) // size) - 1, _MOST_EXCERPTS)).astype(int)
    length = fft.next_fast_len(len(first) + size, real=True)
    spectrum, matches = fft.rfft(first - first.mean(), length), []
    for start in starts:
        excerpt = other[start : start + size]
        correlation = fft.irfft(spectrum * fft.rfft(excerpt - excerpt.mean(), length).conj(), length)
        at = int(correlation.argmax())
        matches.append((at - length * (at >= len(first)), start, correlation[at] / (correlation.std() + 1e-30)))
    at, start, weights = np.array(matches).T
    times, offsets = (at + size / 2) * _STEP, (start - at) * _STEP
    plausible = np.abs(offsets[:, None] - offsets) <= _TOLERANCE + MOST_DRIFT * np.abs(times[:, None] - times)
    lines = [Clock(float(offset)) for offset in offsets]
    for n, k in np.argwhere(plausible & (times[:, None] > times + 60)):
        drift = (offsets[n] - offsets[k]) / (times[n] - times[k])
        lines.append(Clock(offsets[k] - drift * times[k], drift))
    fits = (np.abs(line.offset + line.drift * times - offsets) / _TOLERANCE for line in lines)
    return lines[int(np.argmax([np.maximum(1 - misses**2, 0) @ weights**2 for misses in fits]))]


def _window(audio: Reader, start: float, drift: float) -> np.ndarray:
    """The spectrum of the first channel from `start` seconds on, as if sampled at `_RATE`."""
    size, first = round(_WINDOW_SECONDS * _RATE), math.floor(start * audio.rate)
    samples = audio.padded(first, first + math.ceil(1.01 * _WINDOW_SECONDS * audio.rate))[:, 0]
    samples = soxr.resample(samples, audio.rate * (1 + drift), _RATE)[:size]
    return fft.rfft(samples * np.hanning(size)) * np.exp(2j * np.pi * _HERTZ * (start - first / audio.rate))


def find_clock(first: Reader, other: Reader, first_levels: np.ndarray, other_levels: np.ndarray) -> Clock | None:
    """None if they share no sound. Exactly `Clock()` if they already have one clock. The levels are `envelope`s."""
    rough = _rough_clock(first_levels, other_levels)
    # Files that begin together need no envelope, and overlapping talkers at lapels give none that match.
    guesses = [rough] if abs(rough.offset) < _TOLERANCE else [rough, Clock()]
    return next(filter(lambda clock: clock is not None, (_exact_clock(first, other, guess) for guess in guesses)), None)


def _exact_clock(first: Reader, other: Reader, rough: Clock) -> Clock | None:
    begin = max(0, -rough.offset / (1 + rough.drift))
    end = min(first.length / first.rate, (other.length / other.rate - rough.offset) / (1 + rough.drift))
    if (span := end - begin - _WINDOW_SECONDS) < 0:
        return None
    starts = begin + np.linspace(0, span, min(1 + int(2 * span / _WINDOW_SECONDS), _MOST_WINDOWS))
    cross: np.ndarray = np.array(
        [
            _window(other, rough.offset + (1 + rough.drift) * at, rough.drift) * _window(first, at, 0).conj()
            for at in starts
        ]
    )
    cross = (cross / (np.abs(cross) + 1e-30) * ((_BAND[0] < _HERTZ) & (_BAND[1] > _HERTZ))).astype(np.complex64)
    middle, span = begin + (span + _WINDOW_SECONDS) / 2, max(span, _WINDOW_SECONDS)
    times = starts + _WINDOW_SECONDS / 2 - middle

    def summed(drift: float) -> np.ndarray:
        """The correlation over lags within `_REACH`, at twice `_RATE`, with `drift` more taken out."""
        spectrum = (cross * np.exp(np.outer(2j * np.pi * drift * times, _HERTZ).astype(np.complex64))).sum(0)
        return np.roll(fft.irfft(spectrum, 4 * (len(_HERTZ) - 1)), reach)[: 2 * reach]

    # First by whole samples, for which a shift is a slice; then exactly.
    reach, most = round(_REACH * 2 * _RATE), min(2 * _TOLERANCE, MOST_DRIFT * span)
    room = reach + math.ceil(most * _RATE) + 1
    rows = np.roll(fft.irfft(cross, 4 * (len(_HERTZ) - 1)), room, 1)[:, : 2 * room]
    windows = np.lib.stride_tricks.sliding_window_view(rows, 2 * reach, axis=1)
    drifts = np.arange(-round(most * _RATE), round(most * _RATE) + 1) / _RATE / span
    shifts = room - reach + np.round(np.outer(drifts, times) * 2 * _RATE).astype(int)
    drift = drifts[np.argmax([_sharpness(windows[np.arange(len(rows)), shift].sum(0)) for shift in shifts])]
    for step in (0.3, 0.05):
        drift = max(drift + np.arange(-3, 4) * step / _RATE / span, key=lambda tried: _sharpness(summed(tried)))
    correlation = summed(drift)
    if np.abs(correlation).max() <= _CLEAR * 1.48 * np.median(np.abs(correlation)):
        return None
    weights = np.maximum(np.abs(correlation) - np.abs(correlation).max() / 2, 0)  # the middle of the talkers' peaks
    lag = (weights @ np.arange(-reach, reach)) / weights.sum() / (2 * _RATE)
    clock = Clock(float(rough.offset + lag - drift * middle), float(rough.drift + drift))
    undrifted = _sharpness(summed(-rough.drift)) * _SHARPER > _sharpness(correlation)
    if abs(clock.offset + clock.drift * middle) < _ROOM and undrifted and first.rate == other.rate:
        return Clock()
    return clock


def _sharpness(correlation: np.ndarray) -> float:
    return float(correlation @ correlation)


def on_clock(audio: Reader, clock: Clock, rate: int, length: int) -> Reader:
    """`length` samples of `audio`, at the first device's times and `rate`. Where it has none, there is silence."""
    size, margin, step = 4 * rate, rate // 4, audio.rate * (1 + clock.drift) / rate

    def chunk(number: int) -> np.ndarray:
        position = clock.offset * audio.rate + (number * size - margin) * step
        first, count = math.floor(position), fft.next_fast_len(math.ceil((size + 2 * margin) * step), real=True)
        advance = np.exp(2j * np.pi * np.fft.rfftfreq(count) * (position - first)).astype(np.complex64)
        block = fft.irfft(fft.rfft(audio.padded(first, first + count), axis=0) * advance[:, None], count, axis=0)
        samples = soxr.resample(block, step, 1)[margin : margin + size]
        places = position + (margin + np.arange(size)) * step
        return samples * ((places >= 0) & (places < audio.length))[:, None]

    return replace(from_chunks(chunk, size, rate, audio.channels, length), notes=audio.notes)
