"""--events and --captions: a live session's utterances, for programs and for people."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from rtbss.cli.options import option
from rtbss.errors import InputError, OutputError, writing

if TYPE_CHECKING:
    from rtbss.live.plan import Plan
    from rtbss.live.session import Session

Events = Annotated[Path | None, option("--events", "FILE|-", "Write a JSON line as each utterance starts and ends.")]
Captions = Annotated[bool, option("--captions", None, "Transcribe each utterance as it ends.")]
Model = Annotated[
    str | None, option("--model", "NAME|DIR", "The Whisper model: tiny, base (default), small, turbo... or a folder.")
]
Language = Annotated[str | None, option("--language", "CODE", "Such as en or de. Default: detect each person's.")]
_EVENT_BEGINNINGS = (b'{"type": "start"', b'{"type": "merge"')


@dataclass(frozen=True)
class EventOptions:
    events: Path | None = None
    captions: bool = False
    model: str | None = None
    language: str | None = None

    def __post_init__(self) -> None:
        if (self.model or self.language) and not self.captions:
            raise InputError("--model and --language are for captions; give --captions")

    @property
    def wanted(self) -> bool:
        """Then the plan needs `pieces`."""
        return self.captions or self.events is not None


@contextmanager
def session_with_events(plan: Plan, options: EventOptions, clear_line: Callable[[], None]) -> Iterator[Session]:
    """A running session. What can be refused is refused first. `clear_line` makes room on the terminal."""
    from rtbss.live.events import caption_model
    from rtbss.live.narration import NarratedSession
    from rtbss.live.session import Session

    with ExitStack() as stack:
        if not options.wanted:
            yield stack.enter_context(Session(plan))
            return
        to_stdout = str(options.events) == "-"
        if to_stdout and plan.stdout:
            raise InputError("standard output cannot carry both raw PCM and events; give --events a file")
        if options.events and not to_stdout:
            _check_replaceable(options.events, is_live=plan.file is None)
        whisper = caption_model(options.model, options.language) if options.captions else None

        def show(caption: str) -> None:
            clear_line()
            print(caption, file=sys.stderr if to_stdout or plan.stdout else sys.stdout, flush=True)

        file: IO[str] | None = None
        if options.events:
            file = sys.stdout if to_stdout else stack.enter_context(_opened(options.events))
        yield stack.enter_context(NarratedSession(plan, file, whisper, show))


def _check_replaceable(path: Path, is_live: bool) -> None:
    """Only a replay, which can be run again, replaces a file; and then only one of events."""
    with writing(path):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if is_live or not file.read(20).startswith(_EVENT_BEGINNINGS):
                    raise OutputError(f"{path} already exists; give --events a new file")


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("w", encoding="utf-8", newline="\n")
    try:
        yield file
    finally:
        with suppress(OSError):  # a write that failed has been reported
            file.close()
