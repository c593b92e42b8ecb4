"""tracks.jsonl and turns.rttm."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rtbss.errors import InputError
from rtbss.limits import MAX_TURNS_BYTES
from rtbss.results import Snapshot, SourceState, final_ids
from rtbss.rewriting import replacing
from rtbss.text import read_text

TRACKS, TURNS = "tracks.jsonl", "turns.rttm"
LONGEST_PAUSE = 0.6  # seconds, within one turn


def track_line(snapshot: Snapshot) -> str:
    sources = [
        {
            "id": int(source.id),
            "slot": int(source.slot),
            "kind": source.kind,
            "activity": round(float(source.activity), 3),
            "azimuth": None if source.azimuth is None else round(float(source.azimuth), 1) % 360,
            "elevation": None if source.elevation is None else round(float(source.elevation), 1),
        }
        | ({} if source.name is None else {"name": source.name})
        for source in snapshot.sources
    ]
    merges = {"merges": [[int(id), int(into)] for id, into in snapshot.merges]} if snapshot.merges else {}
    return json.dumps({"time": round(float(snapshot.time), 4), "sources": sources} | merges) + "\n"


def read_tracks(path: Path) -> Iterator[Snapshot]:
    """The snapshots of a tracks.jsonl. A last line that a killed run left unfinished is passed over."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            try:
                row = json.loads(line)
                sources = tuple(SourceState(**source) for source in row["sources"])
                yield Snapshot(row["time"], sources, merges=tuple((id, into) for id, into in row.get("merges", ())))
            except ValueError, KeyError, TypeError:
                if line.strip() and line.endswith("\n"):
                    raise InputError(f"line {number} of {path} is not a line of tracks") from None


def rewrite_tracks(path: Path, change: Callable[[Snapshot], Snapshot]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(track_line(change(snapshot)) for snapshot in read_tracks(path))


class Turn(NamedTuple):
    start: float  # seconds
    stop: float
    id: int


class Turns:
    """Joins each talker's active stretches into turns. A snapshot speaks for the time since the one before."""

    def __init__(self, snapshots: Iterable[Snapshot] = ()) -> None:
        self.names: dict[int, str] = {}  # the latest, by id; a name may be withdrawn
        self.merges: list[tuple[int, int]] = []
        self._open: dict[int, Turn] = {}
        self._over: list[Turn] = []
        self._time = 0.0
        for snapshot in snapshots:
            self.add(snapshot)

    def add(self, snapshot: Snapshot) -> list[Turn]:
        """Returns the turns that are now known to be over."""
        self.merges += snapshot.merges
        for source in snapshot.sources:
            if source.name is None:
                self.names.pop(source.id, None)
            else:
                self.names[source.id] = source.name
            if source.active and source.kind == "speech":
                start = self._open[source.id].start if source.id in self._open else self._time
                self._open[source.id] = Turn(start, snapshot.time, source.id)
        self._time = snapshot.time
        over = [self._open.pop(id) for id, turn in list(self._open.items()) if self._time - turn.stop > LONGEST_PAUSE]
        self._over += over
        return over

    def finish(self, seconds: float = float("inf")) -> list[Turn]:
        """Every turn up to `seconds`, by its start. Merged ids have become one, here and in `names`."""
        final, joined = final_ids(self.merges), list[Turn]()
        for id, into in final.items():
            if id in self.names:
                self.names.setdefault(into, self.names.pop(id))
        turns = (*self._over, *self._open.values())
        for id, start, stop in sorted((final.get(id, id), start, min(stop, seconds)) for start, stop, id in turns):
            if joined and joined[-1].id == id and start - joined[-1].stop <= LONGEST_PAUSE:
                joined[-1] = joined[-1]._replace(stop=max(stop, joined[-1].stop))
            elif stop > start:
                joined.append(Turn(start, stop, id))
        return sorted(joined)

    def rttm(self, turns: Iterable[Turn], recording: str) -> str:
        return "".join(
            f"SPEAKER {_field(recording)} 1 {turn.start:.3f} {turn.stop - turn.start:.3f} <NA> <NA> "
            f"{_field(self.names.get(turn.id) or f'source{turn.id}')} <NA> <NA>\n"
            for turn in turns
        )


def read_turns(folder: Path) -> tuple[list[Turn], dict[int, str]]:
    """An output folder's turns in order of their start, and the names of the ids that have one."""
    turns = Turns(read_tracks(folder / TRACKS))
    return turns.finish(), turns.names


def write_rttm(folder: Path, recording: str, turns: Turns | None = None, seconds: float = float("inf")) -> None:
    """Write turns.rttm anew, up to `seconds`. By default the `turns` are those of the folder's tracks."""
    turns = turns or Turns(read_tracks(folder / TRACKS))
    with replacing(folder / TURNS) as draft:
        draft.write_text(turns.rttm(turns.finish(seconds), recording), encoding="utf-8", newline="\n")


def read_rttm(path: Path) -> list[list[tuple[float, float]]]:
    """Each speaker's turns, as (from, to) in seconds. The file may be another program's."""
    speakers: dict[str, list[tuple[float, float]]] = {}
    for number, line in enumerate(read_text(path, MAX_TURNS_BYTES).splitlines(), 1):
        if (fields := line.split())[:1] == ["SPEAKER"]:
            try:
                start, length, speaker = float(fields[3]), float(fields[4]), fields[7]
            except ValueError, IndexError:
                start = length = math.nan
            if not (math.isfinite(start) and 0 <= length < math.inf):
                raise InputError(f"line {number} of {path} is not a turn: it needs a start, a length and a speaker")
            speakers.setdefault(speaker, []).append((start, start + length))
    return list(speakers.values())


def _field(text: str) -> str:
    """RTTM splits its lines at any space."""
    return re.sub(r"[\s\x00-\x1f\ud800-\udfff]+", "_", text) or "_"
