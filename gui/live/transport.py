"""Play, pause, seek and loop, for a file."""

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtGui import QMouseEvent, QWheelEvent
from PyQt5.QtWidgets import QAction, QSlider, QStyle, QWidget

from rtbss.live.status import Status
from rtbss.text import clock

from .. import theme
from ..layouts import row
from ..widgets import button

STEPS = 10  # of the slider, a second


class Position(QSlider):
    """A click goes straight to that time, where Qt's slider would move by a page."""

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        if event.button() == Qt.LeftButton:
            self.setValue(QStyle.sliderValueFromPosition(0, self.maximum(), event.x() - 6, self.width() - 12))
        super().mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """It would move the handle and not the sound."""


class Transport(QWidget):
    sought = pyqtSignal(float)

    def __init__(self, play: QAction, loop: QAction, review: QAction) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self.position = Position(Qt.Horizontal)
        self.position.setObjectName("position")
        self.position.setAccessibleName("position")
        self.position.setFocusPolicy(Qt.NoFocus)
        self.position.sliderReleased.connect(lambda: self.sought.emit(self.position.value() / STEPS))
        self.time = theme.label()
        self.time.setMinimumWidth(76)
        play_button = button(play)
        play_button.setFixedWidth(80)
        parts = play_button, self.time, (self.position, 1), button(loop), button(review)
        self.setLayout(row(*parts, margins=(8, 4, 8, 4), spacing=8))

    def show_status(self, status: Status) -> None:
        duration = (status.format and status.format.duration) or 0.0
        self.position.setEnabled(bool(duration) and status.state != "ended")
        if not self.position.isSliderDown():
            self.position.setMaximum(round(STEPS * duration))
            self.position.setValue(round(STEPS * status.position))
        self.time.setText(f"{clock(self.position.value() / STEPS)} / {clock(duration)}")
