"""What the live engine made of a stretch of a recording: who speaks in it, roughly what they say, and from where."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.inference.time_varying_scm import Poses
from rtbss.methods.common.masks import cluster, masked
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Piece
from rtbss.settings import Settings
from rtbss.stream.separator import Separator
from rtbss.stream.tuning import Tuning

_LAG = 0.3  # seconds by which the engine's tracks trail the truth
_SETTLING = 5.0  # seconds: a source first seen by then may have sounded from the start, and passed for noise
_BEFORE, _AFTER = 3.0, 1.5  # seconds around a sighting in which a source may sound; the engine notices late
_POSE_WIDTH = 0.16  # of the largest delays that the array hears: about 9 degrees
_NARROWEST_POSE = 10e-6  # seconds; tracks are not much steadier
_LEAST_SIGHTINGS = 6  # snapshots that make a pose: a second and a half of speech
_MOST_POSES = 24  # for one source


@dataclass(frozen=True, eq=False)
class Path:
    """A source's delays (sightings, microphones) in seconds, about their means, at the `times` when it sounded."""

    times: np.ndarray
    delays: np.ndarray

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(times, self.times, delays) for delays in self.delays.T])

    def centres(self, width: float) -> np.ndarray:
        """Few places that leave no well-visited one further than `width`: (poses, microphones)."""
        near = (self.delays[:, None] - self.delays).std(2) < width
        left = np.ones(len(near))
        centres: list[np.ndarray] = []
        while not centres or ((near @ left).max() >= _LEAST_SIGHTINGS and len(centres) < _MOST_POSES):
            members = near[(near @ left).argmax()] & (left > 0)
            centres.append(self.delays[members].mean(0))
            left[members] = 0
        return np.array(centres)

    def blend(self, centres: np.ndarray, times: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
        """The two nearest of several `centres` at each of `times`, and the second one's share."""
        places = self.at(times)
        nearest = (places[:, None] - centres).std(2).argsort(1)[:, :2]
        first, step = centres[nearest[:, 0]], centres[nearest[:, 1]] - centres[nearest[:, 0]]
        along = ((places - first) * step).sum(1) / ((step**2).sum(1) + 1e-30)
        return nearest, np.clip(along, 0, 0.5) * (step.std(1) < 3 * width)


@dataclass(frozen=True, eq=False)
class FirstPass:
    ids: tuple[int, ...]  # the engine's
    guesses: np.ndarray  # (samples, sources) at the first microphone
    paths: tuple[Path, ...]  # times count from the start of the stretch

    @classmethod
    def of(cls, pieces: Sequence[Piece], start: int, stop: int, rate: int, channels: int) -> "FirstPass":
        """From the engine's `pieces`, which cover `start` to `stop`. Sources that stay silent are left out."""
        sightings: dict[int, list[np.ndarray]] = {}
        for snapshot in (snapshot for piece in pieces for snapshot in piece.snapshots):
            for source in snapshot.sources:
                if source.activity > 0.5 and source.mixing and snapshot.time > start / rate:
                    row = np.zeros(1 + channels)  # the time, then the delays; a channel may be left out for a while
                    row[0] = snapshot.time - _LAG - start / rate
                    row[list(snapshot.microphones)] = np.subtract(source.mixing.delays, np.mean(source.mixing.delays))
                    sightings.setdefault(source.id, []).append(row)
        ids = sorted(sightings)
        guesses = np.zeros((stop - start, len(ids)), np.float32)
        for piece in pieces:
            first, last = max(start, piece.start), min(stop, piece.start + len(piece.audio))
            for slot, id in enumerate(piece.ids):
                if id in sightings and first < last:
                    part = piece.audio[first - piece.start : last - piece.start, slot]
                    guesses[first - start : last - start, ids.index(id)] = part
        tables = [np.array(sightings[id]) for id in ids]
        return cls(tuple(ids), guesses, tuple(Path(table[:, 0], table[:, 1:]) for table in tables))

    def keeping(self, kept: np.ndarray) -> "FirstPass":
        """With only the sources for which `kept` is true."""
        return FirstPass(tuple(compress(self.ids, kept)), self.guesses[:, kept], tuple(compress(self.paths, kept)))

    def presence(self, rate: int) -> np.ndarray:
        """(samples, sources): 1 around the times when the engine heard a source, else 0, with ramps between."""
        presence = np.ones_like(self.guesses)
        grid = np.arange(0, len(presence) + rate, rate // 4)
        for n, path in enumerate(self.paths):
            ahead = path.times - grid[:, None] / rate
            near = ((ahead > -_AFTER) & (ahead < _BEFORE)).any(1)
            near |= (grid < path.times[0] * rate) & (path.times[0] < _SETTLING)
            presence[:, n] = np.interp(np.arange(len(presence)), grid, near)
        return presence

    @property
    def _width(self) -> float:
        return max([_NARROWEST_POSE, *(_POSE_WIDTH * np.median(path.delays.std(1)) for path in self.paths)])

    @property
    def moving(self) -> bool:
        return any(len(path.centres(self._width)) > 1 for path in self.paths)

    def offshoots(self) -> set[tuple[int, int]]:
        """Pairs of ids of which the first began right beside the second, a walker: the engine may have lost step."""
        width, named = self._width, list(zip(self.ids, self.paths, strict=False))
        return {
            (new_id, old_id)
            for old_id, old in named
            if len(old.centres(width)) > 1
            for new_id, new in named
            if new.times[0] > old.times[0] and (old.at(new.times[:1]) - new.delays[0]).std() < 2 * width
        }

    def poses(self, times: np.ndarray) -> Poses:
        """For frames at `times`. The background is one more source, the last; sources with no path are still."""
        poses = Poses.still(len(times), self.guesses.shape[1] + 1)
        used = poses.numbers.shape[1]
        for n, path in enumerate(self.paths):
            centres = path.centres(self._width)
            if len(centres) > 1:
                nearest, share = path.blend(centres, times, self._width)
                poses.numbers[:, n] = np.where(nearest == 0, n, used + nearest - 1)
                poses.shares[:, n] = np.column_stack([1 - share, share])
                used += len(centres) - 1
        return poses


def first_pass(audio: Reader, settings: Settings) -> Iterator[Piece]:
    """The engine's pieces. Each new place stays a new source: voices are better compared once they are refined."""
    separator = Separator(audio.rate, audio.channels, tuning=Tuning(handover=False), **vars(settings))
    for block in chain(audio.blocks(audio.rate), [np.zeros((separator.latency, audio.channels), np.float32)]):
        yield from separator.feed(block)


def outlines(audio: Reader, settings: Settings, spans: list[tuple[int, int]]) -> Iterator[FirstPass]:
    """One for each span, from a single run of the engine."""
    pieces, held = first_pass(audio, settings), deque[Piece]()
    for start, stop in spans:
        while held and held[0].start + len(held[0].audio) < start:
            held.popleft()
        for piece in pieces:
            held.append(piece)
            if piece.start > stop:
                break
        yield FirstPass.of(held, start, stop, audio.rate, audio.channels)


def completed(outline: FirstPass, audio: np.ndarray, rate: int, count: int, seed: int) -> FirstPass:
    """An outline of at least `count` sources. The engine listens for speech; clustering can make up for it."""
    if len(outline.ids) >= count:
        return outline
    spectra = Spectra.of(audio, rate, 256, flatten=True)
    guesses = masked(spectra, cluster(spectra, count, seed=seed), "soft", images=False).sources
    return FirstPass(tuple(range(1, count + 1)), guesses, ())
