"""The worker: input -> recorder -> engine -> outputs, with commands and reports between blocks."""

import gc
import math
import time
from collections import deque
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtbss.errors import RtbssError
from rtbss.io.recording import Event
from rtbss.live.devices.supervisor import DeviceSupervisor, Port
from rtbss.live.inputs.file import FileInput
from rtbss.live.outputs import mixer
from rtbss.live.outputs.fan_out import Outputs
from rtbss.live.plan import Plan
from rtbss.live.status import State, Status
from rtbss.live.worker.link import Link
from rtbss.live.worker.load import SLOW, LoadShedder
from rtbss.live.worker.meters import Meter
from rtbss.live.worker.names import Names
from rtbss.live.worker.setup import Setup
from rtbss.results import Piece
from rtbss.stream.focus import Focus

REPORT_SECONDS = 0.05
BLOCK_SECONDS, FAST_BLOCK_SECONDS = 0.1, 1.0  # the most taken at once
IDLE_SECONDS = 0.3  # with no input for this long, what is held back gets written
DISK_SECONDS = 60.0  # how long the end waits for a disk that does not answer
WARNING_SECONDS = 10.0  # between warnings of one kind


class Worker:
    def __init__(self, plan: Plan, link: Link, stack: ExitStack) -> None:
        self._plan, self._link = plan, link
        self._setup = setup = Setup(plan, link, stack)
        self._input = setup.input
        self._names = Names(plan, setup.rate, link.notify)
        name = setup.settings.focus_name
        self._voice = Focus(self._names.enrolled(name), setup.rate) if name else None
        self._engine = setup.make_engine(lambda done: link.report(Status("compiling", done)))
        self._format = setup.format(self._engine)
        self._controls = mixer.first_controls(plan, self._format.slots, None if setup.settings.focus is None else 1)
        self._input_meter, self._output_meter = Meter(self._format.channels), Meter(self._format.slots)
        self._load = LoadShedder()
        self._supervisor = DeviceSupervisor(self._port_changed)
        self._outputs = Outputs()
        # These are slow to load, so they wait until the plan has been accepted.
        from rtbss.live.worker.checkups import Checkups
        from rtbss.live.worker.device_outputs import DeviceOutputs

        self._checkups = Checkups(setup.device, self._input.rate, setup.settings, link.notify) if setup.device else None
        self._devices = stack.enter_context(DeviceOutputs(setup, self._outputs, self._supervisor, link.notify))
        self._device_events: deque[Event] = deque()
        self._taken = self._lost = self._dropouts = 0  # input frames, input frames, breaks
        self._reported = self._fed = 0.0
        self._warned: dict[str, float] = {}

    def run(self) -> None:
        self._obey()  # what was sent while the kernels loaded holds from the first sample
        self._link.forbid_exit()
        gc.freeze()  # a collection need not walk numba's many objects
        complete = False
        try:
            self._open()
            while self._step():
                self._obey()
                self._report(self._state())
            if frames := self._input.settle_absence():
                self._apply({"type": "dropout", "frames": frames})
            if self._taken:
                self._deliver(self._engine.drain())
            complete = self._taken > 0 and not self._link.cancelled
        finally:
            self._close(complete)

    def _open(self) -> None:
        self._devices.open(self._controls)
        for sink in self._setup.open_streams():
            self._outputs.add(sink)
        if self._plan.record:  # first, since it wants an empty folder and the other may be inside it
            self._record(Path(self._plan.record))
        if self._plan.folder:
            self._outputs.add(self._setup.open_folder(Path(self._plan.folder)))
        self._link.report(self._status("running"))

    def _step(self) -> bool:
        """Handle one block, and say whether to go on."""
        source = self._input
        for event in source.events():
            self._apply(event)
        self._names.advance(self._taken, source, self._outputs.recorder)
        wanted = math.inf if self._plan.seconds is None else round(self._plan.seconds * source.rate) - self._taken
        wanted -= source.time_away
        stopping = self._link.stopping.is_set() and source.unread < BLOCK_SECONDS
        if wanted <= 0 or source.ended or stopping or self._outputs.all_dead:
            return False
        most = (FAST_BLOCK_SECONDS if source.blocking and not self._plan.is_heard else BLOCK_SECONDS) * source.rate
        block = source.read(round(min(most, wanted)))
        if len(block):
            self._process(block)
        elif self._state() != "running" or time.perf_counter() - self._fed > IDLE_SECONDS:
            self._outputs.flush()
        return True

    def _process(self, block: np.ndarray) -> None:
        began = time.perf_counter()
        self._deliver(self._engine.feed(block))
        self._outputs.record(block)
        self._input_meter.add(block[:, : self._format.channels])
        if self._checkups and not self._engine.shedding:
            self._checkups.add(block)
        self._taken += len(block)
        self._fed = time.perf_counter()
        self._load.update(self._fed - began, len(block) / self._input.rate, self._input.backlog)
        if self._input.is_live and self._load.shedding != self._engine.shedding:
            self._apply({"type": "shed", "on": self._load.shedding})
            if self._load.shedding:
                self._warn("shed", f"{SLOW.text}, so learning pauses while the audio goes on; {SLOW.cure}")

    def _deliver(self, pieces: list[Piece]) -> None:
        """Devices are served before the sources are named, unless a name is the focus."""
        if self._voice:
            pieces = [self._voice.feed(self._names.feed(piece)) for piece in pieces]
        for piece in pieces:
            self._outputs.write(piece, self._input.arrived, self._controls, urgent=True)
        for piece in pieces if self._voice else map(self._names.feed, pieces):
            self._outputs.write(piece, self._input.arrived, self._controls, urgent=False)
            self._output_meter.add(piece.audio)
            for snapshot in piece.snapshots:
                self._link.report(snapshot)
                for retired, into in snapshot.merges:
                    if self._controls.focus == retired:
                        self._controls = replace(self._controls, focus=into)
                for warning in snapshot.warnings:
                    self._link.notify("warning", warning)
                    if self._checkups:
                        self._checkups.note_warning(warning)

    def _obey(self) -> None:
        while self._device_events:
            self._apply(self._device_events.popleft())
        while self._link.commands:
            try:
                self._command(self._link.commands.popleft())
            except RtbssError as error:
                self._link.notify("error", str(error))

    def _command(self, command: Event) -> None:
        kind, source = command["type"], self._input
        if kind == "record":
            self._record(command["folder"] and Path(command["folder"]))
        elif kind == "enrol":
            self._names.enrol(command["source"], command["name"], Path(command["model"]))
            self._apply({"type": "name", "source": command["source"], "name": command["name"]})
        elif kind == "focus_microphone":
            self._devices.switch_focus_microphone(command["on"])
        elif kind in ("pause", "seek", "loop"):
            if isinstance(source, FileInput):
                source.steer(command)
        else:
            if kind in ("solo", "mute", "gain", "raw", "focus"):
                self._controls = mixer.changed(self._controls, command)
            self._apply(command)

    def _apply(self, event: Event) -> None:
        """Everything that timing decides passes through here, and so into the recording."""
        self._engine.apply(event)
        self._names.apply(event)
        is_replayed_name = event["type"] == "name" and "sample" in event  # its id is another run's
        if self._outputs.recorder and not is_replayed_name:
            self._outputs.recorder.note(event)
        if event["type"] == "dropout" and isinstance(event.get("frames"), int):
            self._lost, self._dropouts = self._lost + event["frames"], self._dropouts + 1
            when = self._taken / self._input.rate
            self._warn("dropout", f"{event['frames']} frames of input were lost at {when:.1f} s")

    def _record(self, folder: Path | None) -> None:
        self._outputs.stop_recording()
        if folder:
            recorder = self._setup.open_recorder(folder, from_start=not self._taken)
            self._outputs.start_recording(recorder, self._engine.state())

    def _port_changed(self, port: Port) -> None:
        name = port.device.name
        self._device_events.append({"type": "device", "name": name, "problem": port.problem or None})
        if port.device.is_virtual:
            self._link.notify(
                "info", f"the virtual microphone {'has gone with the server' if port.problem else 'is back'}"
            )
        elif port.problem:
            self._link.notify("warning", f"{port.problem}; waiting for it to return")
        else:
            self._link.notify("info", f"{name} is back; resumed")

    def _warn(self, kind: str, text: str) -> None:
        if time.perf_counter() - self._warned.get(kind, -math.inf) > WARNING_SECONDS:
            self._warned[kind] = time.perf_counter()
            self._link.notify("warning", text)

    def _close(self, complete: bool) -> None:
        self._outputs.close(complete)
        deadline = time.perf_counter() + DISK_SECONDS
        while not (self._outputs.finished() and self._names.finished()):
            if time.perf_counter() > deadline:
                self._link.notify(
                    "error", f"the disk has not answered for {DISK_SECONDS:g} s; the files lack their end"
                )
                break
            self._report("stopping")
            time.sleep(0.005)
        self._link.report(self._status("stopping"), last=True)
        self._supervisor.close()

    def _state(self) -> State:
        if isinstance(self._input, FileInput) and self._input.paused:
            return "finished" if self._input.at_end else "paused"
        return "waiting" if any(port.problem for port in self._supervisor.inputs) else "running"

    def _report(self, state: State) -> None:
        if (now := time.perf_counter()) - self._reported >= REPORT_SECONDS:
            self._reported = now
            self._link.report(self._status(state))

    def _status(self, state: State) -> Status:
        now, source, sinks = time.perf_counter(), self._input, self._outputs.sinks
        input_levels, clipping = self._input_meter.take(now, state == "running")
        capture = sum(port.stream.latency for port in self._supervisor.inputs if port.stream) + source.unread
        file = source if isinstance(source, FileInput) else None
        recorder = self._outputs.recorder
        return Status(
            state=state,
            progress=1.0,
            problem=self._supervisor.problem,
            format=self._format,
            controls=replace(
                self._controls,
                frozen=self._engine.frozen,
                loop=bool(file and file.loop),
                focus_microphone=self._devices.has_focus_microphone,
            ),
            time=self._taken / source.rate,
            position=file.position if file else 0.0,
            input_levels=input_levels,
            clipping=clipping,
            output_levels=self._output_meter.take(now, state == "running")[0],
            load=self._load.share,
            shedding=self._engine.shedding,
            delay=self._engine.delay + max([capture, *(sink.delay for sink in sinks)]),
            dropouts=self._dropouts + sum(sink.gaps for sink in sinks),
            lost_frames=self._lost + source.absence,
            late_frames=sum(sink.lost for sink in sinks),
            recording=str(recorder.folder) if recorder else None,
            recorded=self._outputs.recorded,
            findings=self._checkups.findings if self._checkups else (),
        )
