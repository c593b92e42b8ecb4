"""The parent's side of the engine's process: starting it, its messages, its watchdog and its end."""

import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from rtbss import errors
from rtbss.live.devices.virtual_microphones import clear_leftovers
from rtbss.live.outputs.background_writer import BackgroundWriter
from rtbss.live.plan import PIPE, Plan
from rtbss.live.status import Notice, Status, Update
from rtbss.live.worker import wire
from rtbss.results import Piece, Snapshot

WATCHDOG_SECONDS = 15.0
STARTING_SECONDS = 600.0  # the watchdog's patience while kernels compile, which a small computer does slowly
KEPT_SNAPSHOTS = 256
_TICK_SECONDS = 0.25
STUCK_SECONDS = 2.0  # after `stop`, how long a reader of PCM may hold up the end
_PIPE_BYTES = 1 << 14  # small, since commands queue behind raw PCM
# The engine's matrices are tiny, and idle BLAS threads would spin on the cores that the audio needs.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_LAUNCH = "import sys; sys.path[:] = sys.argv[1:]; from rtbss.live.worker.main import main; main()"


class EngineProcess:
    """Starts at once. Nothing here waits for the engine but `pieces`, `wait` and `close`.

    The engine never waits for this side either, and ends by itself if this process dies. `pcm_in` and `pcm_out` are
    the file descriptors for raw PCM.
    """

    def __init__(self, plan: Plan, *, pcm_in: int = 0, pcm_out: int = 1) -> None:
        self.plan = plan
        self.status = Status()
        self.error: errors.RtbssError | None = None  # what ended the session
        self._pcm_out: int | None = pcm_out
        self._snapshots: deque[Snapshot] = deque(maxlen=KEPT_SNAPSHOTS)
        self._notices: deque[Notice] = deque(maxlen=1000)
        self._pieces: queue.Queue[tuple[Piece, int, int]] = queue.Queue(maxsize=8)
        self._ended, self._closing, self._stopping = threading.Event(), threading.Event(), threading.Event()
        self._silence: float | None = 0.0  # seconds for which a message has been awaited; None while one is handled
        described = wire.encode("plan", plan.as_json())
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - ALSA chatters on stderr; `_follow` closes it
        self._process = subprocess.Popen(
            [sys.executable, "-c", _LAUNCH, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | _ONE_THREAD,
        )
        self.pid = self._process.pid
        self._outbox = BackgroundWriter(_PIPE_BYTES, blocking=True)
        self._pcm = BackgroundWriter(_PIPE_BYTES, blocking=True)
        self._outbox.put(0, wire.send, self._process.stdin, described)
        threading.Thread(target=self._follow, daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()
        if plan.file is None and plan.device == PIPE:
            threading.Thread(target=self._relay, args=(pcm_in,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def poll(self) -> Update:
        """The latest status, and the snapshots and notices that have come since the last poll."""
        status = self.status  # first: once it says "ended", nothing more arrives
        snapshots = tuple(self._snapshots.popleft() for _ in range(len(self._snapshots)))
        notices = tuple(self._notices.popleft() for _ in range(len(self._notices)))
        return Update(status, snapshots, notices, str(self.error) if self.error and status.state == "ended" else None)

    def pieces(self) -> Iterator[tuple[Piece, int, int] | None]:
        """With `Plan.pieces`: each piece, the samples missed just before it, and the rate. None while none comes."""
        while not (self._ended.is_set() and self._pieces.empty()):
            item = None
            with suppress(queue.Empty):
                item = self._pieces.get(timeout=0.05)
            yield item

    def stop(self) -> None:
        """Ask the engine to finish its files and end."""
        self._stopping.set()
        self._command("stop")

    def cancel(self) -> None:
        """Stop, and discard the output folder's new files if the input is a file."""
        self._command("cancel")
        self.stop()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for the process to be gone, and say whether it is."""
        return self._ended.wait(seconds)

    def close(self) -> None:
        """Stop, and wait until the files are whole and the process is gone."""
        if sys.is_finalizing():  # this side's threads have stopped; the engine ends when its pipe closes
            return
        self._closing.set()
        self.stop()
        self.wait()

    def _command(self, kind: str, **arguments: Any) -> None:
        self._send("command", {"type": kind} | arguments)

    def _send(self, kind: str, body: Any, weight: int = 0) -> bool:
        """Encoded here, so that a wrong argument is raised to the caller and does not stop the outbox."""
        return self._outbox.put(weight, wire.send, self._process.stdin, wire.encode(kind, body))

    def _relay(self, descriptor: int) -> None:
        with suppress(OSError):
            while (data := os.read(descriptor, _PIPE_BYTES)) and self._send("pcm", data, len(data)):
                pass
        self._send("pcm", b"")

    def _follow(self) -> None:
        """Take messages until the process ends, then tidy up after it."""
        assert self._process.stdin is not None and self._process.stdout is not None
        finished = False
        with self._process.stdout as pipe:
            while message := wire.receive(pipe):
                self._silence = None
                finished |= message[0] == "end"
                self._take(*message)
                self._silence = 0.0
        code = self._process.wait()
        self._silence = None
        self._pcm.close()
        while not (self._pcm.wait(_TICK_SECONDS) or self._pcm.error):
            pass
        self._outbox.close(self._process.stdin.close)
        with self._log as log:
            log.seek(max(log.seek(0, os.SEEK_END) - 4096, 0))
            last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if not finished:
            cause = f"by signal {-code}" if code < 0 else f"with {last_words or f'status {code}'}"
            self.error = self.error or errors.RtbssError(f"the engine was ended {cause}")
            with suppress(errors.DeviceError):
                if self.plan.is_heard or self.status.controls.focus_microphone:
                    clear_leftovers()
        self.status = replace(self.status, state="ended")
        self._ended.set()

    def _take(self, kind: str, body: Any) -> None:
        if kind == "status":
            self.status = body
        elif kind == "snapshot":
            self._snapshots.append(body)
        elif kind == "notice":
            self._notices.append(body)
        elif kind == "pcm":
            self._pcm.put(len(body), self._write_pcm, body)
        elif kind == "piece":
            while not self._closing.is_set():
                with suppress(queue.Full):
                    return self._pieces.put(body, timeout=0.05)
        elif kind == "end" and body:
            self.error = getattr(errors, body[0], errors.RtbssError)(body[1])

    def _write_pcm(self, data: bytes) -> None:
        try:
            while data and self._pcm_out is not None:
                data = data[os.write(self._pcm_out, data) :]
        except OSError as error:
            self._pcm_out = None
            if not isinstance(error, BrokenPipeError):  # a reader that has had enough is no fault
                self._notices.append(Notice("error", f"cannot write to standard output: {error.strerror}"))
            self._command("stdout_closed")

    def _watch(self) -> None:
        """End an engine that has stopped reporting. Ticks are counted, so that a computer's sleep is not."""
        stuck = 0.0
        while not self._ended.is_set():
            time.sleep(_TICK_SECONDS)
            stuck += _TICK_SECONDS * self._stopping.is_set()
            if (silence := self._silence) is None:
                if stuck > STUCK_SECONDS:
                    self._pcm.abandon()
                continue
            self._silence = silence + _TICK_SECONDS
            patience = STARTING_SECONDS if self.status.state in ("starting", "compiling") else WATCHDOG_SECONDS
            if silence > patience:
                self.error = errors.RtbssError(f"the engine did not respond for {patience:g} s, and was ended")
                self._process.kill()
