"""Dominance masks: a spectrogram in the colour of whoever dominates each point, and each mask alone."""

import numpy as np
import pyqtgraph as pg
from PyQt5.QtGui import QColor, QPainter

from rtbss.live.status import Status
from rtbss.results import Detail, Snapshot

from .. import theme, wording
from ..layouts import STRETCH, column, row
from ..widgets import DropDown
from . import charts
from .panel import Panel

RANGE_DB = 55.0  # from black to full colour
PEAK_FALL_DB = 0.5  # a second
TILT_DB = 3.0  # an octave, so that the treble of speech shows beside its bass
MOST_ALONE = 6
AXIS_PIXELS, MARGIN_PIXELS = 52, 14  # of the row of single masks
BACKGROUND = "#5b6370"


def _rgb(colour: QColor) -> tuple[int, ...]:
    return colour.getRgb()[:3]


class Alone:
    """The small chart of one mask."""

    def __init__(self, first: bool) -> None:
        self.plot = charts.chart("Hz" if first else "", charts.TIME_LABEL)
        self.plot.showAxis("left", first)
        self.plot.setXRange(-charts.SPAN_SECONDS, 0)
        self.plot.getAxis("bottom").setTicks([[(-ago, wording.number(-ago)) for ago in (10, 5)]])
        self.picture = charts.Picture(self.plot)
        self.caption = pg.TextItem(fill=theme.WELL)
        self.caption.setFont(theme.font(10, bold=True))
        self.caption.setParentItem(self.plot.vb)


