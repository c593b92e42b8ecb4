"""What the live engine made of a stretch of a recording: who speaks in it, roughly what they say, and from where."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.inference.time_varying_scm import Poses
from rtbss.methods.common.masks import cluster, masked
from rtbss.methods.common.spectra import Spectra
from rtbss.methods.stream import drive
from rtbss.results import Kind, Piece, final_ids
from rtbss.settings import Settings
from rtbss.stream.separator import Separator
from rtbss.stream.tuning import Tuning
from rtbss.tracking.constants import Constants

_LATENCY_MS = 256  # of the engine: enough for its filters to look ahead, and for first words to be kept
_LAG = 0.3  # seconds by which the engine's tracks trail the truth
_SETTLING = 5.0  # seconds: a source first seen by then may have sounded from the start, and passed for noise
_BEFORE, _AFTER = 3.0, 1.5  # seconds around a sighting in which a source may sound; the engine notices late
_UNNOTICED, _LEARNING = 1.5, 0.7  # seconds before and after a first sighting in which the engine loses speech
_POSE_WIDTH = 0.16  # of the largest tdoas that the array hears: about 9 degrees
_NARROWEST_POSE = 10e-6  # seconds; tracks are not much steadier
_LEAST_SIGHTINGS = 6  # snapshots that make a pose: a second and a half of speech
_MOST_POSES = 24  # for one source


@dataclass(frozen=True, eq=False)
class Sightings:
    """A source's TDOAs (sightings, microphones) in seconds, at the `times` when it sounded."""

    times: np.ndarray
    tdoas: np.ndarray

    @property
    def arrival(self) -> tuple[float, float]:
        """From when to when the source may have sounded before the engine had a good filter for it."""
        return self.times[0] - _UNNOTICED, self.times[0] + _LEARNING

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(times, self.times, tdoas) for tdoas in self.tdoas.T])

    def centres(self, width: float) -> np.ndarray:
        """Few places that leave no well-visited one further than `width`: (poses, microphones)."""
        near = (self.tdoas[:, None] - self.tdoas).std(2) < width
        left = np.ones(len(near))
        centres: list[np.ndarray] = []
        while not centres or ((near @ left).max() >= _LEAST_SIGHTINGS and len(centres) < _MOST_POSES):
            members = near[(near @ left).argmax()] & (left > 0)
            centres.append(self.tdoas[members].mean(0))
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
    sightings: tuple[Sightings, ...]  # times count from the start of the stretch
    kinds: tuple[Kind, ...]
    merges: tuple[tuple[int, int], ...] = ()  # that have been learned since the stretch before

    @classmethod
    def of(cls, pieces: Sequence[Piece], final: Mapping[int, int], start: int, stop: int, audio: Reader) -> FirstPass:
        """The sources that sound in the engine's `pieces` from `start` to `stop`, under their `final` ids."""
        rate, channels = audio.rate, audio.channels
        rows: dict[int, list[np.ndarray]] = {}
        kinds: dict[int, Kind] = {}
        for snapshot in (snapshot for piece in pieces for snapshot in piece.snapshots):
            for source in snapshot.renumbered(final).sources:
                if source.active and source.mixing and snapshot.time > start / rate:
                    row = np.zeros(1 + channels)  # the time, then the tdoas; a channel may be left out for a while
                    row[0] = snapshot.time - _LAG - start / rate
                    row[list(snapshot.microphones)] = np.subtract(source.mixing.delays, np.mean(source.mixing.delays))
                    rows.setdefault(source.id, []).append(row)
                    kinds[source.id] = source.kind
        ids = sorted(rows)
        guesses = np.zeros((len(ids), stop - start), np.float32).T
        for piece in pieces:
            first, last = max(start, piece.start), min(stop, piece.start + len(piece.audio))
            for slot, id in enumerate(final.get(id, id) for id in piece.ids):
                if id in rows and first < last:
                    part = piece.audio[first - piece.start : last - piece.start, slot]
                    guesses[first - start : last - start, ids.index(id)] += part
        tables = [np.array(rows[id]) for id in ids]
        sightings = tuple(Sightings(table[:, 0], table[:, 1:]) for table in tables)
        return cls(tuple(ids), guesses, sightings, tuple(kinds[id] for id in ids))

    def keeping(self, kept: np.ndarray) -> FirstPass:
        """With only the sources for which `kept` is true."""
        ids, sightings = tuple(compress(self.ids, kept)), tuple(compress(self.sightings, kept))
        kinds = tuple(compress(self.kinds, kept))
        return FirstPass(ids, self.guesses[:, kept], sightings, kinds, self.merges)

    def presence(self, times: np.ndarray) -> np.ndarray:
        """(times, sources): 1 around the times when the engine heard a source, else 0, with ramps between."""
        presence = np.ones((len(times), len(self.ids)), np.float32)
        grid = np.arange(0, times[-1] + 1, 0.25)
        for n, seen in enumerate(self.sightings):
            ahead = seen.times - grid[:, None]
            near = ((ahead > -_AFTER) & (ahead < _BEFORE)).any(1)
            near |= (grid < seen.times[0]) & (seen.times[0] < _SETTLING)
            presence[:, n] = np.interp(times, grid, near)
        return presence

    @property
    def _width(self) -> float:
        return max([_NARROWEST_POSE, *(_POSE_WIDTH * np.median(seen.tdoas.std(1)) for seen in self.sightings)])

    @property
    def moving(self) -> bool:
        return any(len(seen.centres(self._width)) > 1 for seen in self.sightings)

    def poses(self, times: np.ndarray) -> Poses:
        """For frames at `times`. The background is one more source, the last; sources with no sightings are still."""
        poses = Poses.still(len(times), self.guesses.shape[1] + 1)
        used = poses.numbers.shape[1]
        for n, seen in enumerate(self.sightings):
            centres = seen.centres(self._width)
            if len(centres) > 1:
                nearest, share = seen.blend(centres, times, self._width)
                poses.numbers[:, n] = np.where(nearest == 0, n, used + nearest - 1)
                poses.shares[:, n] = np.column_stack([1 - share, share])
                used += len(centres) - 1
        return poses


