"""A strip for each source: meter, name, focus, solo, mute and gain."""

from PyQt5.QtCore import QPoint, QPointF, Qt, pyqtSignal
from PyQt5.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PyQt5.QtWidgets import QMenu, QSizePolicy, QSlider, QWidget

from rtbss.live.status import Status
from rtbss.results import SourceState

from .. import theme, wording
from ..commands import Commands
from ..layouts import STRETCH, column, row, scrolling
from ..widgets import FLOOR_DB, Meter, Name, button, small_button
from .monitor import Monitor
from .panel import Panel
from .people import People

GAIN_RANGE_DB = (-30, 30)


class Strip(QWidget):
    def __init__(self, source: SourceState, monitor: Monitor, panel: Talkers) -> None:
        super().__init__()
        self.source, self._monitor, self._panel = source, monitor, panel
        self._enrolling = False
        slot = source.slot
        self.setCursor(Qt.PointingHandCursor)
        self.setToolTip(f"Output {slot}. Click{f', or press {slot},' if slot < 10 else ''} to hear only this talker")
        self.name, self.angle, self.decibels = Name(), theme.label(dim=True), theme.label(dim=True)
        self.name.typed.connect(self._confirm_name)
        self.focus = small_button("Focus", "focus", "Put this talker on the virtual microphone", switch=True, width=44)
        self.solo = small_button("S", "solo", "Solo: hear this talker, with any others on solo", switch=True)
        self.mute = small_button("M", "mute", "Mute this talker", switch=True)
        more = small_button("⋯", "more", "Rename or enrol")
        self.focus.clicked.connect(lambda on: panel.focused.emit(source.id if on else None))
        self.solo.clicked.connect(lambda on: monitor.set_solo(slot, on))
        self.mute.clicked.connect(lambda on: monitor.set_mute(slot, on))
        self.menu = QMenu(self)
        self.menu.addAction("Rename…", lambda: self.edit(enrol=False))
        self._enrol = self.menu.addAction("Enrol this voice…", lambda: self.edit(enrol=True))
        self.menu.addAction("Gain to 0 dB", lambda: monitor.set_gain(slot, 0))
        more.clicked.connect(lambda: self.menu.popup(more.mapToGlobal(QPoint(0, more.height()))))
        self.meter, self.gain = Meter(theme.slot_colour(slot)), QSlider(Qt.Horizontal)
        self.gain.setRange(*GAIN_RANGE_DB)
        self.gain.setPageStep(3)
        self.gain.setFixedWidth(64)
        self.gain.setToolTip("Gain in what you hear")
        self.gain.setAccessibleName("gain")
        self.gain.setFocusPolicy(Qt.TabFocus)
        self.gain.valueChanged.connect(lambda db: monitor.set_gain(slot, db))
        for label, width in ((self.angle, 26), (self.decibels, 38)):
            label.setFont(theme.font(10))
            label.setFixedWidth(width)
        self.decibels.setAlignment(Qt.AlignRight | Qt.AlignVCenter)
        upper = row((self.name, 1), self.focus, self.solo, self.mute, more, spacing=3)
        lower = row(self.angle, (self.meter, 1), self.gain, self.decibels, spacing=4)
        self.setLayout(column(upper, lower, margins=(40, 5, 7, 5), spacing=3))
        self.show_controls()

    def show_source(self, source: SourceState) -> None:
        if (source.active, source.kind) != (self.source.active, self.source.kind):
            self.update()
        self.source = source
        self.name.show_text(wording.talker(source))
        self.angle.setText("" if source.azimuth is None else f"{round(source.azimuth) % 360}°")
        self.angle.setVisible(source.azimuth is not None)
        self._enrol.setEnabled(source.kind == "speech")

    def show_controls(self) -> None:
        slot, db = self.source.slot, self._monitor.gains.get(self.source.slot, 0)
        self.solo.setChecked(slot in self._monitor.solo)
        self.mute.setChecked(slot in self._monitor.muted)
        self.gain.blockSignals(True)
        self.gain.setValue(round(db))
        self.gain.blockSignals(False)
        self.decibels.setText(f"{wording.number(db, '+.0f')} dB" if db else "0 dB")
        self.update()

    def edit(self, enrol: bool) -> None:
        self._enrolling = enrol
        self.name.edit(self.source.name or "")

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        if event.button() == Qt.LeftButton:
            self._panel.picked.emit(self.source.slot)
        else:
            self.menu.popup(event.globalPos())

    def paintEvent(self, event: QPaintEvent | None) -> None:
        colour, soloed = theme.slot_colour(self.source.slot), self.solo.isChecked()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.Antialiasing)
            painter.setPen(colour if soloed else QColor(theme.RAISED))
            painter.setBrush(theme.blend(QColor(theme.HEADER), colour, 0.15 * soloed))
            painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 5, 5)
            theme.draw_badge(painter, QPointF(21, self.height() / 2), 12, self.source)

    def _confirm_name(self, name: str) -> None:
        self._panel.named.emit(self.source.id, name)
        if self._enrolling and name:
            self._panel.enrolled.emit(self.source.id, name)


