"""An open sound device, tied to the one source or sink that it was opened for."""

import ctypes
import ctypes.util
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from rtbss.errors import DeviceError
from rtbss.io import libpulse, pulse
from rtbss.io.devices import NODE_KINDS, Device, portaudio, portaudio_index

_SERVER_PERIOD = 0.00533  # seconds: the shortest that PipeWire grants a PulseAudio client, 256 frames at 48 kHz
_LONGEST_PERIOD = 0.016  # seconds between an input's callbacks; longer ones would blur its clock
_POLL_SECONDS = 0.1  # how soon a server's stream that gets no audio sees that it is closed
_JOIN_SECONDS = 1.0  # the server takes a moment to join a new stream to its node
_DEEP_SECONDS = 1.0  # of an ALSA input's buffer
_USUAL_PERIODS, _MOST_PERIODS = 4, 64  # in that buffer
_PLUGIN_BUFFER = 0.048  # seconds; with less, PipeWire's ALSA plug-in stalls

# Takes or fills (frames, channels) at a time. It must not wait, lock or allocate buffers.
Callback = Callable[[np.ndarray, float], None]


class Stream:
    """Calls `callback` with a device's own channels in their own order, as float32. `open_stream` makes one."""

    latency: float  # seconds that it adds, as far as it knows

    def __init__(self, device: Device, callback: Callback) -> None:
        self.device = device
        self.error: Exception | None = None  # what ended it; its thread has nobody to raise that to
        self.called = time.perf_counter()
        self._callback = callback

    def start(self) -> None:
        raise NotImplementedError

    def detach(self) -> None:
        """Pass no more audio. Unlike `close`, this cannot hang."""
        self._callback = lambda frames, _: frames.fill(0) if self.device.direction == "output" else None

    def close(self) -> None:
        raise NotImplementedError


class _PortAudioStream(Stream):
    def __init__(self, device: Device, rate: int, channels: int, buffer: float, callback: Callback) -> None:
        super().__init__(device, callback)
        self._channels = channels
        sd, index = portaudio(), portaudio_index(device)
        opener = sd.RawInputStream if device.direction == "input" else sd.RawOutputStream
        try:
            with _buffering(device, rate, buffer) as (period, latency):
                self._stream = opener(rate, period, index, channels, "float32", latency=latency, callback=self._run)
        except sd.PortAudioError as error:
            cause = str(error.args[0]).rpartition(": ")[2]
            raise DeviceError(f"cannot open {device.name} with {channels} channels at {rate} Hz: {cause}") from None
        self.latency = period / rate or self._stream.latency

    def start(self) -> None:
        try:
            self._stream.start()
        except portaudio().PortAudioError as error:
            self.close()
            raise DeviceError(f"cannot start {self.device.name}: {error}") from None

    def close(self) -> None:
        self._stream.close(ignore_errors=True)

    def _run(self, data: Any, frames: int, *_: Any) -> None:
        now = self.called = time.perf_counter()
        try:
            self._callback(np.frombuffer(data, np.float32).reshape(frames, self._channels), now)
        except Exception as error:
            self.error = error
            raise portaudio().CallbackAbort from None


