"""Between a whole result and its pieces."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rtbss.results import Piece, Separation, final_ids
from rtbss.settings import Settings


def collect(pieces: Iterable[Piece], length: int) -> Separation:
    """Join pieces that lie within 0..length. Merged sources become one, and the ids are numbered again from 1.

    The snapshots' warnings become the notes.
    """
    pieces = list(pieces)
    snapshots = [snapshot for piece in pieces for snapshot in piece.snapshots]
    final = final_ids(pair for snapshot in snapshots for pair in snapshot.merges)
    heard = {id for piece in pieces for id in piece.ids if id}
    columns = {id: column for column, id in enumerate(sorted({final.get(id, id) for id in heard}))}
    sources = np.zeros((length, len(columns)), np.float32)
    widths = [piece.images.shape[2] for piece in pieces if piece.images is not None]
    images = np.zeros((length, len(columns), widths[0]), np.float32) if widths else None
    for piece in pieces:
        for slot, id in enumerate(piece.ids):
            if id:
                place = slice(piece.start, piece.stop), columns[final.get(id, id)]
                sources[place] += piece.audio[:, slot]
                if images is not None and piece.images is not None:
                    images[place] += piece.images[:, slot]
    seen = heard | final.keys() | {source.id for snapshot in snapshots for source in snapshot.sources}
    ids = {id: columns.get(final.get(id, id), -1) + 1 for id in seen | set(final.values())}
    tracks = tuple(snapshot.renumbered(ids) for snapshot in snapshots)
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
