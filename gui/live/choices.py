"""The lists of input, array, delay and output, and the plan that they add up to."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QFileDialog, QHBoxLayout, QWidget

from rtbss.errors import InputError
from rtbss.io.devices import Device, Direction, list_devices, rescan
from rtbss.live.devices.choice import known_array
from rtbss.live.plan import PIPE, Plan
from rtbss.settings import WIRING, Settings
from rtbss.spatial.arrays import PRESETS, load_array
from rtbss.text import parse_channels

from .. import dialogs, theme
from ..preferences import Preferences
from ..widgets import DropDown
from .options import OPTIONS, PLAN_OPTIONS

CARD, FILE = "card:", "file:"
DELAYS_MS = (8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1000.0, 2000.0)
RECENT_FILES = 8
BROWSE = "browse"
# Fields of Plan.
FIRST_RUN_ONLY = ("fast", "start", "seconds", "folder", "record", "solo", "mute", "gains", "focus_microphone")


def _device_text(device: Device) -> str:
    array = known_array(device)
    return (device.description or device.name) + (f" [{array.name}]" if array else "")


def _offered(direction: Direction) -> list[Device]:
    """Windows lists a device under each host API, and rtbss's own microphones would feed the engine its output."""
    found: dict[str, Device] = {}
    for device in list_devices(direction):
        if not device.is_virtual:
            found.setdefault(device.name, device)
    return list(found.values())