class Talkers(Panel):
    title = "Talkers"
    picked = pyqtSignal(int)  # a slot
    named = pyqtSignal(int, str)  # a source's id
    enrolled = pyqtSignal(int, str)
    focused = pyqtSignal(object)  # an id, or None

    def __init__(self, monitor: Monitor, people: People, commands: Commands) -> None:
        super().__init__()
        self._monitor, self._people = monitor, people
        self.strips: dict[int, Strip] = {}  # by slot
        self._focus: tuple[bool, int | None, bool] = False, None, False  # running; its id; whether it is offered
        self.hearing = theme.label(dim=True)
        self.hearing.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
        self._nobody = theme.label("Each talker gets a strip here once they speak.", dim=True, wrap=True)
        self._nobody.setAlignment(Qt.AlignCenter)
        self._nobody.setMargin(20)
        self.away = theme.label(dim=True, wrap=True)
        self.away.setMargin(4)
        self.carried = theme.label(dim=True)
        self.carried.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
        self._column = column(self._nobody, self.away, STRETCH, spacing=2)
        area = scrolling(self._column)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarAlwaysOff)
        switches = [button(commands.everyone), button(commands.raw)]
        for switch in switches:
            switch.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Fixed)
        microphone = row(button(commands.microphone, "focus-microphone"), (self.carried, 1), spacing=8)
        self.setLayout(column(row(*switches), self.hearing, (area, 1), microphone, margins=(6, 6, 6, 6), spacing=5))
        self.setMinimumWidth(270)
        monitor.changed.connect(self._show_controls)

    def clear(self) -> None:
        super().clear()
        for slot in list(self.strips):
            self.strips.pop(slot).deleteLater()

    def draw(self) -> None:
        held = {source.slot: source for source in self.snapshot.sources}
        for slot, strip in list(self.strips.items()):
            if slot not in held or held[slot].id != strip.source.id:
                self._column.removeWidget(strip)
                self.strips.pop(slot).deleteLater()
        for index, (slot, source) in enumerate(sorted(held.items())):
            if slot not in self.strips:
                self.strips[slot] = Strip(source, self._monitor, self)
                self._column.insertWidget(index, self.strips[slot])
            self.strips[slot].show_source(source)
        self._nobody.setVisible(not held)
        away = wording.shortened(", ".join(map(wording.talker, self._people.away)), 200)
        self.away.setText(f"Without an output until they speak: {away}" if away else "")
        self._show_hearing()
        self._show_focus()

    def tick(self, now: float, status: Status) -> None:
        levels = dict(enumerate(status.output_levels if status.state != "ended" else (), 1))
        for slot, strip in self.strips.items():
            strip.meter.show_level(levels.get(slot, FLOOR_DB))
        running = status.state != "ended"
        focus = running, status.controls.focus if running else None, running and status.controls.focus_microphone
        if focus != self._focus:
            self._focus = focus
            self._show_focus()

    def _show_focus(self) -> None:
        running, id, offered = self._focus
        for strip in self.strips.values():
            strip.focus.setEnabled(running)
            strip.focus.setChecked(strip.source.id == id)
        if source := self._people.find(id or 0):
            text = f"{'carries' if offered else 'would carry'} {wording.talker(source)}"
        else:
            text = "" if not offered else "waits for the focus" if id else "is silent: click Focus"
        self.carried.setText(theme.elided(text, 12, self.carried.width()))

    def _show_controls(self) -> None:
        for strip in self.strips.values():
            strip.show_controls()
        self._show_hearing()

    def _show_hearing(self) -> None:
        monitor = self._monitor
        soloed = [wording.talker(source) for source in self.snapshot.sources if source.slot in monitor.solo]
        if not monitor.has_output:
            text = "Listening needs Start and an Output."
        elif monitor.raw:
            text = "You hear the raw microphone."
        elif monitor.solo:
            text = f"You hear only {', '.join(soloed) or 'a free slot'}."
        else:
            text = "Click a talker to hear only them." if monitor.everyone else "Silent. Click a talker to hear them."
        self.hearing.setText(theme.elided(text, 12, max(self.width() - 14, 250)))
