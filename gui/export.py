"""Writing the separated tracks of a file, in an engine of its own, with progress and cancel."""

from pathlib import Path

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QProgressBar, QPushButton, QWidget

from rtbss.live.plan import Plan
from rtbss.live.session import Session
from rtbss.live.status import Notice

from . import theme
from .layouts import row


class Export(QWidget):
    told = pyqtSignal(Notice)

    def __init__(self) -> None:
        super().__init__()
        self.session: Session | None = None
        self._cancelled = False
        self.progress, self.cancel_button = QProgressBar(), QPushButton("Cancel")
        self.cancel_button.clicked.connect(self.cancel)
        title = theme.label("Exporting the tracks")
        self.setLayout(row(title, (self.progress, 1), self.cancel_button, margins=(10, 4, 8, 4)))
        self.hide()

    def start(self, played: Plan, folder: Path, names: dict[int, str]) -> None:
        """Separate the whole of the file that `played` reads, with the same settings."""
        plan = Plan(
            file=played.file, fast=True, settings=played.settings, rate=played.rate, names=played.names, folder=folder
        )
        self.session, self._cancelled = Session(plan), False
        for source, name in names.items():
            self.session.name(source, name)
        self.progress.setValue(0)
        self.show()

    def cancel(self) -> None:
        if self.session:
            self._cancelled = True
            self.session.cancel()

    def abandon(self) -> None:
        """Cancel, and wait until the process has gone."""
        self.cancel()
        if self.session:
            self.session.close()

    def tick(self) -> None:
        if self.session is None:
            return
        update, folder = self.session.poll(), Path(self.session.plan.folder or "")
        status = update.status
        if status.format and status.format.duration:
            self.progress.setValue(round(100 * status.position / status.format.duration))
        for notice in update.notices:
            if notice.level == "error":
                self.told.emit(notice)
        if status.state == "ended":
            self.session = None
            self.hide()
            if update.error:
                self.told.emit(Notice("error", f"The export failed: {update.error}"))
            elif (folder / "run.json").exists():
                self.told.emit(Notice("info", f"The tracks are in {folder}"))
            elif self._cancelled:
                self.told.emit(Notice("info", "The export was cancelled, and left no files."))
