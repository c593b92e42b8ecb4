"""Sound devices by name: the sound server's sources and sinks, and PortAudio's devices."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Literal

from rtbss.errors import DeviceError
from rtbss.io import pulse

Direction = Literal["input", "output"]
NODE_KINDS: dict[Direction, pulse.Kind] = {"input": "source", "output": "sink"}
VIRTUAL_PREFIX = "rtbss_"  # of the nodes behind this program's virtual microphones
WASAPI = "Windows WASAPI"  # PortAudio lists MME first, which cuts names short and often knows only two channels
_PLUGIN_CHANNELS = 32  # an ALSA plug-in claims this many or more, whatever is behind it
_CARD_NUMBER = re.compile(r"\s*\(hw:\d+,(\d+)\)$")


@dataclass(frozen=True)
class Device:
    """One direction of a sound card. It is opened through the server if it has a `node`, else through PortAudio."""

    name: str
    direction: Direction
    channels: int | None  # None for a plug-in, until `rtbss.io.streams.identify` has seen what is behind it
    rate: int  # its own, in Hz
    host: str = ""  # PortAudio's host API
    description: str = ""
    node: pulse.Node | None = None
    default: bool = False

    @classmethod
    def of(cls, node: pulse.Node, direction: Direction) -> Device:
        return cls(node.name, direction, len(node.labels), node.rate, "", node.description, node, node.default)

    @property
    def label(self) -> str:
        """Every name that it goes by."""
        return " ".join(dict.fromkeys(filter(None, (self.name, self.description, self.host))))

    @property
    def is_virtual(self) -> bool:
        """Whether rtbss made it."""
        return self.node is not None and self.node.name.startswith(VIRTUAL_PREFIX)

    @property
    def is_loopback(self) -> bool:
        """Whether it carries what the computer plays, and not a microphone."""
        return self.is_virtual or (self.node is not None and self.node.name.endswith(".monitor"))

    def with_node(self, node: pulse.Node) -> Device:
        return replace(self, channels=len(node.labels), rate=node.rate, description=node.description, node=node)


def portaudio() -> ModuleType:
    """The sounddevice module. Importing it starts PortAudio."""
    try:
        import sounddevice
    except OSError:
        raise DeviceError("PortAudio is not installed; on Debian and Ubuntu, install libportaudio2") from None
    except Exception as error:  # its PortAudioError cannot be named before it is imported
        raise DeviceError(f"PortAudio cannot start: {error}") from None
    return sounddevice


def rescan() -> None:
    """Renew PortAudio's list, which is frozen when it starts. Every stream of PortAudio's must be closed.

    sounddevice has no public way to do it; tests/io/test_devices.py pins the private one.
    """
    with suppress(DeviceError):  # with no PortAudio there is no list to renew
        sd = portaudio()
        for step in (sd._terminate, sd._initialize):
            with suppress(sd.PortAudioError):
                step()


def list_devices(direction: Direction) -> list[Device]:
    """The server's nodes, then PortAudio's devices with the best host API first. Either kind is enough."""
    served = [Device.of(node, direction) for node in pulse.nodes(NODE_KINDS[direction])]
    try:
        direct = [device for _, device in _portaudio_devices(direction)]
    except DeviceError:
        if served:
            return served
        raise
    return served + ([replace(device, default=False) for device in direct] if served else direct)


def _portaudio_devices(direction: Direction) -> list[tuple[int, Device]]:
    sd, found = portaudio(), []
    try:
        hosts, listed = sd.query_hostapis(), sd.query_devices()
    except sd.PortAudioError as error:
        raise DeviceError(f"PortAudio cannot list its devices: {error}") from None
    defaults = [host[f"default_{direction}_device"] for host in hosts if host["name"] == WASAPI]
    default = next((index for index in defaults if index >= 0), sd.default.device[direction])
    for info in listed:
        name, host, channels = info["name"], hosts[info["hostapi"]]["name"], info[f"max_{direction}_channels"]
        plugin = host == "ALSA" and channels >= _PLUGIN_CHANNELS and not _CARD_NUMBER.search(name)
        rate, index = round(info["default_samplerate"]), info["index"]
        if channels:
            device = Device(name, direction, None if plugin else channels, rate, host, default=index == default)
            found.append((index, device))
    return sorted(found, key=lambda pair: pair[1].host != WASAPI)


def choose_device(devices: list[Device], name: str | None, direction: Direction) -> Device:
    """The device that has this name, or the only one whose names hold all its words. None is the system's default."""
    if not devices:
        raise DeviceError(f"there is no sound {direction} on this computer" + (f", so no {name!r}" if name else ""))
    if name is None:
        # Users make a virtual microphone their default, and the engine must not be fed its own output.
        return max(devices, key=lambda one: (not one.is_virtual, one.default, not one.is_loopback))
    for fits in (lambda one: name in (one.name, one.description), lambda one: _identity(name) == _identity(one.name)):
        if exact := list(filter(fits, devices)):
            return best_route(exact)
    found = [device for device in devices if all(word in device.label.lower() for word in name.lower().split())]
    # One array is listed several times: by the server, as its loudspeaker's monitor, and under each host API.
    found = [device for device in found if not device.is_loopback] or found
    rivals = [device for device in found if device.host == found[0].host]
    if len(rivals) == 1:
        return best_route(found)
    names = ", ".join(dict.fromkeys(repr(device.name) for device in rivals or devices))
    raise DeviceError(
        f"{name!r} fits several {direction}s: {names}" if found else f"no {direction} is named {name!r}; try {names}"
    )


def best_route(listings: list[Device]) -> Device:
    """Of one device's listings, the first; but an input under another host API if that shows more of its channels."""
    first = listings[0]
    if first.node or first.direction == "output":
        return first
    return max((one for one in listings if one is first or one.host != first.host), key=lambda one: one.channels or 0)


def portaudio_index(device: Device) -> int:
    """PortAudio's present number for a device."""
    listed = ((index, one) for index, one in _portaudio_devices(device.direction) if one.host == device.host)
    found = [(one.name != device.name, index) for index, one in listed if _identity(one.name) == _identity(device.name)]
    if not found:
        raise DeviceError(f"{device.name} is not connected")
    return min(found)[1]


def _identity(name: str) -> str:
    """What stays of a name when ALSA gives the card another number, or the server another profile."""
    return pulse.without_mapping(_CARD_NUMBER.sub(r"\1", name))


def accepts_rate(device: Device, rate: int, channels: int) -> bool:
    """A server takes any rate. Hardware, JACK and WASAPI do not."""
    if device.node:
        return True
    sd = portaudio()
    check = sd.check_input_settings if device.direction == "input" else sd.check_output_settings
    try:
        check(portaudio_index(device), channels, "float32", samplerate=rate)
    except sd.PortAudioError:
        return False
    return True


def renew(device: Device) -> Device:
    """The same device as the server has it now. A node that has been away may come back with a number on its name."""
    if device.node is None:
        return device
    alike = [
        node
        for node in pulse.nodes(NODE_KINDS[device.direction])
        if _identity(node.name) == _identity(device.node.name) and len(node.labels) == device.channels
    ]
    name, mapping = device.node.name, device.node.mapping
    if found := [node for node in alike if node.name == name] or [node for node in alike if node.mapping == mapping]:
        return device.with_node(found[0])
    raise DeviceError(f"{device.name} is not connected")
