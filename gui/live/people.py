"""Everyone whom a run has found, under the names that the user has typed, and when they spoke."""

from dataclasses import dataclass, replace
from pathlib import Path

from rtbss.results import Snapshot, SourceState, final_ids

LONGEST_SEGMENT_SECONDS = 0.3  # a longer gap between snapshots means that some were lost
LONGEST_STRETCH_SECONDS = 2.0  # for which one azimuth stands, since people walk

Heard = tuple[str, float, float, float | None]  # a name, a start and a stop in seconds, and an azimuth


@dataclass
class _Stretch:
    start: float
    stop: float
    azimuth: float | None


class People:
    """The engine's snapshots list only those who hold a slot, and a paused engine sends none to show a new name."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.seen: dict[int, SourceState] = {}  # each as they last were, by id
        self.latest = Snapshot(0.0, ())
        self._typed: dict[int, str] = {}
        self._merged_into: dict[int, int] = {}  # of the ids that merges have retired
        self._forgotten: set[int] = set()
        self._spoken: dict[tuple[Path, int], list[_Stretch]] = {}  # by a file or a recording, and the id

    def take(self, snapshot: Snapshot, places: dict[Path, float]) -> Snapshot:
        """Returns it with the typed names. `places` has its time in the file being played, and in any recording."""
        for id, into in snapshot.merges:
            self.seen.pop(id, None)
            self._merged_into = final_ids([*self._merged_into.items(), (id, into)])
            if (name := self._typed.pop(id, "")) and not self._typed.get(into):
                self._typed[into] = name
        sources = tuple(replace(source, name=self._typed.get(source.id) or source.name) for source in snapshot.sources)
        self.seen |= {source.id: source for source in sources}
        for id in self._forgotten - {source.id for source in sources}:
            self.seen.pop(id, None)
        step = min(snapshot.time - self.latest.time, LONGEST_SEGMENT_SECONDS)
        for path, time in places.items():
            for source in (source for source in sources if source.active):
                _extend(self._spoken.setdefault((path, source.id), []), _Stretch(time - step, time, source.azimuth))
        self.latest = replace(snapshot, sources=sources)
        return self.latest

    def find(self, id: int) -> SourceState | None:
        return self.seen.get(self._merged_into.get(id, id))

    def rename(self, id: int, name: str) -> None:
        """The empty name withdraws one."""
        self._typed[id] = name
        if id in self.seen:
            self.seen[id] = replace(self.seen[id], name=name or None)
        self.latest = replace(self.latest, sources=tuple(self.seen[source.id] for source in self.latest.sources))

    def forget(self) -> None:
        """After a reset nobody returns, whether they hold a slot at this moment or lose it in the next."""
        self._forgotten |= self.seen.keys()

    def named_in(self, path: Path) -> list[Heard]:
        """When those with typed names spoke in a file or a recording. Ids would not do: another pass gives others."""
        return [
            (name, stretch.start, stretch.stop, stretch.azimuth)
            for (place, id), stretches in self._spoken.items()
            if place == path.absolute() and (name := self._typed.get(self._merged_into.get(id, id)))
            for stretch in stretches
        ]

    @property
    def away(self) -> list[SourceState]:
        """Those who have given their slot up to someone else, and may return."""
        present = {source.id for source in self.latest.sources}
        return [source for id, source in self.seen.items() if id not in present]


def _extend(stretches: list[_Stretch], new: _Stretch) -> None:
    last = stretches[-1] if stretches else None
    if last and abs(new.start - last.stop) < 0.05 and new.stop - last.start <= LONGEST_STRETCH_SECONDS:
        last.stop = new.stop
    else:
        stretches.append(new)
