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
        self.stdout_closed = False
        self._may_exit = True  # no file or device is open yet, so to stop is to exit
        self._incoming, self._outgoing = incoming, outgoing
        self._lock = threading.Lock()
        self._reports = BackgroundWriter(KEPT_REPORTS)
        self._audio = BackgroundWriter(AUDIO_SECONDS)
        threading.Thread(target=self._listen, daemon=True).start()

    def forbid_exit(self) -> None:
        """Files and devices are about to be opened. From now on the worker must end the session itself."""
        self._may_exit = False

    def wait_for_reader(self) -> None:
        """From now on, block instead of dropping audio that the parent is slow to take."""
        self._audio.close()
        self._audio = BackgroundWriter(1.0, blocking=True)

    def notify(self, level: Level, text: str) -> None:
        self._reports.put(0, self._send, "notice", Notice(level, text))

    def report(self, news: Status | Snapshot, *, last: bool = False) -> None:
        """The `last` one is never dropped."""
        self._reports.put(0 if last else 1, self._send, "status" if isinstance(news, Status) else "snapshot", news)

    def send_audio(self, kind: str, body: Any, seconds: float) -> bool:
        return self._audio.put(seconds, self._send, kind, body)

    def finish(self, error: Exception | None) -> None:
        """Deliver what waits, and then the message that ends the session."""
        for writer in (self._audio, self._reports):
            writer.close()
            writer.wait()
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
            elif body["type"] == "stdout_closed":
                self.stdout_closed = True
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
        if self._may_exit:  # compiling cannot be interrupted
            try:
                self._send("end", None)
            finally:
                os._exit(0)
