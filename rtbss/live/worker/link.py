"""The engine process's end of the pipes to its parent."""

import os
import queue
import threading
import time
from collections import deque
from typing import IO, Any

from rtbss.io.recording import Event
from rtbss.live.outputs.background_writer import BackgroundWriter
from rtbss.live.status import Level, Notice, Status
from rtbss.live.worker import wire
from rtbss.results import Snapshot

AUDIO_SECONDS = 30.0  # kept for a parent that has stopped reading
KEPT_REPORTS = 200
ORPHAN_SECONDS = 10.0  # the time allowed for closing files once the parent has gone


class Link:
    """Reports are dropped when the parent lags. Notices never are."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.commands: deque[Event] = deque()
        self.pcm: queue.Queue[bytes] = queue.Queue(maxsize=1)
        self.stopping = threading.Event()
        self.cancelled = False
        self.holds_nothing = True  # no file or device is open yet, so to stop is to exit
        self.last_status: Status | None = None
        self._incoming, self._outgoing = incoming, outgoing
        self._lock = threading.Lock()
        self._reports = BackgroundWriter(KEPT_REPORTS)
        self._audio = BackgroundWriter(AUDIO_SECONDS)
        threading.Thread(target=self._listen, daemon=True).start()

    def wait_for_reader(self) -> None:
        """From now on, block instead of dropping audio that the parent is slow to take."""
        self._audio = BackgroundWriter(1.0, patient=True)

    def tell(self, level: Level, text: str) -> None:
        self._reports.put(0, self._send, "notice", Notice(level, text))

    def report(self, news: Status | Snapshot) -> None:
        self._reports.put(1, self._send, "status" if isinstance(news, Status) else "snapshot", news)

    def send_audio(self, kind: str, body: Any, seconds: float) -> bool:
        return self._audio.put(seconds, self._send, kind, body)

    def finish(self, error: Exception | None) -> None:
        """Deliver what waits, and then the last word."""
        for spool in (self._audio, self._reports):
            spool.close()
            spool.wait()
        if self.last_status:
            self._send("status", self.last_status)
        self._send("end", error and (type(error).__name__, str(error)))

    def _send(self, kind: str, body: Any) -> None:
        with self._lock:
            wire.send(self._outgoing, wire.encode(kind, body))

    def _listen(self) -> None:
        while message := wire.receive(self._incoming):
            kind, body = message
            if kind == "pcm":
                self._queue_pcm(body)
            elif body["type"] == "stop":
                self._stop()
            elif body["type"] == "cancel":
                self.cancelled = True
            else:
                self.commands.append(body)
        self._stop()
        time.sleep(ORPHAN_SECONDS)
        os._exit(1)

    def _queue_pcm(self, chunk: bytes) -> None:
        while not self.stopping.is_set():
            try:
                return self.pcm.put(chunk, timeout=0.1)
            except queue.Full:
                continue

    def _stop(self) -> None:
        self.stopping.set()
        if self.holds_nothing:  # compiling cannot be interrupted
            try:
                self._send("end", None)
            finally:
                os._exit(0)
