"""The review's layout: a toolbar, the lanes with the transcript beside them, and a line for the job in hand."""

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QProgressBar, QPushButton, QSizePolicy, QSplitter, QStackedWidget, QWidget

from rtbss.meeting.folder import Meeting
from rtbss.text import clock

from .. import theme
from ..commands import Commands
from ..layouts import STRETCH, column, row
from ..preferences import Preferences
from ..transcript import TranscriptView
from ..welcome import Page
from ..widgets import DropDown, button, toolbar
from .jobs import Jobs
from .lanes import Lanes
from .span import Span
from .waveforms import Waveforms

FORMATS = (("FLAC", "flac"), ("Opus", "opus"), ("WAV", "wav"))
HINT = "Click to play. Turn the wheel to zoom. Right-click a turn, or a stretch that you have dragged over, to move it."


class JobBar(QWidget):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self.progress, self.cancel = QProgressBar(), QPushButton("Cancel")
        self.progress.setFixedSize(280, 20)
        self.cancel.setProperty("small", True)
        self.cancel.clicked.connect(jobs.cancel)
        self.setLayout(row(self.progress, self.cancel))

    def show_state(self) -> None:
        jobs = self._jobs
        self.setVisible(bool(jobs.queue))
        if jobs.queue:
            self.progress.setValue(round(100 * jobs.progress))
            self.progress.setFormat("Cancelling…" if jobs.cancelled else f"{jobs.queue[0].title}… %p%")
            self.cancel.setEnabled(not jobs.cancelled)


class ReviewPage:
    def __init__(
        self, view: QWidget, commands: Commands, saved: Preferences, span: Span, waveforms: Waveforms, jobs: Jobs
    ) -> None:
        self._span = span
        self.lanes, self.transcript = Lanes(span, waveforms), TranscriptView(headed=True)
        self.time, self.hint, self.output = theme.label(), theme.label(HINT, dim=True), DropDown(4)
        self.hint.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
        self.job, self.separating = JobBar(jobs), JobBar(jobs)
        self._waiting = Page("Separating the talkers", "", self.separating)
        self._texts, self._pages = QStackedWidget(), QStackedWidget()
        for text in (self.transcript, _invitation(commands)):
            self._texts.addWidget(text)
        halves = QSplitter()
        halves.setHandleWidth(5)
        halves.setContentsMargins(5, 5, 5, 0)
        halves.addWidget(self.lanes)
        halves.addWidget(self._texts)
        halves.setSizes([700, 300])
        halves.setStretchFactor(0, 1)
        halves.setCollapsible(0, False)
        bottom, whole = QWidget(), QWidget()
        bottom.setFixedHeight(30)
        bottom.setLayout(row((self.hint, 1), self.job, margins=(10, 0, 8, 0)))
        whole.setLayout(column(self._toolbar(commands, saved), (halves, 1), bottom, spacing=0))
        for page in (whole, self._waiting):
            self._pages.addWidget(page)
        view.setLayout(column(self._pages))

    def show_state(self, meeting: Meeting | None, title: str) -> None:
        self._pages.setCurrentIndex(meeting is None)
        if meeting is None:
            self._waiting.text.setText(f"{theme.elided(title, 14, 600)}\nA first run also compiles for this computer.")
            self.separating.show_state()
            return
        self.job.show_state()
        self._texts.setCurrentIndex(meeting.transcript is None)
        self.transcript.mark(self._span.playhead)
        self.time.setText(f"{clock(self._span.playhead)} / {clock(meeting.seconds)}")

    def _toolbar(self, commands: Commands, saved: Preferences) -> QWidget:
        play = button(commands.play)
        play.setProperty("primary", True)
        play.setFixedWidth(78)
        self.time.setFixedWidth(112)
        self.time.setIndent(4)
        self.output.setToolTip("Where you listen")
        self.output.setMaximumWidth(200)
        self.format = DropDown(2)
        self.format.setToolTip("The format of exported tracks. Opus is by far the smallest")
        self.format.refill(FORMATS)
        self.format.setCurrentIndex(max(self.format.findData(saved.export_format), 0))
        saved.export_format = self.format.currentData()
        self.format.activated.connect(lambda _: setattr(saved, "export_format", self.format.currentData()))
        zooms = map(button, (commands.zoom_out, commands.zoom_in, commands.zoom_all))
        changes = button(commands.undo), button(commands.export), self.format
        label = theme.label("Output", dim=True)
        label.setIndent(8)
        return toolbar(play, self.time, *zooms, label, (self.output, 1), button(commands.raw), (STRETCH, 1), *changes)


def _invitation(commands: Commands) -> QWidget:
    made, text = QWidget(), theme.label("No transcript yet. Making one sends no audio anywhere.", dim=True, wrap=True)
    text.setAlignment(Qt.AlignCenter)
    made.setAutoFillBackground(True)
    middle = row((STRETCH, 1), button(commands.transcribe), (STRETCH, 1))
    made.setLayout(column((STRETCH, 1), text, middle, (STRETCH, 1), margins=(20, 0, 20, 0), spacing=12))
    return made
