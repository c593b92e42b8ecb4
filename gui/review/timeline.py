"""Widgets whose width is time: the ruler above the lanes, and the overview of the whole length below them."""

import math

from PyQt5.QtCore import QLineF, QPointF, QRectF, Qt, pyqtSignal
from PyQt5.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QWheelEvent
from PyQt5.QtWidgets import QWidget

from rtbss.io.tracks import Turn
from rtbss.text import clock

from .. import theme
from .span import Span

NOTCH = 120  # Qt's units in one click of a wheel
ZOOM_A_NOTCH, SCROLL_A_NOTCH = 1.4, 0.1  # a factor, and a share of the span
TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
TICK_PIXELS = 70  # the least between two labels


class TimeWidget(QWidget):
    """The wheel zooms about the pointer. Sideways, or with Shift, it scrolls."""

    def __init__(self, span: Span) -> None:
        super().__init__()
        self.span = span
        span.changed.connect(self.update)

    def time_at(self, x: float) -> float:
        return self.span.time_at(x / self.width())

    def x_at(self, time: float) -> float:
        return self.span.share_at(time) * self.width()

    def draw_playhead(self, painter: QPainter) -> None:
        if 0 <= (x := self.x_at(self.span.playhead)) <= self.width():
            painter.fillRect(QRectF(x, 0, 1, self.height()), QColor(theme.TEXT))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        assert event
        across, along = event.angleDelta().x() / NOTCH, event.angleDelta().y() / NOTCH
        if abs(across) > abs(along) or event.modifiers() & Qt.ShiftModifier:
            self.span.scroll_to(self.span.start - (across or along) * SCROLL_A_NOTCH * self.span.seconds)
        else:
            self.span.zoom(ZOOM_A_NOTCH**along, self.span.share_at(self.time_at(event.position().x())))


class Ruler(TimeWidget):
    """A click moves the playhead, and starts no sound."""

    sought = pyqtSignal(float)

    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self.setFixedHeight(24)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        self.sought.emit(self.time_at(event.x()))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        span, least = self.span, self.span.seconds * TICK_PIXELS / self.width()
        step = next((step for step in TICK_SECONDS if step >= least), TICK_SECONDS[-1])
        with QPainter(self) as painter:
            painter.setFont(theme.font(10))
            for number in range(int(span.start / step), math.ceil((span.start + span.seconds) / step)):
                x = self.x_at(number * step)
                painter.setPen(QColor(theme.FAINT))
                painter.drawLine(QLineF(x, 8, x, self.height()))
                painter.setPen(QColor(theme.DIM))
                painter.drawText(QPointF(x + 4, 17), clock(number * step))
            self.draw_playhead(painter)


class Overview(TimeWidget):
    """Everyone's turns over the whole length. The frame on it is what the lanes show, and is dragged to scroll."""

    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self.setFixedHeight(34)
        self.setCursor(Qt.OpenHandCursor)
        self.setToolTip("The whole length. Drag to scroll, and turn the wheel to zoom")
        self._turns: tuple[Turn, ...] = ()
        self._picture = QPixmap()
        self._grip = 0.0  # seconds from the frame's start to the pointer

    def show_turns(self, turns: tuple[Turn, ...]) -> None:
        self._turns, self._picture = turns, QPixmap()
        self.update()

    def time_at(self, x: float) -> float:
        return x / self.width() * self.span.duration

    def x_at(self, time: float) -> float:
        return time / self.span.duration * self.width()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        grip = self.time_at(event.x()) - self.span.start
        self._grip = grip if 0 <= grip <= self.span.seconds else self.span.seconds / 2
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        self.span.scroll_to(self.time_at(event.x()) - self._grip)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self._picture.size() != self.size():
            self._picture = self._draw()
        left, height = self.x_at(self.span.start), self.height()
        right = max(self.x_at(self.span.start + self.span.seconds), left + 4)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            for outside in (QRectF(0, 0, left, height), QRectF(right, 0, self.width() - right, height)):
                painter.fillRect(outside, QColor(16, 19, 24, 140))
            painter.setPen(QColor(theme.DIM))
            painter.drawRect(QRectF(left + 1, 1, right - left - 2, height - 2))
            self.draw_playhead(painter)

    def _draw(self) -> QPixmap:
        picture, ids = QPixmap(self.size()), sorted({turn.id for turn in self._turns})
        picture.fill(QColor(theme.WELL))
        height = (self.height() - 6) / max(len(ids), 1)
        rows = {id: (3 + row * height, theme.slot_colour(id)) for row, id in enumerate(ids)}
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.Antialiasing)  # so that turns narrower than a pixel add up
            for start, stop, id in self._turns:
                top, colour = rows[id]
                painter.fillRect(QRectF(self.x_at(start), top, self.x_at(stop - start), 0.8 * height), colour)
        return picture
