"""The status bar: the device's state, recording time, load, delay and dropouts."""

import time

from PyQt5.QtWidgets import QLabel, QSizePolicy, QStatusBar

from rtbss.live.status import Status
from rtbss.text import clock

from .. import theme, wording

REFRESH_SECONDS = 0.25
HEAVY_LOAD = 0.7
_STATES = {
    "starting": ("Starting", theme.DIM),
    "compiling": ("Preparing", theme.DIM),
    "running": ("Running", theme.GOOD),
    "paused": ("Paused", theme.DIM),
    "waiting": ("Waiting for the device", theme.WARNING),
    "finished": ("At the end", theme.DIM),
    "stopping": ("Finishing the files", theme.DIM),
    "ended": ("Stopped", theme.DIM),
}


def _put(label: QLabel, text: str, colour: str = theme.DIM) -> None:
    label.setText(text)
    if label.styleSheet() != (style := f"color: {colour}"):
        label.setStyleSheet(style)


class StatusBar(QStatusBar):
    def __init__(self) -> None:
        super().__init__()
        self.setSizeGripEnabled(False)
        self.setContentsMargins(8, 0, 0, 0)
        self.state, self.source = theme.label(), theme.label()
        self.source.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
        self.addWidget(self.state)
        self.addWidget(self.source, 1)
        self.recording, self.load, self.delay, self.dropouts = (theme.label() for _ in range(4))
        for label, width, tip in (
            (self.recording, 125, "The length of the recording being made"),
            (self.load, 85, "The share of real time for which the engine is busy"),
            (self.delay, 105, "From the microphone to the output"),
            (self.dropouts, 95, "Breaks in the input or the output. Against them, raise Engine > Sound card buffer"),
        ):
            label.setMinimumWidth(width)
            label.setToolTip(tip)
            self.addPermanentWidget(label)
        self._shown = ("", 0.0)

    def show_status(self, status: Status) -> None:
        if status.state == self._shown[0] and time.monotonic() - self._shown[1] < REFRESH_SECONDS:
            return
        self._shown = status.state, time.monotonic()
        text, colour = _STATES[status.state]
        live = status.format is not None and status.state != "ended"
        held = ", learning paused" if status.shedding else ", learning frozen" if status.controls.frozen else ""
        _put(self.state, f"● {text}{held if live else ''}  ", colour)
        if status.problem and live:
            _put(self.source, wording.sentence(status.problem), theme.WARNING)
        elif form := status.format:
            _put(self.source, f"{form.input}: {form.channels} channels at {form.input_rate / 1000:g} kHz")
        else:
            _put(self.source, "")
        if status.recording and live:
            _put(self.recording, f"● Recording {clock(status.recorded)}", theme.BAD)
        else:
            _put(self.recording, "Not recording")
        heavy = live and status.load > HEAVY_LOAD
        _put(self.load, f"Load {status.load:.0%}" if live else "Load —", theme.WARNING if heavy else theme.DIM)
        _put(self.delay, f"Delay {1000 * status.delay:.0f} ms" if live else "Delay —")
        _put(self.dropouts, f"Dropouts {status.dropouts}", theme.WARNING if status.dropouts else theme.DIM)
