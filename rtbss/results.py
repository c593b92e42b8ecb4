"""What the engine and the methods return. Plain data, which loads without numba."""

from dataclasses import dataclass, field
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


@dataclass(frozen=True, eq=False)
class Piece:
    """A stretch of output during which each slot keeps its source."""

    start: int  # the input sample that audio[0] belongs to; negative while the delay line fills
    ids: tuple[int, ...]  # the source on each slot; 0 where there is none
    audio: np.ndarray  # (samples, slots) float32
    reference: np.ndarray  # (samples,) the first microphone, aligned with `audio`
    images: np.ndarray | None = None  # (samples, slots, microphones), if asked for
    snapshots: tuple[Snapshot, ...] = ()  # those that fell due since the last piece


@dataclass(frozen=True, eq=False)
class Separation:
    """The sources of one recording, as long as it and aligned with it. Column n is the source with id n + 1."""

    sources: np.ndarray  # (samples, found) float32, as the first microphone hears them
    images: np.ndarray | None = None  # (samples, found, microphones), if asked for
    tracks: tuple[Snapshot, ...] = ()  # activity and direction over time
    notes: tuple[str, ...] = ()  # lines for the user: what was chosen, assumed or left out
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # a method's own estimates, by name
