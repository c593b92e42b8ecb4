"""Which files of a folder a run may replace."""

import hashlib
import re
import shutil
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rtbss.errors import InputError, OutputError, writing
from rtbss.rewriting import put_in_place
from rtbss.text import read_json

FORMAT = 1  # of an output folder
RUN = "run.json"
EDITS = ".edits"  # the history of `rtbss edit`, a subfolder for each step
_RESULT = re.compile(r"source\d+\.wav|residual\.wav|tracks\.jsonl|turns\.rttm|run\.json", re.IGNORECASE)
_EXCERPTS, _EXCERPT_BYTES = 64, 1 << 16
_CLOCK_SLACK = 2.0  # seconds: FAT rounds a file's time to this


def checksum(path: Path) -> str:
    """Of every byte. It is to notice an edit, not a forgery, so the quickest kind will do."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
        return f"{file.tell()}-{value:08x}"


def fingerprint(inputs: Sequence[Path]) -> str | None:
    """Tells recordings apart by excerpts of their bytes: recorders reuse names, and people move files.

    None if there is nothing that can be read twice, as with a pipe or a sound card.
    """
    files = [file for path in inputs for file in (sorted(path.glob("*.wav")) if path.is_dir() else [path])]
    if not files or not all(path.is_file() for path in files):
        return None
    digest = hashlib.sha256()
    for path in dict.fromkeys(files):
        with path.open("rb") as file:
            digest.update(str(size := path.stat().st_size).encode())
            for start in range(0, size, max(size // _EXCERPTS, _EXCERPT_BYTES)):
                file.seek(start)
                digest.update(file.read(_EXCERPT_BYTES))
    return digest.hexdigest()[:32]


class StagingFolder:
    """New files grow in a subfolder. `publish` puts them in place of the files that the last run.json lists.

    Unless told to `overwrite`, it replaces only what a run on the same `inputs` made, and nobody has changed since.
    It never replaces those, or the `protected` files.
    """

    def __init__(self, folder: Path, inputs: Sequence[Path], protected: Sequence[Path], overwrite: bool) -> None:
        self.folder, self._inputs, self._overwrite = folder, inputs, overwrite
        self._kept = [path for path in (*inputs, *protected) if path.exists()]
        self._unchanged: set[tuple[Path, int]] = set()  # with their times, so that each is read once
        with writing(folder):
            self.recording = fingerprint(inputs)
            if folder.exists() and not folder.is_dir():
                raise OutputError(f"{folder} is a file; the output must be a folder")
            self._made = [path for path in (folder, *folder.parents) if not path.exists()]
            self.replaceable()
            folder.mkdir(parents=True, exist_ok=True)
            self.current = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder))  # where the new files now are

    def replaceable(self, *names: str) -> list[Path]:
        """The files that the results, and `names`, will replace. Raises if one of them has to stay."""
        run = self._earlier_run()
        listed = {RUN, *run["files"]} if run else set()
        present = sorted(self.folder.iterdir()) if self.folder.exists() else []
        paths = [path for path in present if path.name in listed or path.name in names or _RESULT.fullmatch(path.name)]
        for path in paths:
            if path.exists() and any(path.samefile(other) for other in self._kept):
                raise OutputError(f"the input {path} would be overwritten; choose another output folder")
            if path.is_dir():
                raise OutputError(f"{path} is a folder, and is in the way; choose another output folder")
        if not self._overwrite and (reason := self._objection(run, paths, listed)):
            raise OutputError(f"{reason}; choose another folder, or give --overwrite")
        return paths

    def _objection(self, run: dict[str, Any], paths: list[Path], listed: set[str]) -> str | None:
        if strangers := [path for path in paths if path.name not in listed]:
            return f"{strangers[0]} is not from an earlier run here, and is in the way"
        if not run:
            return None
        if run.get("live"):
            return f"{self.folder} holds the results of a live run, which cannot be made again"
        if any((self.folder / EDITS).glob("*/")):
            return f"{self.folder} has been edited, and a new run would lose that"
        if changed := next((path for path in paths if path.name != RUN and self._changed(path, run)), None):
            return f"{changed} has been changed since rtbss wrote it"
        if "recording" in run:
            same = self.recording is not None and run["recording"] == self.recording
        else:  # rtbss 0.2.0 kept only the names
            same = run.get("inputs") == list(map(str, self._inputs)) and not any(map(self._is_newer, self._inputs))
        return None if same else f"{self.folder} holds the results of another recording"

    def _changed(self, path: Path, run: dict[str, Any]) -> bool:
        if not isinstance(checksums := run.get("checksums"), dict):  # rtbss 0.2.0 wrote run.json last
            return self._is_newer(path)
        if (seen := (path, path.stat().st_mtime_ns)) not in self._unchanged:
            if checksums.get(path.name) != checksum(path):
                return True
            self._unchanged.add(seen)
        return False

    def _is_newer(self, path: Path) -> bool:
        return path.stat().st_mtime > (self.folder / RUN).stat().st_mtime + _CLOCK_SLACK

    def _earlier_run(self) -> dict[str, Any]:
        with suppress(InputError, KeyError, TypeError):
            run = read_json(self.folder / RUN)
            if run["program"] == "rtbss" and all(isinstance(name, str) for name in run["files"]):
                return run
        return {}

    def publish(self) -> None:
        if self.current == self.folder:
            return
        new = {path.name for path in self.current.iterdir()}
        # run.json is replaced after the spare files go and before the new ones come, so it always lists all there are.
        for path in self.replaceable(*new):
            if path.name not in new:
                path.unlink()
        if self._overwrite and (self.folder / EDITS).is_dir():
            shutil.rmtree(self.folder / EDITS)
        for name in sorted(new, key=lambda name: name != RUN):
            put_in_place(self.current / name, self.folder / name)
        self.current.rmdir()
        self.current = self.folder

    def abandon(self) -> None:
        """Remove what is unpublished, and any folder made for it."""
        if self.current != self.folder:
            shutil.rmtree(self.current, ignore_errors=True)
            with suppress(OSError):
                for path in self._made:
                    path.rmdir()
