"""Names for the sources: those that the user types, and those that a speaker model gives."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rtbss.errors import InputError, RtbssError
from rtbss.io.recording import Event, is_recording, open_recording
from rtbss.live.inputs.file import FileInput
from rtbss.live.inputs.input import Input
from rtbss.live.outputs.disk import Recorder
from rtbss.live.plan import Plan
from rtbss.live.status import Notify
from rtbss.meeting.recorded_names import NameLog, NameMatcher, began_with_session
from rtbss.results import Piece, Snapshot, final_ids

if TYPE_CHECKING:
    from rtbss.recognition.naming import Namer, RecentSpeech


class Names:
    """A typed name overrules a recorded one, and that the model's.

    With `Plan.detail`, talkers can be enrolled even with no model yet.
    """

    def __init__(self, plan: Plan, rate: int, notify: Notify) -> None:
        self._typed: dict[int, str] = {}  # by source id; empty where a name was taken away
        self._recorded: dict[int, str] = {}
        self._merges: list[tuple[int, int]] = []
        self._rate, self._notify = rate, notify
        self._namer: Namer | None = None
        self._matcher: NameMatcher | None = None
        self._log: NameLog | None = None
        self._recorder: Recorder | None = None
        self._enrolling = threading.Lock()
        self._enrolments: list[threading.Thread] = []
        if plan.names or plan.detail:
            from rtbss.recognition import model_file, naming

            self._namer = naming.Namer(rate, model_file.load_model(Path(plan.names)) if plan.names else None)
        if plan.file is not None and is_recording(path := Path(plan.file)):
            with open_recording(path) as recording:
                matcher = NameMatcher(recording.events, rate, same_ids=(same_ids := began_with_session(path)))
            self._matcher = matcher if matcher.has_names else None
            if matcher.has_names and not (matcher.has_levels or same_ids):
                notify("warning", "the recording began in mid-session, and does not tell whose its names are")

    def apply(self, event: Event) -> None:
        """A name that comes from a recording has its `sample`, and an id of another run: `advance` deals with those."""
        match event:
            case {"type": "name", "source": int(source), "name": name} if "sample" not in event:
                source = final_ids(self._merges).get(source, source)
                self._typed[source] = str(name or "")
                if self._log:
                    self._log.noted(event["source"], self._typed[source])

    def advance(self, taken: int, source: Input, recorder: Recorder | None) -> None:
        """Before each block, with the count of input frames so far: follow a recording that is played, or made."""
        if self._matcher and isinstance(source, FileInput):
            self._matcher.locate(taken / source.rate, source.position)
            self._recorded = self._matcher.names(round(source.position * source.rate))
        if recorder is not self._recorder:
            self._recorder, self._log = recorder, NameLog(self._rate, taken / source.rate) if recorder else None
        if recorder and self._log:
            for event in self._log.events(self._recorded | self._typed):
                recorder.note(event)

    def feed(self, piece: Piece) -> Piece:
        """The same piece, with names in its snapshots."""
        for follower in (self._matcher, self._log):
            if follower:
                follower.feed(piece)
        piece = self._namer.feed(piece) if self._namer else piece
        return replace(piece, snapshots=tuple(map(self._named, piece.snapshots))) if piece.snapshots else piece

    def enrolled(self, name: str) -> str:
        """`name` as the model spells it."""
        if not (self._namer and self._namer.model):
            raise InputError(f"to follow the voice of {name}, give the model that knows it with --names")
        return self._namer.model.label_like(name)

    def enrol(self, source: int, name: str, path: Path) -> None:
        """Learn a source's voice on another thread, and add it to the model at `path`."""
        if self._namer is None:
            raise InputError("to enrol talkers, start the session with `names` or `detail`")
        thread = threading.Thread(target=self._learn, args=(self._namer, self._namer.voice(source), name, path))
        self._enrolments.append(thread)
        thread.start()

    def finished(self) -> bool:
        return not any(thread.is_alive() for thread in self._enrolments)

    def _learn(self, namer: Namer, voice: RecentSpeech, name: str, path: Path) -> None:
        from rtbss.recognition.classifier import enrol
        from rtbss.recognition.model_file import load_model, save_model

        try:
            with self._enrolling:
                model = enrol(load_model(path) if path.exists() else namer.model, name, voice.clips())
                save_model(model, path)
                namer.use(model)
            self._notify("info", f"{name} is enrolled in {path}")
        except RtbssError as error:
            self._notify("error", str(error))

    def _named(self, snapshot: Snapshot) -> Snapshot:
        self._merges += snapshot.merges
        for id, into in snapshot.merges:
            for names in (self._typed, self._recorded):
                if (name := names.pop(id, "")) and not names.get(into):
                    names[into] = name
        if not (names := self._recorded | self._typed):
            return snapshot
        sources = (replace(source, name=names.get(source.id) or source.name) for source in snapshot.sources)
        return replace(snapshot, sources=tuple(sources))
