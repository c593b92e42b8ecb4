"""The main window. It holds the live view and the review, and hands each command to the one in front."""

import re
from dataclasses import replace
from pathlib import Path

from PyQt5.QtCore import QByteArray, QSize, Qt, QTimer
from PyQt5.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt5.QtWidgets import QAction, QMainWindow, QMenuBar, QStackedWidget, QTabBar, QWidget

from rtbss.errors import InputError
from rtbss.io.recording import is_recording
from rtbss.live.plan import Plan
from rtbss.live.status import Notice
from rtbss.meeting.folder import is_output_folder
from rtbss.offline.bundled import DEMO, DEMO_ARRAY

from . import dialogs, theme, wording
from .banner import Banner
from .commands import Commands
from .layouts import column
from .live.view import LiveView
from .preferences import Preferences
from .review.view import ReviewView
from .view import Handlers, View
from .widgets import closer

FRAME_MS = 25  # a busy computer skips some frames, and should still show 30 a second
LIVE, REVIEW = 0, 1  # the tabs
_RESULT = re.compile(r"(source\d+|residual)\.wav|(run|tracks|turns|transcript)\.\w+")


class Window(QMainWindow):
    def __init__(self, preferences_path: Path) -> None:
        super().__init__()
        self.setWindowIcon(theme.icon("logo"))
        self.setAcceptDrops(True)
        self._preferences_path, self.preferences = preferences_path, Preferences.load(preferences_path)
        self.commands = Commands(self)
        self.live, self.review = LiveView(self.commands, self.preferences), ReviewView(self.commands, self.preferences)
        self._build()
        self._connect()
        if not self.restoreGeometry(QByteArray.fromBase64(self.preferences.geometry.encode())):
            self.resize((self.screen().availableSize() * 0.94).boundedTo(QSize(1600, 950)))  # room for the title bar
        self.attempt = self.live.attempt
        self.attempt(self.live.choices.scan)
        self.timer = QTimer(self)
        self.timer.setTimerType(Qt.PreciseTimer)
        self.timer.timeout.connect(self._frame)
        self.timer.start(FRAME_MS)
        self._frame()

    def adopt(self, plan: Plan) -> None:
        """Let a command line's options overrule the remembered ones, and open what it names."""
        path = None if plan.file is None else _whole(Path(plan.file))
        self.live.choices.adopt(replace(plan, file=None if path and is_output_folder(path) else path), exactly=False)
        if path:
            self.open(path)

    def open(self, path: Path, array: Path | None = None) -> None:
        """Review an output folder, or play anything else through the live engine."""
        if is_output_folder(path := _whole(path)):
            self._check_idle()
            self.review.open(path)
            self._show_tab(REVIEW)
        elif path.is_dir() and not is_recording(path):
            raise InputError(f"{path} is neither an output folder, which has a run.json, nor a recording.")
        else:
            self.live.open(path, array)
            self._show_tab(LIVE)

    def separate(self, path: Path, export_into: Path | None = None) -> None:
        """Review a file or a recording, once `auto` has separated it. An output folder needs only to be opened."""
        self._check_idle()
        if is_output_folder(path):
            self.review.open(folder := path)
        else:
            folder = self.review.separate(self.live.choices.plan(path), self.live.run.people.named_in(path))
        self._show_tab(REVIEW)
        if export_into:
            self.review.export(folder, export_into)

    def export_to(self, parent: Path) -> None:
        if self._front is self.review and self.review.meeting:
            self.review.export(self.review.meeting.folder, parent)
        elif path := self.live.reviewable:
            self.separate(path, parent)

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        paths = _dropped(event) if event else []
        if len(paths) > 1:
            self.banner.tell(Notice("error", "Drop one folder, or one file that holds all the microphones."))
        elif paths:
            self.attempt(self.open, paths[0])

    def closeEvent(self, event: QCloseEvent | None) -> None:
        self.timer.stop()
        self.preferences.geometry = self.saveGeometry().toBase64().data().decode()
        self.live.remember_layout()
        self.preferences.save(self._preferences_path)
        self.live.run.close()
        self.review.clear()

    @property
    def _front(self) -> View:
        return self._views.currentWidget()

    def _build(self) -> None:
        menus, centre = QMenuBar(), QWidget()
        self.commands.fill(menus, [dock.toggleViewAction() for dock in self.live.workspace.docks.values()])
        menus.setContextMenuPolicy(Qt.PreventContextMenu)
        self.setMenuBar(menus)
        self.tabs, self._views = QTabBar(), QStackedWidget()
        self.tabs.setDrawBase(False)
        self.tabs.setExpanding(False)
        self.tabs.setAutoHide(True)  # until there is a review
        self.tabs.setFocusPolicy(Qt.NoFocus)
        self.tabs.addTab("Live")
        for view in (self.live, self.review):
            self._views.addWidget(view)
        centre.setLayout(column(self.tabs, (self._views, 1), spacing=0))
        self.setCentralWidget(centre)
        self.banner = Banner(centre)
        centre.setFocus()

    def _connect(self) -> None:
        commands, saved, live, review = self.commands, self.preferences, self.live, self.review
        self._handlers: Handlers = {
            commands.open_file: lambda _: dialogs.audio_file(self, "Play an audio file", saved, self.open),
            commands.open_folder: lambda _: dialogs.folder(self, saved, self.open),
            commands.separate: lambda _: dialogs.audio_file(self, "Separate an audio file", saved, self._separate_any),
            commands.review: lambda _: self.separate(live.reviewable) if live.reviewable else None,
            commands.demo: lambda _: self.open(DEMO, DEMO_ARRAY),
            commands.export: lambda _: dialogs.export_folder(self, saved, self.export_to),
            commands.recordings: lambda _: dialogs.recordings_folder(self, saved),
            commands.transcription: lambda _: dialogs.transcription(self, saved, live.renew_captions),
            commands.switch: lambda _: self.tabs.setCurrentIndex(1 - self.tabs.currentIndex()),
            commands.close_review: lambda _: self._close_review(),
            commands.help: lambda _: commands.show_keys(),
            commands.quit: lambda _: self.close(),
        }
        for action in commands.all:
            action.triggered.connect(lambda on, action=action: self._obey(action, on))
        for view in (live, review):
            view.told.connect(self.banner.tell)
        live.starting.connect(self.banner.clear)
        live.recorded.connect(self._offer_review)
        live.choices.mirror_output(review.page.output)
        review.emptied.connect(self._close_review)
        self.tabs.currentChanged.connect(self._turn_to)

    def _obey(self, action: QAction, on: bool) -> None:
        if handler := self._handlers.get(action) or self._front.handlers.get(action):
            self.attempt(handler, on)

    def _frame(self) -> None:
        commands, front, live, review = self.commands, self._front, self.live, self.review
        live.frame()
        if self.tabs.count() > 1:
            review.frame()
        needs = (
            (front is live and live.reviewable, (commands.review,)),
            (live.reviewable if front is live else review.meeting and review.meeting.sources, (commands.export,)),
            (self.tabs.count() > 1, (commands.switch, commands.close_review)),
        )
        barred = front.show_commands() | {action for met, actions in needs if not met for action in actions}
        for action in commands.all:
            action.setEnabled((action in self._handlers or action in front.handlers) and action not in barred)
        self._show_titles()

    def _show_titles(self) -> None:
        run, file = self.live.run, self.live.choices.file
        playing = file.name if file and run.status.format else ""
        name = self.review.title if self._front is self.review else playing
        self.setWindowTitle(f"{name.replace('[*]', '[*][*]')} - rtbss" if name else "rtbss")
        texts = "Live: recording" if run.is_writing else "Live", f"Review: {wording.shortened(self.review.title, 50)}"
        for tab, text in enumerate(text.replace("&", "&&") for text in texts[: self.tabs.count()]):
            if self.tabs.tabText(tab) != text:
                self.tabs.setTabText(tab, text)

    def _show_tab(self, tab: int) -> None:
        if tab == self.tabs.count():
            self.tabs.addTab("Review")
            close = closer("Close the review")
            close.clicked.connect(self.commands.close_review.trigger)
            self.tabs.setTabButton(REVIEW, QTabBar.RightSide, close)
        self.tabs.setCurrentIndex(tab)
        self._frame()

    def _turn_to(self, tab: int) -> None:
        """Two files must not play at once."""
        self._views.setCurrentIndex(tab)
        if tab == REVIEW:
            self.live.fall_silent()
        else:
            self.review.pause()

    def _close_review(self) -> None:
        self.review.clear()
        self.tabs.removeTab(REVIEW)

    def _check_idle(self) -> None:
        if self.review.jobs.queue:
            self._show_tab(REVIEW)
            raise InputError(f"{self.review.jobs.queue[0].title} is still under way. Wait for it, or cancel it.")

    def _separate_any(self, file: Path) -> None:
        self.live.choices.remember_file(file := _whole(file))
        self.separate(file)

    def _offer_review(self, recording: Path) -> None:
        offer = "Review", lambda: self.attempt(self.separate, recording)
        self.banner.tell(Notice("info", f"The recording is in {recording}"), offer)


def _whole(path: Path) -> Path:
    """A file of a recording or of an output folder stands for the folder. Other files that lie in it do not."""
    folder = path.parent
    is_result = is_output_folder(folder) and _RESULT.fullmatch(path.name)
    return folder if path.is_file() and (is_result or is_recording(folder)) else path


def _dropped(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()] if data else []
