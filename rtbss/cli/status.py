"""A live session on the terminal: notices, one status line, and a summary. All go to standard error."""

import shutil
import sys
import time
from contextlib import suppress
from typing import Self

from rtbss.live.plan import Plan
from rtbss.live.status import Status, Update
from rtbss.results import Snapshot
from rtbss.text import clock, counted

LOG_SECONDS = 10.0  # between status lines, where standard error is not a terminal
SLOW_START_SECONDS = 3.0
BARS = " ▁▂▃▄▅▆▇█"
FLOOR_DB = -72


class Display:
    def __init__(self, quiet: bool) -> None:
        self.failed = False
        self._quiet, self._terminal = quiet, sys.stderr.isatty()
        self._status, self._snapshot = Status(), Snapshot(0.0, ())
        self._began = time.monotonic()
        self._log_at = self._began + SLOW_START_SECONDS
        self._ids: set[int] = set()
        self._announced = False
        self._width = 0  # of the line on the terminal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        """Take the status line away, until the next `show`."""
        self._draw("")

    def show(self, update: Update) -> None:
        self._status = status = update.status
        for snapshot in update.snapshots:
            self._snapshot = snapshot
            self._ids = (self._ids | {source.id for source in snapshot.sources}) - {id for id, _ in snapshot.merges}
        if status.format and status.time and not (self._announced or self._quiet or update.error):
            self._announced, form = True, status.format
            array = f", array {form.array}" if form.array else ""
            self._print(f"{form.input}: {form.channels} channels at {form.input_rate} Hz{array}")
        for notice in update.notices:
            self.failed |= notice.level == "error"
            if notice.level != "info" or not self._quiet:
                self._print({"info": "", "warning": "warning: ", "error": "rtbss: "}[notice.level] + notice.text)
        if self._quiet or status.state == "ended":
            return
        if self._terminal:
            self._draw(status_line(status, self._snapshot))
        elif time.monotonic() >= self._log_at and status.state != "starting" and (status.time or not status.format):
            self._log_at = time.monotonic() + LOG_SECONDS
            self._print(status_line(status, self._snapshot))

    def summarise(self, plan: Plan) -> None:
        status = self._status
        if self._quiet and not status.dropouts:
            return
        parts = [f"{status.time:.1f} s", counted(len(self._ids), "source"), f"load {status.load:.0%}"]
        parts += [] if plan.fast else [f"delay {1000 * status.delay:.0f} ms"]
        parts += [counted(status.dropouts, "dropout"), f"{status.lost_frames} frames lost"]
        parts += [f"{status.late_frames} frames late for an output"] if status.late_frames else []
        discarded = self.failed and plan.file is not None  # a replay that fails keeps the earlier files
        parts += [f"files in {plan.folder}"] if plan.folder and status.time and not discarded else []
        parts += [f"{status.recorded:.1f} s recorded in {plan.record}"] if plan.record and status.time else []
        self._print(", ".join(parts))

    def _print(self, line: str) -> None:
        self._draw("")
        self._write(line + "\n")

    def _draw(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]
        if line or self._width:
            self._write(f"\r{line:{self._width}}\r")
        self._width = len(line)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a closed terminal is no reason to lose the files
            sys.stderr.write(text)
            sys.stderr.flush()


def status_line(status: Status, snapshot: Snapshot) -> str:
    """The figures come first, since a narrow terminal cuts the end off."""
    if status.state == "starting":
        return "starting"
    if status.state == "compiling":
        return f"preparing the engine, which is slow only the first time: {status.progress:.0%}"
    duration = status.format and status.format.duration
    now = f"{clock(status.position)}/{clock(duration)}" if duration else clock(status.time)
    parts = [now + (" REC" if status.recording else "")]
    if status.problem:
        return f"{parts[0]}  waiting: {status.problem}"
    levels = zip(status.input_levels, status.clipping, strict=True)
    parts.append("in " + "".join("!" if clipped else _bar(level) for level, clipped in levels))
    parts.append(f"load {status.load:.0%}" + (" (not learning)" if status.shedding else ""))
    parts += [f"delay {1000 * status.delay:.0f} ms", f"dropouts {status.dropouts}", f"sources {len(snapshot.sources)}"]
    for source in sorted(snapshot.sources, key=lambda source: source.slot):
        direction = "" if source.azimuth is None else f" {source.azimuth:.0f}°"
        name = "".join(filter(str.isprintable, source.name or str(source.slot)))
        parts.append(f"{name}{_bar(status.output_levels[source.slot - 1])}{direction}")
    return "  ".join(parts)


def _bar(db: float) -> str:
    return BARS[min(max(round((1 - db / FLOOR_DB) * (len(BARS) - 1)), 0), len(BARS) - 1)]
