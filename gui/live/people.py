"""Everyone whom a run has found, under the names that the user has typed."""

from dataclasses import replace

from rtbss.results import Snapshot, SourceState


class People:
    """The engine's snapshots list only those who hold a slot, and a paused engine sends none to show a new name."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.seen: dict[int, SourceState] = {}  # each as they last were, by id
        self.latest = Snapshot(0.0, ())
        self._typed: dict[int, str] = {}
        self._forgotten: set[int] = set()

    def take(self, snapshot: Snapshot) -> Snapshot:
        """Returns it with the typed names."""
        for id, into in snapshot.merges:
            self.seen.pop(id, None)
            if (name := self._typed.pop(id, "")) and not self._typed.get(into):
                self._typed[into] = name
        sources = tuple(replace(source, name=self._typed.get(source.id) or source.name) for source in snapshot.sources)
        self.seen |= {source.id: source for source in sources}
        for id in self._forgotten - {source.id for source in sources}:
            self.seen.pop(id, None)
        self.latest = replace(snapshot, sources=sources)
        return self.latest

    def rename(self, id: int, name: str) -> None:
        """The empty name withdraws one."""
        self._typed[id] = name
        if id in self.seen:
            self.seen[id] = replace(self.seen[id], name=name or None)
        self.latest = replace(self.latest, sources=tuple(self.seen[source.id] for source in self.latest.sources))

    def forget(self) -> None:
        """After a reset nobody returns, whether they hold a slot at this moment or lose it in the next."""
        self._forgotten |= self.seen.keys()

    @property
    def away(self) -> list[SourceState]:
        """Those who have given their slot up to someone else, and may return."""
        present = {source.id for source in self.latest.sources}
        return [source for id, source in self.seen.items() if id not in present]
