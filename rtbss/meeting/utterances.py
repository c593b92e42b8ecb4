"""Cuts the live engine's output into utterances, as it comes.

Snapshots say who speaks, but only four times a second. So a start is heard in the output itself, as soon as it has
carried much of the microphone's sound for a syllable; failing that, the next snapshot tells. An utterance ends as a
turn does. What is found depends on the samples alone, and not on how they were cut into pieces.
"""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rtbss.io.tracks import LONGEST_PAUSE
from rtbss.results import Piece, Snapshot, SourceState, final_ids

FRAME_SECONDS = 0.02
ONSET_SECONDS = 0.06  # of loud frames in a row
OWN_SHARE = 0.3  # of the microphone's power, that a loud frame of an output has
OVER_FLOOR_DB = 6.0  # and by which it exceeds the microphone's floor
UNDER_LEVEL_DB = 15.0  # and within which it is of that person's usual level
FLOOR_SECONDS, LEVEL_SECONDS = 3.0, 3.0
LOOK_BACK_SECONDS = 1.5  # the furthest that a first sound is sought before the engine noticed it
LOOK_BACK_GAP_SECONDS = 0.2
MARGIN_SECONDS = 0.25  # of audio, before the start and after the end
LONG_SECONDS, LONGEST_SECONDS = 24.0, 29.0  # then it ends at the next soft frame, and at the latest; Whisper hears 30
EMPHASIS_HERTZ = 150.0  # rumble and DC below this count for little


@dataclass(frozen=True)
class Start:
    id: int
    time: float  # seconds of input
    azimuth: float | None
    name: str | None

    def as_json(self) -> dict[str, Any]:
        return {"type": "start", "id": self.id, "time": round(self.time, 3), **_who(self.azimuth, self.name)}


@dataclass(frozen=True, eq=False)
class Utterance:
    """What one person said between two pauses."""

    id: int
    start: float  # seconds of input
    end: float
    azimuth: float | None  # degrees, at its end
    elevation: float | None
    name: str | None
    audio: np.ndarray = field(repr=False)  # (samples,) float32, from just before `start` to just after `end`
    rate: int
    audio_start: float  # the second of input that audio[0] belongs to
    text: str | None = None  # with captions

    def as_json(self) -> dict[str, Any]:
        times = {"start": round(self.start, 3), "time": round(self.end, 3)}
        return {"type": "end", "id": self.id, **times, **_who(self.azimuth, self.name)}


@dataclass(frozen=True)
class Merge:
    id: int
    into: int
    time: float

    def as_json(self) -> dict[str, Any]:
        return {"type": "merge", "id": self.id, "into": self.into, "time": round(self.time, 3)}


Event = Start | Utterance | Merge


class _Frame(NamedTuple):
    samples: np.ndarray
    is_loud: bool


@dataclass
class _Talker:
    frames: deque[_Frame]  # up to now: the look-back, or all of an open utterance
    state: SourceState | None = None
    level: float = 0.0  # the usual power of its loud frames
    start: float | None = None  # of the open utterance
    end: float = 0.0  # of its last sign of speech