class _ServerStream(Stream):
    """A thread of its own speaks to the server, whose real-time thread never waits for it."""

    def __init__(
        self, device: Device, rate: int, channels: int, buffer: float, callback: Callback, wait: Callable[[int], None]
    ) -> None:
        super().__init__(device, callback)
        assert device.node is not None
        output = device.direction == "output"
        # The server matches channels by label, and mixes those that have no match.
        labels = device.node.labels
        if channels != len(labels):
            labels = ("mono",) if channels == 1 else pulse.ALSA_ORDER[:channels]
        if output:
            period = 2 ** int(math.log2(rate * max(buffer / _USUAL_PERIODS, _SERVER_PERIOD) + 1))
        else:
            period = _input_period(rate, max(buffer / 3, _SERVER_PERIOD))
        try:
            self._stream = libpulse.AudioStream(device.node.name, output, rate, labels, period, round(rate * buffer))
        except DeviceError as error:
            raise DeviceError(f"cannot open {device.name}: {error}") from None
        self.latency = (self._stream.queue if output else period) / rate
        self._rate, self._channels, self._wait = rate, channels, wait
        self._block = np.zeros((rate * output, channels), np.float32)
        self._closing = False
        self._thread = threading.Thread(target=self._run, args=(self._play if output else self._capture,), daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        if self._closing:
            return
        self._closing = True
        if self._thread.ident:
            self._thread.join()
        self._stream.close()

    def _run(self, serve: Callable[[], None]) -> None:
        try:
            while not self._closing:
                serve()
                self._stream.step(_POLL_SECONDS, self.device.name)
        except Exception as error:
            self.error = error

    def _capture(self) -> None:
        while (samples := self._stream.read()) is not None:
            now = self.called = time.perf_counter()
            self._callback(samples.reshape(-1, self._channels), now)
            self._stream.drop()

    def _play(self) -> None:
        while len(block := self._block[: self._stream.writable()]):
            now = self.called = time.perf_counter()
            self._wait(len(block))
            self._callback(block, now)
            self._stream.write(block)
            self.latency = self._stream.queue / self._rate  # the server lengthens it to suit its cycle


def open_stream(
    device: Device,
    rate: int,
    channels: int,
    buffer: float,
    callback: Callback,
    wait: Callable[[int], None] = lambda frames: None,
) -> Stream:
    """`buffer` is in seconds. The stream is still to be started.

    A server's request need only be answered within its cycle, so its outputs call `wait` before each callback.
    """
    if device.node:
        return _ServerStream(device, rate, channels, buffer, callback, wait)
    return _PortAudioStream(device, rate, channels, buffer, callback)


def least_buffer(device: Device) -> float:
    """Seconds."""
    return _PLUGIN_BUFFER if device.channels is None else 0.0


def identify(device: Device) -> Device:
    """Find the node behind an ALSA plug-in, which itself claims any rate and any number of channels."""
    kind = NODE_KINDS[device.direction]
    if device.channels is not None or not (nodes := pulse.nodes(kind)):
        return device
    before, deadline = pulse.own_streams(kind), time.perf_counter() + _JOIN_SECONDS
    probe = open_stream(device, device.rate, 1, 0.1, lambda *_: None)
    try:
        while not (joined := pulse.own_streams(kind).items() - before.items()) and time.perf_counter() < deadline:
            time.sleep(0.02)
    finally:
        probe.close()
    return next((device.with_node(node) for _, index in joined for node in nodes if node.index == index), device)


def _input_period(rate: int, seconds: float) -> int:
    """A period of 2^n frames divides a server's cycle, so that no remainder waits for the next."""
    return 2 ** math.ceil(math.log2(rate * min(seconds, _LONGEST_PERIOD)))


@contextmanager
def _buffering(device: Device, rate: int, buffer: float) -> Iterator[tuple[int, float]]:
    """Yields the block size (0 for any) and the latency to ask PortAudio for.

    An ALSA input gets short periods in a deep buffer: a late callback then loses nothing, and a punctual one waits no
    longer.
    """
    if device.host != "ALSA" or device.direction == "output":
        yield 0, buffer
        return
    period = _input_period(rate, buffer / 3)
    periods = min(max(round(max(_DEEP_SECONDS, buffer) * rate / period), _USUAL_PERIODS), _MOST_PERIODS)
    _library().PaAlsa_SetNumPeriods(periods)
    try:
        yield period, (periods - 1) * period / rate
    finally:
        _library().PaAlsa_SetNumPeriods(_USUAL_PERIODS)


@cache
def _library() -> ctypes.CDLL:
    """PortAudio, found as sounddevice finds it. sounddevice does not offer pa_linux_alsa.h."""
    return ctypes.CDLL(ctypes.util.find_library("portaudio"))
