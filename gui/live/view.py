"""The live view: what each of the engine's commands does, when it can be given, and each frame's drawing."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt5.QtCore import QByteArray, Qt, pyqtSignal
from PyQt5.QtWidgets import QAction, QSplitter, QStackedWidget

from rtbss.errors import InputError
from rtbss.live.plan import PIPE, Plan, dated_folder
from rtbss.live.status import Status

from .. import dialogs
from ..commands import SKIP_SECONDS, Commands
from ..layouts import column
from ..preferences import Preferences
from ..view import View
from ..welcome import Preparing, Welcome
from ..widgets import button, toolbar
from .captions import Captions
from .choices import FIRST_RUN_ONLY, Choices
from .options import OptionsForm
from .run import Run
from .statusbar import StatusBar
from .transport import Transport
from .workspace import Workspace


class LiveView(View):
    starting = pyqtSignal()  # by the user's wish
    recorded = pyqtSignal(Path)

    def __init__(self, commands: Commands, preferences: Preferences) -> None:
        super().__init__()
        self._commands, self._preferences = commands, preferences
        self.run, self.choices = Run(), Choices(preferences)
        self.workspace = Workspace(self.run.monitor, self.run.people, commands)
        self.captions = Captions(self.run.people)
        self.transport = Transport(commands.play, commands.loop, commands.review)
        self.welcome, self.preparing, self.status = Welcome(commands), Preparing(), StatusBar()
        self._began, self._arranged, self._recording = 0.0, False, False
        self._build()
        self._connect()

    def follow(self, plan: Plan) -> None:
        """Run a command line's plan. It makes no sound here that it would not make there, until the user asks."""
        self.choices.adopt(plan, exactly=True)
        self.run.monitor.everyone = plan.monitor is not None
        has_own_pace = plan.fast or plan.stdout or plan.device == PIPE or plan.output is not None
        has_outlet = replace(plan, monitor=None).has_destination  # files, streams or other programs
        chosen = self.choices.plan()
        self.run.start(
            replace(
                chosen,
                monitor=plan.monitor if has_own_pace else chosen.monitor,
                linger=not has_outlet,
                names=plan.names if has_outlet else chosen.names,
                **{name: getattr(plan, name) for name in FIRST_RUN_ONLY},
            )
        )

    def start(self, **changes: Any) -> None:
        """Run what the lists say. A file is heard at once; a live input is not, as it could feed back."""
        plan = replace(self.choices.plan(), **changes)
        self.starting.emit()
        self.run.monitor.everyone = plan.file is not None
        self.run.start(plan)

    def open(self, path: Path, array: Path | None = None) -> None:
        """Play an audio file or a recording."""
        if self.run.is_writing:
            raise InputError("Stop the recording before you open something else.")
        self.choices.choose_file(path)
        if array:
            self.choices.choose_array(str(array))
        self.start()

    def fall_silent(self) -> None:
        """A file pauses, unless it feeds files or other programs. A live input goes on."""
        session = self.run.session
        if session and session.plan.file is not None and session.plan.linger and self.run.status.state != "finished":
            session.pause()

    def caption(self, on: bool) -> None:
        if on:
            self.captions.turn_on(self._preferences.model, self._preferences.language)
        else:
            self.captions.turn_off()

    def caption_with(self, model: str | None, language: str | None) -> None:
        """What the command line gives overrules what is remembered."""
        saved = self._preferences
        saved.model = str(Path(model).absolute()) if model and Path(model).is_dir() else model or saved.model
        saved.language = language or saved.language
        self.caption(True)

    def renew_captions(self) -> None:
        self.caption(self.captions.is_on)

    @property
    def reviewable(self) -> Path | None:
        """The file that is being played; else what the last run wrote, once it is whole."""
        return self.choices.file or (None if self.run.is_writing else self.run.last_written)

    def remember_layout(self) -> None:
        if self._arranged:
            self._preferences.layout = self.workspace.saveState().toBase64().data().decode()

    def frame(self) -> None:
        update = self.run.poll()
        status = update.status
        has_begun = status.format is not None and (self.run.session is not None or status.time > 0)
        self.pages.setCurrentWidget(self._panels if has_begun else self.preparing if self.run.session else self.welcome)
        if has_begun:
            self._arrange_once()
            self.workspace.show_update(update)
        elif self.run.session:
            self.preparing.show_status(status, time.monotonic() - self._began)
        self.transport.setVisible(has_begun and bool(status.format and status.format.duration))
        self.transport.show_status(status)
        self.status.show_status(status)
        self.captions.follow(self.run.feed, status.position - status.time if self.transport.isVisibleTo(self) else 0.0)
        if any(snapshot.merges for snapshot in update.snapshots):
            self.captions.show_names()
        self._announce_recording(status)

    def show_commands(self) -> set[QAction]:
        commands, run, monitor, status = self._commands, self.run, self.run.monitor, self.run.status
        running, is_file = run.session is not None, self.choices.file is not None
        commands.show_running(running)
        commands.show_playing(is_file and status.state == "running")
        commands.record.setChecked(running and bool(status.recording))
        commands.freeze.setChecked(running and status.controls.frozen)
        commands.loop.setChecked(self._preferences.loop)
        commands.everyone.setChecked(monitor.has_output and monitor.everyone and not (monitor.solo or monitor.raw))
        commands.raw.setChecked(monitor.raw)
        commands.captions.setChecked(self.captions.is_on)
        commands.microphone.setChecked(running and status.controls.focus_microphone)
        count = len(self.choices.options())
        commands.options.setIconText(f"Options ({count})" if count else "Options")
        self.choices.setEnabled(not run.is_writing)
        needs = (
            (running, (commands.freeze, commands.reset)),
            (monitor.has_output, (commands.everyone, commands.raw, *commands.talkers)),
            (is_file, (commands.play, commands.loop)),
            (is_file and running, (commands.back, commands.forward)),
            (not run.is_writing, (commands.options, commands.voices, *commands.buffers.actions())),
        )
        return {action for met, actions in needs if not met for action in actions}

    def _build(self) -> None:
        commands = self._commands
        start = button(commands.start)
        start.setProperty("primary", True)
        start.setFixedWidth(78)
        buttons = map(button, (commands.options, commands.captions, commands.freeze, commands.reset))
        self._panels = QSplitter(Qt.Vertical)
        self._panels.addWidget(self.workspace)
        self._panels.addWidget(self.captions)
        self._panels.setChildrenCollapsible(False)
        self._panels.setStretchFactor(0, 1)
        self._panels.setSizes([600, 100])
        self.pages = QStackedWidget()
        for page in (self.welcome, self.preparing, self._panels):
            self.pages.addWidget(page)
        bar = toolbar(start, button(commands.record, "record"), (self.choices, 1), *buttons)
        self.setLayout(column(bar, (self.pages, 1), self.transport, self.status, spacing=0))

    def _connect(self) -> None:
        commands, run, talkers = self._commands, self.run, self.workspace.talkers
        self.handlers = {
            commands.start: lambda _: run.stop() if run.session else self.start(),
            commands.play: lambda _: self._play(),
            commands.record: self._record,
            commands.everyone: run.monitor.set_everyone,
            commands.raw: run.monitor.set_raw,
            commands.freeze: lambda on: run.session.freeze(on) if run.session else None,
            commands.reset: lambda _: run.reset(),
            commands.back: lambda _: self._seek(run.status.position - SKIP_SECONDS),
            commands.forward: lambda _: self._seek(run.status.position + SKIP_SECONDS),
            commands.loop: self._loop,
            commands.captions: self.caption,
            commands.microphone: self._offer_microphone,
            commands.voices: lambda _: dialogs.voices(self, self.choices.voices, self._set_voices),
            commands.options: lambda _: self._ask_options(),
            commands.scan: lambda _: self.choices.scan(),
            commands.layout: lambda _: self.workspace.arrange(self.pages.width(), self.pages.height()),
        }
        for slot, action in enumerate(commands.talkers, 1):
            self.handlers[action] = lambda _, slot=slot: self.workspace.pick(slot)  # type: ignore[misc]
        for action in commands.buffers.actions():
            action.setChecked(action.data() == self._preferences.buffer_ms)
            self.handlers[action] = lambda _: self._set_buffer(commands.buffers.checkedAction().data())
        self.choices.changed.connect(lambda: self.attempt(self._restart))
        self.transport.sought.connect(self._seek)
        talkers.named.connect(self._rename)
        talkers.enrolled.connect(lambda source, name: self.attempt(self._enrol, source, name))
        talkers.focused.connect(lambda source: run.session.focus(source) if run.session else None)
        run.told.connect(self.told)
        self.captions.told.connect(self.told)
        run.began.connect(self._begin)

    def _arrange_once(self) -> None:
        """Not before now, as a floating panel would show over the welcome page."""
        if not self._arranged:
            self._arranged = True
            if not self.workspace.restoreState(QByteArray.fromBase64(self._preferences.layout.encode())):
                self.workspace.arrange(self.pages.width(), self.pages.height())

    def _begin(self) -> None:
        self._began = time.monotonic()
        self.workspace.clear()
        self.captions.forget()

    def _announce_recording(self, status: Status) -> None:
        recording, written = bool(status.recording) and status.state != "ended", self.run.last_written
        if self._recording and not recording and written and written.exists():
            self.recorded.emit(written)
        self._recording = recording

    def _restart(self) -> None:
        """A new choice takes effect at once; a file goes on from where it was."""
        if (session := self.run.session) is None:
            return
        status, plan = self.run.status, self.choices.plan()
        goes_on = plan.file is not None and plan.file == session.plan.file and status.state in ("running", "paused")
        everyone = self.run.monitor.everyone
        position = max(status.position - 0.1, 0.0) if goes_on else 0.0
        self.start(start=position, focus_microphone=status.controls.focus_microphone)
        self.run.monitor.everyone &= everyone or not goes_on

    def _play(self) -> None:
        if self.run.session:
            self.run.session.pause(self.run.status.state == "running")
        else:
            self.start()

    def _seek(self, seconds: float) -> None:
        if self.run.session:
            self.run.session.seek(seconds)

    def _loop(self, on: bool) -> None:
        self._preferences.loop = on
        if self.run.session:
            self.run.session.loop(on)

    def _record(self, on: bool) -> None:
        folder = dated_folder(Path(self._preferences.recordings)) if on else None
        if self.run.session:
            self.run.session.record(folder)
        else:
            self.start(record=folder)

    def _offer_microphone(self, on: bool) -> None:
        if self.run.session:
            self.run.session.focus_microphone(on)
        else:
            self.start(focus_microphone=True)

    def _rename(self, source: int, name: str) -> None:
        self.run.rename(source, name)
        self.workspace.show_names()
        self.captions.show_names()

    def _enrol(self, source: int, name: str) -> None:
        if self.run.session is None:
            raise InputError("A voice can be enrolled only while the engine runs.")
        self.choices.voices.parent.mkdir(parents=True, exist_ok=True)
        self.run.session.enrol(source, name, self.choices.voices)

    def _ask_options(self) -> None:
        choices = self.choices

        def apply(options: dict[str, Any]) -> None:
            if choices.choose_options(options):
                self._restart()

        usual = Plan(file=choices.file).engine_settings()
        OptionsForm(self, choices.input.currentText(), choices.options(), usual, apply).open()

    def _set_voices(self, path: Path) -> None:
        self.choices.choose_voices(str(path))
        self._restart()

    def _set_buffer(self, milliseconds: float) -> None:
        self.choices.choose_buffer(milliseconds)
        self._restart()
