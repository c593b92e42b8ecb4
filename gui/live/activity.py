"""Who spoke when, by the ARD activity, with each slot's relevance."""

import numpy as np
import pyqtgraph as pg
from PyQt5.QtGui import QColor

from rtbss.live.status import Status
from rtbss.results import Snapshot
from rtbss.settings import MOST_SOURCES

from .. import theme, wording
from ..layouts import column
from . import charts
from .panel import Panel

STEP_SECONDS = 0.05
LONGEST_SEGMENT_SECONDS = 0.3  # a longer gap between snapshots means that some were lost
FEWEST_LANES = 3
NAME_PIXELS = 64
LANE_ROWS = 8  # pixels of the picture; the outer two stay dark


class Activity(Panel):
    title = "Who spoke when"

    def __init__(self) -> None:
        super().__init__()
        self.count = theme.label(dim=True)
        self.count.setContentsMargins(8, 4, 8, 0)
        self.plot = charts.chart(bottom=charts.TIME_LABEL, left_width=NAME_PIXELS + 12)
        charts.show_past(self.plot)
        self.picture = charts.Picture(self.plot)
        self._shares = charts.chart(bottom="Relevance (%)")
        self._shares.hideAxis("left")
        self._shares.setXRange(0, 1)
        self._shares.getAxis("bottom").setTicks([[(0.5, "50"), (1, "100")]])
        self._shares.getAxis("bottom").setStyle(hideOverlappingLabels=False)
        self.relevance = pg.BarGraphItem(x0=0, y=[], width=[], height=0.75, pen=pg.mkPen(None))
        self._shares.addItem(self.relevance)
        timeline = charts.canvas()
        timeline.ci.setSpacing(16)
        for plot in (self.plot, self._shares):
            plot.invertY()
            timeline.addItem(plot)
        self._shares.setFixedWidth(96)
        self.setLayout(column(self.count, (timeline, 1), spacing=0))
        self._names: list[str] = []
        self.clear()

    def clear(self) -> None:
        super().clear()
        self.past = charts.Scroll(STEP_SECONDS, (MOST_SOURCES,))
        self._lanes = FEWEST_LANES

    def take(self, snapshot: Snapshot) -> None:
        seconds = np.clip(snapshot.time - self.past.end, STEP_SECONDS, LONGEST_SEGMENT_SECONDS)
        super().take(snapshot)
        columns = np.zeros((round(seconds / STEP_SECONDS), MOST_SOURCES))
        for source in snapshot.sources:
            columns[:, source.slot - 1] = round(255 * source.activity)
            self._lanes = max(self._lanes, source.slot)
        self.past.add(columns, snapshot.time)

    def draw(self) -> None:
        sources, slots = self.snapshot.sources, range(1, self._lanes + 1)
        talking = sum(source.activity > 0.5 for source in sources)
        self.count.setText(f"{talking} talking now, {len(sources)} found")
        held = {source.slot: theme.elided(wording.talker(source), 10, NAME_PIXELS) for source in sources}
        names = [held.get(slot, "free") for slot in slots]
        if names != self._names:
            self._names = names
            self.plot.getAxis("left").setTicks([list(zip(slots, names, strict=True))])
            for plot in (self.plot, self._shares):
                plot.setYRange(0.5, self._lanes + 0.5)
        dark = np.array(QColor(theme.WELL).getRgb()[:3], np.float32)
        colours = np.array([theme.slot_colour(slot).getRgb()[:3] for slot in slots], np.float32)
        lanes = dark + self.past.columns[:, : self._lanes, None] * ((colours - dark) / 255)
        image = np.repeat(lanes.astype(np.uint8)[:, :, None], LANE_ROWS, axis=2)
        image[:, :, [0, -1]] = dark
        self.picture.show_scroll(self.past, image.reshape(len(image), -1, 3), 0.5, self._lanes + 0.5)
        self.relevance.setVisible(bool(sources))
        if sources:
            self.relevance.setOpts(
                y=[source.slot for source in sources],
                width=[source.relevance for source in sources],
                brushes=[theme.slot_colour(source.slot) for source in sources],
            )

    def tick(self, now: float, status: Status) -> None:
        self.picture.setX(-now)
