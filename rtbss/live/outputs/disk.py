"""The output folder and the recording, each written by a thread of its own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rtbss.io.folder import OutputFolder
from rtbss.io.recording import Event, RecordingWriter
from rtbss.lead_in import LeadIns
from rtbss.live.outputs.background_writer import BackgroundWriter
from rtbss.live.outputs.sink import Sink
from rtbss.live.status import Controls, Notify
from rtbss.results import Piece

BATCH_SECONDS = 0.25
BACKLOG_BYTES = 128 << 20  # kept in memory for a disk that stalls
BLOCKING_BYTES = 4 << 20


class DiskWriter:
    """When the disk is full or too slow it says so once and writes no more, so what is there has no hole."""

    def __init__(self, what: str, blocking: bool, notify: Notify) -> None:
        self.dead = False
        self._what, self._notify = what, notify
        self._writer = BackgroundWriter(BLOCKING_BYTES if blocking else BACKLOG_BYTES, blocking=blocking)

    @property
    def failed(self) -> bool:
        """As `dead`, but known at once."""
        return self.dead or self._writer.error is not None

    def put(self, size: int, function: Callable[..., Any], *arguments: Any) -> None:
        if not self.dead and not self._writer.put(size, function, *arguments):
            self._give_up()

    def close(self, last: Callable[[], Any]) -> None:
        self._writer.close(last)

    def finished(self) -> bool:
        done = self._writer.wait(0)
        if self._writer.error and not self.dead:
            self._give_up()
        return done

    def _give_up(self) -> None:
        self.dead = True
        self._notify("error", f"{self._what} has stopped: {self._writer.error or 'the disk is too slow'}")


class FolderSink(Sink):
    def __init__(self, folder: OutputFolder, blocking: bool, notify: Notify) -> None:
        self._folder = folder
        self._writer = DiskWriter(f"the output to {folder.folder}", blocking, notify)
        self._lead_ins = LeadIns(folder.rate)
        self._batch: list[Piece] = []
        self._samples = 0

    def write(self, piece: Piece, arrived: float, controls: Controls) -> None:
        self._batch += self._lead_ins.feed(piece)
        self._samples += len(piece.audio)
        if self._samples >= BATCH_SECONDS * self._folder.rate:
            self.flush()

    def flush(self) -> None:
        batch, self._batch, self._samples = self._batch, [], 0
        if batch:
            size = sum(piece.audio.nbytes + (0 if piece.images is None else piece.images.nbytes) for piece in batch)
            self._writer.put(size, self._write, batch)
            self.dead = self._writer.dead

    def close(self, complete: bool) -> None:
        self._batch += self._lead_ins.finish()
        self.flush()
        self._writer.close(lambda: self._folder.close(complete and not self._writer.failed))

    def finished(self) -> bool:
        return self._writer.finished()

    def _write(self, batch: list[Piece]) -> None:
        for piece in batch:
            self._folder.write(piece)


class Recorder:
    """Keeps the raw input, and each event at the sample before which it took effect."""

    def __init__(self, folder: Path, rate: int, channels: int, facts: dict[str, Any], blocking: bool, notify: Notify):
        self.folder, self._rate = folder, rate
        self._recording = RecordingWriter(folder, rate, channels, facts)
        self.writer = DiskWriter(f"the recording in {folder}", blocking, notify)
        self._blocks: list[np.ndarray] = []
        self._events: list[Event] = []
        self._length = self._flushed = 0

    @property
    def seconds(self) -> float:
        """How much is on the disk."""
        return self._recording.length / self._rate

    def write(self, block: np.ndarray) -> None:
        self._blocks.append(block)
        self._length += len(block)
        if self._length - self._flushed >= BATCH_SECONDS * self._rate:
            self.flush()

    def note(self, event: Event) -> None:
        self._events.append(event | {"sample": self._length})

    def flush(self) -> None:
        if self._blocks or self._events:
            size = sum(block.nbytes for block in self._blocks)
            self.writer.put(size, self._recording.write, self._blocks, self._events)
            self._blocks, self._events, self._flushed = [], [], self._length

    def close(self) -> None:
        self.flush()
        self.writer.close(self._recording.close)
