"""The best result for a recording: the live engine says who speaks when and where, and `refine` does the rest.

The engine runs a chunk ahead of the refinement, and a talker keeps one output throughout because the engine keeps
their identity. Some recordings have no delays for it to go by: a single channel goes to `nmf`, a panned mix to `sca`,
a microphone each to `without_bleed`, and coincident microphones to `by_gain`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Annotated

import numpy as np

from rtbss.dsp.reader import Read, Reader
from rtbss.errors import InputError
from rtbss.limits import MAX_WHOLE_SAMPLES
from rtbss.methods import sca
from rtbss.methods.auto.by_gain import by_gain
from rtbss.methods.auto.talkers import talkers, with_tracks
from rtbss.methods.auto.treble import low_rate, lowered
from rtbss.methods.common import chunks
from rtbss.methods.common.bleed import without_bleed
from rtbss.methods.common.counting import count_talkers
from rtbss.methods.common.gain_directions import gain_directions
from rtbss.methods.common.options import Progress, check_range, no_progress
from rtbss.methods.common.panning import pan_positions
from rtbss.methods.common.pieces import as_piece, collect
from rtbss.methods.common.tracks import at_loudest, derive_tracks
from rtbss.results import Piece, Separation
from rtbss.settings import Settings
from rtbss.spatial.coincidence import DELAYED, excerpts, imaginary_coherence

Rounds = Annotated[int, "Rounds of the final model; more gain a little in quiet rooms"]
ChunkSeconds = Annotated[float, "Longest stretch that is refined at once; memory grows with it"]
_Way = tuple[Callable[[np.ndarray], Separation], str]  # how to separate a chunk, and a line for the user
_LONGEST_BY_TIMBRE = 600  # seconds of a single channel that go to `nmf` unasked


def _one_channel(audio: Reader, settings: Settings, seed: int, progress: Progress) -> Piece:
    """With no directions to go by, timbre is all there is; and nothing could carry identities between chunks."""
    from rtbss.methods import nmf  # slow to import

    if audio.length > MAX_WHOLE_SAMPLES:
        minutes = MAX_WHOLE_SAMPLES / audio.rate / 60
        raise InputError(f"with one microphone and --sources, auto takes at most {minutes:.0f} minutes")
    samples = audio.whole()
    result = nmf.separate(
        samples, audio.rate, sources=settings.sources, images=settings.images, seed=seed, progress=progress
    )
    notes = ("There is one microphone, so the sources are told apart by timbre alone, with nmf.", *result.notes)
    tracks = derive_tracks(result.sources, samples, audio.rate, None)
    return with_tracks(as_piece(result, samples[:, 0]), tracks, audio.rate, notes)


def _as_mixed(audio: Reader, rate: int, settings: Settings, owners: dict[int, float]) -> _Way | None:
    """For channels that are no array. The chunks are at `rate`; `audio` may have been lowered from that."""
    given, images = settings.sources, settings.images
    if audio.channels == 1:
        note = "There is one microphone, which cannot keep talkers apart: it is written as one source."
        return lambda samples: Separation(samples, samples[:, :, None] if images else None), note
    gains = pan_positions(audio) if settings.array is None else np.empty((0, audio.channels))
    if owners and len(gains) <= len(owners) and given in (None, len(owners)):
        note = f"{len(owners)} talkers have a microphone each; the others' bleed is removed from it."
        return partial(without_bleed, rate=rate, owners=owners, linear=settings.linear), note
    if len(gains) >= (given or 1):
        note = f"This is a panned mix of {len(gains)} sources, so they are told apart by their gains, with sca."
        count, norm = min(len(gains), settings.slots), 2 if settings.linear else 1
        return partial(sca.unpan, rate=rate, gains=gains, count=count, images=images, norm=norm), note
    return None


def _by_gains(audio: Reader, rate: int, settings: Settings, seed: int) -> _Way | None:
    """For an array whose gains tell the talkers apart better than its delays do."""
    if settings.array is not None:
        return None
    directions, images = gain_directions(audio), settings.images
    if (count := len(directions.gains)) < (settings.sources or 1):
        return None
    blurred = directions.coincident or imaginary_coherence(excerpts(audio), audio.rate) < DELAYED
    if not blurred and count_talkers(audio, None, settings.slots) >= min(count, settings.slots):
        return None
    cause = "The microphones are coincident" if directions.coincident else "The delays are blurred, as by a lossy codec"
    note = f"{cause}, so the talkers are told apart by their gains."
    directions = directions._replace(gains=directions.gains[: settings.slots])
    return partial(by_gain, rate=rate, directions=directions, images=images, linear=settings.linear, seed=seed), note


def _in_fixed_order(audio: Reader, spans: list[tuple[int, int]], way: _Way, progress: Progress) -> Iterator[Piece]:
    """For a `way` that gives the same sources in the same order in every chunk."""
    separate, note = way
    for number, (start, stop) in enumerate(spans):
        result = separate(samples := audio.read(start, stop))
        tracks = derive_tracks(at_loudest(result.sources, result.images), samples, audio.rate, None)
        yield with_tracks(replace(as_piece(result, samples[:, 0]), start=start), tracks, audio.rate, (note,))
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
    owners: dict[int, float] | None = None,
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
    edges, spans = chunks.plan(audio, chunk_seconds)
    if channels == 1 and settings.slots > 1 and (sources or length <= _LONGEST_BY_TIMBRE * rate):
        return iter([_one_channel(audio, settings, seed, progress)])
    low = None
    if len(spans) == 1 and channels > 1:
        audio = Reader.of(audio.whole(), rate)
        low = lowered(audio.whole(), rate)
    judged = audio if low is None else Reader.of(low, low_rate(rate))
    as_mixed = cache(partial(_as_mixed, judged, rate, settings, owners or {}))
    other_way = cache(lambda: as_mixed() or _by_gains(judged, rate, settings, seed))

    def pieces() -> Iterator[Piece]:
        # A pair is often a mix, and then the engine should not even be compiled.
        if not ((owners or channels <= 2) and as_mixed()):
            yield from talkers(audio, low, spans, settings, iterations, seed, progress, unless=other_way)
        if way := other_way():
            yield from _in_fixed_order(audio, spans, way, progress)

    return chunks.joined(pieces(), edges, rate)


def separate(
    audio: np.ndarray,
    rate: int,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    mics: np.ndarray | None = None,
    owners: dict[int, float] | None = None,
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
        mics=mics, owners=owners, images=images, linear=linear, sounds=sounds, seed=seed, progress=progress,
        iterations=iterations, chunk_seconds=chunk_seconds,
    )  # fmt: skip
    return collect(pieces, len(audio))
