"""tracks.jsonl and turns.rttm."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rtbss.errors import InputError
from rtbss.results import Snapshot, SourceState

LONGEST_PAUSE = 0.6  # seconds, within one turn


def track_line(snapshot: Snapshot) -> str:
    sources = [
        {
            "id": int(source.id),
            "slot": int(source.slot),
            "activity": round(float(source.activity), 3),
            "azimuth": None if source.azimuth is None else round(float(source.azimuth), 1) % 360,
            "elevation": None if source.elevation is None else round(float(source.elevation), 1),
        }
        | ({} if source.name is None else {"name": source.name})
        for source in snapshot.sources
    ]
    return json.dumps({"time": round(float(snapshot.time), 4), "sources": sources}) + "\n"


def read_tracks(path: Path) -> Iterator[Snapshot]:
    """The snapshots of a tracks.jsonl. A last line that a killed run left unfinished is passed over."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            try:
                row = json.loads(line)
                yield Snapshot(row["time"], tuple(SourceState(**source) for source in row["sources"]))
            except (ValueError, KeyError, TypeError):
                if line.strip() and line.endswith("\n"):
                    raise InputError(f"line {number} of {path} is not a line of tracks") from None


class Turn(NamedTuple):
    start: float  # seconds
    stop: float
    id: int


class Turns:
    """Joins each source's active stretches into turns. A snapshot speaks for the time since the one before."""

    def __init__(self) -> None:
        self.names: dict[int, str] = {}  # the latest, by id; a name may be withdrawn
        self._open: dict[int, Turn] = {}
        self._time = 0.0

    def add(self, snapshot: Snapshot) -> list[Turn]:
        """Returns the turns that are now known to be over."""
        for source in snapshot.sources:
            if source.name is None:
                self.names.pop(source.id, None)
            else:
                self.names[source.id] = source.name
            if source.activity > 0.5:
                start = self._open[source.id].start if source.id in self._open else self._time
                self._open[source.id] = Turn(start, snapshot.time, source.id)
        self._time = snapshot.time
        over = [turn.id for turn in self._open.values() if self._time - turn.stop > LONGEST_PAUSE]
        return [self._open.pop(id) for id in over]

    def unfinished(self) -> list[Turn]:
        return list(self._open.values())

    def rttm(self, turns: Iterable[Turn], recording: str) -> str:
        return "".join(
            f"SPEAKER {_field(recording)} 1 {turn.start:.3f} {turn.stop - turn.start:.3f} <NA> <NA> "
            f"{_field(self.names.get(turn.id) or f'source{turn.id}')} <NA> <NA>\n"
            for turn in turns
        )


def read_turns(folder: Path) -> tuple[list[Turn], dict[int, str]]:
    """An output folder's turns in order of their start, and the names of the ids that have one."""
    turns = Turns()
    over = [turn for snapshot in read_tracks(folder / "tracks.jsonl") for turn in turns.add(snapshot)]
    return sorted(over + turns.unfinished()), turns.names


def _field(text: str) -> str:
    """RTTM splits its lines at any space."""
    return re.sub(r"[\s\x00-\x1f\ud800-\udfff]+", "_", text) or "_"
