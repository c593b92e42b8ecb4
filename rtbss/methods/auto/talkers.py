"""The talkers of a room recording, chunk by chunk."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.dsp.threads import together
from rtbss.methods.auto.first_pass import FirstPass, completed, first_passes
from rtbss.methods.auto.refinement import refine
from rtbss.methods.auto.spurious import ghosts
from rtbss.methods.common.options import Progress, no_progress
from rtbss.methods.common.tracks import derive_tracks
from rtbss.results import Piece, Snapshot
from rtbss.settings import Settings
from rtbss.spatial.arrays import load_array

_FAINT_GHOSTS = 0.003  # of the weakest talker's power: they took too little to be worth a second fit


def with_tracks(
    piece: Piece, audio: np.ndarray, rate: int, mics: np.ndarray | None, notes: tuple[str, ...] = ()
) -> Piece:
    snapshots = (
        Snapshot(
            snapshot.time + piece.start / rate,
            tuple(replace(source, id=id, slot=id) for source, id in zip(snapshot.sources, piece.ids, strict=True)),
            warnings=() if number else notes,
        )
        for number, snapshot in enumerate(derive_tracks(piece.audio, audio, rate, mics))
    )
    return replace(piece, snapshots=tuple(snapshots))


def talkers(
    audio: Reader, spans: list[tuple[int, int]], settings: Settings, iterations: int, seed: int, progress: Progress
) -> Iterator[Piece]:
    rate, alone = audio.rate, len(spans) == 1
    mics = None if settings.array is None else load_array(settings.array).mics

    def chunk(number: int, samples: np.ndarray, first: FirstPass) -> Piece:
        if alone and settings.sources:
            first = completed(first, samples, rate, settings.sources, seed)
        fit = partial(refine, samples, rate, iterations=iterations, images=settings.images, linear=settings.linear)
        estimates = fit(first, progress=lambda part: progress((number + part) / len(spans)))
        real = ~ghosts(estimates[:, :, 0], samples[:, 0], rate)
        if not real.all() and real.any() and not settings.sources:
            first, powers = first.keeping(real), np.square(estimates[:, :, 0], dtype=float).sum(0)
            faint = powers[~real].sum() < _FAINT_GHOSTS * powers[real].min()
            estimates = estimates[:, real] if faint else fit(first, progress=no_progress)
        images = estimates if settings.images else None
        piece = Piece(spans[number][0], first.ids, estimates[:, :, 0], samples[:, 0], images)
        snapshots = [
            replace(
                snapshot, sources=tuple(replace(s, kind=k) for s, k in zip(snapshot.sources, first.kinds, strict=True))
            )
            for snapshot in with_tracks(piece, samples, rate, mics).snapshots
        ]
        return replace(piece, snapshots=(*snapshots[:-1], replace(snapshots[-1], merges=first.merges)))

    engine = first_passes(audio, settings, spans)
    first = next(engine)
    for number, span in enumerate(spans):
        # The chunk is read first, as only one thread at a time may read.
        piece, first = together(partial(chunk, number, audio.read(*span), first), partial(next, engine, None))
        yield piece
