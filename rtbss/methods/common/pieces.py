"""Between a whole result and its pieces."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from rtbss.results import Piece, Separation
from rtbss.settings import Settings


def trimmed(pieces: Iterable[Piece], length: int) -> Iterator[Piece]:
    """Cut away all before sample 0 and from `length` on."""
    for piece in pieces:
        keep = slice(max(0, -piece.start), max(0, length - piece.start))
        if keep.start or keep.stop < len(piece.audio):
            images = None if piece.images is None else piece.images[keep]
            start = min(max(piece.start, 0), length)
            piece = replace(piece, start=start, audio=piece.audio[keep], reference=piece.reference[keep], images=images)
        yield piece


def collect(pieces: Iterable[Piece], length: int) -> Separation:
    """Join pieces that lie within 0..length. Their snapshots' warnings become the notes."""
    pieces = list(pieces)
    count = max((id for piece in pieces for id in piece.ids), default=0)
    sources = np.zeros((length, count), np.float32)
    widths = [piece.images.shape[2] for piece in pieces if piece.images is not None]
    images = np.zeros((length, count, widths[0]), np.float32) if widths else None
    for piece in pieces:
        span = slice(piece.start, piece.start + len(piece.audio))
        for slot, id in enumerate(piece.ids):
            if id:
                sources[span, id - 1] = piece.audio[:, slot]
            if id and images is not None and piece.images is not None:
                images[span, id - 1] = piece.images[:, slot]
    tracks = tuple(snapshot for piece in pieces for snapshot in piece.snapshots)
    return Separation(sources, images, tracks, tuple(dict.fromkeys(line for s in tracks for line in s.warnings)))


def as_piece(separation: Separation, reference: np.ndarray) -> Piece:
    ids = tuple(range(1, separation.sources.shape[1] + 1))
    return Piece(0, ids, separation.sources, reference, separation.images, separation.tracks)


def without_directions(piece: Piece, settings: Settings) -> Piece:
    """Drop the sources that sound mostly from directions that `settings` ignores."""
    votes: dict[int, float] = defaultdict(float)
    for source in (source for snapshot in piece.snapshots for source in snapshot.sources):
        if source.azimuth is not None:
            votes[source.id] += (source.activity + 0.01) * (1 if settings.ignores(source.azimuth) else -1)
    snapshots = (replace(s, sources=tuple(one for one in s.sources if votes[one.id] <= 0)) for s in piece.snapshots)
    return replace(piece, ids=tuple(id * (votes[id] <= 0) for id in piece.ids), snapshots=tuple(snapshots))
