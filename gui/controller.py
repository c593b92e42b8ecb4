"""What each command does, and when it can be given."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt5.QtWidgets import QMainWindow

from rtbss.errors import InputError, RtbssError
from rtbss.io.recording import is_recording
from rtbss.live.plan import PIPE, Plan, dated_folder
from rtbss.live.status import Notice, Status
from rtbss.offline.bundled import DEMO, DEMO_ARRAY

from . import dialogs
from .banner import Banner
from .commands import SKIP_SECONDS, Commands
from .export import Export
from .live.choices import FIRST_RUN_ONLY, Choices
from .live.run import Run
from .live.transport import Transport
from .live.workspace import Workspace
from .preferences import Preferences


class Controller(QMainWindow):
    """The window's parts, joined to the engine. `Window` lays them out and draws them."""

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.preferences = preferences
        self.commands = commands = Commands(self)
        self.run, self.choices, self.banner, self.export = Run(), Choices(preferences), Banner(), Export()
        self.workspace = Workspace(self.run.monitor, commands.everyone, commands.raw)
        self.transport = Transport(commands.play, commands.loop, commands.export)
        self._connect()

    def attempt(self, action: Callable[..., object], *arguments: Any) -> None:
        """What goes wrong is shown in the window."""
        try:
            action(*arguments)
        except (RtbssError, OSError) as error:
            self.banner.tell(Notice("error", str(error)))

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
        self.banner.clear()
        self.run.monitor.everyone = plan.file is not None
        self.run.start(plan)

    def open(self, path: Path, array: Path | None = None) -> None:
        """Play an audio file or a recording. Any file of a recording stands for the whole."""
        if self.run.is_writing:
            raise InputError("Stop the recording before you open something else.")
        self.choices.choose_file(path.parent if is_recording(path.parent) and path.is_file() else path)
        if array:
            self.choices.choose_array(str(array))
        self.start()

    def export_to(self, parent: Path) -> None:
        plan = self.choices.plan()
        if plan.file is None:
            plan = Plan(file=self.run.last_recording, names=plan.names)
        file = Path(plan.file or "")
        self.export.start(plan, dated_folder(parent, f"{file.stem[:60]}-tracks"), self.run.names_for(file))

    def show_commands(self, status: Status) -> None:
        commands, run, monitor = self.commands, self.run, self.run.monitor
        running, is_file, writing = run.session is not None, self.choices.file is not None, run.is_writing
        commands.show_state(running, is_file and status.state == "running")
        for enabled, actions in (
            (running, (commands.freeze, commands.reset)),
            (monitor.has_output, (commands.everyone, commands.raw, *commands.talkers)),
            (is_file, (commands.play, commands.loop)),
            (is_file and running, (commands.back, commands.forward)),
            (bool(is_file or (run.last_recording and not writing)) and not self.export.session, (commands.export,)),
            (not writing, (self.choices, commands.channels, commands.buffers, commands.voices)),
        ):
            for action in actions:
                action.setEnabled(enabled)
        commands.record.setChecked(running and bool(status.recording))
        commands.freeze.setChecked(running and status.controls.frozen)
        commands.loop.setChecked(self.preferences.loop)
        commands.everyone.setChecked(monitor.has_output and monitor.everyone and not (monitor.solo or monitor.raw))
        commands.raw.setChecked(monitor.raw)

    def _connect(self) -> None:
        commands, run, saved, talkers = self.commands, self.run, self.preferences, self.workspace.talkers
        handlers: dict[Any, Callable[[bool], object]] = {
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
            commands.open_file: lambda _: dialogs.audio_file(self, saved, self.open),
            commands.open_recording: lambda _: dialogs.recording(self, saved, self.open),
            commands.demo: lambda _: self.open(DEMO, DEMO_ARRAY),
            commands.export: lambda _: dialogs.export_folder(self, self.export_to),
            commands.recordings: lambda _: dialogs.recordings_folder(self, saved),
            commands.voices: lambda _: dialogs.voices(self, self.choices.voices, self._set_voices),
            commands.channels: lambda _: dialogs.channels(self, saved, self._restart),
            commands.scan: lambda _: self.choices.scan(),
        }
        for action, handler in handlers.items():
            action.triggered.connect(lambda on, handler=handler: self.attempt(handler, on))
        for slot, action in enumerate(commands.talkers, 1):
            action.triggered.connect(lambda _, slot=slot: self.workspace.pick(slot))
        commands.buffers.triggered.connect(lambda action: self.attempt(self._set_buffer, action.data()))
        self.choices.changed.connect(lambda: self.attempt(self._restart))
        self.transport.sought.connect(self._seek)
        talkers.named.connect(run.rename)
        talkers.enrolled.connect(lambda source, name: self.attempt(self._enrol, source, name))
        run.told.connect(self.banner.tell)
        self.export.told.connect(self.banner.tell)

    def _restart(self) -> None:
        """A new choice takes effect at once; a file goes on from where it was."""
        if (session := self.run.session) is None:
            return
        status, plan = self.run.status, self.choices.plan()
        goes_on = plan.file is not None and plan.file == session.plan.file and status.state in ("running", "paused")
        everyone = self.run.monitor.everyone
        self.start(start=max(status.position - 0.1, 0.0) if goes_on else 0.0)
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
        self.preferences.loop = on
        if self.run.session:
            self.run.session.loop(on)

    def _record(self, on: bool) -> None:
        folder = dated_folder(Path(self.preferences.recordings)) if on else None
        if self.run.session:
            self.run.session.record(folder)
        else:
            self.start(record=folder)

    def _enrol(self, source: int, name: str) -> None:
        if self.run.session is None:
            raise InputError("A voice can be enrolled only while the engine runs.")
        self.choices.voices.parent.mkdir(parents=True, exist_ok=True)
        self.run.session.enrol(source, name, self.choices.voices)

    def _set_voices(self, path: Path) -> None:
        self.choices.choose_voices(str(path))
        self._restart()

    def _set_buffer(self, milliseconds: float) -> None:
        self.choices.choose_buffer(milliseconds)
        self._restart()
