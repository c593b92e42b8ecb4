"""Text to and from people: small files as editors save them, typed lists, counts and times."""

import json
import re
from pathlib import Path
from typing import Any

from rtbss.errors import InputError
from rtbss.limits import MAX_CHANNELS, MAX_SETTINGS_BYTES


def read_text(path: Path, most_bytes: int = MAX_SETTINGS_BYTES) -> str:
    """A settings file in UTF-8, -16 or -32. Stray bytes, as in a Latin-1 comment, are replaced."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most_bytes:
        raise InputError(f"{path} is larger than {most_bytes >> 20} MiB, the limit for such a file")
    return data.decode(json.detect_encoding(data), errors="replace")


def read_json(path: Path, most_bytes: int = MAX_SETTINGS_BYTES) -> Any:
    text = read_text(path, most_bytes)
    if not text.strip():
        raise InputError(f"{path} is empty")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON, which allows no comments or trailing commas: {error}") from None


def parse_channels(text: str, option: str) -> tuple[int, ...]:
    """'3,5-8' is (3, 5, 6, 7, 8)."""
    numbers: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,4})\s*(?:-\s*(\d{1,4})\s*)?", part)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 1 <= first <= last <= MAX_CHANNELS:
            raise InputError(f"{option} takes channels from 1 to {MAX_CHANNELS}, such as 3,5-8; not {text!r}")
        numbers += range(first, last + 1)
    return tuple(numbers)


def parse_ranges(text: str, option: str) -> tuple[tuple[float, float], ...]:
    """'-20-10,80-100.5' is ((-20, 10), (80, 100.5))."""
    number = r"\s*(-?\d{1,6}(?:\.\d*)?)\s*"
    ranges = []
    for part in text.split(","):
        if not (found := re.fullmatch(f"{number}-{number}", part)):
            raise InputError(f"{option} takes ranges such as 10-25; not {text!r}")
        ranges.append((float(found[1]), float(found[2])))
    return tuple(ranges)


def by_number(path: Path) -> str:
    """A sorting key that puts mic2 before mic10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
