"""Virtual microphones, on PipeWire and PulseAudio: a null sink as their bus, and a source for each of its channels."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rtbss.errors import DeviceError
from rtbss.io import pulse
from rtbss.io.devices import VIRTUAL_PREFIX, Device

MOST_MICROPHONES = len(pulse.ALSA_ORDER)
APPEARING_SECONDS = 5.0  # the longest that the server may take to list a new node
_BUS = re.compile(rf"\b{VIRTUAL_PREFIX}bus_(\d+)\w*")
_LAST_CHOICE = "priority.session=-1"  # or the server may make these its default devices


def can_make_microphones() -> bool:
    return bool(pulse.version())


class VirtualMicrophones:
    """The sources rtbss_NAME, for each of `names` with its spaces left out."""

    def __init__(self, names: Sequence[str], rate: int) -> None:
        self._names, self._rate = names[:MOST_MICROPHONES], rate
        self._bus = f"{VIRTUAL_PREFIX}bus_{os.getpid()}_{_source_name(names[0]).removeprefix(VIRTUAL_PREFIX)}"
        self.descriptions: list[str] = []  # as other programs show them

    def create(self) -> Device:
        """Make them unless they exist, as they do not after the server has restarted. Returns the bus."""
        if bus := self._find_bus():
            return bus
        self.remove()
        clear_leftovers()
        # The first session gets names that stay the same from run to run, so that other programs remember them.
        taken = any(node.name == _source_name(self._names[0]) for node in pulse.nodes("source"))
        names = [f"{name}_{os.getpid()}" if taken else name for name in self._names]
        labels = pulse.ALSA_ORDER[: len(names)] if len(names) > 1 else ("mono",)
        pulse.load_module(
            "module-null-sink",
            f"sink_name={self._bus} format=float32le rate={self._rate} channels={len(labels)}"
            f" channel_map={','.join(labels)}"
            f""" sink_properties='device.description="rtbss (internal)" {_LAST_CHOICE}'""",
        )
        deadline = time.monotonic() + APPEARING_SECONDS
        while not (bus := self._find_bus()):
            if time.monotonic() > deadline:
                raise DeviceError("the sound server has not made the virtual microphones")
            time.sleep(0.01)
        for name, label in zip(names, labels, strict=True):
            pulse.load_module(
                "module-remap-source",
                f"master={self._bus}.monitor master_channel_map={label} source_name={_source_name(name)} channels=1"
                f""" channel_map=mono remix=no source_properties='device.description="rtbss {name}" {_LAST_CHOICE}'""",
            )
        self.descriptions = [f"rtbss {name}" for name in names]
        return bus

    def remove(self) -> None:
        """A server that has gone took them along."""
        with suppress(DeviceError):
            for index, found in _modules():
                if found[0] == self._bus:
                    pulse.unload_module(index)

    def _find_bus(self) -> Device | None:
        return next((Device.of(node, "output") for node in pulse.nodes("sink") if node.name == self._bus), None)


def clear_leftovers() -> None:
    """Remove those of sessions that were killed."""
    for index, found in _modules():
        if not _is_session(int(found[1])):
            pulse.unload_module(index)


def _source_name(name: str) -> str:
    return VIRTUAL_PREFIX + name.replace(" ", "")


def _modules() -> list[tuple[int, re.Match[str]]]:
    """This program's modules, each with its bus's name: the latest first, so that sources go before their bus."""
    modules = sorted(pulse.modules().items(), reverse=True)
    return [(index, found) for index, arguments in modules if (found := _BUS.search(arguments))]


def _is_session(pid: int) -> bool:
    """By its command line, since a process number may be a zombie's, or have been given out again."""
    try:
        return b"rtbss" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return not Path("/proc/self").exists()  # where it cannot be known, nothing is removed
