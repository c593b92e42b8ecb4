"""Long jobs on a folder, one after another and each in a process of its own, with progress and cancel."""

import json
import sys
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PyQt5.QtCore import QObject, QProcess, pyqtSignal

from rtbss.live.status import Notice

TIDYING_MS = 10_000  # how long closing the window waits for a job's end


@dataclass(frozen=True)
class Job:
    name: str  # of a function in `worker`
    title: str  # such as "Merging"
    folder: Path
    arguments: dict[str, Any] = field(default_factory=dict)
    moves_audio: bool = False  # no file of the folder may be open meanwhile


class Jobs(QObject):
    """A job that fails or is cancelled leaves the folder as it was. If it was to make it, the rest are dropped."""

    began = pyqtSignal(Job)
    ended = pyqtSignal(Job, bool)  # whether it was done
    told = pyqtSignal(Notice)

    def __init__(self) -> None:
        super().__init__()
        self.queue: deque[Job] = deque()  # the first is running
        self.progress = 0.0
        self.cancelled = False
        self._answer: dict[str, Any] = {}
        self.process = QProcess(self)
        self.process.readyReadStandardOutput.connect(self._read)
        self.process.finished.connect(self._end)
        self.process.errorOccurred.connect(lambda error: self._end() if error == QProcess.FailedToStart else None)

    def add(self, job: Job) -> None:
        self.queue.append(job)
        if len(self.queue) == 1:
            self._begin()

    def cancel(self) -> None:
        if self.queue:
            self.cancelled = True
            self.process.closeWriteChannel()

    def close(self) -> None:
        """The user's edits are finished, and all else is cancelled. It waits until no process is left."""
        while self.queue:
            is_edit = self.queue[0].name in ("edit", "undo")
            if not is_edit:
                self.cancel()
            if not self.process.waitForFinished(-1 if is_edit else TIDYING_MS):
                self.process.kill()

    def _begin(self) -> None:
        job = self.queue[0]
        self.progress, self.cancelled, self._answer = 0.0, False, {}
        self.began.emit(job)
        self.process.start(sys.executable, ["-P", "-m", f"{__package__}.worker"])
        order = {"job": job.name, "folder": job.folder} | job.arguments
        self.process.write(json.dumps(order, default=str).encode() + b"\n")

    def _read(self) -> None:
        while self.process.canReadLine():
            self._answer = json.loads(self.process.readLine().data())
            self.progress = self._answer.get("progress", self.progress)

    def _end(self) -> None:
        self._read()
        job, done = self.queue.popleft(), "notes" in self._answer
        last_words = self.process.readAllStandardError().data().decode(errors="replace").strip().rpartition("\n")[2]
        for note in self._answer.get("notes", ()):
            self.told.emit(Notice("info", note))
        if not done:
            cause = self._answer.get("error") or f"{job.title} failed: {last_words or self.process.errorString()}"
            cancelled = Notice("info", f"{job.title} was cancelled.")
            self.told.emit(cancelled if self.cancelled else Notice("error", cause))
            if job.name == "separate":
                self.queue.clear()
        waiting = bool(self.queue)
        self.ended.emit(job, done)  # first, so that the folder is read before it changes again
        if waiting and self.queue:
            self._begin()
