"""Keeps a session's sound cards open: notices when one goes or is swapped, and opens it again when it returns."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from rtbss.errors import DeviceError
from rtbss.io import pulse
from rtbss.io.cards import NODE_KINDS, Card, renew, rescan
from rtbss.io.streams import Callback, Stream, open_stream

NICENESS = -11  # as PipeWire's own
DEAF_SECONDS = 2.0  # a new subscription gives no sign of when it begins to listen, so the routing is polled this long
TICK_SECONDS = 0.25
RESCAN_SECONDS = 0.75  # between scans, each of which opens every device
SILENT_SECONDS = 1.5  # with no callback, beyond the buffer's length
CLOSING_SECONDS = 2.0  # closing hangs on some dead servers


@dataclass
class Port:
    """A card and its part in the session."""

    card: Card
    rate: int
    channels: int
    buffer: float  # seconds
    callback: Callback
    interrupt: Callable[[], None]  # called when the card has gone
    prepare: Callable[[], object] = lambda: None  # called before it is opened again
    stream: Stream | None = None
    problem: str = ""
    quiet_ticks: int = 0  # ticks, not seconds, so that a suspended process does not blame the card
    last_call: float = 0.0

    def open(self) -> None:
        stream = open_stream(self.card, self.rate, self.channels, self.buffer, self.callback)
        stream.start()
        self.stream, self.problem, self.quiet_ticks = stream, "", 0

    def close(self) -> None:
        stream, self.stream = self.stream, None
        if stream:
            stream.detach()
            closer = threading.Thread(target=stream.close, daemon=True)
            closer.start()
            closer.join(CLOSING_SECONDS)


def _raise_priority() -> None:
    """Where the user may. On Linux it holds for this thread and those that it starts, the callbacks' included."""
    with suppress(AttributeError, OSError):
        if os.getpriority(os.PRIO_PROCESS, 0) == 0:  # any other value was the user's choice
            os.setpriority(os.PRIO_PROCESS, 0, NICENESS)


class DeviceSupervisor:
    """`changed(port)` is called, on the rig's thread, when a port's `problem` arises or ends."""

    def __init__(self, ports: list[Port], changed: Callable[[Port], None]) -> None:
        self.ports = ports
        self._changed = changed
        self._stirred, self._closing = threading.Event(), threading.Event()
        self._subscription: pulse.Subscription | None = None
        self._deaf_until = 0.0
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    @property
    def problem(self) -> str:
        return next((port.problem for port in self.ports if port.problem), "")

    @property
    def inputs(self) -> list[Port]:
        return [port for port in self.ports if port.card.direction == "input"]

    def start(self) -> None:
        self._refuse_feedback()
        if self.ports:
            _raise_priority()
        for port in self.ports:
            port.open()
        if self.ports:
            self._subscribe()
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._stirred.set()
        if self._thread.is_alive():
            self._thread.join(CLOSING_SECONDS)
        if self._subscription:
            self._subscription.close()
        for port in self.ports:
            port.close()

    def _refuse_feedback(self) -> None:
        heard = {port.card.node.name for port in self.inputs if port.card.node}
        for card in (port.card for port in self.ports if port.card.direction == "output"):
            if card.node and f"{card.node.name}.monitor" in heard:
                raise DeviceError(f"the input is the monitor of the output {card.name}, which would feed back")

    def _subscribe(self) -> None:
        if self._subscription:
            self._subscription.close()
        if any(port.card.node for port in self.ports):
            self._subscription = pulse.Subscription(self._stir)
            self._deaf_until = time.monotonic() + DEAF_SECONDS

    def _stir(self, removed: tuple[str, int] | None) -> None:
        """A stream whose node has gone is cut off at once, before the server has found it another."""
        for port in self.ports:
            stream = port.stream
            if stream and stream.card.node and removed == (NODE_KINDS[port.card.direction], stream.card.node.index):
                stream.detach()
        self._stirred.set()

    def _supervise(self) -> None:
        next_tick = 0.0
        while not self._closing.is_set():
            if self._stirred.wait(max(next_tick - time.monotonic(), 0)) and not self._closing.is_set():
                self._stirred.clear()
                self._drop({id(port): self._misrouting(port) for port in self.ports})
            if time.monotonic() >= next_tick and not self._closing.is_set():
                self._drop({id(port): self._failure(port) for port in self.ports})
                with suppress(DeviceError):
                    self._reopen()
                if time.monotonic() < self._deaf_until:
                    self._stirred.set()
                next_tick = time.monotonic() + TICK_SECONDS

    def _misrouting(self, port: Port) -> str:
        """When a node goes, the server moves its streams to another without a word."""
        if port.stream is None or port.card.node is None:
            return ""
        kind = NODE_KINDS[port.card.direction]
        try:
            joined = pulse.joined_nodes(kind).get(port.stream.tag)
        except DeviceError:
            return f"the sound server has gone, and {port.card.name} with it"
        if joined == port.card.node.index:
            return ""
        if joined is not None:
            port.stream.detach()
        present = {node.index: node.name for node in pulse.nodes(kind)}
        if port.card.node.index not in present:
            return f"{port.card.name} was disconnected"
        return "" if joined is None else f"the sound server swapped {port.card.name} for {present.get(joined, joined)}"

    def _failure(self, port: Port) -> str:
        if port.stream is None:
            return ""
        if port.stream.error:
            return f"{port.card.name} failed with {port.stream.error!r}"
        port.quiet_ticks = port.quiet_ticks + 1 if port.stream.called == port.last_call else 0
        port.last_call = port.stream.called
        silent = port.quiet_ticks * TICK_SECONDS > SILENT_SECONDS + port.buffer
        return f"{port.card.name} has stopped: it was unplugged, or the sound server is dead" if silent else ""

    def _drop(self, problems: dict[int, str]) -> None:
        for port in self.ports:
            if problems[id(port)]:
                port.problem = problems[id(port)]
                self._changed(port)
                port.close()
                port.interrupt()

    def _reopen(self) -> None:
        away = [port for port in self.ports if port.stream is None]
        listening = any(port.stream for port in self.inputs)
        if not listening and any(port.card.node is None for port in away):
            # Only a rescan finds a card that was plugged in again, and it ends every stream.
            for port in self.ports:
                port.close()
                port.interrupt()
            if self._closing.wait(RESCAN_SECONDS):
                return
            rescan()
            away = self.ports
        for port in sorted(away, key=lambda port: port.card.direction):
            if port.card.direction == "output" and any(other.problem for other in self.inputs):
                break
            had_problem = bool(port.problem)
            with suppress(DeviceError):
                port.prepare()
                port.card = renew(port.card)
                port.open()
                self._subscribe()
                if had_problem:
                    self._changed(port)
