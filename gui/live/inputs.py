"""A meter for each input channel, with clipping and the reason why any is left out."""

import math

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QColor
from PyQt5.QtWidgets import QGridLayout, QWidget

from rtbss.live.status import Status

from .. import theme, wording
from ..layouts import STRETCH, column, row, scrolling
from ..widgets import FLOOR_DB, Meter
from .panel import Panel

HOT_DB = -6.0
READING_SECONDS = 0.25  # numbers that change faster cannot be read


class Channel(QWidget):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.meter, self.reading = Meter(QColor(theme.GOOD)), theme.label(dim=True)
        name = theme.label(str(number), dim=True)
        for label, width in ((name, 16), (self.reading, 52)):
            label.setFont(theme.font(11))
            label.setFixedSize(width, 14)
            label.setAlignment(Qt.AlignRight | Qt.AlignVCenter)
        self.setLayout(row(name, (self.meter, 1), self.reading))

    def show_level(self, db: float, clipping: bool, used: bool, with_number: bool) -> None:
        colour = theme.BAD if clipping else theme.FAINT if not used else theme.WARNING if db > HOT_DB else theme.GOOD
        self.meter.colour = QColor(colour)
        self.meter.show_level(0 if clipping else db)
        if with_number:
            number = f"{wording.number(round(self.meter.level))} dB"
            heard = number if self.meter.level > FLOOR_DB else "silent"
            self.reading.setText("CLIPPING" if clipping else heard if used else "left out")


class Inputs(Panel):
    title = "Input levels"

    def __init__(self) -> None:
        super().__init__()
        self.channels: list[Channel] = []
        self.reasons = theme.label(wrap=True)
        self.reasons.setStyleSheet(f"color: {theme.WARNING}; font-size: 11px")
        self._grid = QGridLayout()
        self._grid.setVerticalSpacing(2)
        self._grid.setHorizontalSpacing(14)
        content = column(self._grid, self.reasons, STRETCH, margins=(6, 6, 10, 2), spacing=3)
        self.setLayout(column(scrolling(content)))
        self._read_at = 0.0
        self._findings: tuple[str, ...] = ()

    def draw(self) -> None:
        reasons = dict(self.snapshot.left_out)
        lines = [f"Channel {number} is left out: it is {reason}." for number, reason in sorted(reasons.items())]
        others = [str(n) for n in range(1, len(self.channels) + 1) if not self._is_used(n) and n not in reasons]
        if others:
            lines.append(f"Not chosen as a microphone: channel {', '.join(others)}.")
        lines = [f"{wording.sentence(finding).rstrip('.')}." for finding in self._findings] + lines
        self.reasons.setText(" ".join(lines))
        self.reasons.setVisible(bool(lines))

    def tick(self, now: float, status: Status) -> None:
        if status.input_levels and len(status.input_levels) != len(self.channels):
            self._arrange(len(status.input_levels))
        if status.findings != self._findings:
            self._findings = status.findings
            self.draw()
        with_number = status.state != "running" or abs(now - self._read_at) >= READING_SECONDS
        self._read_at = now if with_number else self._read_at
        flowing = status.state != "ended" and bool(status.input_levels)
        for index, channel in enumerate(self.channels):
            db, clipping = (status.input_levels[index], status.clipping[index]) if flowing else (FLOOR_DB, False)
            channel.show_level(db, clipping, self._is_used(index + 1), with_number)

    def _is_used(self, number: int) -> bool:
        return number in self.snapshot.microphones or not self.snapshot.microphones

    def _arrange(self, count: int) -> None:
        for channel in self.channels:
            channel.setParent(None)
        self.channels = [Channel(number) for number in range(1, count + 1)]
        rows = math.ceil(count / (2 if count <= 6 else 3 if count <= 9 else 4))
        for index, channel in enumerate(self.channels):
            self._grid.addWidget(channel, index % rows, index // rows)
