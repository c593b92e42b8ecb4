"""The questions that the window asks. Each calls `then` unless the user cancels."""

from collections.abc import Callable
from pathlib import Path

from PyQt5.QtWidgets import QFileDialog, QInputDialog, QWidget

from rtbss.io.audio import SUFFIXES
from rtbss.text import parse_channels

from .preferences import Preferences

AUDIO_FILES = f"Audio (*{' *'.join(SUFFIXES)});;All files (*)"
Then = Callable[[Path], None]


def audio_file(window: QWidget, saved: Preferences, then: Then) -> None:
    near = str(Path(saved.recent[0]).parent) if saved.recent else ""
    if path := QFileDialog.getOpenFileName(window, "Open an audio file", near, AUDIO_FILES)[0]:
        then(Path(path))


def recording(window: QWidget, saved: Preferences, then: Then) -> None:
    if path := QFileDialog.getExistingDirectory(window, "Open a recording", saved.recordings):
        then(Path(path))


def export_folder(window: QWidget, then: Then) -> None:
    if path := QFileDialog.getExistingDirectory(window, "Export into a new folder inside"):
        then(Path(path))


def recordings_folder(window: QWidget, saved: Preferences) -> None:
    saved.recordings = QFileDialog.getExistingDirectory(window, "Record into", saved.recordings) or saved.recordings


def voices(window: QWidget, present: Path, then: Then) -> None:
    title, options = "Choose or name a file of voices", QFileDialog.DontConfirmOverwrite  # it is only ever added to
    if path := QFileDialog.getSaveFileName(window, title, str(present), "*.npz", options=options)[0]:
        then(Path(path))


def channels(window: QWidget, saved: Preferences, then: Callable[[], None]) -> None:
    question = "Which channels of this input are microphones, such as 3,5-8? Empty is automatic."
    text, accepted = QInputDialog.getText(window, "Microphones", question, text=saved.channels.get(saved.input, ""))
    if accepted:
        if text := text.strip():
            parse_channels(text, "the list of microphones")
        saved.channels[saved.input] = text
        then()
