"""Read and check an array as users give it: in JSON, or in an ODAS configuration."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import libconf
import numpy as np

from rtbss.errors import InputError
from rtbss.limits import MAX_CHANNELS
from rtbss.text import read_json, read_text

MAX_WIDTH = 20.0  # metres; a wider array was surely given in other units
_MOST_SPACING = 1.5  # metres between the two nearest microphones; with more there are no directions to be had
_KEYS = ("name", "mics", "microphones", "playback", "channels", "rate")  # of an array file; others are passed over


def read_fields(path: Path) -> dict[str, Any]:
    fields = checked_fields(_odas_fields(path) if path.suffix.lower() == ".cfg" else read_json(path), str(path))
    check_units(fields["mics"], str(path))
    return fields


def check_units(mics: np.ndarray, origin: str) -> None:
    distances = np.linalg.norm(mics[:, None] - mics, axis=2)
    if (nearest := distances[distances > 0].min()) > _MOST_SPACING:
        raise InputError(
            f"{origin} puts the nearest microphones {nearest:.3g} m apart, as if it were in centimetres; give "
            "positions in metres, or none for microphones that are spread over a room"
        )


def _odas_fields(path: Path) -> dict[str, Any]:
    text = "\n".join(read_text(path).splitlines())
    if re.search(r"^[ \t]*@include", text, re.MULTILINE):
        raise InputError(f"{path} uses @include, which is not followed; paste the other file into it")
    try:
        config = libconf.loads(text, filename=path.name)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not a valid ODAS configuration: {error}") from None
    try:
        return {
            "mics": [mic["mu"] for mic in config["general"]["mics"]],
            "microphones": config["mapping"]["map"],
            "channels": config.get("raw", {}).get("nChannels"),
            "rate": config.get("raw", {}).get("fS"),
        }
    except KeyError, TypeError, AttributeError:
        raise InputError(f"{path} must give the channels in `mapping.map`, and each `mu` in `general.mics`") from None


def checked_fields(fields: Any, origin: str) -> dict[str, Any]:
    """The fields of an `Array`, from data in the form of its JSON. `origin` names it in errors."""
    if not isinstance(fields, dict) or "mics" not in fields:
        raise InputError(f'{origin} must have the form {{"mics": [[x, y, z], ...]}}, in metres')
    for key in fields.keys() - _KEYS:
        if meant := difflib.get_close_matches(str(key).lower(), _KEYS, cutoff=0.85):
            raise InputError(f"{origin} has the key {key!r}; it should be {meant[0]!r}")
    mics = _positions(fields["mics"], origin)
    channels, rate = fields.get("channels"), fields.get("rate")
    if not all(value is None or (type(value) is int and value > 0) for value in (channels, rate)):
        raise InputError(f"{origin}: the channel count and the rate must be whole numbers above 0")
    wired = fields.get("microphones") or range(1, len(mics) + 1)
    microphones = channel_numbers(wired, channels or MAX_CHANNELS, f"{origin}: the list of microphones")
    playback = channel_numbers(fields.get("playback") or (), channels or MAX_CHANNELS, f"{origin}: playback")
    if len(microphones) != len(mics):
        raise InputError(f"{origin} lists {len(microphones)} microphone channels but {len(mics)} positions")
    wiring = {"microphones": microphones, "playback": playback, "channels": channels, "rate": rate}
    return {"name": str(fields.get("name") or origin), "mics": mics, **wiring}


def _positions(rows: Any, origin: str) -> np.ndarray:
    try:
        mics = np.array(rows, float)
    except TypeError, ValueError, OverflowError:
        mics = np.empty(0)
    if mics.ndim != 2 or mics.shape[1] not in (2, 3) or not np.isfinite(mics).all():
        raise InputError(f"{origin} must give one [x, y, z] of numbers for each microphone, in metres")
    if not 2 <= len(mics) <= MAX_CHANNELS:
        raise InputError(f"{origin} must have 2 to {MAX_CHANNELS} positions, not {len(mics)}")
    width = np.ptp(mics, axis=0).max()
    if not 0 < width <= MAX_WIDTH:
        raise InputError(f"{origin} is {width:g} m wide; give each microphone's own position, in metres")
    mics = np.pad(mics, [(0, 0), (0, 3 - mics.shape[1])])
    mics.flags.writeable = False
    return mics


def channel_numbers(numbers: Any, channels: int, what: str) -> tuple[int, ...]:
    if not isinstance(numbers, Sequence | np.ndarray) or not all(
        isinstance(number, int | np.integer) for number in numbers
    ):
        raise InputError(f"{what} must be a list of channel numbers")
    for number in numbers:
        if not 1 <= number <= channels:
            raise InputError(f"{what} names channel {number}, but the channels are 1 to {channels}")
    if len(set(numbers)) < len(numbers):
        raise InputError(f"{what} names a channel twice")
    return tuple(int(number) for number in numbers)
