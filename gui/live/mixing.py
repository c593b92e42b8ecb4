"""Mixing coefficients: gain and delay over time with the GP's uncertainty, magnitude and phase across frequency."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import QRectF, Qt
from PyQt5.QtGui import QColor, QPainter, QPolygonF
from PyQt5.QtWidgets import QGraphicsPolygonItem

from rtbss.results import Snapshot, SourceState

from .. import theme, wording
from ..layouts import column, row
from ..widgets import DropDown
from . import charts
from .panel import Panel

DEVIATIONS = 2  # the band's half-width
TOP_HERTZ = 8000
TAG_PIXELS = 18


class Trace(NamedTuple):
    """One talker at one microphone."""

    source: SourceState
    channel: int
    colour: QColor
    tag: str


class Tags(pg.GraphicsWidget):
    """Each line's number beside its right end, moved apart where they would overlap."""

    def __init__(self, view: pg.ViewBox) -> None:
        super().__init__()
        self.setFixedWidth(TAG_PIXELS)
        self._view = view
        self.ends: list[tuple[float, Trace]] = []

    def paint(self, painter: QPainter, *options: object) -> None:
        if not self.ends:
            return
        (low, high), height = self._view.viewRange()[1], self.height()
        ends = sorted(self.ends, key=lambda end: -end[0])
        ends = ends[:: math.ceil(10 * len(ends) / max(height, 10))]  # as many as there is room for
        spread = 10 * np.arange(len(ends))
        wanted = np.array([(high - value) / (high - low) * height for value, _ in ends]) - spread
        apart = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
        painter.setFont(theme.font(9, bold=True))
        places = np.clip(apart, 5, height - 5 - spread[-1]) + spread
        for y, trace in zip(places.tolist(), (end[1] for end in ends), strict=True):
            painter.setPen(trace.colour)
            painter.drawText(QRectF(3, y - 6, TAG_PIXELS, 12), Qt.AlignVCenter, trace.tag)


class Lines:
    """One chart. Its items are kept and filled anew; its range moves in steps, so that the axis is mostly still."""

    def __init__(self, left: str, bottom: str, step: float) -> None:
        self.plot = charts.chart(left, bottom)
        self.curves: list[pg.PlotCurveItem] = []
        self.bands: list[QGraphicsPolygonItem] = []
        self._tags = Tags(self.plot.vb)
        self.plot.layout.removeItem(self.plot.getAxis("right"))
        self.plot.layout.addItem(self._tags, 2, 2)
        self._step, self._limit = step, 0.0
        self.fit(step)

    def begin(self, count: int) -> None:
        while len(self.curves) < count:
            self.curves.append(pg.PlotCurveItem(antialias=True))
            self.bands.append(QGraphicsPolygonItem())
            self.bands[-1].setPen(pg.mkPen(None))
            self.bands[-1].setZValue(-1)
            self.plot.addItem(self.curves[-1])
            self.plot.vb.addItem(self.bands[-1], ignoreBounds=True)
        for item in (*self.curves, *self.bands):
            item.hide()
        self._tags.ends = []
        self._tags.update()

    def line(self, index: int, trace: Trace, x: np.ndarray, y: np.ndarray, connect: object = "all") -> None:
        self.curves[index].setData(x, y, pen=trace.colour, connect=connect)
        self.curves[index].show()
        self._tags.ends.append((float(y[-1]), trace))

    def band(self, index: int, trace: Trace, x: np.ndarray, y: np.ndarray, deviation: np.ndarray) -> None:
        reach = np.minimum(DEVIATIONS * deviation, 1e4 * self._step)  # Qt cannot paint unbounded shapes
        outline: QPolygonF = pg.functions.create_qpolygonf(2 * len(x))
        points = pg.functions.ndarray_from_qpolygonf(outline)
        points[:, 0], points[:, 1] = np.r_[x, x[::-1]], np.r_[y + reach, (y - reach)[::-1]]
        self.bands[index].setPolygon(outline)
        self.bands[index].setBrush(QColor(*trace.colour.getRgb()[:3], 55))
        self.bands[index].show()

    def fit(self, largest: float) -> None:
        limit = self._step * 2 ** math.ceil(math.log2(max(largest / self._step, 1)))
        if limit > self._limit or (limit < self._limit and largest < 0.35 * self._limit):
            self._limit = limit
            self.plot.setYRange(-1.1 * limit, 1.1 * limit)
            marks = limit * np.linspace(-1, 1, 5)
            axis = self.plot.getAxis("left")
            axis.setTicks([[(mark, wording.number(mark)) for mark in marks]])
            axis.setStyle(hideOverlappingLabels=False)


