"""Names for the sources: those that the user types, and those that a speaker model gives."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rtbss.errors import InputError, RtbssError
from rtbss.io.recording import Event
from rtbss.live.outputs.sink import Tell
from rtbss.live.plan import Plan
from rtbss.results import Piece, Snapshot

if TYPE_CHECKING:
    from rtbss.recognition.naming import Namer, Voice


class Names:
    """A typed name overrules the model's. With `Plan.detail`, talkers can be enrolled even with no model yet."""

    def __init__(self, plan: Plan, rate: int, tell: Tell) -> None:
        self._typed: dict[int, str] = {}  # by source id
        self._tell = tell
        self._namer: Namer | None = None
        self._enrolling = threading.Lock()
        self._enrolments: list[threading.Thread] = []
        if plan.names or plan.detail:
            from rtbss.recognition import model_file, naming

            self._namer = naming.Namer(rate, model_file.load_model(Path(plan.names)) if plan.names else None)

    def apply(self, event: Event) -> None:
        match event:
            case {"type": "name", "source": int(source), "name": name}:
                self._typed[source] = str(name or "")

    def feed(self, piece: Piece) -> Piece:
        """The same piece, with names in its snapshots."""
        piece = self._namer.feed(piece) if self._namer else piece
        if piece.snapshots and self._typed:
            return replace(piece, snapshots=tuple(map(self._named, piece.snapshots)))
        return piece

    def enrol(self, source: int, name: str, path: Path) -> None:
        """Learn a source's voice on another thread, and add it to the model at `path`."""
        if self._namer is None:
            raise InputError("to enrol talkers, start the session with `names` or `detail`")
        thread = threading.Thread(target=self._learn, args=(self._namer, self._namer.voice(source), name, path))
        self._enrolments.append(thread)
        thread.start()

    def finished(self) -> bool:
        return not any(thread.is_alive() for thread in self._enrolments)

    def _learn(self, namer: "Namer", voice: "Voice", name: str, path: Path) -> None:
        from rtbss.recognition.classifier import enrol
        from rtbss.recognition.model_file import load_model, save_model

        try:
            with self._enrolling:
                model = enrol(load_model(path) if path.exists() else namer.model, name, voice.clips())
                save_model(model, path)
                namer.use(model)
            self._tell("info", f"{name} is enrolled in {path}")
        except RtbssError as error:
            self._tell("error", str(error))

    def _named(self, snapshot: Snapshot) -> Snapshot:
        sources = (replace(source, name=self._typed.get(source.id) or source.name) for source in snapshot.sources)
        return replace(snapshot, sources=tuple(sources))
