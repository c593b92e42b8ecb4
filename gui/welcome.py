"""What stands in place of the panels before there is anything to show."""

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QVBoxLayout, QWidget

from rtbss.live.status import Status
from rtbss.text import clock

from . import theme
from .commands import Commands

WIDTH = 800


class Page(QWidget):
    def __init__(self, heading: str, text: str, body: QWidget) -> None:
        super().__init__()
        logo = QLabel()
        logo.setPixmap(theme.icon("logo").pixmap(64))
        title, self.text = theme.label(heading), theme.label(text, dim=True, wrap=True)
        title.setFont(theme.font(26, bold=True))
        self.text.setFont(theme.font(14))
        self.text.setAlignment(Qt.AlignHCenter | Qt.AlignTop)
        self.text.setFixedSize(WIDTH, 52)
        layout = QVBoxLayout(self)
        layout.setSpacing(14)
        layout.addStretch(4)
        for widget in (logo, title, self.text, body):
            layout.addWidget(widget, 0, Qt.AlignHCenter)
        layout.addStretch(5)


class Welcome(Page):
    def __init__(self, commands: Commands) -> None:
        ways = QWidget()
        ways.setFixedWidth(WIDTH)
        grid = QGridLayout(ways)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(24)
        grid.setVerticalSpacing(10)
        self.buttons: list[QPushButton] = []
        for column, (text, action, hint) in enumerate(
            (
                ("Start", commands.start, "Plug in a microphone array, and pick it under Input."),
                ("Separate a file…", commands.separate, "Turn a meeting into named tracks and a transcript."),
                (
                    "Open a folder…",
                    commands.open_folder,
                    "Review earlier results, or play a recording. Or drop it here.",
                ),
                ("Play the demo", commands.demo, "Three talkers in one room. It needs no hardware."),
            )
        ):
            way, note = QPushButton(text), theme.label(hint, dim=True, wrap=True)
            way.setProperty("primary", column == 0)
            way.setFont(theme.font(14))
            way.setFixedHeight(40)
            note.setFixedHeight(48)
            way.clicked.connect(action.trigger)
            note.setAlignment(Qt.AlignHCenter | Qt.AlignTop)
            grid.addWidget(way, 0, column)
            grid.addWidget(note, 1, column)
            grid.setColumnStretch(column, 1)
            self.buttons.append(way)
        text = "See who is talking and from where, then click a talker to hear only them.\nPress F1 for the keys."
        super().__init__("Every talker on a track of their own", text, ways)


class Preparing(Page):
    def __init__(self) -> None:
        progress = QProgressBar()
        progress.setFixedSize(420, 20)
        super().__init__("Preparing the engine", "", progress)
        self.progress = progress

    def show_status(self, status: Status, seconds: float) -> None:
        """The clock shows that it is alive while one long kernel compiles."""
        self.progress.setMaximum(100 if status.progress else 0)
        self.progress.setValue(round(100 * status.progress))
        self.text.setText(
            "The first run compiles it for this computer, which takes a little while.\n"
            f"Later runs start in a few seconds. So far: {clock(seconds)}"
        )
