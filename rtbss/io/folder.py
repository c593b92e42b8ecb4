"""The output folder that `separate`, `live` and `replay` write, piece by piece."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from rtbss import __version__
from rtbss.errors import writing
from rtbss.io.staging import FORMAT, RUN, StagingFolder
from rtbss.io.tracks import Turn, Turns, track_line
from rtbss.io.wav import write_at
from rtbss.results import Piece

LIVE_FLUSH_SECONDS, FLUSH_SECONDS = 0.5, 4.0
RESIDUAL, TRACKS, TURNS = "residual.wav", "tracks.jsonl", "turns.rttm"


class OutputFolder:
    """Use it in a `with`, or call `close`. It holds a few seconds of audio, and no open file.

    Earlier results stay until the new ones are whole, and a failed run leaves nothing. A `live` run cannot be
    repeated: so its files are in place and valid from the first half second on, and no later run replaces them.
    """

    def __init__(
        self, folder: Path, rate: int, run: Mapping[str, Any], *, inputs: Sequence[Path] = (), live: bool = False
    ) -> None:
        """`run` goes into run.json: method, settings, seed. `inputs` are never overwritten."""
        self.folder, self.rate, self.run = folder, rate, dict(run)
        self.length = 0  # samples written
        self.sources: dict[int, int] = {}  # id: its file's channels
        self._inputs, self._live = inputs, live
        self._flush_length = (LIVE_FLUSH_SECONDS if live else FLUSH_SECONDS) * rate
        self._claim = StagingFolder(folder, inputs)
        self._files = [RESIDUAL, TRACKS, TURNS]
        self._label = (inputs[0] if inputs else folder.resolve()).stem
        self._waiting: list[Piece] = []
        self._turns = Turns()
        self._over: list[Turn] = []
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self.close(whole=kind is None)

    def extra(self, name: str) -> Path:
        """Where to write one more result, such as a plot. The next run replaces it with the rest."""
        self._claim.replaceable(*([] if name in self._files else [name]))
        self._files.append(name)
        return self._claim.place / name

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with writing(self.folder):
            np.savez(self.extra(name), allow_pickle=False, **arrays)

    def write(self, piece: Piece) -> None:
        """Pieces come in order. Samples before 0 are dropped, and a gap becomes silence."""
        self._waiting.append(piece)
        if piece.start + len(piece.audio) - self.length >= self._flush_length:
            with writing(self.folder):
                self._flush()

    def finish_audio(self) -> tuple[Path, list[int]]:
        """Pad every source to the full length. Returns where the files now are, and the sources' ids."""
        self._flush()
        for name, channels in [(RESIDUAL, 1), *((f"source{id}.wav", n) for id, n in self.sources.items())]:
            write_at(self._claim.place / name, self.rate, self.length, np.empty((0, channels)))
        return self._claim.place, sorted(self.sources)

    def close(self, whole: bool = True) -> None:
        """Finish the files, and put them in place. If they are not `whole`, only those of a live run are kept."""
        if self._closed:
            return
        self._closed = True
        try:
            if whole or (self._live and (self.length or self._waiting)):
                with writing(self.folder):
                    self.finish_audio()
                    self._replace(TURNS, self._turns.rttm(self._all_turns(), self._label))
                    self._describe(complete=whole)
                    self._claim.publish()
        finally:
            self._claim.abandon()

    def _all_turns(self) -> list[Turn]:
        last = (turn._replace(stop=min(turn.stop, self.length / self.rate)) for turn in self._turns.unfinished())
        return sorted(turn for turn in (*self._over, *last) if turn.stop > turn.start)

    def _flush(self) -> None:
        pieces, self._waiting = self._waiting, []
        # Pieces that follow on with no gap and the same ids are written as one.
        before = np.cumsum([0] + [len(piece.audio) for piece in pieces])
        for _, run in groupby(zip(pieces, before, strict=False), lambda pair: (pair[0].ids, pair[0].start - pair[1])):
            self._write_audio([piece for piece, _ in run])
        snapshots = [snapshot for piece in pieces for snapshot in piece.snapshots]
        over = [turn for snapshot in snapshots for turn in self._turns.add(snapshot)]
        self._over += over
        for name, text in (TRACKS, "".join(map(track_line, snapshots))), (TURNS, self._turns.rttm(over, self._label)):
            with (self._claim.place / name).open("a", encoding="utf-8", newline="\n") as file:
                file.write(text)
        if self._live and self.length and self._claim.place != self.folder:
            self._describe(complete=False)
            self._claim.publish()

    def _write_audio(self, pieces: list[Piece]) -> None:
        start = max(pieces[0].start, 0)

        def joined(field: str) -> np.ndarray:
            parts = [getattr(piece, field) for piece in pieces]
            return (parts[0] if len(parts) == 1 else np.concatenate(parts))[start - pieces[0].start :]

        audio, residual = joined("audio"), joined("reference").copy()
        if not len(audio):
            return
        images = audio[:, :, None] if pieces[0].images is None else joined("images")
        for slot, id in enumerate(pieces[0].ids):
            if id and id not in self.sources:
                self.sources[id] = images.shape[2]
                self._files.append(f"source{id}.wav")
                self._describe(complete=False)
            if id:
                write_at(self._claim.place / f"source{id}.wav", self.rate, start, images[:, slot])
                residual -= audio[:, slot]
        write_at(self._claim.place / RESIDUAL, self.rate, start, residual[:, None])
        self.length = start + len(audio)

    def _describe(self, complete: bool) -> None:
        facts = {"program": "rtbss", "version": __version__, "format": FORMAT, "inputs": self._inputs} | self.run
        facts |= {"rate": self.rate, "live": self._live and self.length > 0, "complete": complete}
        facts |= {"samples": self.length if complete else None, "files": sorted(set(self._files))}
        self._replace(RUN, json.dumps(facts, indent=1, default=plain) + "\n")

    def _replace(self, name: str, text: str) -> None:
        draft = self._claim.place / f".{name}.new"
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(self._claim.place / name)


def plain(value: Any) -> Any:
    """For `json.dumps(default=)`: settings, arrays and paths as plain data."""
    if hasattr(value, "as_json"):
        return value.as_json()
    if dataclasses.is_dataclass(value):
        return vars(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