def first_passes(audio: Reader, settings: Settings, spans: list[tuple[int, int]]) -> Iterator[FirstPass]:
    """One for each span, from a single run of the engine.

    Its tracker merges only sure pairs on the way. The rest are decided at the end, on all the evidence.
    """
    # The runner has already judged the channels.
    own = replace(settings, microphones=tuple(range(1, audio.channels + 1)), latency_ms=_LATENCY_MS)
    tuning = Tuning(Constants(nearer_seconds=np.inf))  # every guess is wanted at the first microphone
    separator = Separator(
        audio.rate, audio.channels, tuning=tuning, **replace(own, images=False, linear=False).keywords()
    )
    pieces, held, merges = drive(separator, audio), deque[Piece](), list[tuple[int, int]]()
    for start, stop in spans:
        while held and held[0].stop < start:
            held.popleft()
        known = len(merges)
        for piece in pieces:
            held.append(piece)
            merges += [merge for snapshot in piece.snapshots for merge in snapshot.merges]
            if piece.start > stop:
                break
        yield replace(FirstPass.of(held, final_ids(merges), start, stop, audio), merges=tuple(merges[known:]))


def with_missing_sources(first: FirstPass, audio: np.ndarray, rate: int, count: int, seed: int) -> FirstPass:
    """A first pass of at least `count` sources. The engine listens for speech; clustering can make up for it."""
    if len(first.ids) >= count:
        return first
    spectra = Spectra.of(audio, rate, 256, flatten=True)
    guesses = masked(spectra, cluster(spectra, count, seed=seed), "soft", images=False).sources
    kind: Kind = "speech"  # the user has said that these are their sources
    return FirstPass(tuple(range(1, count + 1)), guesses, (), (kind,) * count)
