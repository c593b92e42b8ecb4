"""Which files of a folder a run may replace."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rtbss.errors import InputError, OutputError, writing
from rtbss.text import read_json

FORMAT = 1  # of an output folder
RUN = "run.json"
_RESULT = re.compile(r"source\d+\.wav|residual\.wav|tracks\.jsonl|turns\.rttm|run\.json", re.IGNORECASE)


class StagingFolder:
    """New files grow in a subfolder. `publish` puts them in place of the files that the last run.json lists."""

    def __init__(self, folder: Path, inputs: Sequence[Path]) -> None:
        self.folder, self._inputs = folder, [path for path in inputs if path.exists()]
        with writing(folder):
            if folder.exists() and not folder.is_dir():
                raise OutputError(f"{folder} is a file; the output must be a folder")
            self._made = [path for path in (folder, *folder.parents) if not path.exists()]
            self.replaceable()
            folder.mkdir(parents=True, exist_ok=True)
            self.place = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder))  # where the new files now are

    def replaceable(self, *names: str) -> list[Path]:
        """The earlier run's files. Raises if anything else stands in the way of a result, or of `names`."""
        present = sorted(self.folder.iterdir()) if self.folder.exists() else []
        listed = self._earlier_files()
        for path in present:
            if path.name not in listed and (_RESULT.fullmatch(path.name) or path.name in names):
                raise OutputError(f"{path} is not from an earlier run here, and is in the way; choose another folder")
            if path.name in listed and path.exists() and any(path.samefile(other) for other in self._inputs):
                raise OutputError(f"the input {path} would be overwritten; choose another output folder")
        return [path for path in present if path.name in listed]

    def _earlier_files(self) -> set[str]:
        try:
            run = read_json(self.folder / RUN)
            listed = {RUN, *run["files"]} if run["program"] == "rtbss" else set()
        except (InputError, KeyError, TypeError):
            return set()
        if run.get("live"):
            raise OutputError(
                f"{self.folder} holds the results of a live run, which cannot be made again; choose another"
            )
        return listed

    def publish(self) -> None:
        if self.place == self.folder:
            return
        new = list(self.place.iterdir())
        # run.json is replaced after the old files go and before the new ones come, so it always lists all there are.
        for path in self.replaceable(*(path.name for path in new)):
            if path.name != RUN:
                path.unlink()
        for path in sorted(new, key=lambda path: path.name != RUN):
            path.replace(self.folder / path.name)
        self.place.rmdir()
        self.place = self.folder

    def abandon(self) -> None:
        """Remove what is unpublished, and any folder made for it."""
        if self.place != self.folder:
            shutil.rmtree(self.place, ignore_errors=True)
            with suppress(OSError):
                for path in self._made:
                    path.rmdir()
