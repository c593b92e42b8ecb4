"""Small widgets that several panels use."""

import time
from collections.abc import Sequence
from typing import Any

from PyQt5.QtCore import QPointF, QSize, Qt, pyqtSignal
from PyQt5.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen, QPolygonF, QResizeEvent, QWheelEvent
from PyQt5.QtWidgets import QAction, QComboBox, QLineEdit, QSizePolicy, QStackedWidget, QToolButton, QWidget

from rtbss.meeting.edit import LONGEST_NAME

from . import theme
from .layouts import Part, row

FLOOR_DB = -70.0
FALL_DB = 30.0  # a second


class DropDown(QComboBox):
    """A list whose width does not depend on its texts, which may be users' names."""

    def __init__(self, letters: int, small: bool = False) -> None:
        super().__init__()
        self.setProperty("small", small)
        self.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(letters)
        self.setMaxVisibleItems(24)
        self.setFocusPolicy(Qt.TabFocus)

    def refill(self, items: Sequence[tuple[str, Any]]) -> None:
        """Take these texts and data, and keep the choice if it is still there."""
        if list(items) != [(self.itemText(index), self.itemData(index)) for index in range(self.count())]:
            chosen = self.currentData()
            self.clear()
            for text, data in items:
                self.addItem(text, data)
            self.setCurrentIndex(max(self.findData(chosen), 0))

    def select(self, data: Any, text: str) -> None:
        """A choice that is not on offer, such as an unplugged card, is added and not swapped for another."""
        if self.findData(data) < 0:
            self.addItem(text, data)
        self.setCurrentIndex(self.findData(data))

    def showPopup(self) -> None:
        if view := self.view():
            view.setMinimumWidth(min(view.sizeHintForColumn(0) + 40, 700))
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """A stray turn of the wheel must not restart the engine."""

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        x, y = self.width() - 12, self.height() / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.Antialiasing)
            painter.setPen(QPen(QColor(theme.DIM if self.isEnabled() else theme.FAINT), 1.5))
            painter.drawPolyline(QPolygonF([QPointF(x - 4, y - 2), QPointF(x, y + 2), QPointF(x + 4, y - 2)]))


def toolbar(*parts: Part) -> QWidget:
    made = QWidget()
    made.setAutoFillBackground(True)
    made.setLayout(row(*parts, margins=(6, 6, 6, 6), spacing=5))
    return made


def small_button(text: str, name: str, tip: str, *, switch: bool = False, width: int = 24) -> QToolButton:
    made = QToolButton()
    made.setText(text)
    made.setObjectName(name)
    made.setAccessibleName(name)
    made.setToolTip(tip)
    made.setCheckable(switch)
    made.setFocusPolicy(Qt.TabFocus)
    made.setFixedSize(width, 20)
    return made


def closer(tip: str) -> QToolButton:
    made = small_button("\N{MULTIPLICATION SIGN}", "close", tip)
    made.setFixedSize(18, 18)
    made.setFocusPolicy(Qt.NoFocus)
    return made


def button(action: QAction, name: str = "") -> QToolButton:
    made = QToolButton()
    made.setObjectName(name)
    made.setDefaultAction(action)
    made.setIconSize(QSize(13, 13))
    made.setToolButtonStyle(Qt.ToolButtonTextOnly if action.icon().isNull() else Qt.ToolButtonTextBesideIcon)
    made.setFocusPolicy(Qt.TabFocus)
    return made


class Name(QStackedWidget):
    """A source's name, cut to the width that there is, and typed over in place."""

    typed = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self.label, self.editor = theme.label(), QLineEdit()
        self.label.setFont(theme.font(12, bold=True))
        self.editor.setMaxLength(LONGEST_NAME)
        self.editor.setPlaceholderText("Name, then Enter")
        self.editor.returnPressed.connect(lambda: self.typed.emit(self.editor.text().strip()))
        self.editor.editingFinished.connect(lambda: self.setCurrentWidget(self.label))
        for widget in (self.label, self.editor):
            self.addWidget(widget)
        self.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Fixed)
        self.setFixedHeight(20)

    def show_text(self, text: str) -> None:
        self.text = text
        self.label.setText(theme.elided(text, 12, self.width(), bold=True))

    def edit(self, text: str) -> None:
        self.editor.setText(text)
        self.editor.selectAll()
        self.setCurrentWidget(self.editor)
        self.editor.setFocus()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.show_text(self.text)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() == Qt.Key_Escape:
            self.setCurrentWidget(self.label)
        else:
            super().keyPressEvent(event)


class Meter(QWidget):
    """A peak meter from FLOOR_DB to full scale, which rises at once and falls slowly."""

    def __init__(self, colour: QColor) -> None:
        super().__init__()
        self.setAttribute(Qt.WA_OpaquePaintEvent)
        self.setFixedHeight(6)
        self.colour, self.level = colour, FLOOR_DB
        self._painted = (0, 0)
        self._when = time.monotonic()

    def show_level(self, db: float) -> None:
        now = time.monotonic()
        self.level, self._when = max(db, self.level - FALL_DB * (now - self._when), FLOOR_DB), now
        if (self._length(), self.colour.rgb()) != self._painted:
            self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        self._painted = self._length(), self.colour.rgb()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.WELL))
            painter.fillRect(0, 0, self._length(), self.height(), self.colour)

    def _length(self) -> int:
        return round(self.width() * min(1 - self.level / FLOOR_DB, 1))
