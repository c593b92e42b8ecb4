"""Messages for the user, floating over the panels. Errors stay until they are dismissed or a new run starts."""

from collections.abc import Callable

from PyQt5.QtCore import QEvent, QObject, Qt, QTimer
from PyQt5.QtWidgets import QFrame, QSizePolicy, QToolButton, QWidget

from rtbss.live.status import Notice

from . import theme, wording
from .layouts import column, row

Offer = tuple[str, Callable[[], object]]  # a button: its text, and what it does

MOST_MESSAGES = 3
LONGEST_TEXT = 600
OFFER_SECONDS = 60  # for which a message with a button stays
WIDEST_PIXELS, BOTTOM_PIXELS = 540, 68  # it stays clear of the buttons along the bottom
# The heading, its colour, the background, and the seconds for which it stays.
_LOOKS = {
    "info": ("Note", "#7fb0f5", "#18263b", 10),
    "warning": ("Warning", theme.WARNING, "#362b14", 15),
    "error": ("Error", "#ff8c88", "#401a1c", 0),
}


class Message(QFrame):
    def __init__(self, notice: Notice, offer: Offer | None) -> None:
        super().__init__()
        self.notice = notice
        heading, colour, background, seconds = _LOOKS[notice.level]
        self.setStyleSheet(f"Message {{ background: {background}; border: 1px solid {colour}; border-radius: 5px; }}")
        title = theme.label(heading)
        title.setStyleSheet(f"color: {colour}; font-weight: bold")
        self.text = theme.label(wording.shortened(wording.sentence(notice.text), LONGEST_TEXT), wrap=True)
        self.text.setTextInteractionFlags(Qt.TextSelectableByMouse)
        self.text.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
        self.dismiss, self.accept = QToolButton(), QToolButton()
        for button, text in ((self.dismiss, "Dismiss"), (self.accept, offer[0] if offer else "")):
            button.setText(text)
            button.setProperty("small", True)
        self.setLayout(row(title, (self.text, 1), self.accept, self.dismiss, margins=(12, 7, 8, 7), spacing=8))
        self.accept.setVisible(offer is not None)
        if offer:
            self.accept.clicked.connect(lambda: (self.dismiss.click(), offer[1]()))
        if seconds:
            timer = QTimer(self)
            timer.timeout.connect(self.dismiss.click)
            timer.start(1000 * (OFFER_SECONDS if offer else seconds))


class Banner(QWidget):
    """It is in no layout, so that nothing moves when a message comes or goes."""

    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        self.messages: list[Message] = []
        self._column = column(spacing=4)
        self.setLayout(self._column)
        self.hide()
        over.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Resize:
            self._place()
        return False

    def tell(self, notice: Notice, offer: Offer | None = None) -> None:
        for same in [message for message in self.messages if message.notice == notice]:
            self._remove(same)
        if len(self.messages) == MOST_MESSAGES:
            self._remove(min(self.messages, key=lambda message: message.notice.level == "error"))
        message = Message(notice, offer)
        message.dismiss.clicked.connect(lambda: self._remove(message))
        self.messages.append(message)
        self._column.addWidget(message)
        message.show()
        self._place()

    def clear(self) -> None:
        for message in self.messages[:]:
            self._remove(message)

    def _remove(self, message: Message) -> None:
        if message in self.messages:
            self.messages.remove(message)
            message.hide()
            message.deleteLater()
            self._place()

    def _place(self) -> None:
        over = self.parentWidget()
        width = min(over.width() - 24, WIDEST_PIXELS)
        height = self._column.heightForWidth(width)
        self.setGeometry(over.width() - 12 - width, over.height() - BOTTOM_PIXELS - height, width, height)
        self.setVisible(bool(self.messages))
        self.raise_()
