"""Turns a plan into an open input, an engine and outputs. What can be refused is, before the kernels compile."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from rtbss.errors import InputError
from rtbss.io.folder import OutputFolder
from rtbss.io.recording import check_unused
from rtbss.limits import check_rate
from rtbss.live.devices.choice import choose_input, choose_output
from rtbss.live.devices.supervisor import Port
from rtbss.live.devices.virtual_microphones import remove_microphones
from rtbss.live.inputs.file import FileInput
from rtbss.live.inputs.input import Input
from rtbss.live.inputs.pipe import PipeInput
from rtbss.live.outputs.disk import FolderSink, Recorder
from rtbss.live.outputs.mixer import Mixer
from rtbss.live.outputs.sink import Sink
from rtbss.live.plan import PIPE, Plan
from rtbss.live.status import Controls, Format
from rtbss.live.worker.link import Link
from rtbss.spatial.arrays import choose_microphones, load_array
from rtbss.spatial.channels import too_few

if TYPE_CHECKING:
    from rtbss.live.worker.engine import Engine

LISTENING_BUFFER_MS = 8  # when someone hears the output as it comes
EASY_BUFFER_MS = 48  # when a little delay goes unnoticed


class Setup:
    """`stack` undoes what is opened here."""

    def __init__(self, plan: Plan, link: Link, stack: ExitStack) -> None:
        self._plan, self._link, self._stack = plan, link, stack
        card_to_card = plan.is_heard and plan.file is None and plan.device != PIPE
        self._buffer = (plan.buffer_ms or (LISTENING_BUFFER_MS if card_to_card else EASY_BUFFER_MS)) / 1000
        self.ports: list[Port] = []
        self.input = self._open_input()
        self.rate = plan.rate or self.input.work_rate or self.input.rate
        check_rate(self.rate)
        self.settings = settings = plan.settings.over(self.input.settings)
        self._array = None if settings.array is None else load_array(settings.array)
        self._layout = choose_microphones(self._array, self.input.channels, settings.microphones, settings.playback)
        if settings.focus_name and not plan.names:
            raise InputError(f"to follow the voice of {settings.focus_name}, give the model that knows it with --names")
        if len(self._layout.microphones) < 2:
            raise too_few({}, self._array)
        if plan.record:
            check_unused(Path(plan.record))
        self._output, self._monitor = (None if n is None else choose_output(n) for n in (plan.output, plan.monitor))

    def make_engine(self, progress: Callable[[float], None]) -> "Engine":
        from rtbss.dsp import async_resampler, limiter
        from rtbss.live.worker.engine import Engine
        from rtbss.stream.separator import warm_up

        plan = self._plan
        progress(0.0)
        warm_up(
            lambda done: progress(0.95 * done), dereverb=self.settings.dereverb, playback=bool(self._layout.playback)
        )
        if plan.is_heard or plan.stdout or plan.odas_audio:
            limiter.warm_up()
        if plan.is_heard:
            async_resampler.warm_up()
        return Engine(self.input.rate, self.rate, self.input.channels, self.settings, plan.detail)

    def format(self, engine: "Engine") -> Format:
        source, positions = self.input, self._layout.positions
        return Format(
            *(source.name, source.rate, source.channels, self.rate, engine.slots, engine.latency),
            array=self._array.name if self._array else None,
            positions=None if positions is None else tuple(map(tuple, positions.tolist())),
            duration=source.duration,
        )

    def open_streams(self, controls: Controls) -> list[Sink]:
        """Every output but the files. Those on sound cards add their ports."""
        from rtbss.live.outputs.device import DeviceSink, virtual_microphones
        from rtbss.live.outputs.odas import OdasSink
        from rtbss.live.outputs.pipes import PcmSink, PieceSink

        plan, link, rate, slots = self._plan, self._link, self.rate, len(controls.gains)
        buffer, cards = self._buffer, []
        if self._output:
            cards.append(DeviceSink(self._output, rate, slots, buffer, link.tell))
        if self._monitor:
            cards.append(DeviceSink(self._monitor, rate, 2, buffer, link.tell, Mixer(rate, controls)))
        if plan.virtual_microphones:
            self._stack.callback(remove_microphones)
            cards.append(virtual_microphones(rate, slots, buffer, link.tell))
        self.ports += [card.port for card in cards]
        sinks: list[Sink] = [*cards]
        if plan.odas_tracks and self._layout.positions is None:
            link.tell("warning", "without --array the directions are unknown, and ODAS's tracks hold zeros for them")
        if plan.odas_tracks or plan.odas_audio:
            sinks.append(OdasSink(plan, rate, self.input.patient, link.tell))
        if plan.stdout:
            sinks.append(PcmSink(link, rate, slots, plan.pcm_format))
            link.tell("info", f"standard output has {slots} channels of {plan.pcm_format} at {rate} Hz")
        if plan.pieces:
            sinks.append(PieceSink(link, rate))
        if self.input.patient:
            link.wait_for_reader()
        return sinks

    def open_folder(self, folder: Path) -> FolderSink:
        run = {"method": "stream", "settings": self.settings.as_json(), "seed": 0, "input": self.input.name}
        paths = self.input.paths
        opened = OutputFolder(folder, self.rate, run, inputs=paths, live=not paths)
        self._link.tell("info", f"writing a file for each talker to {folder}")
        return FolderSink(opened, self.input.patient, self._link.tell)

    def open_recorder(self, folder: Path, from_start: bool) -> Recorder:
        source = self.input
        work_rate = None if self.rate == source.rate else self.rate
        facts: dict[str, object] = {"input": source.name, "work_rate": work_rate, "from_start": from_start}
        facts |= {"settings": self.settings.as_json()}
        return Recorder(folder, source.rate, source.channels, facts, source.patient, self._link.tell)

    def _open_input(self) -> Input:
        plan = self._plan
        if plan.file is not None:
            return FileInput(plan, self._stack)
        if plan.device == PIPE:
            return PipeInput(plan, self._link.pcm)
        card, source = choose_input(plan)
        self.ports.append(Port(card, source.rate, source.channels, self._buffer, source.take, source.interrupt))
        return source
