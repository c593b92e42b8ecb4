"""Where each talker is, seen from above, with a trail."""

import math
from collections import deque

from PyQt5.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt5.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen

from rtbss.live.status import Format, Status
from rtbss.results import Snapshot

from .. import theme
from .panel import Panel

TRAIL_SECONDS = 10.0
BADGE_PIXELS = 11
INNER = 0.3  # of the radius: where trails end, outside the drawing of the array


class Directions(Panel):
    """The angle is the azimuth. A trail runs inwards as it ages, so that a seated talker's is a straight spoke."""

    title = "Directions"
    picked = pyqtSignal(int)  # a slot

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(200, 170)
        self.setToolTip("Azimuth, anticlockwise from the array's +x axis. Trails run inwards over the last 10 s.")
        self._trail: deque[tuple[float, int, float]] = deque()  # time, id, azimuth
        self._format: Format | None = None

    def clear(self) -> None:
        super().clear()
        self._trail.clear()

    def take(self, snapshot: Snapshot) -> None:
        super().take(snapshot)
        if merged_into := dict(snapshot.merges):
            self._trail = deque((time, merged_into.get(id, id), azimuth) for time, id, azimuth in self._trail)
        heard = (source for source in snapshot.sources if source.active)
        self._trail.extend((snapshot.time, s.id, s.azimuth) for s in heard if s.azimuth is not None)
        while self._trail and not 0 <= snapshot.time - self._trail[0][0] <= TRAIL_SECONDS:
            self._trail.popleft()

    def draw(self) -> None:
        self.update()

    def tick(self, now: float, status: Status) -> None:
        if status.format and status.format != self._format:
            self._format = status.format
            self.update()

    def place(self, azimuth: float, share: float = 1.0) -> QPointF:
        """The point at this share of the radius."""
        angle, radius = math.radians(azimuth), share * self._radius()
        return QPointF(self.width() / 2 + radius * math.cos(angle), self.height() / 2 - radius * math.sin(angle))

    def marks(self) -> dict[int, QPointF]:
        return {s.slot: self.place(s.azimuth) for s in self.snapshot.sources if s.azimuth is not None}

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        distances = {slot: (mark - event.localPos()).manhattanLength() for slot, mark in self.marks().items()}
        if distances and min(distances.values()) < 2 * BADGE_PIXELS:
            self.picked.emit(min(distances, key=distances.__getitem__))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            if not (self._format and self._format.positions):
                painter.setPen(QColor(theme.DIM))
                text = "Directions need the positions of the microphones.\n\nChoose your array in the Array list above."
                painter.drawText(self.rect().adjusted(24, 0, -24, 0), Qt.AlignCenter | Qt.TextWordWrap, text)
                return
            painter.setRenderHint(QPainter.Antialiasing)
            self._paint_dial(painter)
            self._paint_array(painter, self._format.positions)
            painter.setPen(Qt.NoPen)
            slots = {source.id: source.slot for source in self.snapshot.sources}
            for time, id, azimuth in self._trail:
                age = (self.snapshot.time - time) / TRAIL_SECONDS
                colour = theme.slot_colour(slots[id]) if id in slots else QColor(theme.FAINT)
                colour.setAlphaF(0.9 - 0.7 * age)
                painter.setBrush(colour)
                size = 3.5 - 2 * age
                painter.drawEllipse(self.place(azimuth, 1 - (1 - INNER) * age), size, size)
            for source in sorted(self.snapshot.sources, key=lambda source: source.activity):
                if source.azimuth is not None:
                    theme.draw_badge(painter, self.place(source.azimuth), BADGE_PIXELS, source)

    def _radius(self) -> float:
        return min(self.width() / 2 - 46, self.height() / 2 - 28)

    def _paint_dial(self, painter: QPainter) -> None:
        centre, radius = self.place(0, 0), self._radius()
        painter.setPen(QColor(theme.LINE))
        painter.setBrush(QColor(theme.WELL))
        painter.drawEllipse(centre, radius, radius)
        painter.setBrush(Qt.NoBrush)
        painter.setPen(QColor(theme.RAISED))
        for share in (INNER, (1 + INNER) / 2):
            painter.drawEllipse(centre, share * radius, share * radius)
        for azimuth in range(0, 360, 30):
            painter.drawLine(self.place(azimuth, INNER), self.place(azimuth))
        painter.setFont(theme.font(10))
        painter.setPen(QColor(theme.DIM))
        for azimuth in range(0, 360, 45):
            at = self.place(azimuth, 1 + (19 + 9 * abs(math.cos(math.radians(azimuth)))) / radius)
            painter.drawText(QRectF(at.x() - 20, at.y() - 8, 40, 16), Qt.AlignCenter, f"{azimuth}°")

    def _paint_array(self, painter: QPainter, positions: tuple[tuple[float, ...], ...]) -> None:
        points = [complex(x, y) for x, y, _ in positions]
        middle = sum(points) / len(points)
        reach = max(abs(point - middle) for point in points) or 1.0
        painter.setPen(QPen(QColor(theme.DIM), 4, cap=Qt.RoundCap))
        for point in points:
            offset = (point - middle) / reach * 0.6 * INNER * self._radius()
            painter.drawPoint(self.place(0, 0) + QPointF(offset.real, -offset.imag))
