"""The sources of a scene, as signals that are computed a stretch at a time: so memory does not grow with its length."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.signal import oaconvolve

from rtbss.dsp.reader import Reader, from_chunks, spans
from rtbss.io.scenes import TurnTimes

Clip = np.ndarray | Reader  # dry sound: (samples,), or one channel of a file
Signal = Callable[[int, int], np.ndarray]  # (start, stop) -> (samples,) if dry, else (microphones, samples); read-only
STRETCH_SECONDS = 30.0
_SETTLING_SECONDS = 0.25  # of the filters that follow the room
_RAMP_SECONDS = 0.02


class Stretches:
    """A scene of `length` samples, cut up. Each stretch is computed with margins, for a room that rings for `taps`."""

    def __init__(self, length: int, rate: int, taps: int) -> None:
        self.length = length
        self.edges, self.with_margins = spans(length, STRETCH_SECONDS * rate, taps + round(_SETTLING_SECONDS * rate))


def length_of(clip: Clip) -> int:
    return clip.length if isinstance(clip, Reader) else len(clip)


def repeated(clip: Clip, start: int, count: int) -> np.ndarray:
    """`count` samples from `start` on, of `clip` played round and round."""
    length = length_of(clip)
    start %= length
    spans = (start, min(start + count, length)), (0, min(max(start + count - length, 0), start))
    once = np.concatenate(
        [clip.read(*span)[:, 0] if isinstance(clip, Reader) else clip[slice(*span)] for span in spans]
    )
    return once if len(once) == count else np.resize(once, count)


def spoken(
    speech: Clip,
    turns: TurnTimes,
    rate: int,
    *,
    first: int = 0,
    decibels: Sequence[float] | np.ndarray = (),
    ramp: float = _RAMP_SECONDS,
) -> Signal:
    """`speech` from its sample `first` on, dealt out over `turns`, which are in order and do not overlap.

    Each turn has its level in `decibels`, and fades in and out over `ramp` seconds.
    """
    # A ramp is 0 at its very ends, which therefore take none of the speech.
    begins = np.array([max(math.floor(on * rate + 1e-6) + (ramp > 0), 0) for on, _ in turns], int)
    ends = np.maximum([math.ceil(off * rate - 1e-6) for _, off in turns], begins).astype(int)
    places = first + np.cumsum(ends - begins) - ends  # in the speech, less the time

    def dry(start: int, stop: int) -> np.ndarray:
        sound = np.zeros(stop - start, np.float32)
        for n in np.flatnonzero((begins < stop) & (ends > start)).tolist():
            begin, end, (on, off) = max(begins[n], start), min(ends[n], stop), turns[n]
            clock = np.arange(begin, end) / rate
            gate = np.minimum(np.minimum(clock - on, off - clock) / ramp, 1) if ramp else 1
            gain = 10 ** (decibels[n] / 20) if len(decibels) else 1
            sound[begin - start : end - start] = (
                repeated(speech, int(places[n] + begin), int(end - begin)) * gate * gain
            )
        return sound

    return dry


def convolved(
    dry: np.ndarray, times: np.ndarray, response: Callable[[int], np.ndarray], microphones: int
) -> np.ndarray:
    """(microphones, samples). `response(n)` holds at sample `times[n]` of `dry`, and fades evenly into the next."""
    wet = np.zeros((microphones, len(dry)), np.float32)
    knots = np.ceil(np.r_[0, times[1:-1], len(dry)] if len(times) > 1 else [0]).clip(0, len(dry)).astype(int)
    starts, stops = np.r_[0, knots[:-1]], np.r_[knots[1:], len(dry)]
    for n in np.flatnonzero(starts < stops).tolist():
        start, stop, near = starts[n], stops[n], np.arange(max(n - 1, 0), min(n + 2, len(times)))
        if (part := dry[start:stop]).any():
            fade = np.interp(np.arange(start, stop), times[near], near == n) if len(near) > 1 else 1
            part = oaconvolve((part * fade).astype(np.float32)[None], response(int(n)), axes=1)[:, : len(dry) - start]
            wet[:, start : start + part.shape[1]] += part
    return wet


def levelled(
    wet: Signal,
    dry: Signal,
    measure: Callable[[np.ndarray, np.ndarray], float],
    decibels: float,
    stretches: Stretches,
    pauses: bool = False,
) -> Signal:
    """`wet`, which is `dry` as heard in a room, at an RMS of `decibels`. Its `pauses` may count, or not.

    `measure(wet, sounding)` is the RMS of one stretch. It is taken where `dry` is strongest, and carried to the whole
    scene by the dry levels, which cost far less.
    """
    windows = stretches.with_margins
    if len(windows) == 1:
        wet, dry = cache(wet), cache(dry)
    parts = (dry(*window) for window in windows)
    energies, counts = np.transpose(
        [(np.square(x).sum(dtype=float), len(x) if pauses else np.count_nonzero(x)) for x in parts]
    )
    if not energies[best := int(energies.argmax())]:
        return wet
    rms = float(measure(wet(*windows[best]), dry(*windows[best]) != 0))
    rms *= math.sqrt(energies.sum() / counts.sum() * counts[best] / energies[best])
    gain = np.float32(10 ** (decibels / 20) / (rms + 1e-20))
    return lambda start, stop: gain * wet(start, stop)


def white_noise(channels: int, length: int, rate: int, rng: np.random.Generator) -> Signal:
    """At unit power. It draws from copies of `rng`, so it must be the last to use that."""
    size = min(length, round(STRETCH_SECONDS * rate))

    def chunk(number: int) -> np.ndarray:
        own = np.random.Generator(rng.bit_generator.jumped(number))  # type: ignore[attr-defined]
        return own.standard_normal((size, channels), np.float32)

    noise = from_chunks(chunk, size, rate, channels, length)
    return lambda start, stop: noise.read(start, stop).T
