"""A virtual microphone for each slot, on PipeWire and PulseAudio: one null sink, and a source for each channel."""

import os
import re
from contextlib import suppress
from pathlib import Path

from rtbss.errors import DeviceError
from rtbss.io import pulse
from rtbss.io.cards import VIRTUAL_PREFIX, list_cards

MOST_MICROPHONES = max(pulse.ALSA_COUNTS)
_OWNER = re.compile(rf"\b{VIRTUAL_PREFIX}bus_(\d+)")
_LAST_CHOICE = "priority.session=-1"  # or the server may make these its default devices


def can_make_microphones() -> bool:
    """Whether there is a server, and a way from PortAudio into it."""
    with suppress(DeviceError):
        return bool(pulse.nodes("source")) and any(card.node for card in list_cards("input"))
    return False


def create_microphones(slots: int, rate: int) -> str:
    """Make them unless they exist, and return the name of the sink that feeds them."""
    bus = f"{VIRTUAL_PREFIX}bus_{os.getpid()}"
    if any(node.name == bus for node in pulse.nodes("sink")):
        return bus
    _unload(os.getpid())
    clear_leftovers()
    # The first session gets names that stay the same from run to run, so that other programs remember them.
    taken = any(node.name == f"{VIRTUAL_PREFIX}talker1" for node in pulse.nodes("source"))
    suffix = f"_{os.getpid()}" if taken else ""
    labels = pulse.alsa_map(min(count for count in pulse.ALSA_COUNTS if count >= min(max(slots, 2), MOST_MICROPHONES)))
    pulse.pactl(
        *f"load-module module-null-sink sink_name={bus} format=float32le rate={rate}".split(),
        *f"channels={len(labels)} channel_map={','.join(labels)}".split(),
        f"""sink_properties='device.description="rtbss (internal)" {_LAST_CHOICE}'""",
    )
    for slot, label in enumerate(labels[:slots], 1):
        pulse.pactl(
            *f"load-module module-remap-source master={bus}.monitor master_channel_map={label}".split(),
            *f"source_name={VIRTUAL_PREFIX}talker{slot}{suffix} channels=1 channel_map=mono remix=no".split(),
            f"""source_properties='device.description="rtbss talker {slot}{suffix}" {_LAST_CHOICE}'""",
        )
    return bus


def remove_microphones() -> None:
    """Remove those of this process. A server that has gone took them along."""
    with suppress(DeviceError):
        _unload(os.getpid())


def clear_leftovers() -> None:
    """Remove those of sessions that were killed."""
    for owner in set(_owners().values()):
        if not _is_session(owner):
            _unload(owner)


def _is_session(pid: int) -> bool:
    """By its command line, since a process number may be a zombie's, or have been given out again."""
    try:
        return b"rtbss" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return not Path("/proc/self").exists()  # where it cannot be known, nothing is removed


def _owners() -> dict[int, int]:
    """The process that loaded each of this program's modules."""
    return {index: int(found[1]) for index, arguments in pulse.modules() if (found := _OWNER.search(arguments))}


def _unload(owner: int) -> None:
    for index in sorted((index for index, pid in _owners().items() if pid == owner), reverse=True):
        pulse.pactl("unload-module", str(index))
