"""All the lanes between the ruler and the overview: which of them are heard, and their menus."""

import numpy as np
from PyQt5.QtCore import QPoint, Qt, pyqtSignal
from PyQt5.QtWidgets import QMenu, QWidget

from rtbss.meeting.edit import NEW, Drop, Merge, Move, Name
from rtbss.meeting.folder import RESIDUAL, Meeting, Source
from rtbss.text import clock

from .. import theme, wording
from ..layouts import STRETCH, column, row, scrolling
from .lane import HEAD_PIXELS, Lane, source_name
from .span import Span
from .timeline import Overview, Ruler
from .waveforms import Waveforms

BAR_PIXELS = 10  # of the scroll bar, which always has its room so that the ruler lines up with the lanes


class Lanes(QWidget):
    clicked = pyqtSignal(float)
    edited = pyqtSignal(object)  # an `Edit`
    mixed = pyqtSignal()  # `heard` has changed

    def __init__(self, span: Span, waveforms: Waveforms) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self._span, self._waveforms = span, waveforms
        self.by_id: dict[int, Lane] = {}
        self.raw = False
        self.can_change_audio = True
        self.ruler, self.overview, self.count = Ruler(span), Overview(span), theme.label(dim=True)
        self._column = column(STRETCH, spacing=2)
        area = scrolling(self._column)
        area.setVerticalScrollBarPolicy(Qt.ScrollBarAlwaysOn)
        captions = self.count, theme.label("Whole length", dim=True)
        for caption in captions:
            caption.setFixedWidth(HEAD_PIXELS)
            caption.setIndent(9)
        above = row(captions[0], (self.ruler, 1), margins=(0, 0, BAR_PIXELS, 0), spacing=0)
        below = row(captions[1], (self.overview, 1), margins=(0, 6, BAR_PIXELS, 6), spacing=0)
        self.setLayout(column(above, (area, 1), below, spacing=0))
        self.setMinimumWidth(2 * HEAD_PIXELS)

    def show_meeting(self, meeting: Meeting, *, is_new: bool) -> None:
        """Lanes stay through an edit, with their solo and mute and any name that is being typed."""
        sources = meeting.sources | {RESIDUAL: Source(RESIDUAL)}
        for id in [id for id in self.by_id if is_new or id not in sources]:
            self._column.removeWidget(lane := self.by_id.pop(id))
            lane.hide()
            lane.deleteLater()
        for index, (id, source) in enumerate(sources.items()):
            if id not in self.by_id:
                self.by_id[id] = self._lane(source)
                self._column.insertWidget(index, self.by_id[id], 1)
            self.by_id[id].show_source(source, np.array([t[:2] for t in meeting.turns if t.id == id]).reshape(-1, 2))
        self.raw &= not is_new
        self.count.setText(wording.sources([source.kind for source in meeting.sources.values()]))
        self.overview.show_turns(meeting.turns)
        self._mix()

    @property
    def heard(self) -> frozenset[int]:
        """All the tracks add up to the first microphone."""
        soloed = {id for id, lane in self.by_id.items() if lane.head.solo.isChecked()}
        unmuted = {id for id, lane in self.by_id.items() if not lane.head.mute.isChecked()}
        return frozenset(self.by_id if self.raw else soloed or unmuted)

    def pick(self, id: int) -> None:
        """Hear only this source; picked again, go back to those that are not muted."""
        if id in self.by_id:
            again = self.by_id[id].head.solo.isChecked() and self.heard == {id}
            for other, lane in self.by_id.items():
                lane.head.solo.setChecked(other == id and not again)
            self._mix(raw=False)

    def hear_everyone(self) -> None:
        for id, lane in self.by_id.items():
            lane.head.solo.setChecked(False)
            lane.head.mute.setChecked(id == RESIDUAL)
        self._mix(raw=False)

    def set_raw(self, on: bool) -> None:
        self._mix(raw=on)

    def menu(self, id: int) -> QMenu:
        """What can be done to a source, and to the stretch of it that is selected."""
        menu, chosen = QMenu(self), self._span.selection
        others = {other: self._title(other) for other in sorted(self.by_id) if other not in (id, RESIDUAL)}

        def offer(place: QMenu, text: str, edit: object) -> None:
            place.addAction(text, lambda: self.edited.emit(edit)).setEnabled(self.can_change_audio)

        if chosen and chosen.id == id:
            move = menu.addMenu(f"Move {clock(chosen.start)} to {clock(chosen.stop)} to")
            for other, title in (others | {NEW: "A new talker"}).items():
                offer(move, title, Move(chosen.start, chosen.stop, id, other))
            menu.addSeparator()
        menu.addAction("Rename…", self.by_id[id].head.rename)
        merge = menu.addMenu("Merge into")
        merge.setEnabled(bool(others))
        for other, title in others.items():
            offer(merge, title, Merge(other, (id,)))
        offer(menu, "Drop", Drop(id))
        return menu

    def _title(self, id: int) -> str:
        """In a menu, & would mark a key and a tab would begin a column."""
        return " ".join(wording.shortened(source_name(self.by_id[id].head.source), 40).split()).replace("&", "&&")

    def _lane(self, source: Source) -> Lane:
        lane, id = Lane(source, self._span, self._waveforms), source.id
        lane.head.mute.setChecked(id == RESIDUAL)
        lane.head.renamed.connect(lambda name: self.edited.emit(Name(id, name or None)))
        lane.wave.clicked.connect(self.clicked)
        for button in (lane.head.solo, lane.head.mute):
            button.clicked.connect(lambda: self._mix(raw=False))
        for part in (lane.head, lane.wave):
            part.asked.connect(lambda at: self._pop_up(id, at))
        return lane

    def _pop_up(self, id: int, at: QPoint) -> None:
        menu = self.menu(id)
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(at)

    def _mix(self, raw: bool | None = None) -> None:
        self.raw = self.raw if raw is None else raw
        heard = self.heard
        for id, lane in self.by_id.items():
            lane.wave.heard = id in heard
            lane.update()
        self.mixed.emit()
