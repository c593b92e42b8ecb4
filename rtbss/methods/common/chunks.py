"""Take a long recording in overlapping chunks, so that memory does not grow with its length."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from rtbss.dsp.reader import Reader, spans
from rtbss.results import Piece

SHORTEST_SECONDS = 10
_MARGIN_SECONDS = 2.0  # heard on each side of a chunk; within it the engine notices a talker who began before
_FADE_SECONDS = 1.0  # from one chunk to the next
_MOST_SAMPLES = 12_000_000  # over all microphones: the spectra of a chunk take about 100 bytes for each


def plan(audio: Reader, seconds: float) -> tuple[list[int], list[tuple[int, int]]]:
    """The edges of even chunks that last `seconds` at most; and each one's start and stop, with its margins."""
    longest = max(min(seconds * audio.rate, _MOST_SAMPLES / audio.channels), SHORTEST_SECONDS * audio.rate)
    return spans(audio.length, longest, round(_MARGIN_SECONDS * audio.rate))


def excerpt(piece: Piece, start: int, stop: int, rate: int) -> Piece:
    """`piece.cut`, with only the snapshots of that time."""
    snapshots = tuple(snapshot for snapshot in piece.snapshots if start < round(snapshot.time * rate) <= stop)
    return replace(piece.cut(start, stop), snapshots=snapshots)


def _with_merges(part: Piece, chunk: Piece) -> Piece:
    """A merge holds for the whole recording, so one that the chunk reports in its margins must not be cut away."""
    merges = tuple(pair for snapshot in chunk.snapshots for pair in snapshot.merges)
    if not merges:
        return part
    *others, last = (replace(snapshot, merges=()) for snapshot in part.snapshots)
    return replace(part, snapshots=(*others, replace(last, merges=merges)))


def _crossfade(old: Piece, new: Piece) -> Piece:
    """Both cover the same samples. A source that only one of them has fades in or out."""
    ids = tuple(sorted({*old.ids, *new.ids}))
    rise = np.linspace(0, 1, len(new.audio), dtype=np.float32)[:, None, None]
    images = np.zeros((len(rise), len(ids), 1 if new.images is None else new.images.shape[2]), np.float32)
    for piece, gain in (old, 1 - rise), (new, rise):
        own = piece.audio[:, :, None] if piece.images is None else piece.images
        images[:, [ids.index(id) for id in piece.ids]] += gain * own
    return replace(new, ids=ids, audio=images[:, :, 0], images=None if new.images is None else images)


def joined(chunks: Iterator[Piece], edges: list[int], rate: int) -> Iterator[Piece]:
    """Overlapping chunks, of which number n is best from edges[n] to edges[n + 1], as pieces that tile them."""
    half = round(_FADE_SECONDS * rate / 2)
    tail: Piece | None = None
    for chunk, (start, stop) in zip(chunks, pairwise(edges), strict=True):
        if tail:
            yield _crossfade(tail, excerpt(chunk, start - half, start + half, rate))
        yield _with_merges(excerpt(chunk, start + half * (start > 0), stop - half * (stop < edges[-1]), rate), chunk)
        tail = chunk.cut(stop - half, stop + half)
