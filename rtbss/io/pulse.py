"""What the PipeWire or PulseAudio server knows, through `pactl`."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from rtbss.errors import DeviceError

Kind = Literal["source", "sink"]
_STREAMS = {"source": "source-outputs", "sink": "sink-inputs"}
TAG = "rtbss.stream"  # a property that outlives the stream's index, which changes at each overrun
_REMOVAL = re.compile(rb"Event 'remove' on (source|sink) #(\d+)")
_NO_INDEX = 2**32 - 1
_TIMEOUT_SECONDS = 5
ALSA_COUNTS = (1, 2, 4, 5, 6, 8)  # with any other, some channels get "aux" labels, and PipeWire silences those
_ALSA_ORDER = ("front-left", "front-right", "rear-left", "rear-right", "front-center", "lfe", "side-left", "side-right")


@dataclass(frozen=True)
class Node:
    """One of the server's sources or sinks."""

    index: int
    name: str
    description: str
    rate: int
    channel_map: tuple[str, ...]

    def wiring(self) -> tuple[int, list[int]] | None:
        """How many channels to open through ALSA, and which of them are this node's, in its own order.

        The server matches channels by label, and silently mixes or drops those that have no match. So open enough
        for ALSA's labels to cover the node's. None if no number does.
        """
        for count in ALSA_COUNTS:
            labels = alsa_map(count)
            if len(self.channel_map) <= count and set(self.channel_map) <= set(labels):
                return count, [labels.index(label) for label in self.channel_map]
        return None


def alsa_map(channels: int) -> tuple[str, ...]:
    """The labels that ALSA's plug-in gives the channels of a stream."""
    named = max(count for count in ALSA_COUNTS if count <= channels)
    return ("mono",) if named == 1 else _ALSA_ORDER[:named] + tuple(f"aux{n}" for n in range(channels - named))


def _environment() -> dict[str, str]:
    # pactl translates its events, and writes JSON numbers with the locale's decimal comma.
    return os.environ | {"LC_ALL": "C"}


def pactl(*arguments: str) -> str:
    """Run one command and return what it prints."""
    try:
        done = subprocess.run(
            ["pactl", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            env=_environment(),
        )
    except FileNotFoundError:
        raise DeviceError("PipeWire or PulseAudio is needed, with pactl (package pulseaudio-utils)") from None
    except subprocess.TimeoutExpired:
        raise DeviceError("the sound server does not answer") from None
    if done.returncode:
        raise DeviceError(f"the sound server does not answer: {done.stderr.strip().partition(chr(10))[0]}")
    return done.stdout


def _listing(what: str) -> list[dict[str, Any]]:
    try:
        return json.loads(pactl("--format=json", "list", what), strict=False)
    except json.JSONDecodeError:
        raise DeviceError("pactl 16 or later is needed") from None


def nodes(kind: Kind) -> list[Node]:
    """The server's sources or sinks; none where there is no server."""
    try:
        listed = _listing(kind + "s")
    except DeviceError:
        return []
    return [
        Node(
            node["index"],
            node["name"],
            node["description"] if node["description"] not in (None, "(null)") else node["name"],
            int(node["sample_specification"].split()[-1].removesuffix("Hz")),
            tuple(node["channel_map"].split(",")),
        )
        for node in listed
    ]


def joined_nodes(kind: Kind) -> dict[str, int]:
    """For each stream that has a TAG, the index of its node. One that is not joined yet is left out."""
    streams = (stream for stream in _listing(_STREAMS[kind]) if 0 <= stream[kind] < _NO_INDEX)
    return {stream["properties"][TAG]: stream[kind] for stream in streams if TAG in stream["properties"]}


def modules() -> list[tuple[int, str]]:
    """The index and the arguments of each loaded module."""
    rows = (line.split("\t") for line in pactl("list", "short", "modules").splitlines())
    return [(int(row[0]), row[2]) for row in rows if len(row) > 2 and row[0].isdigit()]


def properties(tag: str) -> list[str]:
    """Those of a stream. PipeWire runs the cards of one group in one cycle, so that their bursts never slide."""
    return [f"{TAG}={tag}", f"node.group=rtbss-{os.getpid()}"]


def record(node: Node, rate: int, period: float, tag: str) -> subprocess.Popen[bytes]:
    """Start `parec`, which writes a source's channels unmixed to a pipe, as float32."""
    layout = f"--rate={rate}", f"--channels={len(node.channel_map)}", f"--channel-map={','.join(node.channel_map)}"
    routing = f"--device={node.name}", f"--latency-msec={max(round(1000 * period), 1)}"
    return _spawn(
        "parec", "--raw", "--format=float32le", *layout, *routing, *(f"--property={p}" for p in properties(tag))
    )


def _spawn(*command: str) -> subprocess.Popen[bytes]:
    """If this process is killed, the program's next write finds a closed pipe, which ends it."""
    nothing = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=nothing, stdout=subprocess.PIPE, stderr=nothing, env=_environment())


class Subscription:
    """Calls `changed`, on a thread, when a stream or a node changes, and when the server goes.

    If a node was removed, its argument is that node's kind and index.
    """

    def __init__(self, changed: Callable[[tuple[str, int] | None], None]) -> None:
        self._process = _spawn("pactl", "subscribe")
        threading.Thread(target=self._listen, args=(changed,), daemon=True).start()

    def _listen(self, changed: Callable[[tuple[str, int] | None], None]) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as events:
            for event in events:
                if b" on source" in event or b" on sink" in event:
                    removed = _REMOVAL.match(event)
                    changed(removed and (removed[1].decode(), int(removed[2])))
        changed(None)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
