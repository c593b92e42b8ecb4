"""The output folder that `separate`, `live` and `replay` write, piece by piece."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np

from rtbss import __version__
from rtbss.errors import writing
from rtbss.io.staging import FORMAT, RUN, StagingFolder, checksum
from rtbss.io.tracks import TRACKS, TURNS, Turns, rewrite_tracks, track_line, write_rttm
from rtbss.io.wav import WavFile, write_sum
from rtbss.results import Piece, ReferenceMicrophones, Snapshot, final_ids
from rtbss.rewriting import replacing

LIVE_FLUSH_SECONDS, FLUSH_SECONDS = 0.5, 4.0
RESIDUAL = "residual.wav"
_MOST_OPEN = 64  # audio files; macOS allows a process 256


def source_file(id: int) -> str:
    return f"source{id}.wav"


class OutputFolder:
    """Use it in a `with`, or call `close`. It holds a few seconds of audio.

    Earlier results stay until the new ones are whole, and a failed run leaves nothing. A `live` run cannot be
    repeated: so its files are in place and valid from the first half second on, and no later run replaces them.
    Sources that turn out to be one keep their own files while the audio flows, and are added up at the end.
    """

    def __init__(
        self,
        folder: Path,
        rate: int,
        run: Mapping[str, Any],
        *,
        inputs: Sequence[Path] = (),
        protected: Sequence[Path] = (),
        live: bool = False,
        overwrite: bool = False,
    ) -> None:
        """`run` goes into run.json: method, settings, seed. `inputs` and `protected` files are never overwritten."""
        self.folder, self.rate, self.run = folder, rate, dict(run)
        self.length = 0  # samples written
        self.sources: dict[int, int] = {}  # id: its file's channels
        self._inputs, self._live = inputs, live
        self._flush_length = (LIVE_FLUSH_SECONDS if live else FLUSH_SECONDS) * rate
        self._staging = StagingFolder(folder, inputs, protected, overwrite)
        self._files = {RESIDUAL, TRACKS, TURNS}
        self._label = (inputs[0] if inputs else folder.resolve()).stem
        self._waiting: list[Piece] = []
        self._audio: dict[str, WavFile] = {}  # open, the least recently written first
        self._texts: dict[str, TextIO] = {}
        self._turns, self._microphones = Turns(), ReferenceMicrophones()
        self._finished = self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self.close(whole=kind is None)

    def extra(self, name: str) -> Path:
        """Where to write one more result, such as a plot. The next run replaces it with the rest."""
        self._staging.replaceable(*([] if name in self._files else [name]))
        self._files.add(name)
        return self._staging.current / name

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with writing(self.folder):
            np.savez(self.extra(name), allow_pickle=False, **arrays)

    def write(self, piece: Piece) -> None:
        """Pieces come in order. Samples before 0 are dropped, and a gap becomes silence."""
        self._waiting.append(piece.cut(0, max(piece.stop, 0)))
        if piece.stop - self.length >= self._flush_length:
            with writing(self.folder):
                self._flush()

    def finish_audio(self) -> tuple[Path, list[int]]:
        """After the last piece: pad the sources, and add up merged ones. Returns where the files are, and the ids."""
        if not self._finished:
            self._finished = True
            with writing(self.folder):
                self._flush()
                for name, channels in [(RESIDUAL, 1), *((source_file(id), n) for id, n in self.sources.items())]:
                    self._wav(name).write_at(self.length, np.empty((0, channels)))
                self._close_files()
                self._merge(final_ids(self._turns.merges))
        return self._staging.current, sorted(self.sources)

    def rename(self, names: Mapping[int, str]) -> None:
        """After the last piece: give these ids these names throughout."""
        if names:
            self.finish_audio()
            with writing(self.folder):
                self._rewrite_tracks({}, names)

    def close(self, whole: bool = True) -> None:
        """Finish the files, and put them in place. If they are not `whole`, only those of a live run are kept."""
        if self._closed:
            return
        self._closed = True
        try:
            if whole or (self._live and (self.length or self._waiting)):
                with writing(self.folder):
                    write_rttm(self.finish_audio()[0], self._label, self._turns, self.length / self.rate)
                    self._describe(complete=whole)
                    self._staging.publish()
        finally:
            self._close_files()
            self._staging.abandon()

    def _merge(self, final: dict[int, int]) -> None:
        """A retired file goes only once its sound is in the other, so a kill or a full disk loses none of it."""
        current = self._staging.current
        for into in sorted(set(final.values())):
            if retired := [id for id in self.sources if final.get(id) == into]:
                parts = [current / source_file(id) for id in (*retired, into) if id in self.sources]
                write_sum(parts, current / source_file(into))
                self._files.add(source_file(into))
                for id in retired:
                    (current / source_file(id)).unlink()
                    self._files.remove(source_file(id))
                    self.sources[into] = self.sources.pop(id)
        if final:
            self._turns.finish()  # which hands a retired id's name on
            self._rewrite_tracks(final, {id: name for id, name in self._turns.names.items() if id in final.values()})

    def _rewrite_tracks(self, ids: Mapping[int, int], names: Mapping[int, str]) -> None:
        def change(snapshot: Snapshot) -> Snapshot:
            snapshot = snapshot.renumbered(ids)
            sources = (dataclasses.replace(one, name=names.get(one.id, one.name)) for one in snapshot.sources)
            return dataclasses.replace(snapshot, sources=tuple(sources))

        rewrite_tracks(self._staging.current / TRACKS, change)
        self._turns.names.update(names)

    def _flush(self) -> None:
        pieces, self._waiting = self._waiting, []
        # Pieces that follow on with no gap and the same ids are written as one.
        before = np.cumsum([0] + [len(piece.audio) for piece in pieces])
        for _, run in groupby(zip(pieces, before, strict=False), lambda pair: (pair[0].ids, pair[0].start - pair[1])):
            self._write_audio([piece for piece, _ in run])
        snapshots = [snapshot for piece in pieces for snapshot in piece.snapshots]
        over = [turn for snapshot in snapshots for turn in self._turns.add(snapshot)]
        for snapshot in snapshots:
            self._microphones.add(snapshot)
        self._append(TRACKS, "".join(map(track_line, snapshots)))
        self._append(TURNS, self._turns.rttm(over, self._label))
        if self._live and self.length and self._staging.current != self.folder:
            self._describe(complete=False)
            self._close_files()  # Windows moves no open file
            self._staging.publish()

    def _write_audio(self, pieces: list[Piece]) -> None:
        def joined(field: str) -> np.ndarray:
            parts = [getattr(piece, field) for piece in pieces]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        start, audio, residual = pieces[0].start, joined("audio"), joined("reference").copy()
        if not len(audio):
            return
        images = audio[:, :, None] if pieces[0].images is None else joined("images")
        for slot, id in enumerate(pieces[0].ids):
            if id and id not in self.sources:
                self.sources[id] = images.shape[2]
                self._files.add(source_file(id))
                self._describe(complete=False)
            if id:
                self._wav(source_file(id)).write_at(start, images[:, slot])
                residual -= audio[:, slot]
        self._wav(RESIDUAL).write_at(start, residual[:, None])
        self.length = start + len(audio)

    def _wav(self, name: str) -> WavFile:
        is_open = name in self._audio
        self._audio[name] = self._audio.pop(name) if is_open else WavFile(self._staging.current / name, self.rate)
        if len(self._audio) > _MOST_OPEN:
            self._audio.pop(next(iter(self._audio))).close()
        return self._audio[name]

    def _append(self, name: str, text: str) -> None:
        if name not in self._texts:
            self._texts[name] = (self._staging.current / name).open("a", encoding="utf-8", newline="\n")
        self._texts[name].write(text)
        self._texts[name].flush()

    def _close_files(self) -> None:
        files: list[WavFile | TextIO] = [*self._audio.values(), *self._texts.values()]
        for file in files:
            with suppress(OSError):  # every write is flushed, so only one that has already raised can be pending
                file.close()
        self._audio, self._texts = {}, {}

    def _describe(self, complete: bool) -> None:
        current, usual = self._staging.current, self._microphones.usual()
        facts = {"program": "rtbss", "version": __version__, "format": FORMAT, "inputs": self._inputs} | self.run
        facts |= {"recording": self._staging.recording, "rate": self.rate, "live": self._live and self.length > 0}
        facts |= {"complete": complete, "samples": self.length if complete else None, "files": sorted(self._files)}
        facts["microphones"] = {source_file(id): usual[id] for id in sorted(self.sources) if id in usual}
        if complete and not self._live:
            facts["checksums"] = {name: checksum(current / name) for name in sorted(self._files)}
        with replacing(current / RUN) as draft:
            draft.write_text(json.dumps(facts, indent=1, default=plain) + "\n", encoding="utf-8", newline="\n")


def plain(value: Any) -> Any:
    """For `json.dumps(default=)`: settings, arrays and paths as plain data."""
    if hasattr(value, "as_json"):
        return value.as_json()
    if dataclasses.is_dataclass(value):
        return vars(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
