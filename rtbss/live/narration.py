"""A session that writes its events as JSON lines, and shows its captions."""

import json
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import IO, TYPE_CHECKING

from rtbss.live.events import EventFeed
from rtbss.live.outputs.background_writer import BackgroundWriter
from rtbss.live.plan import Plan
from rtbss.live.session import Session
from rtbss.live.status import Notice, Update
from rtbss.meeting.utterances import Event, Utterance
from rtbss.text import clock

if TYPE_CHECKING:
    from rtbss.meeting.whisper import Whisper


class NarratedSession(Session):
    """It has ended only when its last event is written. Captions go to `show` during `poll`."""

    def __init__(self, plan: Plan, file: IO[str] | None, whisper: Whisper | None, show: Callable[[str], None]) -> None:
        super().__init__(replace(plan, pieces=True))
        self._file, self._show = file, show
        self._lines = BackgroundWriter(1)  # lines weigh nothing, and wait for a reader however slow
        self._captions: deque[str] = deque()
        self._failure: Exception | None = None
        self._is_given_up = False
        self._feed = EventFeed(self, whisper, self._deliver)

    def poll(self) -> Update:
        update, failure = super().poll(), self._lines.error
        try:
            while self._captions:
                self._show(self._captions.popleft())
        except OSError as error:
            failure = error
        notices = self._feed.take_notices()
        if failure and not self._failure:
            self._failure = failure
            if not isinstance(failure, BrokenPipeError):  # a reader that has had enough is no fault
                notices.append(Notice("error", f"the events have stopped: {getattr(failure, 'strerror', failure)}"))
            if not (replace(self.plan, pieces=False).has_destination or self.plan.record):
                self._feed.close()
                super().stop()
        return replace(update, notices=(*update.notices, *notices))

    def wait(self, seconds: float | None = None) -> bool:
        if not (super().wait(seconds) and (self._is_given_up or self._feed.wait(seconds))):
            return False
        self._lines.close()
        return self._is_given_up or self._lines.wait(seconds)

    def stop(self) -> None:
        """Once the engine has ended, this gives up what is still to be written."""
        if super().wait(0):
            self._is_given_up = True
        if self._is_given_up or self.plan.fast:
            self._feed.close()
        super().stop()

    def close(self) -> None:
        self._is_given_up = True
        super().close()

    def _deliver(self, event: Event) -> None:
        if self._file:
            self._lines.put(0, partial(print, json.dumps(self._feed.as_json(event)), file=self._file, flush=True))
        if isinstance(event, Utterance) and event.text:
            line = f"[{clock(event.start)}] {event.name or f'source{event.id}'}: {event.text}"
            self._captions.append("".join(filter(str.isprintable, line)))
