"""The form of the engine's options that have no list in the toolbar."""

from collections.abc import Callable
from typing import Any, NamedTuple

from PyQt5.QtWidgets import QCheckBox, QDialogButtonBox, QLineEdit, QWidget

from rtbss.errors import InputError
from rtbss.settings import Settings
from rtbss.text import parse_channels, parse_ranges

from ..form import Form


def _whole(text: str, label: str) -> int:
    if not (text.isdecimal() and len(text) < 9):
        raise InputError(f"{label} takes a whole number; not {text!r}")
    return int(text)


def _channels(text: str, label: str) -> tuple[int, ...]:
    return () if text.lower() == "none" and label.startswith("Playback") else parse_channels(text, label)


def _written(value: Any) -> str:
    """As a user would type it."""
    if isinstance(value, list | tuple):
        return ",".join("-".join(map(_written, v)) if isinstance(v, list | tuple) else str(v) for v in value) or "none"
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)


class Option(NamedTuple):
    label: str
    help: str
    parse: Callable[[str, str], Any] | None = None  # None for a switch


# By their names in `Settings`, and last those in `Plan`.
OPTIONS = {
    "focus": Option("Focus", "One output: near, an enrolled name, or degrees", lambda text, _: text),
    "sources": Option("Talkers", "How many people there are. Empty counts them", _whole),
    "max_sources": Option("Most talkers", f"Outputs at a time. Empty is {Settings.max_sources}", _whole),
    "ignore": Option("Directions to ignore", "Ranges of degrees, such as 80-100,350-10", parse_ranges),
    "sounds": Option("Other sounds", "What is not speech gets outputs too"),
    "dereverb": Option("Dereverberate", "Remove the room's late reverberation"),
    "linear": Option("Linear", "No masks: for speech recognisers"),
    "images": Option("Images", "Write each talker as all microphones hear them"),
    "microphones": Option("Microphones", "Channels, such as 3,5-8. Empty is automatic", _channels),
    "playback": Option("Playback channels", "The device's own sound, to cancel; or none", _channels),
    "input_channels": Option("Input channels", "For a sound card that does not state them", _whole),
    "rate": Option("Sample rate", "In hertz. Empty is the input's", _whole),
}
PLAN_OPTIONS = ("input_channels", "rate")


class OptionsForm(Form):
    """`usual` is what holds where nothing is `given`: a recording's own settings, else the defaults."""

    def __init__(
        self, parent: QWidget, input: str, given: dict[str, Any], usual: Settings, then: Callable[[dict], None]
    ) -> None:
        super().__init__(parent, f"Options for {input}", lambda: then(self._given()))
        self._usual = usual.keywords()
        self.fields: dict[str, Any] = {}
        for name, option in OPTIONS.items():
            self.fields[name] = field = QLineEdit() if option.parse else QCheckBox()
            self.add(option.label, field, option.help)
            if option.parse and self._usual.get(name):
                field.setPlaceholderText(_written(self._usual[name]))
        self.buttons.addButton("Clear all", QDialogButtonBox.ResetRole).clicked.connect(lambda: self._fill({}))
        self._fill(given)

    def _fill(self, given: dict[str, Any]) -> None:
        for name, field in self.fields.items():
            if OPTIONS[name].parse:
                field.setText(_written(given.get(name)))
            else:
                field.setChecked(bool(given.get(name, self._usual[name])))

    def _given(self) -> dict[str, Any]:
        given = {}
        for name, field in self.fields.items():
            label, _, parse = OPTIONS[name]
            if parse is None:
                if field.isChecked() != self._usual[name]:
                    given[name] = field.isChecked()
            elif text := field.text().strip():
                undoes = text.lower() == "none" and name in ("focus", "sources", "ignore")  # a recording's own
                given[name] = getattr(Settings, name) if undoes else parse(text, label)
        return given
