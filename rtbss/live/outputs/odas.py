"""Sends ODAS's track and audio streams to the addresses that the user gave."""

import socket
import time

import numpy as np

from rtbss.dsp.limiter import Limiter
from rtbss.io import pcm
from rtbss.io.odas import HOP_SECONDS, parse_address, track_messages
from rtbss.live.outputs.background_writer import BackgroundWriter
from rtbss.live.outputs.sink import Sink, Tell
from rtbss.live.plan import Plan
from rtbss.live.status import Controls
from rtbss.results import Piece, Snapshot, SourceState

RETRY_SECONDS = 1.0
FAREWELL_SECONDS = 2.0  # how long a slow reader may hold up the exit
QUEUE_SECONDS, FAST_QUEUE_SECONDS = 5.0, 120.0  # of audio, for a reader that lags


class Client:
    """A TCP client that keeps trying. What a slow or absent reader misses is dropped, in whole messages."""

    def __init__(self, address: str, queue_seconds: float, tell: Tell) -> None:
        self._name, self._address, self._tell = address, parse_address(address), tell
        self._socket: socket.socket | None = None
        self._retry_at = 0.0
        self._absent = self._slow = False
        self.spool = BackgroundWriter(queue_seconds)

    def send(self, data: bytes, seconds: float) -> None:
        if data and not self.spool.put(seconds, self._deliver, data) and not self._slow:
            self._slow = True
            self._tell("warning", f"the reader at {self._name} is too slow, and misses some of its stream")

    def disconnect(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _deliver(self, data: bytes) -> None:
        if self._socket is None and time.monotonic() < self._retry_at:
            return
        try:
            if self._socket is None:
                self._socket = socket.create_connection(self._address, RETRY_SECONDS)
                self._socket.settimeout(None)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._absent:
                    self._tell("info", f"connected to {self._name}")
                self._absent = False
            self._socket.sendall(data)
        except OSError as error:
            self.disconnect()
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if not self._absent:
                self._tell("warning", f"no reader at {self._name} ({error.strerror or error}); still trying")
            self._absent = True


class Seats:
    """Fits the engine's slots into ODAS's, which may be fewer. A source keeps its seat until a talker who has none
    needs it, and then the one silent for longest gives way."""

    def __init__(self, count: int) -> None:
        self.sources: list[SourceState | None] = [None] * count
        self._heard = [0.0] * count

    def update(self, snapshot: Snapshot) -> None:
        waiting = {source.id: source for source in snapshot.sources}
        self.sources = [waiting.pop(source.id, None) if source else None for source in self.sources]
        for seat, held in enumerate(self.sources):
            if held and held.activity >= 0.5:
                self._heard[seat] = snapshot.time
        for source in sorted(waiting.values(), key=lambda source: source.slot):
            free = [seat for seat, held in enumerate(self.sources) if held is None]
            quietest = int(np.argmin(self._heard))
            if free:
                seat = source.slot - 1 if source.slot - 1 in free else free[0]
            elif source.activity >= 0.5 and self._heard[quietest] < snapshot.time:
                seat = quietest
            else:
                continue
            self.sources[seat], self._heard[seat] = source, snapshot.time


class OdasSink(Sink):
    def __init__(self, plan: Plan, rate: int, fast: bool, tell: Tell) -> None:
        queue = FAST_QUEUE_SECONDS if fast else QUEUE_SECONDS
        self._tracks = Client(plan.odas_tracks, queue, tell) if plan.odas_tracks else None
        self._audio = Client(plan.odas_audio, queue, tell) if plan.odas_audio else None
        self._clients = [client for client in (self._tracks, self._audio) if client]
        self._seats = Seats(plan.odas_slots)
        self._limiter = Limiter(rate, plan.odas_slots)
        self._rate, self._hop = rate, round(HOP_SECONDS * rate)
        self._deadline = 0.0

    def write(self, piece: Piece, arrived: float, controls: Controls) -> None:
        for snapshot in piece.snapshots:
            self._seats.update(snapshot)
        samples, seats = len(piece.audio), self._seats.sources
        if self._tracks:
            hops = range(piece.start // self._hop + 1, (piece.start + samples) // self._hop + 1)
            self._tracks.send(track_messages(hops, seats), len(hops) * HOP_SECONDS)
        if self._audio:
            audio = np.zeros((samples, len(seats)), np.float32)
            for seat, source in enumerate(seats):
                if source and source.id in piece.ids:
                    audio[:, seat] = piece.audio[:, piece.ids.index(source.id)]
            self._audio.send(pcm.encode(self._limiter.process(audio), "s16le"), samples / self._rate)

    def close(self, whole: bool) -> None:
        self._deadline = time.monotonic() + FAREWELL_SECONDS
        for client in self._clients:
            client.spool.close(client.disconnect)

    def finished(self) -> bool:
        return time.monotonic() > self._deadline or all(client.spool.wait(0) for client in self._clients)
