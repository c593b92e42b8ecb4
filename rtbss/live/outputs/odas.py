"""Sends ODAS's track and audio streams to the addresses that the user gave."""

import socket
import time
from dataclasses import replace

import numpy as np

from rtbss.dsp.limiter import Limiter
from rtbss.io import pcm
from rtbss.io.odas import HOP_SECONDS, parse_address, track_messages
from rtbss.live.outputs.background_writer import BackgroundWriter
from rtbss.live.outputs.sink import Sink
from rtbss.live.plan import Plan
from rtbss.live.status import Controls, Notify
from rtbss.results import Piece, Snapshot, SourceState

RETRY_SECONDS = 1.0
FAREWELL_SECONDS = 2.0  # how long a slow reader may hold up the exit
QUEUE_SECONDS, FAST_QUEUE_SECONDS = 5.0, 120.0  # of audio, for a reader that lags


class Client:
    """A TCP client that keeps trying. What a slow or absent reader misses is dropped, in whole messages."""

    def __init__(self, address: str, queue_seconds: float, notify: Notify) -> None:
        self._name, self._address, self._notify = address, parse_address(address), notify
        self._socket: socket.socket | None = None
        self._retry_at = 0.0
        self._absent = self._slow = False
        self.writer = BackgroundWriter(queue_seconds)

    def send(self, messages: list[bytes], seconds: float) -> None:
        if any(messages) and not self.writer.put(seconds, self._deliver, messages) and not self._slow:
            self._slow = True
            self._notify("warning", f"the reader at {self._name} is too slow, and misses some of its stream")

    def disconnect(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _deliver(self, messages: list[bytes]) -> None:
        if self._socket is None and time.monotonic() < self._retry_at:
            return
        try:
            if self._socket is None:
                self._socket = socket.create_connection(self._address, RETRY_SECONDS)
                self._socket.settimeout(None)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._absent:
                    self._notify("info", f"connected to {self._name}")
                self._absent = False
            for message in messages:
                self._socket.sendall(message)
        except OSError as error:
            self.disconnect()
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if not self._absent:
                self._notify("warning", f"no reader at {self._name} ({error.strerror or error}); still trying")
            self._absent = True


class OdasSlots:
    """Fits the engine's slots into ODAS's, which may be fewer. A source keeps its slot until a talker who has none
    needs it, and then the one silent for longest gives way."""

    def __init__(self, count: int) -> None:
        self.sources: list[SourceState | None] = [None] * count
        self._heard = [0.0] * count

    def update(self, snapshot: Snapshot) -> None:
        waiting = {source.id: source for source in snapshot.sources}
        self.sources = [waiting.pop(source.id, None) if source else None for source in self.sources]
        for slot, held in enumerate(self.sources):
            if held and held.active:
                self._heard[slot] = snapshot.time
        for source in sorted(waiting.values(), key=lambda source: source.slot):
            free = [slot for slot, held in enumerate(self.sources) if held is None]
            quietest = int(np.argmin(self._heard))
            if free:
                slot = source.slot - 1 if source.slot - 1 in free else free[0]
            elif source.active and self._heard[quietest] < snapshot.time:
                slot = quietest
            else:
                continue
            self.sources[slot], self._heard[slot] = source, snapshot.time


class OdasSink(Sink):
    def __init__(self, plan: Plan, rate: int, fast: bool, notify: Notify) -> None:
        queue = FAST_QUEUE_SECONDS if fast else QUEUE_SECONDS
        self._tracks = Client(plan.odas_tracks, queue, notify) if plan.odas_tracks else None
        self._audio = Client(plan.odas_audio, queue, notify) if plan.odas_audio else None
        self._clients = [client for client in (self._tracks, self._audio) if client]
        self._slots = OdasSlots(plan.odas_slots)
        self._limiter = Limiter(rate, plan.odas_slots)
        self._rate, self._hop = rate, round(HOP_SECONDS * rate)
        self._snapshot = Snapshot(0.0, ())
        self._unsent = b""  # audio of less than a hop
        self._hop_bytes = 2 * self._hop * plan.odas_slots
        self._deadline = 0.0

    def write(self, piece: Piece, arrived: float, controls: Controls) -> None:
        for snapshot in piece.snapshots:
            self._slots.update(snapshot)
            self._snapshot = snapshot
        # A new source's audio begins before any snapshot has it. Its track waits for its direction.
        known = {source.id for source in self._snapshot.sources}
        if new := tuple(SourceState(id, n, 1.0) for n, id in enumerate(piece.ids, 1) if id and id not in known):
            self._slots.update(replace(self._snapshot, sources=self._snapshot.sources + new))
        samples, slots = len(piece.audio), self._slots.sources
        if self._tracks:
            hops = range(piece.start // self._hop + 1, (piece.start + samples) // self._hop + 1)
            described = [source if source and source.id in known else None for source in slots]
            self._tracks.send([track_messages(hops, described)], len(hops) * HOP_SECONDS)
        if self._audio:
            audio = np.zeros((samples, len(slots)), np.float32)
            for slot, source in enumerate(slots):
                if source and source.id in piece.ids:
                    audio[:, slot] = piece.audio[:, piece.ids.index(source.id)]
            if None in slots and 0 in piece.ids:  # a newcomer's first word
                audio[:, slots.index(None)] = piece.audio[:, piece.ids.index(0)]
            self._send_hops(pcm.encode(self._limiter.process(audio), "s16le"))

    def _send_hops(self, data: bytes) -> None:
        """ODAS writes a hop at a time, and its readers throw away what they receive in any other size."""
        data, size = self._unsent + data, self._hop_bytes
        hops = [data[start : start + size] for start in range(0, len(data) - size + 1, size)]
        self._unsent = data[size * len(hops) :]
        if self._audio:
            self._audio.send(hops, len(hops) * HOP_SECONDS)

    def close(self, complete: bool) -> None:
        self._send_hops(bytes(-len(self._unsent) % self._hop_bytes))
        self._deadline = time.monotonic() + FAREWELL_SECONDS
        for client in self._clients:
            client.writer.close(client.disconnect)

    def finished(self) -> bool:
        return time.monotonic() > self._deadline or all(client.writer.wait(0) for client in self._clients)
