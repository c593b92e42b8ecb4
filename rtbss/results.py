"""What the engine and the methods return. Plain data, which loads without numba."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

Kind = Literal["speech", "sound"]


@dataclass(frozen=True)
class Mixing:
    """A source's path to each microphone in use, relative to the first, as the Gaussian process predicts it."""

    gains: tuple[float, ...]  # dB
    gain_deviations: tuple[float, ...]  # dB, one standard deviation
    delays: tuple[float, ...]  # seconds; positive where the sound arrives later
    delay_deviations: tuple[float, ...]  # seconds


@dataclass(frozen=True)
class SourceState:
    """One source at one moment."""

    id: int  # from 1, never reused
    slot: int  # the output channel that it holds, from 1
    activity: float  # the probability that it sounds now
    azimuth: float | None = None  # degrees anticlockwise from +x
    elevation: float | None = None  # degrees above the x-y plane
    relevance: float = 0.0  # the ARD gain, as a share of all classes' gains: 0 to 1
    mixing: Mixing | None = None
    name: str | None = None  # set by recognition, never by the engine
    kind: Kind = "speech"
    closeness: float = 0.0  # the probability that it is within about a metre of the array
    microphone: int | None = None  # the channel, from 1, at which its output is heard; None for the first in use

    @property
    def active(self) -> bool:
        """Whether it sounds now."""
        return self.activity > 0.5


def _as_one(first: SourceState, second: SourceState) -> SourceState:
    """Two states of one person. The more active one has the direction."""
    leading, other = (first, second) if first.activity >= second.activity else (second, first)
    return replace(leading, name=first.name or second.name, kind="speech" if other.kind == "speech" else leading.kind)


@dataclass(frozen=True, eq=False)
class Detail:
    """The spectral picture of one segment, on evenly spaced bands."""

    frequencies: np.ndarray  # (bands,) Hz
    frame_seconds: float  # the time between frames; the last one ends at the snapshot's time
    spectrum: np.ndarray  # (frames, bands) dB full scale, at the first microphone
    masks: np.ndarray  # (frames, slots + 1, bands) class posteriors; the last class is the background
    responses: np.ndarray  # (slots, microphones, bands) complex, relative to the first microphone; 0 if unused


@dataclass(frozen=True)
class Snapshot:
    """The engine's state after a segment. There are at least four a second."""

    time: float  # seconds of input
    sources: tuple[SourceState, ...]  # every source that holds a slot, sounding or not
    microphones: tuple[int, ...] = ()  # the channels in use, from 1
    left_out: dict[int, str] = field(default_factory=dict)  # channel, from 1: the reason
    warnings: tuple[str, ...] = ()  # lines for the user that arose in this segment
    detail: Detail | None = field(default=None, compare=False)
    merges: tuple[tuple[int, int], ...] = ()  # (id, into): the two were one person all along, and `id` is now retired

    def renumbered(self, ids: Mapping[int, int]) -> Snapshot:
        """With `ids` {old: new} applied. Sources that get one id become one, and those that get 0 are dropped."""
        sources: dict[int, SourceState] = {}
        # One that keeps its id comes first, so that its name stands.
        for source in sorted(self.sources, key=lambda source: ids.get(source.id, source.id) != source.id):
            if id := ids.get(source.id, source.id):
                source = source if id == source.id else replace(source, id=id)
                sources[id] = _as_one(sources[id], source) if id in sources else source
        order = dict.fromkeys(ids.get(source.id, source.id) for source in self.sources)
        pairs = ((ids.get(id, id), ids.get(into, into)) for id, into in self.merges)
        merges = tuple((id, into) for id, into in pairs if id and into and id != into)
        return replace(self, sources=tuple(sources[id] for id in order if id), merges=merges)


def final_ids(merges: Iterable[tuple[int, int]]) -> dict[int, int]:
    """{retired id: the id that its source has in the end}, from `merges` in the order in which they came."""
    final: dict[int, int] = {}
    for id, into in merges:
        id, into = final.get(id, id), final.get(into, into)
        if id != into:
            final = {old: into if new == id else new for old, new in final.items()} | {id: into}
    return final


class ReferenceMicrophones:
    """Tallies at which microphone each source is heard. That can change, as when the first one dies."""

    def __init__(self, snapshots: Iterable[Snapshot] = ()) -> None:
        self._tally: Counter[tuple[int, int]] = Counter()
        for snapshot in snapshots:
            self.add(snapshot)

    def add(self, snapshot: Snapshot) -> None:
        first = snapshot.microphones[0] if snapshot.microphones else 1
        for source in snapshot.sources:
            self._tally[source.id, source.microphone or first] += 1 + round(100 * source.activity)

    def usual(self) -> dict[int, int]:
        """{id: the channel, from 1, at which most of its sound was heard}"""
        return dict(pair for pair, _ in reversed(self._tally.most_common()))


@dataclass(frozen=True, eq=False)
class Piece:
    """A stretch of output during which each slot keeps its source."""

    start: int  # the input sample that audio[0] belongs to; negative while the delay line fills
    ids: tuple[int, ...]  # the source on each slot; 0 where there is none
    audio: np.ndarray  # (samples, slots) float32
    reference: np.ndarray  # (samples,) what `audio` and the residual add up to; from the engine, the first microphone
    images: np.ndarray | None = None  # (samples, slots, microphones), if asked for
    snapshots: tuple[Snapshot, ...] = ()  # those that fell due since the last piece

    @property
    def stop(self) -> int:
        return self.start + len(self.audio)

    def cut(self, start: int, stop: int) -> Piece:
        """What it has of the input samples from `start` to `stop`, which may be none. It keeps every snapshot."""
        if start <= self.start and self.stop <= stop:
            return self
        part = slice(max(start - self.start, 0), max(stop - self.start, 0))
        images = None if self.images is None else self.images[part]
        first = max(start, min(self.start, stop))
        return Piece(first, self.ids, self.audio[part], self.reference[part], images, self.snapshots)


@dataclass(frozen=True, eq=False)
class Separation:
    """The sources of one recording, as long as it and aligned with it. Column n is the source with id n + 1."""

    sources: np.ndarray  # (samples, found) float32, each as its one of `microphones` hears it
    images: np.ndarray | None = None  # (samples, found, microphones), if asked for
    tracks: tuple[Snapshot, ...] = ()  # activity and direction over time
    notes: tuple[str, ...] = ()  # lines for the user: what was chosen, assumed or left out
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # a method's own estimates, by name

    @property
    def microphones(self) -> tuple[int, ...]:
        """The channel, from 1, at which each source is heard: the first in use, unless that barely hears it."""
        usual = ReferenceMicrophones(self.tracks).usual()
        return tuple(usual.get(id, 1) for id in range(1, self.sources.shape[1] + 1))
