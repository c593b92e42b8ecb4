"""Messages between the engine's process and its parent: JSON, followed by the raw bytes of any arrays.

It is not pickle, so that no message can run code, whatever gets into the pipe.
"""

import json
import math
import struct
from dataclasses import is_dataclass
from typing import IO, Any

import numpy as np

from rtbss.live.status import Controls, Format, Notice, Status
from rtbss.results import Detail, Mixing, Piece, Snapshot, SourceState

_LENGTHS = struct.Struct("<II")
_CLASSES = {
    kind.__name__: kind for kind in (Controls, Detail, Format, Mixing, Notice, Piece, Snapshot, SourceState, Status)
}


def encode(kind: str, body: Any = None) -> bytes:
    """`body` may hold numbers, text, bytes, arrays, tuples, dictionaries and the classes listed above."""
    blobs: list[bytes] = []

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, bytes):
            blobs.append(value)
            return {"$bytes": len(value)}
        if isinstance(value, np.ndarray):
            blobs.append(value.tobytes())
            return {"$array": value.dtype.str, "shape": value.shape}
        if is_dataclass(value):
            return {"$class": type(value).__name__} | vars(value)
        raise TypeError(f"cannot send a {type(value).__name__}")

    text = json.dumps([kind, body], default=plain).encode()
    return b"".join([_LENGTHS.pack(len(text), sum(map(len, blobs))), text, *blobs])


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[str, Any] | None:
    """The next message's kind and body, with tuples for lists; None when the other side has gone."""
    head = pipe.read(_LENGTHS.size)
    if len(head) < _LENGTHS.size:
        return None
    offset, blob_length = _LENGTHS.unpack(head)
    data = bytearray(pipe.read(offset + blob_length))
    if len(data) < offset + blob_length:
        return None

    def build(fields: dict[str, Any]) -> Any:
        nonlocal offset
        if "$bytes" in fields:
            offset += fields["$bytes"]
            return bytes(data[offset - fields["$bytes"] : offset])
        if "$array" in fields:
            array = np.frombuffer(data, fields["$array"], math.prod(fields["shape"]), offset)
            offset += array.nbytes
            return array.reshape(fields["shape"]).copy()  # the copy is aligned
        fields = {name: _tuples(value) for name, value in fields.items()}
        if fields.get("$class") == "Snapshot":
            fields["left_out"] = {int(channel): reason for channel, reason in fields["left_out"].items()}
        return _CLASSES[fields.pop("$class")](**fields) if "$class" in fields else fields

    kind, body = json.loads(data[:offset], object_hook=build)
    return kind, _tuples(body)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
