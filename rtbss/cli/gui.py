"""rtbss gui"""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtbss.cli.events import Captions, EventOptions, Language, Model
from rtbss.cli.options import Names, Rate, with_settings
from rtbss.errors import InputError, RtbssError
from rtbss.settings import Settings

if TYPE_CHECKING:
    from rtbss.live.plan import Plan

_TRIAL = "from PyQt5.QtWidgets import QApplication; QApplication(['rtbss'])"


@with_settings
def command(
    recording: Annotated[
        Path | None,
        typer.Argument(metavar="PATH", help="An audio file or a recording to play, or an output folder to review."),
    ] = None,
    *,
    names: Names = None,
    captions: Captions = False,
    model: Model = None,
    language: Language = None,
    settings: Settings,
    rate: Rate = None,
) -> None:
    """Open the dashboard: see who is talking from where, and click a talker to hear only them.

    It remembers your choices; options overrule them.
    """
    from rtbss.live.plan import Plan

    if recording is not None and not recording.exists():
        raise InputError(f"{recording} does not exist")
    plan = Plan(file=recording, settings=settings, rate=rate, names=names)
    open_dashboard(plan, exactly=False, captions=EventOptions(None, captions, model, language))


def open_dashboard(plan: Plan, *, exactly: bool = True, captions: EventOptions | None = None) -> None:
    """Show the window, running `plan`, until the user closes it."""
    if obstacle := screen_obstacle():
        raise RtbssError(f"the dashboard cannot open: {obstacle}")
    wanted = {"captions": captions} if captions and captions.captions else {}
    import_module("rtbss_gui.app").main(plan, exactly=exactly, **wanted)


def screen_obstacle() -> str | None:
    """Why Qt cannot start, if it cannot. It is tried in another process, because it aborts the one where it fails."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        return "there is no screen"
    trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL], stdin=subprocess.DEVNULL, capture_output=True)
    if b"ModuleNotFoundError" in trial.stderr:
        return "PyQt5 is not installed"
    return "Qt cannot use the screen, or lacks a system library (see docs/platforms.md)" if trial.returncode else None
