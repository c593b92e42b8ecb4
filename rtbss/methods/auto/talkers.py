"""The talkers of a room recording, chunk by chunk."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rtbss.dsp.reader import Reader, resampled
from rtbss.dsp.threads import thread_count, together
from rtbss.methods.auto.first_pass import FirstPass, first_passes, with_missing_sources
from rtbss.methods.auto.refinement import Stretch, refine
from rtbss.methods.auto.spurious import speaks, spurious
from rtbss.methods.auto.treble import BandSplit, low_rate
from rtbss.methods.common.options import Progress, no_progress
from rtbss.methods.common.speech import denoised
from rtbss.methods.common.tracks import derive_tracks
from rtbss.results import Piece, Snapshot
from rtbss.settings import Settings
from rtbss.spatial.arrays import load_array

_FAINT = 0.003  # of the weakest talker's power: spurious outputs took too little to be worth a second fit
_NO_TALKER = 0.2  # of the weakest talker's speech: a source beyond the given count that has less is a noise
_EXCERPT_SECONDS, _MOST_EXCERPTS = 4, 60  # in which speech is looked for


def with_tracks(piece: Piece, tracks: Sequence[Snapshot], rate: int, notes: tuple[str, ...] = ()) -> Piece:
    """`tracks` are as from `derive_tracks`: they count from the start of the piece, and know nothing of its ids."""
    snapshots = (
        Snapshot(
            snapshot.time + piece.start / rate,
            tuple(replace(source, id=id, slot=id) for source, id in zip(snapshot.sources, piece.ids, strict=True)),
            warnings=() if number else notes,
        )
        for number, snapshot in enumerate(tracks)
    )
    return replace(piece, snapshots=tuple(snapshots))


def _has_speech(audio: Reader) -> bool:
    """Judged by excerpts from all over the recording."""
    size = _EXCERPT_SECONDS * audio.rate
    starts = range(0, audio.length, max(size, audio.length // _MOST_EXCERPTS))
    times = np.arange(1, _EXCERPT_SECONDS, 0.5)
    return any(speaks(audio.padded(start, start + size)[:, 0], times, audio.rate) for start in starts)


def _with_count(piece: Piece, count: int, rate: int) -> Piece | None:
    """`piece` with its `count` talkers alone. None if it has fewer, or if another source holds much speech too."""
    if len(piece.ids) <= count:
        return piece if len(piece.ids) == count else None
    heard = (denoised(np.ascontiguousarray(source), rate) for source in piece.audio.T)
    powers = np.array([np.square(speech[: len(speaking)][speaking], dtype=float).sum() for speech, speaking in heard])
    order = np.argsort(-powers)
    if powers[order[count]] > _NO_TALKER * powers[order[count - 1]]:
        return None
    kept, dropped = np.sort(order[:count]), {piece.ids[column]: 0 for column in order[count:]}
    return replace(
        piece,
        ids=tuple(piece.ids[column] for column in kept),
        audio=piece.audio[:, kept],
        images=None if piece.images is None else piece.images[:, kept],
        snapshots=tuple(snapshot.renumbered(dropped) for snapshot in piece.snapshots),
    )


class _Chunk:
    """`samples` (samples, microphones) from sample `start` of the recording on."""

    def __init__(
        self, samples: np.ndarray, low: np.ndarray | None, start: int, rate: int, settings: Settings, iterations: int
    ) -> None:
        self._reference, self._start, self._rate, self._settings = samples[:, 0], start, rate, settings
        self._bands = BandSplit(samples, rate, low)
        self.low = Stretch(self._bands.low, low_rate(rate))
        self._refine = partial(refine, self.low, iterations=iterations, images=settings.images, linear=settings.linear)

    def _without_spurious(self, first: FirstPass, estimates: np.ndarray) -> tuple[FirstPass, np.ndarray]:
        real = ~spurious(estimates[:, :, 0], self.low.audio[:, 0], self.low.rate)
        if real.all() or not real.any():
            return first, estimates
        first, powers = first.keeping(real), np.square(estimates[:, :, 0], dtype=float).sum(0)
        faint = powers[~real].sum() < _FAINT * powers[real].min()
        return first, estimates[:, real] if faint else self._refine(first, progress=no_progress)

    def _without_noises(self, first: FirstPass, estimates: np.ndarray) -> tuple[FirstPass, np.ndarray]:
        """There is no second fit: a noise is best cancelled by a model of its own."""
        sources = zip(estimates[:, :, 0].T, first.sightings, strict=True)
        kept = np.array([speaks(source, seen.times, self.low.rate) for source, seen in sources], bool)
        return (first, estimates) if kept.all() else (first.keeping(kept), estimates[:, kept])

    def separated(self, first: FirstPass, progress: Progress) -> Piece:
        settings, low = self._settings, self._refine(first, progress=progress)
        if len(first.ids) > 1 and not settings.sources:
            first, low = self._without_spurious(first, low)
        if not (settings.sources or settings.sounds):
            first, low = self._without_noises(first, low)
        mics = None if settings.array is None else load_array(settings.array).mics
        estimates, tracks = together(
            partial(self._bands.with_treble, low, first.poses, settings.linear),
            partial(derive_tracks, low[:, :, 0], self.low.audio, self.low.rate, mics),
        )
        images = estimates if settings.images else None
        piece = Piece(self._start, first.ids, estimates[:, :, 0], self._reference, images)
        *snapshots, last = (
            replace(one, sources=tuple(replace(s, kind=k) for s, k in zip(one.sources, first.kinds, strict=True)))
            for one in with_tracks(piece, tracks, self._rate).snapshots
        )
        return replace(piece, snapshots=(*snapshots, replace(last, time=piece.stop / self._rate, merges=first.merges)))


def talkers(
    audio: Reader,
    lowered: np.ndarray | None,
    spans: list[tuple[int, int]],
    settings: Settings,
    iterations: int,
    seed: int,
    progress: Progress,
    unless: Callable[[], object],
) -> Iterator[Piece]:
    """The engine runs on one core, a chunk ahead. Only one thread at a time may read, so each chunk is read first.

    `lowered` is all of `audio` at `low_rate`, if it is in memory. There are no pieces if `unless()` is true.
    That is rare and slow to judge, so a second core judges it while the engine runs.
    """
    if settings.sources and len(spans) == 1:
        # Told the count, the engine may give a place to a noise before the last talker has spoken. Left to count,
        # it finds both, and the noise can be dropped afterwards. So that is tried first.
        uncounted = replace(settings, sources=None, max_sources=max(settings.sources, Settings.max_sources))
        for piece in talkers(audio, lowered, spans, uncounted, iterations, seed, progress, unless):
            if counted := _with_count(piece, settings.sources, audio.rate):
                yield counted
                return
    ahead = thread_count() > 1
    if not (ahead and lowered is not None) and unless():
        return
    rate = low_rate(audio.rate)
    grid = audio.rate // math.gcd(audio.rate, rate)  # samples between instants that both rates share
    spans = [(start - start % grid, stop) for start, stop in spans]
    low = resampled(audio, rate) if lowered is None else Reader.of(lowered, rate)
    low_spans = [(start * rate // audio.rate, stop * rate // audio.rate) for start, stop in spans]
    if settings.sources and len(spans) > 1 and not _has_speech(low):
        settings = replace(settings, sounds=True)  # clustering could find them, but not keep them apart across chunks
    engine = first_passes(replace(low, length=audio.length * rate // audio.rate), settings, low_spans)

    def opened(number: int, samples: np.ndarray) -> _Chunk:
        own = None if lowered is None else lowered[slice(*low_spans[number])]
        return _Chunk(samples, own, spans[number][0], audio.rate, settings, iterations)

    def prepared(samples: np.ndarray) -> _Chunk | None:
        if unless():
            return None
        chunk = opened(0, samples)
        if ahead:
            chunk.low.prepare()
        return chunk

    def separated(number: int, source: _Chunk | np.ndarray, first: FirstPass) -> Piece:
        chunk = source if isinstance(source, _Chunk) else opened(number, source)
        if len(spans) == 1 and settings.sources:
            first = with_missing_sources(first, chunk.low.audio, rate, settings.sources, seed)
        return chunk.separated(first, lambda part: progress((number + part) / len(spans)))

    source, first = together(partial(prepared, audio.read(*spans[0])), partial(next, engine))
    if source is None:
        return
    for number, span in enumerate(spans):
        source = audio.read(*span) if number else source
        piece, first = together(partial(separated, number, source, first), partial(next, engine, None))
        yield piece
