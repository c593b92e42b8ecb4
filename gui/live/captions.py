"""Live captions: each utterance's words, under the panels."""

import threading
from collections import deque
from concurrent.futures import Future
from typing import Any

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtGui import QColor

from rtbss.errors import RtbssError
from rtbss.live.events import EventFeed, caption_model
from rtbss.live.status import Notice
from rtbss.meeting.whisper import MISSING, Whisper, is_installed

from .. import theme, wording
from ..transcript import Line, TranscriptView
from .people import People

KEPT_LINES = 500
LOADING = "Loading the model. The first time, it is downloaded."


class Captions(TranscriptView):
    """The model loads on another thread, and is kept while they are on. Turning them on or off restarts nothing."""

    told = pyqtSignal(Notice)

    def __init__(self, people: People) -> None:
        super().__init__(headed=False)
        self._people = people
        self._model: Future[Whisper] | None = None
        self._joined: tuple[EventFeed, Whisper | None] | None = None
        self._said: deque[dict[str, Any]] = deque(maxlen=KEPT_LINES)  # "end" events
        self.setMinimumHeight(60)
        self.setPlaceholderText(LOADING)
        self.clear()  # Qt decides whether to show a placeholder only when the text changes
        self.hide()

    @property
    def is_on(self) -> bool:
        return self._model is not None

    def turn_on(self, model: str, language: str) -> None:
        if not is_installed():
            raise RtbssError(MISSING)
        loading: Future[Whisper] = Future()
        self._model = loading

        def load() -> None:
            try:
                loading.set_result(caption_model(model, language or None))
            except Exception as error:
                loading.set_exception(error)

        threading.Thread(target=load, daemon=True).start()
        self.setPlaceholderText(LOADING)
        self.show()

    def turn_off(self) -> None:
        self._model = None
        self.hide()

    def forget(self) -> None:
        self._said.clear()
        self.show_names()

    def follow(self, feed: EventFeed | None, offset: float) -> None:
        """Each frame. `offset` turns the session's time into the file's."""
        whisper = self._whisper()
        if feed is None:
            return
        if self._joined != (feed, whisper):
            self._joined = feed, whisper
            feed.caption_with(whisper)
        for notice in feed.take_notices():
            self.told.emit(notice)
        if said := [event | {"at": max(event["start"] + offset, 0)} for event in feed.take() if event.get("text")]:
            self._said += said
            self.show_names()

    def show_names(self) -> None:
        """Earlier lines follow a new name, and a merge."""
        self.show_lines([self._line(event) for event in self._said], follow=True)

    def _line(self, event: dict[str, Any]) -> Line:
        source = self._people.find(event["id"])
        name = wording.talker(source) if source else event["name"] or wording.unnamed(event["id"])
        colour = theme.slot_colour(source.slot) if source else QColor(theme.DIM)
        return Line(event["at"], event["at"], name, colour, event["text"])

    def _whisper(self) -> Whisper | None:
        if not (self._model and self._model.done()):
            return None
        if error := self._model.exception():
            self.turn_off()
            self.told.emit(Notice("error", str(error)))
            return None
        self.setPlaceholderText("Each utterance is written here as it ends.")
        return self._model.result()
