"""A session's utterances as events, and their captions. All of it runs beside the engine's process, never in it."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from rtbss.live.outputs.background_writer import BackgroundWriter
from rtbss.live.session import Session
from rtbss.live.status import Notice
from rtbss.meeting.utterances import Event, Start, Utterance, UtteranceFinder

if TYPE_CHECKING:
    from rtbss.meeting.captions import Captioner
    from rtbss.meeting.whisper import Whisper

BACKLOG_SECONDS = 60.0  # of speech that waits for its captions


def caption_model(model: str | None = None, language: str | None = None) -> Whisper:
    """Load a Whisper that takes one core at the most, and gives way to the audio."""
    from rtbss.meeting.captions import give_way
    from rtbss.meeting.whisper import DEFAULT_MODEL, Whisper

    with ThreadPoolExecutor(1, initializer=give_way) as pool:  # the model's threads inherit their maker's priority
        return pool.submit(Whisper, model or DEFAULT_MODEL, language, 1).result()


class EventFeed:
    """Takes the pieces of a session whose plan has `pieces`, and ends with it.

    Each event goes to `deliver`, on a thread of the feed's own; by default it waits for `take`. With a `whisper`, ends
    and merges wait their turn for the captions, while starts do not.
    """

    def __init__(
        self, session: Session, whisper: Whisper | None = None, deliver: Callable[[Event], object] | None = None
    ) -> None:
        self._notices: deque[Notice] = deque()
        self._session = session
        self._events: deque[Event] = deque()
        self._deliver = deliver or self._events.append
        self._captioner: Captioner | None = None
        self._hurried = self._warned = False
        # Only a file that is read as fast as possible can wait for its captions.
        self._queue = BackgroundWriter(BACKLOG_SECONDS, blocking=session.plan.fast)
        self.caption_with(whisper)
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def caption_with(self, whisper: Whisper | None) -> None:
        """Switch the captions on or off, at any time."""
        self._captioner = None
        if whisper:
            from rtbss.meeting import captions

            self._captioner, self._hurried = captions.Captioner(whisper), False
            self._queue.put(0, captions.give_way)

    def take(self) -> list[dict[str, Any]]:
        """The events since the last call, as in `--events`."""
        return [self.as_json(self._events.popleft()) for _ in range(len(self._events))]

    def take_notices(self) -> list[Notice]:
        return [self._notices.popleft() for _ in range(len(self._notices))]

    def as_json(self, event: Event) -> dict[str, Any]:
        return event.as_json() | ({"text": event.text} if isinstance(event, Utterance) and self._captioner else {})

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for the session's last event to be delivered, and say whether it has been."""
        return self._queue.wait(seconds)

    def close(self) -> None:
        """Caption no more: the utterances that are left have no text."""
        self._hurried = True

    def _follow(self) -> None:
        finder = None
        try:
            for item in self._session.pieces():
                if item:
                    piece, _, rate = item
                    finder = finder or UtteranceFinder(rate)
                    self._pass_on(finder.feed(piece))
                elif finder and self._session.status.state in ("paused", "finished", "waiting"):
                    self._pass_on(finder.finish())
            self._pass_on(finder.finish() if finder else [])
        except Exception as error:
            self._notices.append(Notice("error", f"the events have stopped: {error}"))
            deque(self._session.pieces(), maxlen=0)  # pieces left untaken would hold up the session's other news
        finally:
            self._queue.close()

    def _pass_on(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, Start) or not self._captioner:
                self._deliver(event)
            elif not isinstance(event, Utterance):
                self._queue.put(0, self._deliver, event)
            elif not self._queue.put(len(event.audio) / event.rate, self._caption, event):
                if not self._warned:
                    self._notices.append(
                        Notice("warning", "captions are not keeping up, and skip some; try a smaller model")
                    )
                self._warned = True
                self._queue.put(0, self._deliver, event)

    def _caption(self, utterance: Utterance) -> None:
        try:
            if (captioner := self._captioner) and not self._hurried:
                utterance = replace(utterance, text=captioner.text(utterance))
        except Exception as error:  # the events go on without
            self._notices.append(Notice("error", f"the captions have stopped: {error}"))
            self._hurried = True
        self._deliver(utterance)
