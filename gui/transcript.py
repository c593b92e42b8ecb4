"""Who said what, as text that can be selected, copied and clicked: a folder's transcript, or live captions."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtGui import QColor, QMouseEvent, QTextCharFormat, QTextCursor, QTextFormat
from PyQt5.QtWidgets import QPlainTextEdit, QTextEdit

from rtbss.text import clock

from . import theme


class Line(NamedTuple):
    start: float  # seconds
    stop: float
    name: str
    colour: QColor
    text: str


class TranscriptView(QPlainTextEdit):
    """A paragraph for each line. Qt lays out only those in view, so the length costs little."""

    sought = pyqtSignal(float)

    def __init__(self, *, headed: bool) -> None:
        """`headed`, for a narrow column, the time and the name stand above the text."""
        super().__init__()
        self._after_name = " \N{LINE SEPARATOR}" if headed else "  "
        self._gap = 19 if headed else 15  # the size of one space: these paragraphs can have no margins
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setFocusPolicy(Qt.ClickFocus)
        self.setFont(theme.font(13))
        self.document().setDocumentMargin(8)
        self.lines: list[Line] = []
        self.marked: list[int] = []  # the lines being spoken at the playhead

    def show_lines(self, lines: Sequence[Line], *, follow: bool = False) -> None:
        """Write anew from the first line that differs. With `follow`, a view that was at the end stays there."""
        pairs = enumerate(zip(self.lines, lines, strict=False))
        kept = next((index for index, (old, new) in pairs if old != new), min(len(self.lines), len(lines)))
        bar, cursor = self.verticalScrollBar(), QTextCursor(self.document())
        scrolled, at_end = bar.value(), bar.value() >= bar.maximum()
        cursor.beginEditBlock()
        if kept:
            cursor.setPosition(self.document().findBlockByNumber(kept - 1).position())
            cursor.movePosition(QTextCursor.EndOfBlock)
        cursor.movePosition(QTextCursor.End, QTextCursor.KeepAnchor)
        cursor.removeSelectedText()
        for index, line in enumerate(lines[kept:], kept):
            if index:
                cursor.insertBlock()
            cursor.insertText(f"{clock(line.start)}  ", _look(QColor(theme.DIM), 11))
            cursor.insertText(" ".join(line.name.split()), _look(line.colour, 12, bold=True))
            cursor.insertText(self._after_name[0], _look(line.colour, self._gap))
            cursor.insertText(self._after_name[1], _look(line.colour, 12))
            cursor.insertText(" ".join(line.text.split()), _look(QColor(theme.TEXT), 13))
        cursor.endEditBlock()
        self.lines, self.marked = list(lines), []
        self.setExtraSelections([])
        bar.setValue(bar.maximum() if follow and at_end else scrolled)

    def mark(self, time: float) -> None:
        """Light the lines that are spoken at this time, and bring them into view unless the user is reading."""
        begun = bisect_right(self.lines, time, key=lambda line: line.start)
        marked = [index for index in range(max(begun - 32, 0), begun) if time < self.lines[index].stop]
        if marked == self.marked:
            return
        self.marked, selections = marked, []
        # Two selections for each line: its text, and what is left of its last row.
        for index, mode in product(marked, (QTextCursor.KeepAnchor, QTextCursor.MoveAnchor)):
            lit = QTextEdit.ExtraSelection()
            lit.format.setBackground(theme.blend(QColor(theme.PANEL), self.lines[index].colour, 0.22))
            lit.format.setProperty(QTextFormat.FullWidthSelection, True)
            lit.cursor = QTextCursor(self.document().findBlockByNumber(index))
            lit.cursor.movePosition(QTextCursor.EndOfBlock, mode)
            selections.append(lit)
        self.setExtraSelections(selections)
        if marked and not self.underMouse() and not self.textCursor().hasSelection():
            self.setTextCursor(QTextCursor(self.document().findBlockByNumber(marked[-1])))
            if not 0 <= self.cursorRect().top() < 0.8 * self.viewport().height():
                self.centerCursor()

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        assert event
        super().mouseReleaseEvent(event)
        if event.button() == Qt.LeftButton and self.lines and not self.textCursor().hasSelection():
            self.sought.emit(self.lines[self.cursorForPosition(event.pos()).blockNumber()].start)


def _look(colour: QColor, pixels: int, bold: bool = False) -> QTextCharFormat:
    look = QTextCharFormat()
    look.setFont(theme.font(pixels, bold))
    look.setForeground(colour)
    return look
