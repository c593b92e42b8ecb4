"""Opens a session's devices, and its virtual microphones."""

from collections.abc import Callable
from typing import Self

from rtbss.errors import DeviceError
from rtbss.io.devices import Device, renew
from rtbss.live.devices.supervisor import DeviceSupervisor
from rtbss.live.devices.virtual_microphones import VirtualMicrophones
from rtbss.live.outputs.device import DeviceSink, Mix
from rtbss.live.outputs.fan_out import Outputs
from rtbss.live.outputs.focus import FocusMixer
from rtbss.live.outputs.mixer import Mixer
from rtbss.live.status import Controls, Notify
from rtbss.live.worker.setup import Setup


class DeviceOutputs:
    """Use it in a `with`, at whose end the virtual microphones go."""

    def __init__(self, setup: Setup, outputs: Outputs, supervisor: DeviceSupervisor, notify: Notify) -> None:
        self._setup, self._outputs, self._supervisor, self._notify = setup, outputs, supervisor, notify
        self._slots = setup.settings.outputs
        self._talkers = VirtualMicrophones([f"talker {slot + 1}" for slot in range(self._slots)], setup.rate)
        self._focus = VirtualMicrophones(["focus"], setup.rate)
        self._focus_sink: DeviceSink | None = None
        self._made: set[VirtualMicrophones] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for microphones in self._made:
            microphones.remove()

    @property
    def has_focus_microphone(self) -> bool:
        return self._focus_sink is not None

    def open(self, controls: Controls) -> None:
        setup, focused = self._setup, self._setup.settings.focus is not None
        for port in setup.input_ports():
            self._supervisor.add(port)
        if setup.output:
            self._add(setup.output, FocusMixer(setup.rate, self._slots, focused).process if focused else None)
        if setup.monitor:
            self._add(setup.monitor, Mixer(setup.rate, controls).process)
        if setup.plan.virtual_microphones and not focused:
            self._add_microphones(self._talkers, None)
            names = " to ".join(map(repr, dict.fromkeys(self._talkers.descriptions[n] for n in (0, -1))))
            self._notify("info", f"each talker is on a virtual microphone: choose {names} in another program")
        if setup.plan.focus_microphone or (setup.plan.virtual_microphones and focused):
            self.switch_focus_microphone(True)

    def switch_focus_microphone(self, on: bool) -> None:
        if on and not self._focus_sink:
            if self._setup.plan.fast:
                raise DeviceError("a virtual microphone cannot play faster than real time")
            mixer = FocusMixer(self._setup.rate, self._slots, self._setup.settings.focus is not None)
            self._focus_sink = self._add_microphones(self._focus, mixer.process)
            self._notify("info", f"choose the microphone {self._focus.descriptions[0]!r} in another program")
        elif self._focus_sink and not on:
            self._supervisor.remove(self._focus_sink.port)
            self._outputs.remove(self._focus_sink)
            self._focus.remove()
            self._focus_sink = None

    def _add_microphones(self, microphones: VirtualMicrophones, mix: Mix | None) -> DeviceSink:
        self._made.add(microphones)
        try:
            return self._add(microphones.create(), mix, locate=lambda _: microphones.create())
        except DeviceError as error:
            microphones.remove()
            raise DeviceError(f"virtual microphones need PipeWire or PulseAudio (see docs/calls.md): {error}") from None

    def _add(self, device: Device, mix: Mix | None, locate: Callable[[Device], Device] = renew) -> DeviceSink:
        setup = self._setup
        sink = DeviceSink(device, setup.rate, 2 if mix else self._slots, setup.buffer, self._notify, mix, locate)
        self._supervisor.add(sink.port)
        self._outputs.add(sink)
        return sink
