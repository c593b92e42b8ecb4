"""The docked panels, and the pace at which they are drawn."""

import time
from collections import deque

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QDockWidget, QFrame, QMainWindow

from rtbss.live.status import Status, Update

from .. import theme
from ..commands import Commands
from ..layouts import row
from ..widgets import closer
from .activity import Activity
from .directions import Directions
from .inputs import Inputs
from .masks import Masks
from .mixing import Mixing
from .monitor import Monitor
from .panel import Panel
from .people import People
from .talkers import Talkers

LAG_SECONDS = 0.35  # the charts' right edge trails the input by a segment and a little, so that it is never blank
LONGEST_GUESS_SECONDS = 0.1


class TitleBar(QFrame):
    """Drags and double clicks pass through it to the dock."""

    def __init__(self, dock: QDockWidget) -> None:
        super().__init__()
        title, close = theme.label(dock.windowTitle()), closer("Hide this panel. The View menu brings it back")
        title.setFont(theme.font(12, bold=True))
        title.setToolTip("Drag to move this panel; double-click to float it")
        close.clicked.connect(lambda: dock.close())
        self.setLayout(row((title, 1), close, margins=(8, 2, 3, 2)))


class Workspace(QMainWindow):
    def __init__(self, monitor: Monitor, people: People, commands: Commands) -> None:
        super().__init__()
        self.setWindowFlags(Qt.Widget)
        self.setDockNestingEnabled(True)
        self.setContentsMargins(5, 5, 5, 5)
        self._monitor, self._people = monitor, people
        self.talkers, self.directions, self.mixing = Talkers(monitor, people, commands), Directions(), Mixing()
        self.masks, self.activity, self.inputs = Masks(), Activity(people), Inputs()
        self.docks: dict[Panel, QDockWidget] = {}
        for panel in (self.talkers, self.directions, self.masks, self.activity, self.inputs, self.mixing):
            self.docks[panel] = dock = QDockWidget(panel.title, self)
            dock.setObjectName(type(panel).__name__)
            dock.setWidget(panel)
            dock.setTitleBarWidget(TitleBar(dock))
        self.talkers.picked.connect(self.pick)
        self.directions.picked.connect(self.pick)
        self._stale: deque[Panel] = deque()
        self.arrange(1366, 640)
        self.clear()

    def arrange(self, width: int, height: int) -> None:
        """The standard layout, for a space of this size."""
        talkers, directions, masks, activity, inputs, mixing = docks = list(self.docks.values())
        for dock in docks:
            dock.setFloating(False)
            self.removeDockWidget(dock)
        self.addDockWidget(Qt.LeftDockWidgetArea, talkers)
        for first, second in ((talkers, masks), (masks, mixing)):
            self.splitDockWidget(first, second, Qt.Horizontal)
            second.show()
        for first, second in ((talkers, directions), (masks, activity), (activity, inputs)):
            self.splitDockWidget(first, second, Qt.Vertical)
        for dock in docks:
            dock.show()
        left, right = max(290, width // 5), width // 4
        self.resizeDocks([talkers, masks, mixing], [left, width - left - right, right], Qt.Horizontal)
        dial = min(left, 2 * height // 5)
        heights = [height - dial, dial, 7 * (height - 106) // 10, 3 * (height - 106) // 10, 106]
        self.resizeDocks(docks[:5], heights, Qt.Vertical)

    def pick(self, slot: int) -> None:
        if any(source.slot == slot for source in self.talkers.snapshot.sources):
            self._monitor.pick(slot)
            self.mixing.choose(slot)

    def clear(self) -> None:
        self._now, self._status, self._arrived = -LAG_SECONDS, Status(), 0.0
        for panel in self.docks:
            panel.clear()
            panel.draw()

    def show_names(self) -> None:
        """At once and in every panel, even while the engine is paused or has stopped."""
        for panel in self.docks:
            panel.snapshot = self._people.latest
            panel.draw()

    def show_update(self, update: Update) -> None:
        """One frame. A snapshot's drawing is spread over the next frames, a panel in each, so that none is long."""
        for snapshot in update.snapshots:
            for panel in self.docks:
                panel.take(snapshot)
                if panel not in self._stale:
                    self._stale.append(panel)
        if due := next((panel for panel in self._stale if panel.isVisible()), None):
            self._stale.remove(due)
            due.draw()
        self._advance(update.status)
        for panel in self.docks:
            if panel.isVisible():
                panel.tick(self._now, update.status)

    def _advance(self, status: Status) -> None:
        """Statuses come less often than frames, so the time between them is guessed."""
        if status.time != self._status.time:
            self._arrived = time.monotonic()
        self._status = status
        guess = min(time.monotonic() - self._arrived, LONGEST_GUESS_SECONDS)
        self._now = max(self._now, status.time + guess - LAG_SECONDS)
