"""Every command, with its key, and the menus that hold them."""

from collections.abc import Sequence
from typing import Any

from PyQt5.QtGui import QKeySequence
from PyQt5.QtWidgets import QAction, QActionGroup, QDialog, QGridLayout, QMenu, QMenuBar, QWidget

from . import theme, wording

BUFFERS_MS = (0.0, 16.0, 48.0, 128.0, 400.0, 1000.0)
SKIP_SECONDS = 5


class Commands:
    def __init__(self, window: QWidget) -> None:
        self._window = window
        self._keys: list[tuple[str, str]] = []
        self.all: list[QAction] = []
        make = self._make
        self.start = make("Start", "Ctrl+Return", "Start or stop the engine")
        self.play = make("Play", "Space", "Play or pause")
        self.record = make("Record", "Ctrl+R", "Record every input channel, for an exact replay", switch=True)
        self.talkers = [make(f"Talker {slot}", str(slot)) for slot in range(1, 10)]
        self._keys.append(("1 to 9", "Hear only this talker; again to go back"))
        self.everyone = make("Hear everyone", "0", "Hear all talkers, or none. If live, wear headphones", switch=True)
        self.raw = make("Raw microphone", "R", "Switch between the raw microphone and the separated sound", switch=True)
        self.freeze = make("Freeze", "F", "Stop learning, and keep the present filters", switch=True)
        self.reset = make("Reset", "Ctrl+Backspace", "Forget every talker, and learn the room anew")
        self.back = make("Back", "Left", f"Go back {SKIP_SECONDS} s")
        self.forward = make("Forward", "Right", f"Go forward {SKIP_SECONDS} s")
        self.loop = make("Loop", "L", "Start the file again at its end", switch=True)
        self.open_file = make("Play an audio file…", "Ctrl+O", "Play an audio file through the live engine")
        self.open_folder = make("Open a folder…", "Ctrl+Shift+O", "Review an output folder, or play a recording")
        self.separate = make("Separate a file…", "Ctrl+Shift+S", "Separate an audio file, and review it")
        self.demo = make("Play the demo")
        self.review = make("Separate and review", "Ctrl+D", "Separate all of this file or recording, and review it")
        self.export = make("Export tracks…", "Ctrl+E", "Write each talker under their name, with a mixdown and labels")
        self.transcribe = make("Transcribe", "Ctrl+T", "Write down who said what, on this computer")
        self.undo = make("Undo", "Ctrl+Z", "Take back the last change to the folder")
        self.zoom_in = make("Zoom in", "+", "Zoom in; or turn the wheel over the lanes")
        self.zoom_in.setShortcuts(["+", "="])
        self.zoom_out = make("Zoom out", "-", "Zoom out")
        self.zoom_all = make("Whole length", "Home", "Show the whole length")
        self.microphone = make("Virtual microphone", "V", "Offer the focus to calls, as rtbss_focus", switch=True)
        self.captions = make("Captions", "C", "Write down each utterance as it ends", switch=True)
        self.transcription = make("Transcription…")
        self.switch = make("Live or review", "Ctrl+Tab", "Switch between the live view and the review")
        self.close_review = make("Close the review", "Ctrl+W", "Close the review")
        self.recordings = make("Folder for recordings and tracks…")
        self.voices = make("File of enrolled voices…")
        self.options = make("Options…", "Ctrl+,", "The engine's other options, for this input")
        self.scan = make("Look for sound cards", "F5", "Look for sound cards again")
        self.layout = make("Restore the layout")
        self.help = make("Keys", "F1", "Show this list")
        self.quit = make("Quit", "Ctrl+Q", "Quit")
        self.buffers = QActionGroup(window)
        for milliseconds in BUFFERS_MS:
            action = make(f"{milliseconds:g} ms" if milliseconds else "Automatic", switch=True)
            action.setData(milliseconds)
            self.buffers.addAction(action)
        self._icons = {shape: theme.icon(shape) for shape in ("play", "pause", "stop")}
        self.start.setIcon(self._icons["play"])
        self.play.setIcon(self._icons["play"])
        self.record.setIcon(theme.icon("record"))
        self.undo.setIconText("Undo")

    def fill(self, bar: QMenuBar, panels: list[QAction]) -> None:
        buffers = QMenu("Sound card buffer", bar)
        buffers.addActions(self.buffers.actions())
        menus: dict[str, Sequence[Sequence[Any]]] = {
            "&File": (
                (self.open_file, self.demo),
                (self.separate, self.review, self.open_folder),
                (self.transcribe, self.export, self.close_review),
                (self.recordings, self.voices, self.transcription),
                (self.quit,),
            ),
            "E&dit": ((self.undo,),),
            "&Engine": (
                (self.start, self.record),
                (self.freeze, self.reset),
                (self.microphone, self.captions),
                (self.options, buffers.menuAction(), self.scan),
            ),
            "&Listen": ((self.everyone, self.raw), (self.play, self.back, self.forward, self.loop)),
            "&View": (panels, (self.layout,), (self.zoom_in, self.zoom_out, self.zoom_all), (self.switch,)),
            "&Help": ((self.help,),),
        }
        for title, groups in menus.items():
            menu = QMenu(title, bar)
            bar.addMenu(menu)
            for group in groups:
                menu.addActions(group)
                menu.addSeparator()

    def show_running(self, running: bool) -> None:
        self._relabel(self.start, *(("Stop", "stop") if running else ("Start", "play")))

    def show_playing(self, playing: bool) -> None:
        self._relabel(self.play, *(("Pause", "pause") if playing else ("Play", "play")))

    def show_undo(self, edit: str | None) -> None:
        self.undo.setText(f"Undo: {wording.shortened(edit, 60).replace('&', '&&')}" if edit else "Undo")

    def _relabel(self, action: QAction, text: str, shape: str) -> None:
        if action.text() != text:
            action.setText(text)
            action.setIcon(self._icons[shape])

    def _make(self, text: str, key: str = "", tip: str = "", switch: bool = False) -> QAction:
        action = QAction(text, self._window)
        action.setCheckable(switch)
        action.setIconVisibleInMenu(False)
        action.setShortcut(key)
        action.setAutoRepeat(key in ("Left", "Right", "+", "-"))
        if tip:
            self._keys.append((QKeySequence(key).toString(QKeySequence.NativeText), tip))
            action.setToolTip(f"{tip} ({self._keys[-1][0]})")
        self._window.addAction(action)
        self.all.append(action)
        return action

    def show_keys(self) -> None:
        dialog = QDialog(self._window)
        dialog.setWindowTitle("Keys")
        grid, rows = QGridLayout(dialog), (len(self._keys) + 1) // 2
        grid.setContentsMargins(20, 16, 20, 16)
        grid.setHorizontalSpacing(24)
        for index, (key, meaning) in enumerate(self._keys):
            grid.addWidget(theme.label(key), index % rows, 2 * (index // rows))
            grid.addWidget(theme.label(meaning, dim=True), index % rows, 2 * (index // rows) + 1)
        dialog.finished.connect(dialog.deleteLater)
        dialog.show()
