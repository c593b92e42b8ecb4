"""What the window's two views, the live one and the review, have in common."""

from collections.abc import Callable
from typing import Any

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QAction, QWidget

from rtbss.errors import RtbssError
from rtbss.live.status import Notice

Handlers = dict[QAction, Callable[[bool], object]]  # each gets whether its action is now checked


class View(QWidget):
    """The commands are the window's. The view in front carries them out, and says which can be given."""

    told = pyqtSignal(Notice)
    handlers: Handlers

    def attempt(self, action: Callable[..., object], *arguments: Any) -> None:
        """What goes wrong is shown in the window."""
        try:
            action(*arguments)
        except (RtbssError, OSError) as error:
            self.told.emit(Notice("error", str(error)))

    def show_commands(self) -> set[QAction]:
        """Set the commands' ticks and texts. Returns those of `handlers` that cannot be given now."""
        raise NotImplementedError
