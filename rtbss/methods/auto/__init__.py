"""The best result for a recording: the live engine says who speaks when and where, and `refine` does the rest.

The engine runs a chunk ahead of the refinement, and a talker keeps one output throughout because the engine keeps
their identity. A single channel and a panned mix have no delays for it to go by, and go to `nmf` and `sca`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np

from rtbss.dsp.reader import Read, Reader
from rtbss.errors import InputError
from rtbss.limits import MAX_WHOLE_SAMPLES
from rtbss.methods import sca
from rtbss.methods.auto.talkers import talkers, with_tracks
from rtbss.methods.common import chunks
from rtbss.methods.common.instantaneous import faint_notes
from rtbss.methods.common.options import Progress, check_range, no_progress
from rtbss.methods.common.panning import pan_positions
from rtbss.methods.common.pieces import as_piece, collect
from rtbss.results import Piece, Separation
from rtbss.settings import Settings

Rounds = Annotated[int, "Rounds of the final model; more gain a little in quiet rooms"]
ChunkSeconds = Annotated[float, "Longest stretch that is refined at once; memory grows with it"]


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
    return with_tracks(as_piece(result, samples[:, 0]), samples, audio.rate, None, notes)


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
        yield with_tracks(replace(as_piece(result, samples[:, 0]), start=start), samples, audio.rate, None, notes)
        progress((number + 1) / len(spans))


def separate_blocks(
    read: Read,
    rate: int,
    channels: int,
    length: int,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    mics: np.ndarray | None = None,
    images: bool = False,
    linear: bool = False,
    sounds: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    iterations: int = 16,
    chunk_seconds: float = 60,
) -> Iterator[Piece]:
    check_range("iterations", iterations, 1, 1000)
    check_range("chunk_seconds", chunk_seconds, chunks.SHORTEST_SECONDS, 600)
    audio = Reader(read, rate, channels, length)
    settings = Settings(
        array=mics, sources=sources, max_sources=max_sources, images=images, linear=linear, sounds=sounds
    )
    if channels == 1:
        return iter([_one_channel(audio, settings, seed, progress)])
    edges, spans = chunks.plan(audio, chunk_seconds)
    if mics is None and len(gains := pan_positions(audio)) >= (sources or 1):
        return chunks.joined(_panned(audio, spans, gains, settings, progress), edges, rate)
    return chunks.joined(talkers(audio, spans, settings, iterations, seed, progress), edges, rate)


def separate(
    audio: np.ndarray,
    rate: int,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    mics: np.ndarray | None = None,
    images: bool = False,
    linear: bool = False,
    sounds: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    iterations: Rounds = 16,
    chunk_seconds: ChunkSeconds = 60,
) -> Separation:
    pieces = separate_blocks(
        Reader.of(audio, rate).read, rate, audio.shape[1], len(audio), sources=sources, max_sources=max_sources,
        mics=mics, images=images, linear=linear, sounds=sounds, seed=seed, progress=progress, iterations=iterations,
        chunk_seconds=chunk_seconds,
    )  # fmt: skip
    return collect(pieces, len(audio))
