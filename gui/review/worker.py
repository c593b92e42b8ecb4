"""The process that does one long job on a folder, with the code of the command of the same name. It loads no Qt.

It reads the job as a line of JSON, and answers in lines of JSON. The end of its input cancels the job.
"""

import _thread
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtbss.errors import RtbssError
from rtbss.signals import tidy_on_stop

Progress = Callable[[float], None]


def separate(
    folder: Path,
    progress: Progress,
    input: str,
    settings: dict[str, Any],
    rate: int | None,
    names: str | None,
    heard: list[Any],
) -> list[str]:
    from rtbss.offline.separate import separate_files
    from rtbss.settings import Settings

    model = Path(names) if names else None
    _, notes = separate_files(
        [Path(input)],
        folder,
        "auto",
        Settings.of(settings),
        rate=rate,
        talkers_only=True,
        names=model,
        progress=progress,
    )
    notes += _carry_names(folder, heard) if heard else []
    return [f"the separated tracks are in {folder}", *notes]


def _carry_names(folder: Path, heard: list[Any]) -> list[str]:
    """Give the names typed in the live view, where a recording has not brought them along itself."""
    from rtbss.meeting.edit import Name, edit
    from rtbss.meeting.folder import read_meeting
    from rtbss.meeting.recorded_names import names_by_turns

    meeting = read_meeting(folder)
    present = {source.name for source in meeting.sources.values()}
    found = {id: name for id, name in names_by_turns(meeting, heard).items() if name not in present}
    if found:
        edit(folder, [Name(id, name) for id, name in found.items()])
    lost = sorted({name for name, *_ in heard} - present - {*found.values()})
    return [f"no one source fits {', '.join(lost)}; double-click a name to give it"] if lost else []


def edit(folder: Path, progress: Progress, kind: str, fields: dict[str, Any]) -> list[str]:
    from rtbss.meeting import edit

    return edit.edit(folder, [getattr(edit, kind)(**fields)], progress)[1:]  # the first note only repeats the edit


def undo(folder: Path, progress: Progress) -> list[str]:
    from rtbss.meeting.edit import undo

    return undo(folder)


def export(folder: Path, progress: Progress, out: str, format: Any) -> list[str]:
    from rtbss.meeting.export import export

    export(folder, Path(out), format=format, progress=progress)
    return [f"the tracks are in {out}"]


def transcribe(folder: Path, progress: Progress, model: str, language: str | None) -> list[str]:
    from rtbss.meeting.transcribe import transcribe
    from rtbss.meeting.whisper import Whisper

    notes: list[str] = []
    words = transcribe(folder, Whisper(model, language), progress=progress, notify=notes.append).words
    return notes if words else [*notes, "no words were heard"]


JOBS: dict[str, Callable[..., list[str]]] = {job.__name__: job for job in (separate, edit, undo, export, transcribe)}


def main() -> None:
    # Libraries print to descriptor 1; and on Windows some hang on loading while descriptor 0 is being read.
    orders, answers = os.fdopen(os.dup(0), "rb", buffering=0), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    order, cancelled = json.loads(orders.readline()), threading.Event()

    def await_cancel() -> None:
        orders.read()
        cancelled.set()
        _thread.interrupt_main(signal.SIGTERM)  # unlike a real signal, it unwinds on Windows too

    def progress(done: float) -> None:
        if cancelled.is_set():  # a callback from compiled code may have swallowed the interrupt
            sys.exit(1)
        print(json.dumps({"progress": float(done)}), file=answers)

    with tidy_on_stop():
        threading.Thread(target=await_cancel, daemon=True).start()
        try:
            answer: dict[str, Any] = {"notes": JOBS[order.pop("job")](Path(order.pop("folder")), progress, **order)}
        except (RtbssError, OSError) as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
