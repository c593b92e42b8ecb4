"""Audio that is read on demand, so that a long recording is never in memory at once."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate

import numpy as np
import soxr

Read = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Reader:
    read: Read  # (start, stop) -> (stop - start, channels) float32, within 0..length; do not write to it
    rate: int
    channels: int
    length: int  # samples
    notes: tuple[str, ...] = ()  # lines for the user about where it came from: what was damaged, lost or moved

    @staticmethod
    def of(audio: np.ndarray, rate: int) -> Reader:
        return Reader(lambda start, stop: audio[start:stop], rate, audio.shape[1], len(audio))

    def whole(self) -> np.ndarray:
        return self.read(0, self.length)

    def padded(self, start: int, stop: int) -> np.ndarray:
        """As `read`, for any `start` <= `stop`: there is silence before and after the audio."""
        first, last = (min(max(at, 0), self.length) for at in (start, stop))
        if (first, last) == (start, stop):
            return self.read(start, stop)
        audio = np.zeros((stop - start, self.channels), np.float32)
        if first < last:
            audio[first - start : last - start] = self.read(first, last)
        return audio

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        for start in range(0, self.length, size):
            yield self.read(start, min(start + size, self.length))

    def map(self, change: Callable[[np.ndarray], np.ndarray], channels: int | None = None) -> Reader:
        """With `change`, which treats each sample by itself, applied to all that is read."""
        return replace(
            self, read=lambda start, stop: change(self.read(start, stop)), channels=channels or self.channels
        )

    def select(self, channels: tuple[int, ...]) -> Reader:
        if channels == tuple(range(self.channels)):
            return self
        return self.map(lambda block: block.take(channels, axis=1), len(channels))


def end_to_end(parts: Sequence[Reader]) -> Reader:
    """`parts`, of one rate and channel count, one after another."""
    *starts, length = accumulate((part.length for part in parts), initial=0)

    def read(start: int, stop: int) -> np.ndarray:
        spans = (
            (part, max(start - at, 0), min(stop - at, part.length)) for part, at in zip(parts, starts, strict=True)
        )
        return np.concatenate([part.read(first, last) for part, first, last in spans if first <= last])

    return Reader(read, parts[0].rate, parts[0].channels, length, tuple(line for part in parts for line in part.notes))


def side_by_side(parts: Sequence[Reader]) -> Reader:
    """The channels of `parts`, which have one rate. Shorter ones end in silence."""
    if len(parts) == 1:
        return parts[0]
    return Reader(
        lambda start, stop: np.hstack([part.padded(start, stop) for part in parts]),
        parts[0].rate,
        sum(part.channels for part in parts),
        max(part.length for part in parts),
        tuple(line for part in parts for line in part.notes),
    )


def spans(length: int, longest: float, margin: int) -> tuple[list[int], list[tuple[int, int]]]:
    """The edges of even chunks of at most `longest` samples; and each one's start and stop, with `margin` around it."""
    size = math.ceil(length / max(math.ceil(length / longest), 1)) or 1
    edges = [*range(0, length, size), length]
    return edges, [(max(start - margin, 0), min(start + size + margin, length)) for start in edges[:-1]]


def united[Edge: (int, float)](spans: Iterable[tuple[Edge, Edge]]) -> list[tuple[Edge, Edge]]:
    """(start, stop) pairs in order, with those that overlap or touch made one."""
    result: list[tuple[Edge, Edge]] = []
    for start, stop in sorted(spans):
        if result and start <= result[-1][1]:
            start, earlier = result.pop()
            stop = max(stop, earlier)
        result.append((start, stop))
    return result


def in_chunks(audio: Reader, process: Read, seconds: float, margin: float, fade: float = 0) -> Reader:
    """`audio` as `process(start, stop)` gives it, in chunks of at most `seconds`: so memory stays bounded.

    Each call covers `margin` seconds more on both sides. A chunk fades in over its first `fade` <= `margin` seconds.
    """
    edges, wide = spans(audio.length, seconds * audio.rate, round(margin * audio.rate))
    processed = lru_cache(maxsize=2)(lambda number: process(*wide[number]))

    def chunk(number: int) -> np.ndarray:
        start = edges[number]
        before = processed(number - 1)[start - wide[number - 1][0] :] if number and fade else None
        samples = processed(number)[start - wide[number][0] :]
        if before is None:
            return samples
        count = min(round(fade * audio.rate), len(before))
        rise = np.linspace(0, 1, count, dtype=np.float32)[:, None]
        return np.vstack([rise * samples[:count] + (1 - rise) * before[:count], samples[count:]])

    return replace(from_chunks(chunk, edges[1], audio.rate, audio.channels, audio.length), notes=audio.notes)


def from_chunks(chunk: Callable[[int], np.ndarray], size: int, rate: int, channels: int, length: int) -> Reader:
    """Read from `chunk(n)`, the `size` samples from n * size on. The samples do not depend on how they are read."""
    chunk = lru_cache(maxsize=3)(chunk)

    def read(start: int, stop: int) -> np.ndarray:
        audio = np.empty((stop - start, channels), np.float32)
        for number in range(start // size, -(-stop // size)):
            first, last = max(start, number * size), min(stop, (number + 1) * size)
            audio[first - start : last - start] = chunk(number)[first - number * size : last - number * size]
        return audio

    return Reader(read, rate, channels, length)


def resampled(source: Reader, rate: int) -> Reader:
    """The same sound at another rate, with no delay."""
    if rate == source.rate:
        return source
    seconds = 4
    grid = source.rate // math.gcd(rate, source.rate)  # input samples between instants that both rates share
    margin = grid * math.ceil(0.15 * source.rate / grid)  # longer than soxr's filter

    def chunk(number: int) -> np.ndarray:
        start = number * seconds * source.rate
        first = max(0, start - margin)
        block = source.padded(first, min(start + seconds * source.rate, source.length) + margin)
        return soxr.resample(block, source.rate, rate)[(start - first) * rate // source.rate :]

    length = max(1, round(source.length * rate / source.rate))
    return replace(from_chunks(chunk, seconds * rate, rate, source.channels, length), notes=source.notes)