class Mixing(Panel):
    title = "Mixing coefficients"

    def __init__(self) -> None:
        super().__init__()
        self.shown = DropDown(10, small=True)
        self.shown.activated.connect(lambda _: self.draw())
        self._legend = theme.label(dim=True, wrap=True)
        self._legend.setFont(theme.font(11))
        self._legend.setContentsMargins(8, 4, 8, 0)
        self.gain = Lines("Gain (dB)", charts.TIME_LABEL, 1)
        self.delay = Lines("Delay (µs)", charts.TIME_LABEL, 50)
        self.magnitude = Lines("Magnitude (dB)", "Frequency (Hz)", 6)
        self.phase = Lines("Phase (°)", "Frequency (Hz)", 180)
        self._charts = (self.gain, self.delay, self.magnitude, self.phase)
        canvas = charts.canvas()
        canvas.ci.setContentsMargins(2, 8, 2, 2)
        for place, lines in enumerate(self._charts):
            canvas.addItem(lines.plot, place, 0)
        for lines in self._charts[:2]:
            charts.show_past(lines.plot)
        header = row(theme.label("Show", dim=True), (self.shown, 1), margins=(8, 5, 10, 0), spacing=6)
        self.setLayout(column(header, self._legend, (canvas, 1), spacing=0))
        self._past: deque[Snapshot] = deque()
        self._top = 0.0

    def clear(self) -> None:
        super().clear()
        self._past.clear()

    def take(self, snapshot: Snapshot) -> None:
        super().take(snapshot)
        for id, into in snapshot.merges:
            self._past = deque(past.renumbered({id: into}) for past in self._past)
        self._past.append(replace(snapshot, detail=None))
        while not 0 <= snapshot.time - self._past[0].time <= charts.SPAN_SECONDS + 0.5:
            self._past.popleft()

    def choose(self, slot: int) -> None:
        self.shown.setCurrentIndex(max(self.shown.findData(slot), 0))
        self.draw()

    def draw(self) -> None:
        traces = self._traces()
        for lines in self._charts:
            lines.begin(len(traces))
        self._draw_over_time(traces)
        self._draw_over_frequency(traces)

    def _traces(self) -> list[Trace]:
        """The list's data is a slot, or minus a channel."""
        sources = sorted(self.snapshot.sources, key=lambda source: source.slot)
        first, *channels = self.snapshot.microphones or (1,)
        talkers = [(f"{wording.shortened(wording.talker(s), 16)}, every microphone", s.slot) for s in sources]
        microphones = [(f"Microphone {channel}, every talker", -channel) for channel in channels if sources]
        self.shown.refill([*talkers, *microphones] or [("No talker yet", 0)])
        chosen = self.shown.currentData()
        numbers = "talkers" if chosen < 0 else "microphones"
        self._legend.setText(
            f"Relative to microphone {first}. Numbers are {numbers}; bands are ±2 standard deviations."
        )
        if chosen <= 0:
            return [Trace(source, -chosen, theme.slot_colour(source.slot), str(source.id)) for source in sources]
        source, colour = next(source for source in sources if source.slot == chosen), theme.slot_colour(chosen)
        shades = (
            theme.blend(colour, QColor("white" if tone > 0 else "black"), abs(tone))
            for tone in np.linspace(0.75, -0.2, len(channels))
        )
        return [Trace(source, channel, shade, str(channel)) for channel, shade in zip(channels, shades, strict=True)]

    def _draw_over_time(self, traces: list[Trace]) -> None:
        largest = np.zeros(2)
        for index, trace in enumerate(traces):
            rows = [
                (past.time, m.gains[at], m.gain_deviations[at], 1e6 * m.delays[at], 1e6 * m.delay_deviations[at])
                for past in self._past
                if trace.channel in past.microphones
                for at in [past.microphones.index(trace.channel)]
                for source in past.sources
                if source.id == trace.source.id and (m := source.mixing)
            ]
            if not rows:
                continue
            times, gains, gain_deviations, delays, delay_deviations = np.nan_to_num(rows, posinf=0, neginf=0).T
            for lines, y, deviation in ((self.gain, gains, gain_deviations), (self.delay, delays, delay_deviations)):
                lines.line(index, trace, times - self.snapshot.time, y)
                lines.band(index, trace, times - self.snapshot.time, y, deviation)
            largest = np.maximum(largest, [np.abs(gains).max(), np.abs(delays).max()])
        self.gain.fit(largest[0])
        self.delay.fit(largest[1])

    def _draw_over_frequency(self, traces: list[Trace]) -> None:
        detail = self.snapshot.detail
        top = min(round(detail.frequencies[-1], -3), TOP_HERTZ) if detail else TOP_HERTZ
        if top != self._top:
            self._top = top
            for lines in self._charts[2:]:
                lines.plot.setXRange(0, top)
                charts.show_hertz(lines.plot.getAxis("bottom"), top)
        if detail is None:
            return
        largest = 0.0
        for index, trace in enumerate(traces):
            response = detail.responses[trace.source.slot - 1, self.snapshot.microphones.index(trace.channel)]
            known = (detail.frequencies <= top) & np.isfinite(response) & (response != 0)
            if known.any():
                magnitude, phase = 20 * np.log10(np.abs(response[known])), np.angle(response[known], deg=True)
                joined = np.append(np.abs(np.diff(phase)) < 180, False)
                self.magnitude.line(index, trace, detail.frequencies[known], magnitude)
                self.phase.line(index, trace, detail.frequencies[known], phase, connect=joined)
                largest = max(largest, float(np.quantile(np.abs(magnitude), 0.97)))
        self.magnitude.fit(largest)
