"""Starts Qt and the window."""

import gc
import sys
import traceback
from types import TracebackType
from typing import TYPE_CHECKING

from PyQt5.QtCore import Qt, QTimer
from PyQt5.QtWidgets import QApplication

from rtbss.live.plan import Plan
from rtbss.live.status import Notice
from rtbss.signals import on_stop

from . import preferences, theme
from .window import Window

if TYPE_CHECKING:
    from rtbss.cli.events import EventOptions


def application() -> QApplication:
    QApplication.setAttribute(Qt.AA_EnableHighDpiScaling)
    QApplication.setAttribute(Qt.AA_UseHighDpiPixmaps)
    # Qt 5 would round 150% up to 200%, at which the window does not fit a 1080p screen.
    QApplication.setHighDpiScaleFactorRoundingPolicy(Qt.HighDpiScaleFactorRoundingPolicy.PassThrough)
    app = QApplication(["rtbss"])
    theme.apply(app)
    gc.freeze()  # a collection that walked all the libraries' objects would be seen as a stutter
    return app


def main(plan: Plan, *, exactly: bool, captions: EventOptions | None = None) -> None:
    """`exactly`, run the plan at once. Else it only overrules the remembered choices, and any file of its is opened."""
    app = application()
    window = Window(preferences.default_path())

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        """With no hook of ours, PyQt aborts the process, and a recording with it."""
        traceback.print_exception(kind, error, trace)
        window.banner.tell(Notice("error", f"The dashboard met a fault of its own: {error!r}"))

    sys.excepthook = report
    with on_stop(lambda _: QTimer.singleShot(0, lambda: (window.close(), app.quit()))):
        window.show()
        window.attempt(window.live.follow if exactly else window.adopt, plan)
        if captions and captions.captions:
            window.attempt(window.live.caption_with, captions.model, captions.language)
        app.exec()
