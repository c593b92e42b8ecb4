"""Sound cards by name: PortAudio's devices, and the sound server's sources and sinks."""

import re
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Literal

from rtbss.errors import DeviceError
from rtbss.io import pulse

Direction = Literal["input", "output"]
NODE_KINDS: dict[Direction, pulse.Kind] = {"input": "source", "output": "sink"}
VIRTUAL_PREFIX = "rtbss_"  # of the nodes behind this program's virtual microphones
_GATEWAYS = ("pulse", "pipewire")  # ALSA devices that lead to any of the server's nodes
_PLUGIN_CHANNELS = 32  # an ALSA plug-in claims this many or more, whatever is behind it
_CARD_NUMBER = re.compile(r"\s*\(hw:\d+,(\d+)\)$")


@dataclass(frozen=True)
class Card:
    """One direction of a sound card."""

    name: str
    direction: Direction
    channels: int | None  # None for a plug-in, until `rtbss.io.streams.identify` has seen what is behind it
    rate: int  # its own, in Hz
    device: str  # PortAudio's name for it, or for the gateway to its node
    host: str  # PortAudio's host API
    description: str = ""
    node: pulse.Node | None = None
    default: bool = False

    @property
    def label(self) -> str:
        """Every name that it goes by."""
        return f"{self.name} ({self.description})" if self.description not in ("", self.name) else self.name

    @property
    def is_loopback(self) -> bool:
        """Whether it carries what the computer plays, and not a microphone."""
        return self.node is not None and (self.node.name.endswith(".monitor") or VIRTUAL_PREFIX in self.node.name)

    def with_node(self, node: pulse.Node) -> "Card":
        return replace(self, channels=len(node.channel_map), rate=node.rate, description=node.description, node=node)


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
    """Renew PortAudio's list, which is frozen when it starts. Every stream must be closed."""
    sd = portaudio()
    try:
        if sd._initialized:
            sd._terminate()
        sd._initialize()
    except sd.PortAudioError as error:
        raise DeviceError(str(error)) from None


def list_cards(direction: Direction) -> list[Card]:
    """The server's nodes, then PortAudio's devices."""
    sd = portaudio()
    hosts = sd.query_hostapis()
    default = sd.default.device[direction]
    cards = []
    for device in sd.query_devices():
        name, host, channels = device["name"], hosts[device["hostapi"]]["name"], device[f"max_{direction}_channels"]
        plugin = host == "ALSA" and channels >= _PLUGIN_CHANNELS and not _CARD_NUMBER.search(name)
        rate, chosen = round(device["default_samplerate"]), device["index"] == default
        if channels:
            cards.append(Card(name, direction, None if plugin else channels, rate, name, host, default=chosen))
    gateway = next((card for name in _GATEWAYS for card in cards if card.name == name), None)
    if gateway is None:
        return cards
    return [
        Card(node.name, direction, len(node.channel_map), node.rate, gateway.name, gateway.host, node.description, node)
        for node in pulse.nodes(NODE_KINDS[direction])
    ] + cards


def choose_card(cards: list[Card], name: str | None, direction: Direction) -> Card:
    """The card that has this name, or the only one whose names hold all its words. None is the system's default."""
    if not cards:
        raise DeviceError(f"there is no sound {direction} on this computer" + (f", so no {name!r}" if name else ""))
    if name is None:
        return next((card for card in cards if card.default), cards[0])
    exact = [card for card in cards if name in (card.name, card.description) or _same_device(name, card.name)]
    if exact:
        return next((card for card in exact if card.name == name), exact[0])
    found = [card for card in cards if all(word in card.label.lower() for word in name.lower().split())]
    # One array is listed several times: by the server, as its loudspeaker's monitor, and under each host API.
    found = [card for card in found if not card.is_loopback] or found
    found = [card for card in found if card.node] or [card for card in found if card.host == found[0].host]
    if len(found) == 1:
        return found[0]
    names = ", ".join(repr(card.name) for card in found or cards)
    raise DeviceError(
        f"{name!r} fits several {direction}s: {names}" if found else f"no {direction} is named {name!r}; try {names}"
    )


def device_index(card: Card) -> int:
    """PortAudio's present number for a card."""
    sd = portaudio()
    hosts = sd.query_hostapis()
    found = [
        device
        for device in sd.query_devices()
        if _same_device(device["name"], card.device)
        and hosts[device["hostapi"]]["name"] == card.host
        and device[f"max_{card.direction}_channels"]
    ]
    if not found:
        raise DeviceError(f"{card.name} is not connected")
    return next((device for device in found if device["name"] == card.device), found[0])["index"]


def _same_device(one: str, other: str) -> bool:
    """ALSA may give a card another number when it is plugged in again."""
    return _CARD_NUMBER.sub(r"\1", one) == _CARD_NUMBER.sub(r"\1", other)


def accepts_rate(card: Card, rate: int, channels: int) -> bool:
    """A server takes any rate. Hardware and JACK do not."""
    sd = portaudio()
    check = sd.check_input_settings if card.direction == "input" else sd.check_output_settings
    try:
        if card.node is None:
            check(device_index(card), channels, "float32", samplerate=rate)
    except sd.PortAudioError:
        return False
    return True


def renew(card: Card) -> Card:
    """The same card as the server has it now: a node that has been away has a new index."""
    if card.node is None:
        return card
    for node in pulse.nodes(NODE_KINDS[card.direction]):
        if node.name == card.node.name and len(node.channel_map) == card.channels:
            return card.with_node(node)
    raise DeviceError(f"{card.name} is not connected")
