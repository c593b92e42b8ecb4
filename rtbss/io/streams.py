"""An open sound card, tied to the one source or sink that it was opened for."""

import os
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from rtbss.errors import DeviceError
from rtbss.io import alsa, pulse
from rtbss.io.cards import NODE_KINDS, Card, device_index, portaudio

_JOIN_SECONDS = 0.5  # the server takes a moment to join a new stream to its node

Callback = Callable[[np.ndarray, float], None]  # the frames to take or to fill, (frames, channels), and the time


class Stream:
    """Calls `callback` with a card's own channels in their own order, as float32. `open_stream` makes one."""

    latency: float  # seconds that it adds, as far as it knows

    def __init__(self, card: Card, callback: Callback) -> None:
        self.card = card
        self.tag = f"s{uuid.uuid4().hex}"
        self.error: Exception | None = None  # from the callback, which has nobody to raise it to
        self.called = time.perf_counter()
        self._callback = callback

    def joined_node(self) -> int | None:
        """The index of the node that the server has given this new stream; None if the server does not have it."""
        deadline = time.perf_counter() + _JOIN_SECONDS
        while (node := pulse.joined_nodes(NODE_KINDS[self.card.direction]).get(self.tag)) is None:
            if time.perf_counter() > deadline:
                break
            time.sleep(0.02)
        return node

    def start(self) -> None:
        """Make sure that the server gave the node that was asked for, and only then let audio flow."""
        try:
            if self.card.node and self.joined_node() not in (None, self.card.node.index):
                raise DeviceError("the sound server put another device in its place")
            self._start()
        except (DeviceError, portaudio().PortAudioError) as error:
            self.close()
            raise DeviceError(f"cannot start {self.card.name}: {error}") from None

    def detach(self) -> None:
        """Pass no more audio. Unlike `close`, this cannot hang."""
        self._callback = lambda frames, _: frames.fill(0) if self.card.direction == "output" else None

    def close(self) -> None:
        raise NotImplementedError

    def _start(self) -> None:
        raise NotImplementedError


class _PortAudioStream(Stream):
    def __init__(self, card: Card, rate: int, channels: int, buffer: float, callback: Callback) -> None:
        super().__init__(card, callback)
        wiring = card.node.wiring() if card.node else None
        self._width, columns = wiring or (channels, list(range(channels)))
        self._columns = None if columns == list(range(self._width)) else columns
        sd = portaudio()
        opener = sd.RawInputStream if card.direction == "input" else sd.RawOutputStream
        try:
            with alsa.routed(card, self.tag), alsa.buffering(card, rate, buffer) as (period, latency):
                self._stream = opener(
                    rate, period, device_index(card), self._width, "float32", latency=latency, callback=self._run
                )
        except sd.PortAudioError as error:
            cause = str(error.args[0]).rpartition(": ")[2]
            raise DeviceError(f"cannot open {card.name} with {channels} channels at {rate} Hz: {cause}") from None
        self.latency = (period / rate if card.direction == "input" else 0) or self._stream.latency

    def close(self) -> None:
        self._stream.close(ignore_errors=True)

    def _start(self) -> None:
        self._stream.start()

    def _run(self, data: Any, frames: int, *_: Any) -> None:
        now = self.called = time.perf_counter()
        try:
            audio = np.frombuffer(data, np.float32).reshape(frames, self._width)
            if self._columns is None:
                self._callback(audio, now)
            elif self.card.direction == "input":
                self._callback(audio[:, self._columns], now)
            else:
                own = np.empty((frames, len(self._columns)), np.float32)
                self._callback(own, now)
                audio[:] = 0
                audio[:, self._columns] = own
        except Exception as error:
            self.error = error
            raise portaudio().CallbackAbort from None


class _ParecStream(Stream):
    """For a source with labels that ALSA's plug-in cannot ask for, as any with over eight channels has."""

    def __init__(self, card: Card, node: pulse.Node, rate: int, buffer: float, callback: Callback) -> None:
        super().__init__(card, callback)
        self.latency, self._channels = alsa.input_period(card, buffer), len(node.channel_map)
        self._process = pulse.record(node, rate, self.latency, self.tag)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        assert self._process.stdout is not None
        data = b""
        with self._process.stdout as pipe:
            while more := os.read(pipe.fileno(), 1 << 20):
                now = self.called = time.perf_counter()
                data += more
                samples = len(data) // (4 * self._channels) * self._channels
                try:
                    self._callback(np.frombuffer(data, "<f4", samples).reshape(-1, self._channels), now)
                except Exception as error:
                    self.error = error
                    return
                data = data[4 * samples :]


def open_stream(card: Card, rate: int, channels: int, buffer: float, callback: Callback) -> Stream:
    """`buffer` is in seconds. The stream is still to be started."""
    if card.direction == "input" and card.node and card.node.wiring() is None:
        return _ParecStream(card, card.node, rate, buffer, callback)
    return _PortAudioStream(card, rate, channels, buffer, callback)


def identify(card: Card) -> Card:
    """Find the node behind an ALSA plug-in, which itself claims any rate and any number of channels."""
    if card.channels is not None or not (nodes := pulse.nodes(NODE_KINDS[card.direction])):
        return card
    probe = open_stream(card, card.rate, 1, 0.1, lambda *_: None)
    try:
        index = probe.joined_node()
    finally:
        probe.close()
    node = next((node for node in nodes if node.index == index), None)
    return card.with_node(node) if node else card
