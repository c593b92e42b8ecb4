"""Keeps a session's sound devices open: notices when one goes or is swapped, and opens it again when it returns."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from rtbss.errors import DeviceError
from rtbss.io.devices import Device, renew, rescan
from rtbss.io.streams import Callback, Stream, open_stream

NICENESS = -11  # as PipeWire's own
TICK_SECONDS = 0.25
FOLLOW_TICKS = 8  # between looks at which device a port that follows the system's choice should be on
RESCAN_SECONDS = 0.75  # between PortAudio's scans, each of which opens every device
SILENT_SECONDS = 2.5  # with no callback, beyond the buffer; an idle PulseAudio device can take 2 s to begin
CLOSING_SECONDS = 2.0  # closing hangs on some dead servers


@dataclass(eq=False)
class Port:
    """A device and its part in the session."""

    device: Device
    rate: int
    channels: int
    buffer: float  # seconds
    callback: Callback
    interrupt: Callable[[], None]  # called, on the supervisor's thread, when the device has gone
    wait: Callable[[int], None] = lambda frames: None  # as for `open_stream`
    locate: Callable[[Device], Device] = renew  # finds the device again, or raises DeviceError
    follows: bool = False  # it moves to whatever `locate` gives, and its absence is no problem
    stream: Stream | None = None
    problem: str = ""
    _quiet_ticks: int = 0  # ticks, not seconds, so that a suspended process does not blame the device
    _last_call: float = 0.0

    def open(self) -> None:
        stream = open_stream(self.device, self.rate, self.channels, self.buffer, self.callback, self.wait)
        stream.start()
        self.stream, self.problem, self._quiet_ticks = stream, "", 0

    def close(self) -> None:
        stream, self.stream = self.stream, None
        if stream:
            stream.detach()
            closer = threading.Thread(target=stream.close, daemon=True)
            closer.start()
            closer.join(CLOSING_SECONDS)
            self.interrupt()

    def failure(self) -> str:
        """Why the open stream is of no more use, if so. Ask once a tick."""
        if (stream := self.stream) is None:
            return ""
        if error := stream.error:
            return str(error) if isinstance(error, DeviceError) else f"{self.device.name} failed with {error!r}"
        self._quiet_ticks = self._quiet_ticks + 1 if stream.called == self._last_call else 0
        self._last_call = stream.called
        silent = self._quiet_ticks * TICK_SECONDS > SILENT_SECONDS + self.buffer
        return f"{self.device.name} has stopped: it was unplugged, or the sound server is dead" if silent else ""

    def has_moved(self) -> bool:
        with suppress(DeviceError):
            return self.locate(self.device).name != self.device.name
        return True


class DeviceSupervisor:
    """`changed(port)` is called, on the supervisor's thread, when a port's `problem` arises or ends."""

    def __init__(self, changed: Callable[[Port], None]) -> None:
        self._ports: tuple[Port, ...] = ()  # replaced whole, so that the worker can read it without the lock
        self._changed = changed
        self._lock = threading.Lock()  # held to open or close a port
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    @property
    def problem(self) -> str:
        return next((port.problem for port in self._ports if port.problem), "")

    @property
    def inputs(self) -> list[Port]:
        return [port for port in self._ports if port.device.direction == "input" and not port.follows]

    def add(self, port: Port) -> None:
        """Open a port, and keep it open."""
        node = port.device.node
        if node and any(one.device.node and one.device.node.name == f"{node.name}.monitor" for one in self.inputs):
            raise DeviceError(f"the input is the monitor of the output {port.device.name}, which would feed back")
        _raise_priority()
        with self._lock:
            if not port.follows:
                port.open()
            self._ports += (port,)
        if not self._thread.ident:
            self._thread.start()

    def remove(self, port: Port) -> None:
        with self._lock:
            self._ports = tuple(other for other in self._ports if other is not port)
        port.close()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(CLOSING_SECONDS)
        for port in self._ports:
            port.close()

    def _supervise(self) -> None:
        if sys.platform == "win32":  # PortAudio's WASAPI code needs COM on the thread that starts a stream
            ctypes.windll.ole32.CoInitialize(None)
        for tick in count():
            if self._closing.wait(TICK_SECONDS):
                return
            with self._lock:
                for port in self._ports:
                    self._watch(port, tick % FOLLOW_TICKS == 0)
                self._rescan()
                for port in self._ports:
                    if not (port.stream or self._closing.is_set() or (port.follows and tick % FOLLOW_TICKS)):
                        self._reopen(port)

    def _watch(self, port: Port, look: bool) -> None:
        problem = port.failure()
        if problem and not port.follows:
            port.problem = problem
            self._changed(port)
        if problem or (port.follows and look and port.stream and port.has_moved()):
            port.close()

    def _rescan(self) -> None:
        """Only a rescan lets PortAudio find a device that was plugged in again, and it ends all its streams."""
        direct = [port for port in self._ports if port.device.node is None]
        if all(port.stream for port in direct) or any(port.stream for port in self.inputs if port in direct):
            return
        for port in direct:
            port.close()
        if not self._closing.wait(RESCAN_SECONDS):
            rescan()

    def _reopen(self, port: Port) -> None:
        if port.device.direction == "output" and not port.device.node and any(one.problem for one in self.inputs):
            return  # the next rescan would close it again
        had_problem = bool(port.problem)
        with suppress(DeviceError):
            port.device = port.locate(port.device)
            port.open()
            if had_problem:
                self._changed(port)


def _raise_priority() -> None:
    """Where the user may. On Linux it holds for this thread and those that it starts, the callbacks' included."""
    with suppress(AttributeError, OSError):
        if os.getpriority(os.PRIO_PROCESS, 0) == 0:  # any other value was the user's choice
            os.setpriority(os.PRIO_PROCESS, 0, NICENESS)
