"""Names in a recording, and whom they fit when it is separated again.

An id means something only to the run that gave it. So beside each name a recording keeps how loud that person's output
was from moment to moment, and the name goes to whichever new output is as loud at the same moments.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rtbss.io.recording import MANIFEST, Event
from rtbss.results import Piece, final_ids
from rtbss.text import read_json

if TYPE_CHECKING:
    from rtbss.meeting.folder import Meeting

STEP_SECONDS = 0.1  # of the levels in a recording
PARTS = 4  # of a step: two runs' steps need not begin together
HISTORY_SECONDS = 300.0  # how long after someone last spoke they can still be named
BATCH_SECONDS = 1.0
CATCH_UP_SECONDS = 20.0  # of that past in one event, so that the audio never waits long
OWN_SHARE = 0.2  # of the microphone's power: a softer step may be a leak, and is not kept
LIKENESS = 0.6  # the least overlap of two outputs' amplitudes: one person gives 0.7 to 1, two at once about 0.4
ENOUGH_SECONDS = 1.0  # of levels, to judge by
SAME_DIRECTION_DEGREES = 25.0
RIVAL_SHARE = 0.8  # of the best fit, at which another source is as likely
_MICROPHONE = 0


class LevelHistory:
    """The power of each output, and of the microphone, over the last minutes."""

    def __init__(self, rate: int, start: float = 0.0) -> None:
        self._rate, self._part = rate, STEP_SECONDS / PARTS * rate
        self._parts: deque[dict[int, float]] = deque(maxlen=round(HISTORY_SECONDS / STEP_SECONDS * PARTS))
        self._count = int(start * rate / self._part)  # parts since time 0; the last is still growing
        self._waiting: list[Piece] = []
        self.merges: list[tuple[int, int]] = []
        self.time = start  # seconds, up to which there are levels

    def feed(self, piece: Piece) -> None:
        self.merges += [pair for snapshot in piece.snapshots for pair in snapshot.merges]
        if len(piece.audio):
            self._waiting.append(piece)
            self.time = piece.stop / self._rate
            if piece.stop - self._waiting[0].start >= BATCH_SECONDS * self._rate:
                self._measure()

    def amplitudes(self, start: float, steps: int) -> dict[int, np.ndarray]:
        """By id, (steps,) from `start` seconds on. Merged ids count as one, and what is not kept as silence."""
        self._measure()
        first = round(start * self._rate / self._part) - (self._count - len(self._parts))
        energies: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(steps))
        final = final_ids(self.merges)
        for number, part in enumerate(
            islice(self._parts, max(first, 0), max(first + steps * PARTS, 0)), max(-first, 0)
        ):
            for id, energy in part.items():
                energies[final.get(id, id)][number // PARTS] += energy
        return {id: np.sqrt(energy / (STEP_SECONDS * self._rate)) for id, energy in energies.items()}

    def _measure(self) -> None:
        pieces, self._waiting = self._waiting, []
        for ids, run in groupby(pieces, lambda piece: piece.ids):
            same = list(run)
            slots = [slot for slot, id in enumerate(ids) if id]
            audio = np.concatenate([piece.audio for piece in same])[:, slots]
            block = np.column_stack([audio, np.concatenate([piece.reference for piece in same])])
            numbers = ((same[0].start + np.arange(len(block))) / self._part).astype(int)
            edges = np.flatnonzero(np.diff(numbers, prepend=-1))
            means = np.add.reduceat(block, edges) / np.diff(edges, append=len(block))[:, None]
            energies = np.add.reduceat(np.square(block - means[numbers - numbers[0]]), edges)  # without any DC
            for number, row in zip(numbers[edges].tolist(), energies.tolist(), strict=True):
                while self._count <= number:
                    self._parts.append({})
                    self._count += 1
                for id, energy in zip([*(ids[slot] for slot in slots), _MICROPHONE], row, strict=True):
                    if self._parts:
                        self._parts[-1][id] = self._parts[-1].get(id, 0.0) + energy


class NameLog:
    """Makes the `name` and `levels` events of a recording that begins at `start` seconds of the session."""

    def __init__(self, rate: int, start: float) -> None:
        self._history, self._start = LevelHistory(rate, start), start
        self._names: dict[int, str] = {}  # as the recording has them
        self._logged: dict[int, int] = {}  # by id: the steps of the recording that have been dealt with

    def feed(self, piece: Piece) -> None:
        self._history.feed(piece)

    def noted(self, id: int, name: str) -> None:
        """The recording has got this name by another way."""
        self._names[id] = name

    def events(self, names: Mapping[int, str]) -> list[Event]:
        """What the recording lacks, given the names as they now are."""
        events: list[Event] = []
        now = int((self._history.time - self._start) / STEP_SECONDS)
        for id in sorted(names.keys() | self._names.keys()):
            if names.get(id, "") != self._names.get(id, ""):
                self._names[id] = names.get(id, "")
                events.append({"type": "name", "source": id, "name": names.get(id) or None})
            first = max(self._logged.get(id, 0), now - round(HISTORY_SECONDS / STEP_SECONDS))
            if names.get(id) and (now - first) * STEP_SECONDS >= BATCH_SECONDS:
                self._logged[id] = min(now, first + round(CATCH_UP_SECONDS / STEP_SECONDS))
                events += self._levels(id, first, self._logged[id])
        return events

    def _levels(self, id: int, first: int, last: int) -> list[Event]:
        amplitudes = self._history.amplitudes(self._start + first * STEP_SECONDS, last - first)
        if id not in amplitudes or not (kept := amplitudes[id] ** 2 > OWN_SHARE * amplitudes[_MICROPHONE] ** 2).any():
            return []
        db = [round(20 * np.log10(value)) if keep else None for value, keep in zip(amplitudes[id], kept, strict=True)]
        return [{"type": "levels", "source": id, "start": round(first * STEP_SECONDS, 1), "db": db}]


class NameMatcher:
    """Puts the names of a recording's `events` on another run's outputs, from what that has put out so far.

    With `same_ids`, the run is expected to give the recording's ids, and a name goes by its id until levels say more.
    """

    def __init__(self, events: Iterable[Event], rate: int, same_ids: bool) -> None:
        self._history, self._same_ids = LevelHistory(rate), same_ids
        self._namings: list[tuple[int, int, str]] = []  # the sample, the recording's id, the name
        self._levels: dict[int, dict[int, float]] = defaultdict(dict)  # by the recording's id and the step: amplitude
        for event in events:
            match event:
                case {"type": "name", "source": int(id), "name": name}:
                    self._namings.append((event["sample"], id, str(name or "")))
                case {"type": "levels", "source": int(id), "start": int(start) | float(start), "db": list(levels)}:
                    steps = enumerate(levels, round(start / STEP_SECONDS) if abs(start) < 1e9 else 0)
                    self._levels[id] |= {n: 10 ** (db / 20) for n, db in steps if type(db) is int and abs(db) < 999}
        self._offset, self._next = 0.0, 0  # the run's time less the recording's; the recording's next step to compare
        self._steps: dict[int, int] = defaultdict(int)  # compared so far, by the recording's id
        self._totals: dict[int, float] = defaultdict(float)  # of their amplitudes
        self._common: dict[tuple[int, int], float] = defaultdict(float)  # by both ids: the sum of the lesser amplitudes
        self._theirs: dict[tuple[int, int], float] = defaultdict(float)  # and of the run's own
        self._matches: dict[int, tuple[float, int]] = {}  # by the recording's id: the likeness, and the run's id

    @property
    def has_names(self) -> bool:
        return any(name for _, _, name in self._namings)

    @property
    def has_levels(self) -> bool:
        return any(self._levels.values())

    def locate(self, time: float, position: float) -> None:
        """At `time` seconds of the run, the input is at `position` in the recording. A seek changes their distance."""
        if abs(time - position - self._offset) > 1e-3:
            self._offset, self._next, self._same_ids = time - position, int(position / STEP_SECONDS) + 1, False

    def feed(self, piece: Piece) -> None:
        self._history.feed(piece)
        if (self._history.time - self._offset) - self._next * STEP_SECONDS >= BATCH_SECONDS:
            self.compare()

    def compare(self) -> None:
        """Take in all that has been fed."""
        first = self._next
        self._next = max(first, int((self._history.time - self._offset) / STEP_SECONDS))
        outputs = self._history.amplitudes(self._offset + first * STEP_SECONDS, self._next - first)
        outputs.pop(_MICROPHONE, None)
        for old, levels in self._levels.items():
            if steps := [step for step in range(first, self._next) if step in levels]:
                recorded = np.array([levels[step] for step in steps])
                self._steps[old] += len(steps)
                self._totals[old] += recorded.sum()
                for new, amplitudes in outputs.items():
                    theirs = amplitudes[np.array(steps) - first]
                    self._common[old, new] += np.minimum(recorded, theirs).sum()
                    self._theirs[old, new] += theirs.sum()
        for id, into in final_ids(self._history.merges).items():
            for sums in (self._common, self._theirs):
                for old in self._levels:
                    sums[old, into] += sums.pop((old, id), 0.0)
        self._matches = {}
        for (old, new), common in self._common.items():
            if common and self._steps[old] * STEP_SECONDS >= ENOUGH_SECONDS:
                common = min(common, self._totals[old])
                likeness = common / (self._totals[old] + self._theirs[old, new] - common)
                self._matches[old] = max(self._matches.get(old, (0.0, 0)), (likeness, new))

    def names(self, sample: float = np.inf) -> dict[int, str]:
        """By the run's ids, as they were at this sample of the recording. Where two fit one output, the better wins."""
        final, claims = final_ids(self._history.merges), []
        for old, name in {id: name for at, id, name in self._namings if at <= sample}.items():
            if self._steps[old] * STEP_SECONDS >= ENOUGH_SECONDS:
                likeness, new = self._matches.get(old, (0.0, 0))
            else:
                likeness, new = LIKENESS * self._same_ids, old
            if name and likeness >= LIKENESS:
                claims.append((likeness, new not in final, final.get(new, new), name))
        return {new: name for _, _, new, name in sorted(claims)}

    def lost(self) -> list[str]:
        """The names that fit no output."""
        return sorted({*{id: name for _, id, name in self._namings}.values()} - {"", *self.names().values()})


