"""What every dockable panel has in common."""

from PyQt5.QtGui import QResizeEvent
from PyQt5.QtWidgets import QWidget

from rtbss.live.status import Status
from rtbss.results import Snapshot


class Panel(QWidget):
    title = ""

    def __init__(self) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self.snapshot = Snapshot(0.0, ())

    def clear(self) -> None:
        """A new run begins."""
        self.snapshot = Snapshot(0.0, ())

    def take(self, snapshot: Snapshot) -> None:
        """Called for every snapshot, even while the panel is hidden. It only stores."""
        self.snapshot = snapshot

    def draw(self) -> None:
        """Show what was taken. Called after a snapshot, while the panel is visible."""

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.draw()  # names are cut to the width, and a paused engine sends no snapshot

    def tick(self, now: float, status: Status) -> None:
        """Called each frame while the panel is visible. `now` is the input's time at the charts' right edge."""
