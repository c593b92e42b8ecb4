"""What the PipeWire or PulseAudio server knows: its sources, sinks, cards and modules."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from rtbss.errors import DeviceError
from rtbss.io import libpulse
from rtbss.io.libpulse import NO_INDEX, Connection, property_of, text

Kind = Literal["source", "sink"]
ALSA_ORDER = ("front-left", "front-right", "rear-left", "rear-right", "front-center", "lfe", "side-left", "side-right")
# ALSA's USB-Audio.conf routes its surround devices on the assumption that the hardware has this order.
_USB_ORDER = ("front-left", "front-right", "front-center", "lfe", "rear-left", "rear-right", "side-left", "side-right")
_ALSA_NAME = re.compile(r"(alsa_(?:in|out)put\..+?)\.([a-z][\w-]*)(?:\.\d+)?")


@dataclass(frozen=True)
class Node:
    """One of the server's sources or sinks."""

    index: int
    name: str
    description: str
    rate: int
    channel_map: tuple[str, ...]  # the server's label for each channel
    usb: bool = False
    mapping: str = ""  # the part of its card's profile that made it, such as "analog-surround-51"
    card: int = NO_INDEX
    module: int = NO_INDEX
    muted: bool = False
    volume: float = 1.0  # as mixers show it, of the loudest channel
    default: bool = False

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels in the order of the hardware's channels. A stream that asks for these gets each one unmixed."""
        if self.usb and self.mapping in ("analog-surround-51", "analog-surround-71"):
            return tuple(label for label in _USB_ORDER if label in self.channel_map) or self.channel_map
        return self.channel_map


@dataclass(frozen=True)
class Card:
    """A piece of hardware. Its profile decides which nodes it has, and with how many channels."""

    index: int
    name: str
    profile: str
    profiles: tuple[str, ...]

    def has(self, source: Node) -> bool:
        """Whether a source is one of its inputs."""
        by_name = without_mapping(source.name) == self.name.replace("alsa_card.", "alsa_input.", 1)
        return by_name or (source.card == self.index and not source.name.endswith(".monitor"))


def without_mapping(name: str) -> str:
    """What stays of a node's name when its card's profile changes."""
    found = _ALSA_NAME.fullmatch(name)
    return found[1] if found and not name.endswith(".monitor") else name


def nodes(kind: Kind) -> list[Node]:
    """The server's sources or sinks; none where there is no server."""

    def convert(info: Any) -> Node:
        name = text(info.name)
        named = _ALSA_NAME.fullmatch(name)
        return Node(
            *(info.index, name, text(info.description) or name, info.sample_spec.rate, libpulse.labels_of(info)),
            usb=property_of(info, "device.bus") == "usb" or bool(named and ".usb-" in name),
            mapping=property_of(info, "device.profile.name") or (named[2] if named else ""),
            card=info.card,
            module=info.owner_module,
            muted=bool(info.mute),
            volume=max(info.volume.values[: info.volume.channels], default=0) / libpulse.VOLUME_NORM,
            default=name in default,
        )

    with suppress(DeviceError), Connection() as server:
        field = f"default_{kind}_name"
        default = server.query("server_info", libpulse.ServerInfo, lambda info: text(getattr(info, field)))
        return server.query(f"{kind}_info_list", libpulse.NodeInfo, convert)
    return []


def version() -> str:
    """The server's name and version; empty where there is none."""
    with suppress(DeviceError), Connection() as server:
        names = server.query("server_info", libpulse.ServerInfo, lambda i: (i.server_name, i.server_version))
        return " ".join(text(word) for name in names for word in name)
    return ""


def own_streams(kind: Kind) -> dict[int, int]:
    """For each stream of this process, the index of its node. One that is not joined to any yet is left out."""
    listing = {"source": "source_output", "sink": "sink_input"}[kind] + "_info_list"
    with Connection() as server:
        streams = server.query(listing, libpulse.StreamInfo, lambda info: (info.index, info.client, info.node))
        clients = server.query(
            "client_info_list", libpulse.ClientInfo, lambda i: (i.index, property_of(i, "application.process.id"))
        )
    own = {index for index, process in clients if process == str(os.getpid())}
    return {index: node for index, client, node in streams if client in own and node != NO_INDEX}


def cards() -> list[Card]:
    def convert(info: Any) -> Card:
        active = text(info.active_profile.contents.name) if info.active_profile else ""
        profiles = tuple(text(info.profiles[number].name) for number in range(info.n_profiles))
        return Card(info.index, text(info.name), active, profiles)

    with Connection() as server:
        return server.query("card_info_list", libpulse.CardInfo, convert)


def set_profile(card: Card, profile: str) -> None:
    with Connection() as server:
        if server.command("set_card_profile_by_name", card.name, profile) != 1:
            raise DeviceError(f"the sound server cannot give {card.name} the profile {profile}: {server.last_error}")


def modules() -> dict[int, str]:
    """The arguments of each loaded module, by its index."""
    with Connection() as server:
        return dict(server.query("module_info_list", libpulse.ModuleInfo, lambda i: (i.index, text(i.argument))))


def load_module(name: str, arguments: str) -> None:
    with Connection() as server:
        if server.command("load_module", name, arguments) == NO_INDEX:
            raise DeviceError(f"the sound server cannot load {name}: {server.last_error}")


def unload_module(index: int) -> None:
    with Connection() as server:
        server.command("unload_module", index)
