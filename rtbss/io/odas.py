"""The track messages of ODAS, so that programs written for it work unchanged."""

import math
from collections.abc import Sequence
from urllib.parse import urlsplit

from rtbss.errors import InputError
from rtbss.results import SourceState

HOP_SECONDS = 0.008  # ODAS's usual 128 samples at 16 kHz


def parse_address(address: str) -> tuple[str, int]:
    """HOST:PORT, with an IPv6 host in brackets."""
    try:
        parts = urlsplit("//" + address)
        if parts.hostname and parts.port and parts.netloc == address:
            parts.hostname.encode("idna")
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(f"{address!r} is not an address; give HOST:PORT, such as 127.0.0.1:9000")


def track_messages(hops: range, slots: Sequence[SourceState | None]) -> bytes:
    """One object for each hop. The line breaks matter: readers split on "}", a newline and "{"."""
    rows = ",\n".join(map(_row, slots))
    return "".join(f'{{\n    "timeStamp": {hop},\n    "src": [\n{rows}\n    ]\n}}\n' for hop in hops).encode()


def _row(source: SourceState | None) -> str:
    x = y = z = 0.0
    if source and source.azimuth is not None:
        azimuth, elevation = math.radians(source.azimuth), math.radians(source.elevation or 0)
        x, y, z = math.cos(azimuth) * math.cos(elevation), math.sin(azimuth) * math.cos(elevation), math.sin(elevation)
    number, tag, activity = (source.id, "dynamic", source.activity) if source else (0, "", 0.0)
    place = f'"x": {x:.3f}, "y": {y:.3f}, "z": {z:.3f}'
    return f'        {{ "id": {number}, "tag": "{tag}", {place}, "activity": {activity:.3f} }}'
