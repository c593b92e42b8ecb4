"""The main window. It lays out the parts, and hands each frame's update to them."""

import time
from pathlib import Path

from PyQt5.QtCore import QByteArray, QSize, Qt, QTimer
from PyQt5.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt5.QtWidgets import QMenuBar, QStackedWidget, QToolBar, QWidget

from rtbss.live.status import Notice

from . import theme
from .controller import Controller
from .layouts import column
from .live.statusbar import StatusBar
from .preferences import Preferences
from .welcome import Preparing, Welcome
from .widgets import button

FRAME_MS = 25  # a busy computer skips some frames, and should still show 30 a second


class Window(Controller):
    def __init__(self, preferences_path: Path) -> None:
        super().__init__(Preferences.load(preferences_path))
        self.setWindowTitle("rtbss")
        self.setWindowIcon(theme.icon("logo"))
        self.setAcceptDrops(True)
        self._preferences_path, commands = preferences_path, self.commands
        self.welcome, self.preparing = Welcome(commands.start, commands.open_file, commands.demo), Preparing()
        self.status = StatusBar()
        self._began, self._arranged, self._recording = 0.0, False, False
        self._build()
        self.run.began.connect(self._begin)
        commands.layout.triggered.connect(lambda: self.workspace.arrange(self.pages.width(), self.pages.height()))
        commands.quit.triggered.connect(lambda: self.close())
        self._restore()
        self.attempt(self.choices.scan)
        self.timer = QTimer(self)
        self.timer.setTimerType(Qt.PreciseTimer)
        self.timer.timeout.connect(self._frame)
        self.timer.start(FRAME_MS)
        self._frame()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        paths = _dropped(event) if event else []
        if len(paths) > 1:
            self.banner.tell(Notice("error", "Drop one recording, or one file that holds all the microphones."))
        elif paths:
            self.attempt(self.open, paths[0])

    def closeEvent(self, event: QCloseEvent | None) -> None:
        self.timer.stop()
        self.preferences.geometry = self.saveGeometry().toBase64().data().decode()
        if self._arranged:
            self.preferences.layout = self.workspace.saveState().toBase64().data().decode()
        self.preferences.save(self._preferences_path)
        self.export.abandon()
        self.run.close()

    def _build(self) -> None:
        commands, menus, bar = self.commands, QMenuBar(), QToolBar()
        commands.fill(menus, [action for dock in self.workspace.docks.values() if (action := dock.toggleViewAction())])
        self.setMenuBar(menus)
        bar.setMovable(False)
        bar.setIconSize(QSize(13, 13))
        bar.setContextMenuPolicy(Qt.PreventContextMenu)
        menus.setContextMenuPolicy(Qt.PreventContextMenu)
        start = button(commands.start)
        start.setProperty("primary", True)
        start.setFixedWidth(78)
        for widget in (start, button(commands.record, "record"), self.choices):
            bar.addWidget(widget)
        bar.addSeparator()
        for action in (commands.freeze, commands.reset):
            bar.addWidget(button(action))
        self.addToolBar(bar)
        self.pages = QStackedWidget()
        for page in (self.welcome, self.preparing, self.workspace):
            self.pages.addWidget(page)
        centre = QWidget()
        centre.setLayout(column(self.banner, (self.pages, 1), self.export, self.transport, spacing=0))
        self.setCentralWidget(centre)
        self.setStatusBar(self.status)
        centre.setFocus()

    def _restore(self) -> None:
        if not self.restoreGeometry(QByteArray.fromBase64(self.preferences.geometry.encode())):
            screen = self.screen()
            assert screen
            self.resize(screen.availableSize().boundedTo(QSize(1600, 950)))
        for action in self.commands.buffers.actions():
            action.setChecked(action.data() == self.preferences.buffer_ms)

    def _frame(self) -> None:
        update = self.run.poll()
        self.export.tick()
        status = update.status
        has_begun = status.format is not None and (self.run.session is not None or status.time > 0)
        page = self.workspace if has_begun else self.preparing if self.run.session else self.welcome
        self.pages.setCurrentWidget(page)
        if page is self.preparing:
            self.preparing.show_status(status, time.monotonic() - self._began)
        elif page is self.workspace:
            self._arrange_once()
            self.workspace.show_update(update)
        self.transport.setVisible(has_begun and bool(status.format and status.format.duration))
        self.transport.show_status(status)
        self.status.show_status(status)
        self.show_commands(status)
        recording = bool(status.recording) and status.state != "ended"
        if self._recording and not recording and self.run.last_recording and self.run.last_recording.exists():
            self.banner.tell(Notice("info", f"The recording is in {self.run.last_recording}"))
        self._recording = recording

    def _arrange_once(self) -> None:
        """Not before now, as a floating panel would show over the welcome page."""
        if not self._arranged:
            self._arranged = True
            if not self.workspace.restoreState(QByteArray.fromBase64(self.preferences.layout.encode())):
                self.workspace.arrange(self.pages.width(), self.pages.height())

    def _begin(self) -> None:
        self._began = time.monotonic()
        self.workspace.clear()
        file = self.choices.file
        self.setWindowTitle(f"{file.name.replace('[*]', '[*][*]')} - rtbss" if file else "rtbss")


def _dropped(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()] if data else []
