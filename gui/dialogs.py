"""The questions that the window asks. Each calls `then` unless the user cancels."""

from collections.abc import Callable
from pathlib import Path

import platformdirs
from PyQt5.QtWidgets import QFileDialog, QLineEdit, QWidget

from rtbss.io.audio import SUFFIXES
from rtbss.offline.bundled import DEMO

from .form import Form
from .preferences import Preferences

AUDIO_FILES = f"Audio (*{' *'.join(SUFFIXES)});;All files (*)"
Then = Callable[[Path], None]


def own_folder(*wanted: str | Path) -> str:
    """The first of these that exists, else the user's music or home folder. Never the demo's, inside the program."""
    folders = (*map(Path, filter(None, wanted)), platformdirs.user_music_path())
    return str(next((folder for folder in folders if folder.is_dir() and folder != DEMO.parent), Path.home()))


def audio_file(window: QWidget, title: str, saved: Preferences, then: Then) -> None:
    near = own_folder(*(Path(name).parent for name in saved.recent), saved.recordings)
    if path := QFileDialog.getOpenFileName(window, title, near, AUDIO_FILES)[0]:
        then(Path(path))


def folder(window: QWidget, saved: Preferences, then: Then) -> None:
    near = own_folder(saved.reviewed and Path(saved.reviewed).parent, saved.recordings)
    if path := QFileDialog.getExistingDirectory(window, "Open an output folder or a recording", near):
        then(Path(path))


def export_folder(window: QWidget, saved: Preferences, then: Then) -> None:
    if path := QFileDialog.getExistingDirectory(window, "Export into a new folder inside", own_folder(saved.exports)):
        saved.exports = path
        then(Path(path))


def recordings_folder(window: QWidget, saved: Preferences) -> None:
    title = "Keep recordings and separated files in"
    saved.recordings = QFileDialog.getExistingDirectory(window, title, own_folder(saved.recordings)) or saved.recordings


def voices(window: QWidget, present: Path, then: Then) -> None:
    title, options = "Choose or name a file of voices", QFileDialog.DontConfirmOverwrite  # it is only ever added to
    if path := QFileDialog.getSaveFileName(window, title, str(present), "*.npz", options=options)[0]:
        then(Path(path))


def transcription(window: QWidget, saved: Preferences, then: Callable[[], None]) -> None:
    model, language = QLineEdit(saved.model), QLineEdit(saved.language)

    def apply() -> None:
        saved.model, saved.language = model.text().strip() or Preferences.model, language.text().strip()
        then()

    form = Form(window, "Transcription", apply)
    form.add("Model", model, "A size of Whisper, such as tiny, base or small; or a model's folder")
    form.add("Language", language, "A code such as en or de. Empty detects it")
    form.open()
