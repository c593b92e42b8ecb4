"""The talkers of a room recording, chunk by chunk."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.dsp.threads import together
from rtbss.methods.auto.first_pass import FirstPass, completed, outlines
from rtbss.methods.auto.identities import Identities
from rtbss.methods.auto.refinement import refine
from rtbss.methods.auto.spurious import ghosts
from rtbss.methods.common.options import Progress, no_progress
from rtbss.methods.common.tracks import derive_tracks
from rtbss.results import Piece, Snapshot
from rtbss.settings import Settings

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
    rate, alone, identities = audio.rate, len(spans) == 1, Identities(audio.rate)

    def chunk(number: int, samples: np.ndarray, outline: FirstPass) -> Piece:
        start = spans[number][0]
        if alone:
            outline = completed(outline, samples, rate, settings.sources or 1, seed)
        fit = partial(refine, samples, rate, iterations=iterations, images=settings.images, linear=settings.linear)
        estimates = fit(outline, progress=lambda part: progress((number + part) / len(spans)))
        real = ~ghosts(estimates[:, :, 0], samples[:, 0], rate)
        if not real.all() and not (alone and (settings.sources or not real.any())):
            outline, powers = outline.keeping(real), np.square(estimates[:, :, 0], dtype=float).sum(0)
            faint = powers[~real].sum() < _FAINT_GHOSTS * powers[real].min(initial=np.inf)
            estimates = estimates[:, real] if faint else fit(outline, progress=no_progress)
        outputs = identities.name(outline.ids, estimates[:, :, 0], samples[:, 0], start, outline.offshoots())
        ids = tuple(sorted(set(outputs)))
        if list(ids) != outputs:
            estimates = np.stack([estimates[:, np.equal(outputs, id)].sum(1) for id in ids], 1)
        piece = Piece(start, ids, estimates[:, :, 0], samples[:, 0], estimates if settings.images else None)
        return with_tracks(piece, samples, rate, settings.array)

    engine = outlines(audio, replace(settings, images=False, linear=False), spans)
    outline = next(engine)
    for number, span in enumerate(spans):
        # The chunk is read first, as only one thread at a time may read.
        piece, outline = together(partial(chunk, number, audio.read(*span), outline), partial(next, engine, None))
        yield piece