class Masks(Panel):
    title = "Dominance masks"

    def __init__(self) -> None:
        super().__init__()
        self.shown, self.band = DropDown(20, small=True), DropDown(2, small=True)
        self.band.refill([(f"{top // 1000} kHz", top) for top in (8000, 4000, 2000)])
        show, up_to = theme.label("Show", dim=True), theme.label("Up to", dim=True)
        header = row(show, self.shown, STRETCH, up_to, self.band, margins=(8, 5, 10, 0), spacing=6)

        self.plot = charts.chart("Frequency (Hz)", charts.TIME_LABEL)
        charts.show_past(self.plot)
        self.plot.vb.setBackgroundColor("black")
        self.picture = charts.Picture(self.plot)
        large, self._row = charts.canvas(), charts.canvas()
        large.addItem(self.plot)
        for canvas in (large, self._row):
            canvas.setRenderHint(QPainter.SmoothPixmapTransform)
        self.alone: list[Alone] = []
        self.setLayout(column(header, (large, 9), (self._row, 5), spacing=0))
        for box in (self.shown, self.band):
            box.activated.connect(lambda _: self.draw())
        self._top = 0.0
        self.clear()

    def clear(self) -> None:
        super().clear()
        self._detail: Detail | None = None
        self._peak = -np.inf
        self.picture.clear()

    def take(self, snapshot: Snapshot) -> None:
        if self._detail is not None:
            self._follow_people(snapshot)
        super().take(snapshot)
        if (detail := snapshot.detail) is None or not len(detail.masks):
            return
        frames, classes, bands = detail.masks.shape
        if self._detail is None or self._detail.masks.shape[1:] != (classes, bands):
            self._dominant = charts.Scroll(detail.frame_seconds, (bands,))  # a class
            self._brightness = charts.Scroll(detail.frame_seconds, (bands,))
            palette = [*(_rgb(theme.slot_colour(slot)) for slot in range(1, classes)), _rgb(QColor(BACKGROUND))]
            self._shades = np.linspace(0, palette, 256, axis=1).round().astype(np.uint8).reshape(-1, 3)
            self._masks = charts.Scroll(detail.frame_seconds, (classes, bands))
        self._detail = detail
        level = np.nan_to_num(detail.spectrum, nan=-200) + TILT_DB * np.log2(
            np.clip(detail.frequencies, 400, 8000) / 400
        )
        self._peak = max(self._peak - PEAK_FALL_DB * frames * detail.frame_seconds, float(level.max()), -90.0)
        brightness = np.clip(1.1 + (level - self._peak) / RANGE_DB, 0, 1)
        self._dominant.add(detail.masks.argmax(1), snapshot.time)
        self._brightness.add(255 * brightness**1.3, snapshot.time)
        self._masks.add(np.rint(255 * np.clip(np.nan_to_num(detail.masks), 0, 1)), snapshot.time)

    def draw(self) -> None:
        sources = sorted(self.snapshot.sources, key=lambda source: source.slot)
        each = [(f"Mask of {wording.shortened(wording.talker(source), 20)}", source.slot) for source in sources]
        self.shown.refill([("The dominant talker", 0), *each])
        self._arrange(max(min(len(sources), MOST_ALONE), 1))
        width = max((self.width() - MARGIN_PIXELS - AXIS_PIXELS) // len(self.alone) - 4, 20)
        for index, alone in enumerate(self.alone):
            alone.plot.setFixedWidth(width if index else width + AXIS_PIXELS)
        top = min(self.band.currentData(), round(self._detail.frequencies[-1], -3) if self._detail else 8000)
        if top != self._top:
            self._top = top
            for plot, marks in ((self.plot, 4), *((alone.plot, 2) for alone in self.alone)):
                plot.setYRange(0, top)
                charts.show_hertz(plot.getAxis("left"), top, marks)
        if not sources:
            self.alone[0].caption.setText("Each talker's mask will show here", theme.DIM)
            self.alone[0].picture.clear()
        for alone, source in zip(self.alone, sources, strict=False):
            name = theme.elided(wording.talker(source), 10, width - 10, bold=True)
            alone.caption.setText(name, theme.slot_colour(source.slot))
            self._paint(alone.picture, source.slot)
            alone.picture.setX(-self.snapshot.time)
        self._paint(self.picture, self.shown.currentData())

    def tick(self, now: float, status: Status) -> None:
        self.picture.setX(-now)

    def _follow_people(self, snapshot: Snapshot) -> None:
        """A person's past goes with them to another slot or through a merge, and never to a slot's next holder."""
        slots, merged_into = {source.id: source.slot for source in snapshot.sources}, dict(snapshot.merges)
        masks = self._masks.columns
        classes = np.arange(masks.shape[1], dtype=np.uint8)
        for source in self.snapshot.sources:
            classes[source.slot - 1] = slots.get(merged_into.get(source.id, source.id), len(classes)) - 1
        if (classes != np.arange(len(classes))).any():
            self._dominant.columns = classes[self._dominant.columns]
            sums = [masks[:, classes == target].sum(1) for target in range(len(classes))]
            self._masks.columns = np.stack(sums, axis=1).clip(max=255).astype(np.uint8)

    def _paint(self, picture: charts.Picture, slot: int) -> None:
        """Slot 0 is the coloured spectrogram."""
        if self._detail is None:
            picture.clear()
            return
        shades = np.linspace(_rgb(QColor(theme.WELL)), _rgb(theme.slot_colour(slot)), 256).astype(np.uint8)
        picture.setLookupTable(shades if slot else None, update=False)
        if slot:
            image = self._masks.columns[:, slot - 1]
        else:
            image = self._shades.take(256 * self._dominant.columns.astype(np.intp) + self._brightness.columns, axis=0)
        low, second, high = self._detail.frequencies[[0, 1, -1]]
        picture.show_scroll(self._masks, image, low - (second - low) / 2, high + (second - low) / 2)

    def _arrange(self, count: int) -> None:
        if count == len(self.alone):
            return
        while len(self.alone) > count:
            self._row.removeItem(self.alone.pop().plot)
        while len(self.alone) < count:
            self.alone.append(Alone(first=not self.alone))
            self._row.addItem(self.alone[-1].plot, 0, len(self.alone) - 1)
        self._top = 0.0
