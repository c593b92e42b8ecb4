"""The best result for a recording: the live engine says who speaks when and where, and `refine` does the rest.

The engine runs a chunk ahead of the refinement, and a talker keeps one output throughout because the engine keeps
their identity. A single channel and a panned mix have no delays for it to go by, and go to `nmf` and `sca`.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np

from rtbss.dsp.reader import Read, Reader
from rtbss.dsp.threads import together
from rtbss.errors import InputError
from rtbss.limits import MAX_WHOLE_SAMPLES
from rtbss.methods import sca
from rtbss.methods.auto.first_pass import FirstPass, completed, outlines
from rtbss.methods.auto.identities import Identities
from rtbss.methods.auto.refinement import refine
from rtbss.methods.auto.spurious import ghosts
from rtbss.methods.common import chunks
from rtbss.methods.common.instantaneous import faint_notes
from rtbss.methods.common.options import Progress, check_range, no_progress
from rtbss.methods.common.panning import pan_positions
from rtbss.methods.common.pieces import as_piece, collect
from rtbss.methods.common.tracks import derive_tracks
from rtbss.results import Piece, Separation, Snapshot
from rtbss.settings import Settings

Rounds = Annotated[int, "Rounds of the final model; more gain a little in quiet rooms"]
ChunkSeconds = Annotated[float, "Longest stretch that is refined at once; memory grows with it"]
_FAINT_GHOSTS = 0.003  # of the weakest talker's power: they took too little to be worth a second fit


def _with_tracks(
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


def _one_channel(audio: Reader, settings: Settings, seed: int, progress: Progress) -> Piece:
    """With no directions to go by, timbre is all there is; and nothing could carry identities between chunks."""
    from rtbss.methods import nmf  # slow to import

    if audio.length > MAX_WHOLE_SAMPLES:
        raise InputError(f"with one microphone, auto takes at most {MAX_WHOLE_SAMPLES / audio.rate / 60:.0f} minutes")
    samples = audio.whole()
    result = nmf.separate(
        samples, audio.rate, sources=settings.sources, images=settings.images, seed=seed, progress=progress
    )
    notes = ("There is one microphone, so the sources are told apart by timbre alone, with nmf.", *result.notes)
    return _with_tracks(as_piece(result, samples[:, 0]), samples, audio.rate, None, notes)


def _panned(
    audio: Reader, spans: list[tuple[int, int]], gains: np.ndarray, settings: Settings, progress: Progress
) -> Iterator[Piece]:
    """A source keeps its output because it keeps its row of `gains`."""
    count = min(len(gains), settings.slots)
    note = f"This is a panned mix of {len(gains)} sources, so they are told apart by their gains, with sca."
    notes = (note, *faint_notes(gains[:count].T, settings.images))
    for number, (start, stop) in enumerate(spans):
        samples = audio.read(start, stop)
        result = sca.unpan(samples, audio.rate, gains, count, images=settings.images, norm=2 if settings.linear else 1)
        yield _with_tracks(replace(as_piece(result, samples[:, 0]), start=start), samples, audio.rate, None, notes)
        progress((number + 1) / len(spans))


def _talkers(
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
        return _with_tracks(piece, samples, rate, settings.array)

    engine = outlines(audio, replace(settings, images=False, linear=False), spans)
    outline = next(engine)
    for number, span in enumerate(spans):
        # The chunk is read first, as only one thread at a time may read.
        piece, outline = together(partial(chunk, number, audio.read(*span), outline), partial(next, engine, None))
        yield piece


def separate_blocks(
    read: Read,
    rate: int,
    channels: int,
    length: int,
    *,
    sources: int | None = None,
    max_sources: int = 6,
    mics: np.ndarray | None = None,
    images: bool = False,
    linear: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    iterations: int = 16,
    chunk_seconds: float = 60,
) -> Iterator[Piece]:
    check_range("iterations", iterations, 1, 1000)
    check_range("chunk_seconds", chunk_seconds, chunks.SHORTEST_SECONDS, 600)
    audio = Reader(read, rate, channels, length)
    settings = Settings(array=mics, sources=sources, max_sources=max_sources, images=images, linear=linear)
    if channels == 1:
        return iter([_one_channel(audio, settings, seed, progress)])
    edges, spans = chunks.plan(audio, chunk_seconds)
    if mics is None and len(gains := pan_positions(audio)) >= (sources or 1):
        return chunks.joined(_panned(audio, spans, gains, settings, progress), edges, rate)
    return chunks.joined(_talkers(audio, spans, settings, iterations, seed, progress), edges, rate)


def separate(
    audio: np.ndarray,
    rate: int,
    *,
    sources: int | None = None,
    max_sources: int = 6,
    mics: np.ndarray | None = None,
    images: bool = False,
    linear: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    iterations: Rounds = 16,
    chunk_seconds: ChunkSeconds = 60,
) -> Separation:
    pieces = separate_blocks(
        Reader.of(audio, rate).read, rate, audio.shape[1], len(audio), sources=sources, max_sources=max_sources,
        mics=mics, images=images, linear=linear, seed=seed, progress=progress, iterations=iterations,
        chunk_seconds=chunk_seconds,
    )  # fmt: skip
    return collect(pieces, len(audio))
