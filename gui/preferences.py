"""What the window remembers between runs: one versioned JSON file."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import platformdirs
from PyQt5.QtCore import QIODevice, QSaveFile

from rtbss.errors import InputError
from rtbss.text import read_json

VERSION = 1
KEPT_INPUTS = 50


def default_path() -> Path:
    return platformdirs.user_config_path("rtbss") / "dashboard.json"


@dataclass
class Preferences:
    """Inputs are written as "card:NAME" or "file:PATH". Zero and the empty text mean automatic, or none."""

    input: str = "card:"
    output: str = "default"
    latency_ms: float = 0.0
    buffer_ms: float = 0.0
    loop: bool = False
    recent: list[str] = field(default_factory=list)  # files, the latest first
    arrays: dict[str, str] = field(default_factory=dict)  # by input: a preset, a path or an array's fields, as JSON
    channels: dict[str, str] = field(default_factory=dict)  # by input, such as "3,5-8"
    options: dict[str, str] = field(default_factory=dict)  # by input: the engine's other options, as a JSON object
    model: str = "base"  # of Whisper
    language: str = ""
    reviewed: str = ""  # the last output folder
    exports: str = ""  # where the last export went
    export_format: str = "flac"
    recordings: str = field(default_factory=lambda: str(platformdirs.user_music_path() / "rtbss"))
    voices: str = field(default_factory=lambda: str(platformdirs.user_data_path("rtbss") / "voices.npz"))
    geometry: str = ""  # Qt's, in base 64
    layout: str = ""

    @classmethod
    def load(cls, path: Path) -> Self:
        """A value that is missing or damaged takes its default."""
        loaded, stored = cls(), _read(path)
        for key, default in asdict(loaded).items():
            value = stored.get(key)
            value = float(value) if type(value) is int and isinstance(default, float) else value
            members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
            if type(value) is type(default) and all(isinstance(member, str) for member in members):
                setattr(loaded, key, value)
        return loaded

    def save(self, path: Path) -> None:
        """A file from a later version is left as it is, and a folder that cannot be written is no reason to fail."""
        version = _read(path).get("version")
        if isinstance(version, int) and version > VERSION:
            return
        by_input = {key: list(value.items()) for key, value in asdict(self).items() if isinstance(value, dict)}
        latest = {key: dict(items[-KEPT_INPUTS:]) for key, items in by_input.items()}
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
        file = QSaveFile(str(path))
        if file.open(QIODevice.WriteOnly):
            file.write(json.dumps({"version": VERSION} | asdict(self) | latest, indent=1).encode())
            file.commit()


def _read(path: Path) -> dict[str, Any]:
    with suppress(InputError, OSError):
        if isinstance(stored := read_json(path), dict):
            return stored
    return {}
