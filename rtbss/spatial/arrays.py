"""A microphone array, and which channels of an input are its microphones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtbss.errors import InputError
from rtbss.limits import MAX_CHANNELS, MAX_MICROPHONES
from rtbss.spatial.array_files import channel_numbers, check_units, checked_fields, read_fields
from rtbss.spatial.presets import MAKES


@dataclass(frozen=True, eq=False)
class Array:
    """An array's geometry and wiring. Channel numbers count from 1."""

    name: str
    mics: np.ndarray  # (M, 3) metres, read-only
    microphones: tuple[int, ...]  # the channel of each position
    playback: tuple[int, ...] = ()  # channels that carry the device's own loudspeaker signal
    channels: int | None = None  # how many the device delivers
    rate: int | None = None  # Hz, the device's own
    patterns: tuple[str, ...] = ()  # regular expressions, found in the device's name
    firmware: str = ""  # how to get raw channels from a device that hides them

    def as_json(self) -> dict[str, Any]:
        """Plain data from which `load_array` makes the same array."""
        fields = {"name": self.name, "mics": self.mics.tolist(), "microphones": list(self.microphones)}
        return fields | {"playback": list(self.playback), "channels": self.channels, "rate": self.rate}


class Layout(NamedTuple):
    """The roles of an input's channels, as indices from 0."""

    microphones: tuple[int, ...]
    positions: np.ndarray | None  # (microphones, 3) metres
    playback: tuple[int, ...]


ArraySpec = Array | str | PathLike[str] | np.ndarray | Sequence[Sequence[float]] | dict[str, Any]


PRESETS = {name: Array(name, **fields) for name, fields in MAKES.items()}


def preset_for(device_name: str) -> Array | None:
    """The preset that a sound card's name gives away."""
    known = (array for array in PRESETS.values() if any(re.search(p, device_name, re.I) for p in array.patterns))
    return next(known, None)


def load_array(spec: ArraySpec) -> Array:
    """An array from a preset's name, a JSON or ODAS .cfg file, the JSON's data, or positions in metres."""
    if isinstance(spec, Array):
        return spec
    if isinstance(spec, str) and spec.lower() in PRESETS:
        return PRESETS[spec.lower()]
    if not isinstance(spec, str | PathLike):
        fields = checked_fields(spec if isinstance(spec, dict) else {"mics": spec}, "the array")
        if not isinstance(spec, dict):  # a recording stores a dict, and must open whatever it was made with
            check_units(fields["mics"], "the array")
    elif Path(spec).exists():
        fields = read_fields(Path(spec))
    else:
        raise InputError(f"the array {str(spec)!r} is neither a file nor a preset ({', '.join(PRESETS)})")
    return Array(**fields, firmware=MAKES.get(fields["name"], {}).get("firmware", ""))


def choose_microphones(
    array: ArraySpec | None,
    channels: int,
    microphones: Sequence[int] | None = None,
    playback: Sequence[int] | None = None,
) -> Layout:
    """Give each of an input's `channels` its role. `microphones` and `playback` count from 1 and overrule the array.

    An input with as many channels as the array has microphones is taken for those alone. It may leave one
    microphone: see `rtbss.spatial.channels.too_few`.
    """
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"the input has {channels} channels, not 1 to {MAX_CHANNELS}; audio is (samples, channels)")
    chosen = None if microphones is None else channel_numbers(microphones, channels, "--channels")
    echoes = channel_numbers(() if playback is None else playback, channels, "--playback")
    others = tuple(number for number in range(1, channels + 1) if number not in echoes)
    positions = None
    if array is not None:
        array = load_array(array)
        wired = _wiring(array, channels, others)
        chosen = wired if chosen is None else chosen
        if chosen and set(chosen) <= set(wired):
            positions = array.mics[[wired.index(number) for number in chosen]]
        elif len(chosen) == len(array.mics):
            positions = array.mics.copy()
        else:
            given = f"--channels names {len(chosen)}" if microphones else f"the input has {channels} channel(s)"
            hint = array.firmware if array.firmware and channels < len(array.mics) else "name them with --channels"
            raise InputError(f"{array.name} has {len(array.mics)} microphones, but {given}; {hint}")
        if playback is None and wired == array.microphones:
            echoes = tuple(number for number in array.playback if number <= channels and number not in chosen)
    chosen = others if chosen is None else chosen
    if both := set(chosen) & set(echoes):
        raise InputError(f"channel {min(both)} cannot be both a microphone and the playback")
    if not 1 <= len(chosen) <= MAX_MICROPHONES:
        raise InputError(f"{len(chosen)} microphones cannot be used; choose up to {MAX_MICROPHONES} with --channels")
    return Layout(tuple(n - 1 for n in chosen), positions, tuple(n - 1 for n in echoes))


def _wiring(array: Array, channels: int, others: tuple[int, ...]) -> tuple[int, ...]:
    """The channel of each position on this input; empty if the input does not fit the array."""
    if channels == (array.channels or max(array.microphones + array.playback)):
        return array.microphones
    stated = array.microphones != tuple(range(1, len(array.mics) + 1))
    if array.channels is None and stated and channels >= max(array.microphones):
        return array.microphones
    return others if len(others) == len(array.mics) else ()
