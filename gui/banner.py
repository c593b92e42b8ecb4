"""Messages for the user, in the window itself. Errors stay until they are dismissed or a new run starts."""

from PyQt5.QtCore import Qt, QTimer
from PyQt5.QtWidgets import QFrame, QSizePolicy, QToolButton, QWidget

from rtbss.live.status import Notice

from . import theme, wording
from .layouts import column, row

MOST_MESSAGES = 3
LONGEST_TEXT = 600
# The heading, its colour, the background, and the seconds for which it stays.
_LOOKS = {
    "info": ("Note", "#7fb0f5", "#18263b", 10),
    "warning": ("Warning", theme.WARNING, "#362b14", 15),
    "error": ("Error", "#ff8c88", "#401a1c", 0),
}


class Message(QFrame):
    def __init__(self, notice: Notice) -> None:
        super().__init__()
        self.notice = notice
        heading, colour, background, seconds = _LOOKS[notice.level]
        self.setStyleSheet(f"Message {{ background: {background}; border-left: 4px solid {colour}; }}")
        title = theme.label(heading)
        title.setStyleSheet(f"color: {colour}; font-weight: bold")
        self.text = theme.label(wording.shortened(wording.sentence(notice.text), LONGEST_TEXT), wrap=True)
        self.text.setTextInteractionFlags(Qt.TextSelectableByMouse)
        self.text.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
        self.dismiss = QToolButton()
        self.dismiss.setText("Dismiss")
        self.dismiss.setProperty("small", True)
        self.setLayout(row(title, (self.text, 1), self.dismiss, margins=(10, 4, 8, 4), spacing=10))
        if seconds:
            timer = QTimer(self)
            timer.timeout.connect(self.dismiss.click)
            timer.start(1000 * seconds)


class Banner(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[Message] = []
        self._column = column(spacing=1)
        self.setLayout(self._column)

    def tell(self, notice: Notice) -> None:
        for same in [message for message in self.messages if message.notice == notice]:
            self._remove(same)
        if len(self.messages) == MOST_MESSAGES:
            self._remove(min(self.messages, key=lambda message: message.notice.level == "error"))
        message = Message(notice)
        message.dismiss.clicked.connect(lambda: self._remove(message))
        self.messages.append(message)
        self._column.addWidget(message)

    def clear(self) -> None:
        for message in self.messages[:]:
            self._remove(message)

    def _remove(self, message: Message) -> None:
        if message in self.messages:
            self.messages.remove(message)
            message.hide()
            message.deleteLater()
