"""Decides which devices a session uses, at what rate, and with how many channels."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rtbss.errors import DeviceError
from rtbss.io import pulse
from rtbss.io.devices import Device, accepts_rate, best_route, choose_device, list_devices
from rtbss.io.streams import identify
from rtbss.live.devices.profiles import hidden_channels, show_all_channels
from rtbss.live.plan import Plan
from rtbss.live.status import Notify
from rtbss.spatial.arrays import Array, load_array, preset_for


class InputChoice(NamedTuple):
    device: Device
    rate: int
    channels: int
    array: Array | None


def known_array(device: Device) -> Array | None:
    """The preset of an input that gives its make away. The monitor of an array's loudspeaker has its name too."""
    array = preset_for(device.label) if device.direction == "input" else None
    return None if array and device.is_loopback and device.channels != array.channels else array


def find_input(name: str | None) -> Device:
    """With no name given, a known array is preferred to the system's default input."""
    devices = list_devices("input")
    if not any(device.node for device in devices) and (locked := _locked_cards()) and not (name and devices):
        raise DeviceError(f"this user may not open {locked[0]}; join the group `audio`, and log in again")
    arrays = [device for device in devices if known_array(device)]
    if arrays and name is None:
        return identify(best_route([one for one in arrays if known_array(one) is known_array(arrays[0])]))
    return identify(choose_device(devices, name, "input"))


def choose_input(plan: Plan, notify: Notify) -> InputChoice:
    """A known array whose profile hides some of its channels is switched to one that shows them all."""
    device = find_input(plan.device)
    if make := known_array(device):
        device, switched = show_all_channels(device, make)
        if switched:
            notify("info", switched)
    if hidden := hidden_channels(device, make):
        if make:
            raise DeviceError(f"{hidden.text}; {hidden.cure}")
        notify("warning", f"{hidden.text}; {hidden.cure}")
    return input_format(device, plan)


def input_format(device: Device, plan: Plan) -> InputChoice:
    array = known_array(device) if plan.settings.array is None else load_array(plan.settings.array)
    channels = plan.input_channels if device.node is None else None
    channels = channels or device.channels or _channels_needed(plan, array)
    if not channels:
        raise DeviceError(f"{device.name} does not say how many channels it has; give --input-channels or --array")
    # Only the server knows a device's own rate: PortAudio gives the one nearest to 44.1 kHz of all that it accepts.
    likely = None if device.node else (array.rate if array else None) or (None if device.channels else plan.rate)
    rate = plan.input_rate or (likely if likely and accepts_rate(device, likely, channels) else device.rate)
    return InputChoice(device, rate, channels, array)


def choose_output(name: str) -> Device:
    """The name "default" means the system's default."""
    return identify(choose_device(list_devices("output"), None if name == "default" else name, "output"))


def choose_echo_reference(microphones: Device, outputs: Sequence[Device]) -> Device:
    """The monitor of the system's output. One that carries the microphones or the session's own sound will not do."""
    sink = next((Device.of(node, "output") for node in pulse.nodes("sink") if node.default), None)
    if sink and not sink.is_virtual and all(not one.node or one.node.name != sink.name for one in outputs):
        monitor, heard = f"{sink.name}.monitor", microphones.node
        if heard and heard.name != monitor and monitor not in re.split(r"[\s=\"']", _made_with(heard)):
            for node in pulse.nodes("source"):
                if node.name == monitor:
                    return Device.of(node, "input")
    raise DeviceError("there is no output to take as the echo reference")


def _made_with(node: pulse.Node) -> str:
    """The arguments of a node's module, which name the source that a remapped one is made from."""
    return pulse.modules().get(node.module, "")


def _locked_cards() -> list[Path]:
    """ALSA's capture devices, if this user may open none of them. PortAudio then leaves them out without a word."""
    paths = sorted(Path("/dev/snd").glob("pcmC*c"))
    return [] if any(os.access(path, os.R_OK | os.W_OK) for path in paths) else paths


def _channels_needed(plan: Plan, array: Array | None) -> int:
    named = (*(plan.settings.microphones or ()), *(plan.settings.playback or ()))
    wired = (array.channels or 0, *array.microphones, *array.playback) if array else ()
    return max((*named, *wired), default=0)
