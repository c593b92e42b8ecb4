"""A sound server's profile can hide an array's channels. This finds the profile that shows them all."""

import time
from contextlib import suppress

from rtbss.errors import DeviceError
from rtbss.io import pulse
from rtbss.io.devices import Device
from rtbss.spatial.arrays import Array
from rtbss.spatial.findings import Finding

SWITCHING_SECONDS = 5.0
_SURROUND = {4: "analog-surround-40", 6: "analog-surround-51", 8: "analog-surround-71"}
# ALSA cuts these out of a 6-channel device, and PipeWire prefers the first for one.
_PARTS_OF_SIX = ("analog-surround-21", "analog-surround-41", "analog-surround-50")


def hidden_channels(device: Device, array: Array | None) -> Finding | None:
    """Whether the profile hides some of an input's channels."""
    if not (total := _total(device, array)):
        return None
    found = _full_profile(device, total)
    if not (found or (device.node and device.node.mapping in _PARTS_OF_SIX)):
        return None  # the hardware has no more, so its firmware is the cause
    cure = "choose the profile Pro Audio or Surround 5.1 for it in the sound settings"
    if found:
        cure = f"run `pactl set-card-profile {found[0].name} {found[1]}`"
    text = f"the sound server's profile shows only {device.channels} of the {total} channels of {device.name}"
    return Finding("profile", (), text, cure)


def show_all_channels(device: Device, array: Array) -> tuple[Device, str | None]:
    """Switch the profile where it hides some of an array's channels. Returns the input, and a line if it changed."""
    if not (total := _total(device, array)) or not (found := _full_profile(device, total)):
        return device, None
    card, profile = found
    pulse.set_profile(card, profile)
    deadline = time.monotonic() + SWITCHING_SECONDS
    while time.monotonic() < deadline:
        for node in pulse.nodes("source"):
            if card.has(node) and len(node.labels) == total:
                line = f"switched {card.name} from the profile {card.profile} to {profile}, which shows every channel"
                return Device.of(node, "input"), line
        time.sleep(0.05)
    pulse.set_profile(card, card.profile)
    return device, None


def _total(device: Device, array: Array | None) -> int | None:
    """How many channels the hardware should have, if the server shows fewer."""
    if not device.node or device.is_loopback:
        return None
    total = (array.channels if array else None) or (6 if device.node.mapping in _PARTS_OF_SIX else 0)
    return total if total > len(device.node.labels) else None


def _full_profile(device: Device, total: int) -> tuple[pulse.Card, str] | None:
    """The server offers a surround profile only where the hardware has as many channels. The output stays as it is."""
    with suppress(DeviceError):
        for card in pulse.cards():
            if device.node and card.has(device.node):
                kept = [part for part in card.profile.split("+") if part.startswith("output:")]
                inputs = [f"input:{mapping}" for mapping in (_SURROUND.get(total), "multichannel-input") if mapping]
                for profile in ["+".join([*kept, part]) for part in inputs] + inputs:
                    if profile in card.profiles and profile != card.profile:
                        return card, profile
    return None