class UtteranceFinder:
    def __init__(self, rate: int) -> None:
        self._rate, self._size = rate, round(FRAME_SECONDS * rate)
        self._seconds = self._size / rate
        self._kept = self._count(LOOK_BACK_SECONDS + 2 * MARGIN_SECONDS)
        self._emphasis = np.exp(-2 * np.pi * EMPHASIS_HERTZ / rate)
        self._talkers: dict[int, _Talker] = {}
        # A newcomer's first sounds come before they have an output, and lie in what no output took.
        self._residual: deque[_Frame] = deque(maxlen=self._kept)
        self._powers: deque[float] = deque(maxlen=self._count(FLOOR_SECONDS))  # the microphone's
        self._snapshots: deque[Snapshot] = deque()  # they run ahead of the audio by the engine's delay
        self._snapshot_time = 0.0
        self._final: dict[int, int] = {}  # retired id: the one that remains
        self._position = 0  # the next sample
        self._filled = 0  # of the frame that is being gathered
        self._reference = np.zeros(self._size, np.float32)
        self._outputs: dict[int, np.ndarray] = {}

    def feed(self, piece: Piece) -> list[Event]:
        """Pieces come in order. After a gap, the utterances that were open are over."""
        events: list[Event] = []
        at = min(max(self._position - piece.start, 0), len(piece.audio))
        if piece.start > self._position and len(piece.audio):
            events += self.finish()
            self._position = piece.start
            self._snapshot_time = self._now
        self._snapshots += piece.snapshots
        while at < len(piece.audio):
            count = min(self._size - self._filled, len(piece.audio) - at)
            place = slice(self._filled, self._filled + count)
            self._reference[place] = piece.reference[at : at + count]
            for slot, id in enumerate(piece.ids):
                if id:
                    self._frame_of(self._final.get(id, id))[place] += piece.audio[at : at + count, slot]
            at, self._filled, self._position = at + count, self._filled + count, self._position + count
            if self._filled == self._size:
                events += self._take_frame()
        return events

    def finish(self) -> list[Event]:
        """End what is open."""
        self._position -= self._filled
        events: list[Event] = []
        while self._snapshots:
            events += self._take_snapshot(self._snapshots.popleft())
        events += [self._close(id) for id, talker in self._talkers.items() if talker.start is not None]
        self._talkers, self._outputs, self._filled = {}, {}, 0
        self._residual.clear()
        return events

    @property
    def _now(self) -> float:
        return self._position / self._rate

    def _count(self, seconds: float) -> int:
        return round(seconds / self._seconds)

    def _frame_of(self, id: int) -> np.ndarray:
        if id not in self._outputs:
            frame = np.zeros(self._size, np.float32)
            if id not in self._talkers:
                frame[: self._filled] = (self._reference - sum(self._outputs.values()))[: self._filled]
            self._outputs[id] = frame
        return self._outputs[id]

    def _power(self, samples: np.ndarray) -> float:
        emphasised = samples[1:] - self._emphasis * samples[:-1]
        return float(emphasised @ emphasised)

    def _take_frame(self) -> list[Event]:
        outputs, self._outputs, self._filled = self._outputs, {}, 0
        self._powers.append(heard := self._power(self._reference))
        least = max(OWN_SHARE * heard, 10 ** (OVER_FLOOR_DB / 10) * min(self._powers), 1e-20)
        events: list[Event] = []
        for id in outputs.keys() - self._talkers.keys():
            self._talker(id)
        for id, talker in self._talkers.items():
            samples = outputs[id] if id in outputs else np.zeros(self._size, np.float32)
            power = self._power(samples)
            is_loud = power > max(least, talker.level * 10 ** (-UNDER_LEVEL_DB / 10))
            talker.frames.append(_Frame(samples, is_loud))
            if talker.start is not None:
                talker.level += is_loud * (power - talker.level) * self._seconds / LEVEL_SECONDS
                if self._now - talker.start > (LONGEST_SECONDS if is_loud else LONG_SECONDS):
                    events += self._cut(id)
                continue
            while len(talker.frames) > self._kept:
                talker.frames.popleft()
            onset = self._count(ONSET_SECONDS)
            if is_loud and sum(frame.is_loud for frame in islice(reversed(talker.frames), onset)) == onset:
                events += self._open(id, self._now - onset * self._seconds, self._now)
        residual = self._reference - sum(outputs.values())
        self._residual.append(_Frame(residual, self._power(residual) > least))
        while self._snapshots and self._snapshots[0].time <= self._now:
            events += self._take_snapshot(self._snapshots.popleft())
        return events

    def _talker(self, id: int) -> _Talker:
        if id not in self._talkers:
            self._talkers[id] = _Talker(deque(self._residual))
        return self._talkers[id]

    def _take_snapshot(self, snapshot: Snapshot) -> list[Event]:
        events: list[Event] = []
        since, self._snapshot_time = self._snapshot_time, snapshot.time
        time = min(snapshot.time, self._now)
        for id, into in snapshot.merges:
            events += self._merge(id, into, time)
        for state in snapshot.sources:
            talker = self._talker(state.id)
            talker.state = state
            if state.active and talker.start is not None:
                talker.end = time
            elif state.active and since < time:
                events += self._open(state.id, since, time)
        listed = {state.id for state in snapshot.sources}
        for id, talker in list(self._talkers.items()):
            if talker.start is not None and time - talker.end > LONGEST_PAUSE:
                events.append(self._close(id))
            if talker.start is None and talker.state and id not in listed:
                del self._talkers[id]
        return events

    def _merge(self, id: int, into: int, time: float) -> list[Event]:
        """An open utterance goes on under the id that remains, unless that has one of its own."""
        events: list[Event] = []
        if (talker := self._talkers.get(id)) and talker.start is not None:
            if (survivor := self._talker(into)).start is None:
                # The engine changed outputs a little before the snapshot that says so.
                shared = min(len(survivor.frames), len(talker.frames), self._count(MARGIN_SECONDS) + 1)
                for back in range(1, shared + 1):
                    if not talker.frames[-back].samples.any():
                        talker.frames[-back] = survivor.frames[-back]
                self._talkers[into] = talker
            else:
                events.append(self._close(id))
        self._talkers.pop(id, None)
        self._final = final_ids([*self._final.items(), (id, into)])
        return [*events, Merge(id, into, time)]

    def _open(self, id: int, start: float, end: float) -> list[Event]:
        """`start` moves back to the first of the loud frames that lead up to it."""
        talker = self._talkers[id]
        if talker.state and talker.state.kind != "speech":
            return []
        for back, frame in enumerate(islice(reversed(talker.frames), self._count(LOOK_BACK_SECONDS)), 1):
            time = self._now - back * self._seconds
            if start - time > LOOK_BACK_GAP_SECONDS:
                break
            if frame.is_loud:
                start = min(start, time)
        return [self._begin(id, max(start, talker.end), end)]

    def _begin(self, id: int, start: float, end: float) -> Start:
        talker = self._talkers[id]
        talker.start, talker.end = start, max(start, end)
        state = talker.state or SourceState(id, 0, 0.0)
        return Start(id, start, state.azimuth, state.name)

    def _cut(self, id: int) -> list[Event]:
        """One utterance ends and the next begins, unless the person has stopped anyway."""
        talker = self._talkers[id]
        if talker.end < self._snapshot_time and self._now - (talker.start or 0) < LONGEST_SECONDS:
            return []
        talker.end = self._now
        return [self._close(id, margin=0), self._begin(id, self._now, self._now)]

    def _close(self, id: int, margin: float = MARGIN_SECONDS) -> Utterance:
        talker = self._talkers[id]
        assert talker.start is not None
        start, talker.start = talker.start, None
        audio = np.concatenate([np.empty(0, np.float32), *(frame.samples for frame in talker.frames)])
        origin = self._position - len(audio)
        first = max(round((start - MARGIN_SECONDS) * self._rate) - origin, 0)
        audio = audio[first : round((talker.end + margin) * self._rate) - origin]
        if not margin:  # or the next would begin with this one's last syllable
            talker.frames.clear()
        state = talker.state or SourceState(id, 0, 0.0)
        where = state.azimuth, state.elevation, state.name
        return Utterance(id, start, talker.end, *where, audio, self._rate, (origin + first) / self._rate)


def _who(azimuth: float | None, name: str | None) -> dict[str, Any]:
    return {"azimuth": None if azimuth is None else round(float(azimuth), 1) % 360, "name": name}
