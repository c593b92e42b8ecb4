"""Starts Qt and the window."""

import sys
import traceback
from pathlib import Path
from types import TracebackType

from PyQt5.QtCore import Qt, QTimer
from PyQt5.QtWidgets import QApplication

from rtbss.live.plan import Plan
from rtbss.live.status import Notice
from rtbss.signals import on_stop

from . import preferences, theme
from .window import Window


def main(plan: Plan, *, exactly: bool) -> None:
    """`exactly`, run the plan at once. Else it only overrules the remembered choices, and any file of its is opened."""
    QApplication.setAttribute(Qt.AA_EnableHighDpiScaling)
    QApplication.setAttribute(Qt.AA_UseHighDpiPixmaps)
    app = QApplication(["rtbss"])
    theme.apply(app)
    window = Window(preferences.default_path())

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        """With no hook of ours, PyQt aborts the process, and a recording with it."""
        traceback.print_exception(kind, error, trace)
        window.banner.tell(Notice("error", f"The dashboard met a fault of its own: {error!r}"))

    sys.excepthook = report
    with on_stop(lambda _: QTimer.singleShot(0, lambda: (window.close(), app.quit()))):
        window.show()
        if exactly:
            window.attempt(window.follow, plan)
        else:
            window.attempt(lambda: window.choices.adopt(plan, exactly=False))
            if plan.file is not None:
                window.attempt(window.open, Path(plan.file))
        app.exec()
