"""Who spoke when, by the ARD activity, with each source's relevance."""

import numpy as np
import pyqtgraph as pg
from PyQt5.QtGui import QColor

from rtbss.live.status import Status
from rtbss.results import Snapshot
from rtbss.text import counted

from .. import theme, wording
from ..layouts import column
from . import charts
from .panel import Panel
from .people import LONGEST_SEGMENT_SECONDS, People

STEP_SECONDS = 0.05
FEWEST_LANES = 3
NAME_PIXELS = 64
LANE_ROWS = 8  # pixels of the picture; the outer two stay dark


class Activity(Panel):
    """A lane belongs to a person, and stays, in grey, while one who has lost their slot is still in the picture."""

    title = "Who spoke when"

    def __init__(self, people: People) -> None:
        super().__init__()
        self._people = people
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
        self._names: list[str] | None = None
        self.clear()

    def clear(self) -> None:
        super().clear()
        self.lanes: list[int] = []  # an id for each row of `past`
        self.past = charts.Scroll(STEP_SECONDS, (0,))

    def take(self, snapshot: Snapshot) -> None:
        seconds = np.clip(snapshot.time - self.past.end, STEP_SECONDS, LONGEST_SEGMENT_SECONDS)
        super().take(snapshot)
        rows, silent = dict(zip(self.lanes, self.past.columns.T, strict=True)), np.zeros(len(self.past.columns), "u1")
        for id, into in snapshot.merges:
            rows[into] = np.maximum(rows.get(into, silent), rows.pop(id, silent))
        now = {source.id: round(255 * source.activity) for source in snapshot.sources}
        self.lanes = sorted({*now, *(id for id, row in rows.items() if row.any())})
        self.past.columns = np.array([rows.get(id, silent) for id in self.lanes], "u1").reshape(-1, len(silent)).T
        self.past.add(np.tile([now.get(id, 0) for id in self.lanes], (round(seconds / STEP_SECONDS), 1)), snapshot.time)

    def draw(self) -> None:
        sources, seen, count = self.snapshot.sources, self._people.seen, max(len(self.lanes), FEWEST_LANES)
        self.count.setText(self._counts())
        names = [theme.elided(wording.talker(seen[id]), 10, NAME_PIXELS) if id in seen else "" for id in self.lanes]
        if names != self._names:
            self._names = names
            self.plot.getAxis("left").setTicks([list(enumerate(names, 1))])
            for plot in (self.plot, self._shares):
                plot.setYRange(0.5, count + 0.5)
        held = {source.id: theme.slot_colour(source.slot) for source in sources}
        dark = np.array(QColor(theme.WELL).getRgb()[:3], np.float32)
        image = np.tile(dark.astype(np.uint8), (len(self.past.columns), count, LANE_ROWS, 1))
        for lane, id in enumerate(self.lanes):
            colour = np.array(held.get(id, QColor(theme.FAINT)).getRgb()[:3], np.float32)
            image[:, lane, 1:-1] = dark + self.past.columns[:, lane, None, None] * ((colour - dark) / 255)
        self.picture.show_scroll(self.past, image.reshape(len(image), -1, 3), 0.5, count + 0.5)
        self.relevance.setVisible(bool(sources))
        if sources:
            self.relevance.setOpts(
                y=[self.lanes.index(source.id) + 1 for source in sources],
                width=[source.relevance for source in sources],
                brushes=list(held.values()),
            )

    def tick(self, now: float, status: Status) -> None:
        self.picture.setX(-now)

    def _counts(self) -> str:
        talking = sum(source.kind == "speech" and source.active for source in self.snapshot.sources)
        found = sum(source.kind == "speech" for source in self._people.seen.values())
        sounds = sum(source.kind == "sound" for source in self.snapshot.sources)
        return f"{talking} talking now, {found} found" + (f"; {counted(sounds, 'other sound')}" if sounds else "")
