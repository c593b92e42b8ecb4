"""Names for the sources of a separated file: from a voice model, and from the recording itself."""

from collections.abc import Iterator
from pathlib import Path

from rtbss.dsp.reader import resampled
from rtbss.errors import InputError
from rtbss.io.recording import Event, Recording, is_recording, open_recording
from rtbss.meeting.recorded_names import NameLog, NameMatcher, began_with_session
from rtbss.methods.stream import run_engine
from rtbss.results import Piece
from rtbss.settings import Settings
from rtbss.stream.focus import Focus


class FileNames:
    """Pass the pieces through `heard`, and then take the `final` names, which hold from the file's start.

    With a `focus`, a name in the `model`, only that person's output is passed on.
    """

    def __init__(self, input: Path, rate: int, model: Path | None, focus: str | None = None) -> None:
        self._namer = self._matcher = self._focus = None
        self._was_heard = False
        if focus and not model:
            raise InputError(f"to follow the voice of {focus}, give the model that knows it with --names")
        if model:
            from rtbss.recognition.model_file import load_model
            from rtbss.recognition.naming import Namer

            self._namer = Namer(rate, voices := load_model(model))
            self._focus = Focus(voices.label_like(focus), rate) if focus else None
        if is_recording(input) and not focus:
            with open_recording(input) as recording:
                matcher = NameMatcher(recording.events, rate, same_ids=False)
                if matcher.has_names and not matcher.has_levels and began_with_session(input):
                    matcher = NameMatcher([*recording.events, *_levels_by_replay(recording)], rate, same_ids=False)
            self._matcher = matcher if matcher.has_names else None

    def heard(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            if self._matcher:
                self._matcher.feed(piece)
            piece = self._namer.feed(piece) if self._namer else piece
            piece = self._focus.feed(piece) if self._focus else piece
            self._was_heard |= any(piece.ids)
            yield piece

    def final(self, notes: list[str]) -> dict[int, str]:
        """By id. A typed name overrules the model's. One that fits nobody is added to `notes`."""
        if self._focus:
            if not self._was_heard:
                notes.append(f"the voice of {self._focus.target} was not heard")
            return {}
        names = self._namer.names() if self._namer else {}
        if self._matcher:
            self._matcher.compare()
            names |= self._matcher.names()
            if lost := self._matcher.lost():
                notes.append(f"cannot tell which source the recording calls {', '.join(lost)}; use `rtbss edit --name`")
        return names


def _levels_by_replay(recording: Recording) -> list[Event]:
    """rtbss 0.2.0 kept only ids, which the live engine gives again when it hears the session from its start."""
    audio = resampled(recording.audio, recording.work_rate or recording.audio.rate)
    ids = {
        event["source"] for event in recording.events if event["type"] == "name" and type(event.get("source")) is int
    }
    log, events = NameLog(audio.rate, 0.0), []
    for piece in run_engine(audio, Settings.of(recording.settings)):
        log.feed(piece)
        events += [event for event in log.events(dict.fromkeys(ids, "?")) if event["type"] == "levels"]
    return events