class Choices(QWidget):
    changed = pyqtSignal()  # by the user

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        if preferences.input == CARD + PIPE:  # that pipe went with the last process
            preferences.input = CARD
        self._base = Plan()  # what the command line asked for
        self._base_input: str | None = None
        self._asked: dict[str, Any] = {}  # its options, until the form replaces them
        self._exact_input: str | None = None  # the one to which nothing remembered is added
        self._inputs: list[tuple[str, str]] = []
        self._outputs: list[tuple[str, str]] = []
        self.input, self.array, self.delay, self.output = (DropDown(4) for _ in range(4))
        self._output_boxes = [self.output]
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(5)
        for text, box, stretch, tip in (
            ("Input", self.input, 6, "A microphone array, or a recording that you have opened"),
            ("Array", self.array, 4, "Where the microphones are. Only the directions need it"),
            ("Delay", self.delay, 4, "The engine's delay. Longer separates better"),
            ("Output", self.output, 5, "Where you listen. With a live input, wear headphones"),
        ):
            box.setMaximumWidth(60 * stretch)
            box.setToolTip(tip)
            box.setAccessibleName(text)
            box.activated.connect(lambda _, box=box: self._take(box))
            layout.addSpacing(5)
            layout.addWidget(theme.label(text, dim=True))
            layout.addWidget(box, stretch)
        layout.addStretch()
        self._show()

    @property
    def file(self) -> Path | None:
        key = self._preferences.input
        return Path(key.removeprefix(FILE)) if key.startswith(FILE) else None

    def scan(self) -> None:
        """Look for sound cards. It raises DeviceError where there is neither a sound server nor PortAudio."""
        rescan()
        inputs = sorted(_offered("input"), key=lambda device: (not known_array(device), device.is_loopback))
        # An array with the wrong profile or firmware has one channel too. Starting it gives the cure.
        inputs = [device for device in inputs if device.channels != 1 or known_array(device)]
        self._inputs = [(_device_text(device), CARD + device.name) for device in inputs]
        self._outputs = [(_device_text(one), one.name) for one in _offered("output") if one.name != "default"]
        self._show()

    def mirror_output(self, box: DropDown) -> None:
        """Make another list show and set the same output. The engine takes it up when it next starts."""

        def take() -> None:
            self._preferences.output = box.currentData()
            self._show()

        self._output_boxes.append(box)
        box.activated.connect(take)
        self._show()

    def remember_file(self, path: Path) -> None:
        saved, name = self._preferences, str(path.absolute())
        saved.recent = [name, *(other for other in saved.recent if other != name)][:RECENT_FILES]
        self._show()

    def choose_file(self, path: Path) -> None:
        self._preferences.input = FILE + str(path.absolute())
        self.remember_file(path)

    def choose_array(self, spec: Any) -> None:
        """For the present input: a preset's name, a path, an Array, or None."""
        saved = self._preferences
        saved.arrays.pop(saved.input, None)
        if spec is not None:
            saved.arrays[saved.input] = json.dumps(spec if isinstance(spec, str) else load_array(spec).as_json())
        self._show()

    def adopt(self, plan: Plan, *, exactly: bool) -> None:
        """Show a plan. `exactly`, nothing remembered is added to it; else it overrules what is remembered."""
        saved, given = self._preferences, plan.settings.given()
        if plan.file is not None:
            self.choose_file(Path(plan.file))
        elif exactly:
            saved.input = CARD + (plan.device or "")
        if exactly or "array" in given:
            self.choose_array(given.get("array"))
        if exactly or "microphones" in given:
            saved.channels[saved.input] = ",".join(map(str, given.get("microphones") or ()))
        if exactly or "latency_ms" in given:
            saved.latency_ms = float(given.get("latency_ms", 0))
        if exactly:
            saved.loop, saved.output = plan.loop, plan.monitor or saved.output
        given |= {name: value for name in PLAN_OPTIONS if (value := getattr(plan, name))}
        self._asked = {name: value for name, value in given.items() if name in OPTIONS and name != "microphones"}
        self._base, self._base_input, self._exact_input = plan, saved.input, saved.input if exactly else None
        self._show()

    def options(self, input: str | None = None) -> dict[str, Any]:
        """Those of the form, for this input or the present one: what is remembered, under the command line's."""
        saved, input = self._preferences, input or self._preferences.input
        stored = None if input == self._exact_input else _decoded(saved.options.get(input))
        options = {name: stored[name] for name in OPTIONS if name in stored} if isinstance(stored, dict) else {}
        if channels := saved.channels.get(input):
            with suppress(InputError):
                options["microphones"] = parse_channels(channels, "")
        own = (*WIRING, "input_channels") if input != self._base_input else ()
        return options | {name: value for name, value in self._asked.items() if name not in own}

    def choose_options(self, options: dict[str, Any]) -> bool:
        """For the present input. It raises InputError if they cannot be used, and says whether any has changed."""
        saved, before = self._preferences, self.plan()
        after = _with_options(before, options, self._listed(saved.input))
        saved.channels[saved.input] = ",".join(map(str, options.pop("microphones", ())))
        saved.options.pop(saved.input, None)  # the latest are the ones that are kept
        saved.options[saved.input] = json.dumps(options)
        self._asked, self._exact_input = {}, None
        return (after, after.settings.explicit) != (before, before.settings.explicit)

    def plan(self, file: Path | None = None) -> Plan:
        """What the lists say, for their input or for another file.

        It writes no files: the command line's folders are for its own run alone.
        """
        saved, base = self._preferences, self._base
        input, file = FILE + str(file.absolute()) if file else saved.input, file or self.file
        plan = replace(
            base,
            device=None if file else input.removeprefix(CARD) or None,
            file=file,
            input_rate=base.input_rate if input == self._base_input else None,
            monitor=saved.output or None,
            buffer_ms=base.buffer_ms or saved.buffer_ms or None,
            names=self.voices if base.names or self.voices.is_file() else None,
            loop=saved.loop and file is not None,
            linger=True,
            detail=True,
            **{name: getattr(Plan, name) for name in FIRST_RUN_ONLY},
        )
        try:
            return _with_options(plan, self.options(input), self._listed(input))
        except InputError, TypeError, ValueError:
            if saved.options.pop(input, None) is None:
                raise
            return self.plan(file)  # what was stored is damaged

    @property
    def voices(self) -> Path:
        """The file of enrolled voices."""
        return Path(self._base.names or self._preferences.voices)

    def choose_voices(self, path: str) -> None:
        self._base, self._preferences.voices = replace(self._base, names=None), path

    def choose_buffer(self, milliseconds: float) -> None:
        self._base, self._preferences.buffer_ms = replace(self._base, buffer_ms=None), milliseconds

    def _listed(self, input: str) -> dict[str, Any]:
        """The settings that have lists of their own."""
        saved = self._preferences
        listed = {"array": _decoded(saved.arrays.get(input)), "latency_ms": saved.latency_ms or None}
        return {name: value for name, value in listed.items() if value is not None}

    def _array(self) -> Any:
        return self._listed(self._preferences.input).get("array")

    def _take(self, box: DropDown) -> None:
        saved, data = self._preferences, box.currentData()
        before = saved.input, saved.output, saved.latency_ms, self._array()
        if box is self.array and data == BROWSE:
            near = dialogs.own_folder(self.file.parent if self.file else "")
            path, _ = QFileDialog.getOpenFileName(self, "Choose an array", near, "Arrays (*.json *.cfg);;All files (*)")
            self.choose_array(path or self._array())
        elif box is self.array:
            self.choose_array(json.loads(data))
        else:
            setattr(saved, {self.input: "input", self.delay: "latency_ms", self.output: "output"}[box], data)
        self._show()
        if before != (saved.input, saved.output, saved.latency_ms, self._array()):
            self.changed.emit()

    def _show(self) -> None:
        saved, array = self._preferences, self._array()
        files = [(Path(name).name, FILE + name) for name in saved.recent]
        self.input.refill([("Automatic sound card", CARD), *self._inputs, *files])
        name = saved.input.removeprefix(CARD)
        self.input.select(saved.input, self.file.name if self.file else "Standard input" if name == PIPE else name)
        presets = [(name, json.dumps(name)) for name in PRESETS]
        self.array.refill([("Automatic", "null"), *presets, ("From a file…", BROWSE)])
        self.array.select(json.dumps(array), _array_name(array))
        usual = "Automatic" if self.file and self.file.is_dir() else f"{Settings.latency_ms:g} ms (usual)"
        self.delay.refill([(usual, 0.0), *((f"{delay:g} ms", delay) for delay in DELAYS_MS)])
        self.delay.select(saved.latency_ms, f"{saved.latency_ms:g} ms")
        for box in self._output_boxes:
            box.refill([("System default", "default"), *self._outputs, ("None", "")])
            box.select(saved.output, saved.output)


def _decoded(text: str | None) -> Any:
    try:
        return json.loads(text or "null")
    except ValueError:
        return None


def _with_options(plan: Plan, options: dict[str, Any], listed: dict[str, Any]) -> Plan:
    settings = Settings.of(listed | {name: value for name, value in options.items() if name not in PLAN_OPTIONS})
    return replace(plan, settings=settings, rate=options.get("rate"), input_channels=options.get("input_channels"))


def _array_name(spec: Any) -> str:
    try:
        return Path(spec if isinstance(spec, str) else load_array(spec).name).name if spec is not None else ""
    except InputError:
        return "Damaged"
