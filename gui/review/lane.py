"""One source's lane: its name and buttons, and its waveform with its turns."""

import numpy as np
from PyQt5.QtCore import QPoint, QPointF, QRectF, Qt, pyqtSignal
from PyQt5.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PyQt5.QtWidgets import QApplication, QWidget

from rtbss.meeting.folder import RESIDUAL, Source
from rtbss.results import SourceState
from rtbss.text import clock

from .. import theme, wording
from ..layouts import STRETCH, column, row
from ..widgets import Name, small_button
from .span import Selection, Span
from .timeline import TimeWidget
from .waveforms import Waveforms

HEAD_PIXELS = 216
LANE_PIXELS = (50, 200)  # the least and the most height
TURN_PIXELS = 4  # of the bar under a turn


def source_name(source: Source) -> str:
    return "Everything else" if source.id == RESIDUAL else source.name or wording.unnamed(source.id, source.kind)


def source_colour(id: int) -> QColor:
    return QColor(theme.DIM) if id == RESIDUAL else theme.slot_colour(id)


def covered(turns: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Which columns hold any part of `turns`, (count, 2) seconds in order."""
    return np.searchsorted(turns[:, 0], edges[1:]) > np.searchsorted(turns[:, 1], edges[:-1], "right")


class Wave(TimeWidget):
    """A click plays from there, and a drag selects a stretch."""

    clicked = pyqtSignal(float)
    asked = pyqtSignal(QPoint)  # for the menu, at this place on the screen

    def __init__(self, id: int, span: Span, waveforms: Waveforms) -> None:
        super().__init__(span)
        self.id, self.heard, self._waveforms = id, True, waveforms
        self.turns = np.empty((0, 2))
        self.setCursor(Qt.IBeamCursor)
        self.setAttribute(Qt.WA_OpaquePaintEvent)
        self._picture = QPixmap()
        self._pictured: tuple[object, ...] = ()
        self._pressed: int | None = None
        self._dragging = False

    def show_turns(self, turns: np.ndarray) -> None:
        self.turns, self._pictured = turns, ()
        self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        time, chosen = self.time_at(event.x()), self.span.selection
        if event.button() == Qt.LeftButton:
            self._pressed, self._dragging = event.x(), False
        elif event.button() == Qt.RightButton and self.id != RESIDUAL:
            if not (chosen and chosen.id == self.id and chosen.start <= time <= chosen.stop):
                turns = (Selection(self.id, *turn) for turn in self.turns.tolist() if turn[0] <= time <= turn[1])
                self.span.select(next(turns, None))
            self.asked.emit(event.globalPos())

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        if self._pressed is not None and self.id != RESIDUAL:
            self._dragging |= abs(event.x() - self._pressed) >= QApplication.startDragDistance()
            if self._dragging:
                self.span.select(Selection(self.id, *sorted((self.time_at(self._pressed), self.time_at(event.x())))))

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if self._pressed is not None and not self._dragging:
            self.span.select(None)
            self.clicked.emit(self.time_at(self._pressed))
        self._pressed = None

    def paintEvent(self, event: QPaintEvent | None) -> None:
        span, ratio = self.span, self.devicePixelRatioF()
        state = span.start, span.seconds, self.size(), ratio, self.heard, self._waveforms.unread, self._waveforms.peak
        if state != self._pictured:
            self._picture, self._pictured = self._draw(ratio), state
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            if (chosen := span.selection) and chosen.id == self.id:
                left, right = (min(max(self.x_at(time), -2), self.width() + 2) for time in chosen[1:])
                painter.setPen(QColor(theme.TEXT))
                painter.setBrush(QColor(255, 255, 255, 45))
                painter.drawRect(QRectF(left, 0, right - left, self.height() - 1))
            self.draw_playhead(painter)

    def _draw(self, ratio: float) -> QPixmap:
        """Height is the square root of the amplitude, on one scale for all lanes: quiet talkers show, as quiet."""
        width, height, bar = (int(np.ceil(size * ratio)) for size in (self.width(), self.height(), TURN_PIXELS))
        edges, middle = self.span.edges(width), (height - bar) / 2
        peaks = self._waveforms.by_id[self.id].between(edges) / max(self._waveforms.peak, 1e-6)
        reach = np.maximum(np.sqrt(peaks) * (middle - 2), 0.51).astype(np.float32)
        in_turn = 2 * covered(self.turns, edges).astype(np.uint8)
        shades = (np.abs(np.arange(height, dtype=np.float32) - int(middle))[:, None] < reach) + in_turn
        shades[-bar:] = 3 * (in_turn // 2)
        dark, colour = QColor(theme.WELL), source_colour(self.id)
        colour = colour if self.heard else theme.blend(colour, QColor(theme.RAISED), 0.65)
        image = QImage(shades.data, width, height, width, QImage.Format_Indexed8)
        image.setColorTable([theme.blend(dark, colour, share).rgb() for share in (0, 0.5, 0.13, 1)])
        picture = QPixmap.fromImage(image)
        picture.setDevicePixelRatio(ratio)
        return picture


class Head(QWidget):
    renamed = pyqtSignal(str)
    asked = pyqtSignal(QPoint)

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self.setFixedWidth(HEAD_PIXELS)
        self.name = Name()
        self.name.typed.connect(self.renamed)
        self.solo = small_button("S", "solo", "Solo: hear this track, with any others on solo", switch=True)
        self.mute = small_button("M", "mute", "Mute this track", switch=True)
        more = small_button("⋯", "more", "Rename, merge or drop")
        more.clicked.connect(lambda: self.asked.emit(more.mapToGlobal(QPoint(0, more.height()))))
        self.facts = theme.label(dim=True)
        self.facts.setFont(theme.font(11))
        lower = row((self.facts, 1), self.solo, self.mute, more, spacing=3)
        self.setLayout(column(STRETCH, self.name, lower, STRETCH, margins=(42, 2, 7, 2), spacing=1))
        if source.id == RESIDUAL:
            self.setToolTip("What no talker's track holds: noise, reverberation and whatever you drop")
            more.setEnabled(False)
        else:
            self.setToolTip("Time spoken, and direction. Double-click to rename")

    def show_name(self, source: Source) -> None:
        self.source = source
        self.name.show_text(source_name(source))

    def rename(self) -> None:
        if self.source.id != RESIDUAL:
            self.name.edit(self.source.name or "")

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        self.rename()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and event.button() == Qt.RightButton and self.source.id != RESIDUAL:
            self.asked.emit(event.globalPos())

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            share = 0.15 * self.solo.isChecked()
            painter.fillRect(self.rect(), theme.blend(QColor(theme.HEADER), source_colour(self.source.id), share))
            if (id := self.source.id) != RESIDUAL:
                theme.draw_badge(
                    painter, QPointF(21, self.height() / 2), 12, SourceState(id, id, 1, kind=self.source.kind)
                )


class Lane(QWidget):
    def __init__(self, source: Source, span: Span, waveforms: Waveforms) -> None:
        super().__init__()
        self.head, self.wave = Head(source), Wave(source.id, span, waveforms)
        self.setLayout(row(self.head, (self.wave, 1), spacing=0))
        self.setMinimumHeight(LANE_PIXELS[0])
        self.setMaximumHeight(LANE_PIXELS[source.id != RESIDUAL])

    def show_source(self, source: Source, turns: np.ndarray) -> None:
        """`turns` is (count, 2) seconds."""
        angle = "" if source.azimuth is None else f" · {round(source.azimuth) % 360}°"
        spoken = clock(np.diff(turns).sum()) if source.kind == "speech" else "No speech"
        self.head.facts.setText("The residual" if source.id == RESIDUAL else spoken + angle)
        self.head.show_name(source)
        self.wave.show_turns(turns)
