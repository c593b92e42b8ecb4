"""Turns a plan into an input, an engine and outputs. A bad plan is refused before the kernels compile."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rtbss.errors import DeviceError
from rtbss.io.devices import Device
from rtbss.io.folder import OutputFolder
from rtbss.io.recording import check_unused
from rtbss.limits import MAX_CHANNELS, check_rate
from rtbss.live.devices.choice import choose_echo_reference, choose_input, choose_output
from rtbss.live.devices.supervisor import Port
from rtbss.live.inputs.device import DeviceInput
from rtbss.live.inputs.file import FileInput
from rtbss.live.inputs.input import Input
from rtbss.live.inputs.pipe import PipeInput
from rtbss.live.outputs.disk import FolderSink, Recorder
from rtbss.live.outputs.sink import Sink
from rtbss.live.plan import PIPE, Plan
from rtbss.live.status import Format
from rtbss.live.worker.link import Link
from rtbss.settings import Settings
from rtbss.spatial.arrays import choose_microphones, load_array
from rtbss.spatial.channels import too_few

if TYPE_CHECKING:
    from rtbss.live.worker.engine import Engine

LISTENING_BUFFER_MS = 8  # when someone hears the output as it comes
EASY_BUFFER_MS = 48  # when a little delay goes unnoticed


class Setup:
    """`stack` undoes what is opened here."""

    def __init__(self, plan: Plan, link: Link, stack: ExitStack) -> None:
        self.plan, self._link = plan, link
        device_to_device = plan.is_heard and plan.file is None and plan.device != PIPE
        self.buffer = (plan.buffer_ms or (LISTENING_BUFFER_MS if device_to_device else EASY_BUFFER_MS)) / 1000
        self.device: Device | None = None  # the input, if it is one
        self._reference: Device | None = None
        self.input, stored = self._open_input(stack)
        self.rate = plan.rate or self.input.work_rate or self.input.rate
        check_rate(self.rate)
        self.settings = settings = plan.settings.over(stored)
        self._array = None if settings.array is None else load_array(settings.array)
        self._layout = choose_microphones(self._array, self.input.channels, settings.microphones, settings.playback)
        if len(self._layout.microphones) < 2:
            raise too_few({}, self._array)
        if plan.record:
            check_unused(Path(plan.record))
        self.output, self.monitor = (None if n is None else choose_output(n) for n in (plan.output, plan.monitor))
        if (settings.focus is not None or plan.focus_microphone) and settings.playback is None:
            with suppress(DeviceError):
                self._add_echo_reference()

    def input_ports(self) -> list[Port]:
        source, ports = self.input, []
        if self.device and isinstance(source, DeviceInput):
            channels = source.channels - source.added_channels
            ports.append(Port(self.device, source.rate, channels, self.buffer, source.take, source.interrupt))
        if self._reference:
            monitor = self._reference_input
            wiring = monitor.rate, monitor.channels, self.buffer, monitor.take, monitor.interrupt
            ports.append(Port(self._reference, *wiring, locate=lambda _: self._find_reference(), follows=True))
        return ports

    def make_engine(self, progress: Callable[[float], None]) -> Engine:
        from rtbss.dsp import async_resampler, limiter
        from rtbss.live.worker.engine import Engine
        from rtbss.stream.separator import warm_up

        plan = self.plan
        progress(0.0)
        settings = self.settings
        warm_up(lambda done: progress(0.95 * done), settings.dereverb, bool(self._layout.playback), settings.latency_ms)
        if plan.is_heard or plan.detail or plan.stdout or plan.odas_audio:
            limiter.warm_up()
        if plan.is_heard or plan.detail or self._reference:  # a dashboard may turn a virtual microphone on
            async_resampler.warm_up()
        return Engine(self.input.rate, self.rate, self.input.channels, settings, plan.detail)

    def format(self, engine: Engine) -> Format:
        source, positions = self.input, self._layout.positions
        return Format(
            input=source.name,
            input_rate=source.rate,
            channels=source.channels - source.added_channels,
            rate=self.rate,
            slots=self.settings.outputs,
            latency=engine.latency,
            array=self._array.name if self._array else None,
            positions=None if positions is None else tuple(map(tuple, positions.tolist())),
            duration=source.duration,
        )

    def open_streams(self) -> list[Sink]:
        """Every output but the files and the devices."""
        from rtbss.live.outputs.odas import OdasSink
        from rtbss.live.outputs.pipes import PcmSink, PieceSink

        plan, link, rate, slots = self.plan, self._link, self.rate, self.settings.outputs
        sinks: list[Sink] = []
        if plan.odas_tracks and self._layout.positions is None:
            link.notify("warning", "without --array the directions are unknown, and ODAS's tracks hold zeros for them")
        if plan.odas_tracks or plan.odas_audio:
            sinks.append(OdasSink(plan, rate, self.input.blocking, link.notify))
        if plan.stdout:
            sinks.append(PcmSink(link, rate, slots, plan.pcm_format))
            link.notify("info", f"standard output has {slots} channels of {plan.pcm_format} at {rate} Hz")
        if plan.pieces:
            sinks.append(PieceSink(link, rate))
        if self.input.blocking:
            link.wait_for_reader()
        return sinks

    def open_folder(self, folder: Path) -> FolderSink:
        run = {"method": "stream", "settings": self.settings.as_json(), "seed": 0, "input": self.input.name}
        paths = self.input.paths
        opened = OutputFolder(folder, self.rate, run, inputs=paths, live=not paths, overwrite=self.plan.overwrite)
        self._link.notify("info", f"writing a file for each talker to {folder}")
        return FolderSink(opened, self.input.blocking, self._link.notify)

    def open_recorder(self, folder: Path, from_start: bool) -> Recorder:
        source = self.input
        work_rate = None if self.rate == source.rate else self.rate
        facts: dict[str, object] = {"input": source.name, "work_rate": work_rate, "from_start": from_start}
        facts |= {"settings": self.settings.as_json()}
        return Recorder(folder, source.rate, source.channels, facts, source.blocking, self._link.notify)

    def _open_input(self, stack: ExitStack) -> tuple[Input, Settings]:
        """The input, and the settings that it brings along."""
        plan = self.plan
        if plan.file is not None:
            file = FileInput(plan, stack)
            for note in file.notes:
                self._link.notify("warning", note)
            return file, file.settings
        if plan.device == PIPE:
            return PipeInput(plan, self._link.pcm), Settings()
        self.device, rate, channels, array = choose_input(plan, self._link.notify)
        return DeviceInput(self.device.name, rate, channels), Settings(array=array)

    def _add_echo_reference(self) -> None:
        """Add the output's monitor to the input, as further playback channels."""
        from rtbss.live.inputs.echo_reference import CHANNELS, InputWithReference

        own, layout = self.input.channels, self._layout
        if own + CHANNELS > MAX_CHANNELS:
            return
        self._reference = self._find_reference()
        self.input = source = InputWithReference(self.input.name, self.input.rate, own)
        self._reference_input = source.monitor
        self._layout = layout = layout._replace(playback=(*layout.playback, *range(own, source.channels)))
        microphones, playback = (tuple(n + 1 for n in indices) for indices in (layout.microphones, layout.playback))
        if self._array and layout.positions is not None:
            array = replace(self._array, mics=layout.positions, microphones=microphones, playback=playback)
            self.settings = replace(self.settings, array=replace(array, channels=source.channels))
        else:
            self.settings = replace(self.settings, playback=playback)
        kept = ", and recorded with the microphones" if self.plan.record else ""
        self._link.notify("info", f"what the computer plays is cancelled{kept}; --playback none turns that off")

    def _find_reference(self) -> Device:
        if self.device is None:
            raise DeviceError("only a device's input has an echo reference")
        return choose_echo_reference(self.device, [device for device in (self.output, self.monitor) if device])