def began_with_session(recording: Path) -> bool:
    """Only then does the live engine give the recording's ids again."""
    return bool(read_json(recording / MANIFEST).get("from_start", True))


def names_by_turns(meeting: Meeting, heard: Iterable[tuple[str, float, float, float | None]]) -> dict[int, str]:
    """By id, for when only turns are known: each is a name, its start and stop in the folder's audio, and an azimuth.

    A name goes to the one source that speaks through most of its turns, from the same direction. If two do, to neither.
    """
    steps = round(meeting.seconds / STEP_SECONDS) + 1
    ids = list(meeting.sources)
    speaks, azimuths = np.zeros((len(ids), steps), bool), np.full((len(ids), steps), np.nan)
    for start, stop, id in meeting.turns:
        speaks[ids.index(id), round(start / STEP_SECONDS) : round(stop / STEP_SECONDS)] = True
    for before, snapshot in pairwise(meeting.tracks):
        for state in snapshot.sources:
            if state.id in meeting.sources and state.azimuth is not None:
                span = slice(round(before.time / STEP_SECONDS), round(snapshot.time / STEP_SECONDS))
                azimuths[ids.index(state.id), span] = state.azimuth
    fits: dict[str, list[np.ndarray]] = defaultdict(list)
    for name, start, stop, azimuth in heard:
        span = slice(max(round(start / STEP_SECONDS), 0), max(round(stop / STEP_SECONDS), 0))
        off = abs((azimuths[:, span] - (np.nan if azimuth is None else azimuth) + 180) % 360 - 180)
        fits[name].append(speaks[:, span] & ~(off > SAME_DIRECTION_DEGREES))
    claims = []
    for name, parts in fits.items():
        if (fit := np.hstack(parts)).size:
            *_, second, best = sorted([(0.0, 0), *zip(fit.mean(1), ids, strict=True)])
            if best[0] >= LIKENESS and second[0] < RIVAL_SHARE * best[0]:
                claims.append((*best, name))
    return {id: name for _, id, name in sorted(claims)}
