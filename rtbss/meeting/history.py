"""Changes to a folder that happen whole or not at all, and can be taken back.

A change is prepared in `.edits/draft`, while the folder is as it was. The draft is renamed `open`, its files are put in
place, and it is renamed to the next number. All that it displaced stays in it. Undoing renames it `open` again, so one
roll-back serves for undo, for an error, and for whoever finds what a killed process left.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rtbss.errors import InputError, OutputError, writing
from rtbss.io.staging import EDITS
from rtbss.text import read_json

_PLAN = "change.json"
_WAIT_SECONDS = 5.0
_COPY_BYTES = 1 << 22


class Change:
    """What is to be done to the folder's files."""

    def __init__(self, folder: Path, step: Path) -> None:
        self._folder, self._step = folder, step
        self.existed: dict[str, bool] = {}  # of each file that is replaced, made or removed
        self.patches: list[tuple[str, int]] = []  # a file, and the byte from which it is overwritten
        for part in ("new", "old"):
            (step / part).mkdir(parents=True)

    def replace(self, name: str) -> Path:
        """Where to write the file's new content. If nothing is written there, the file is removed."""
        self.existed[name] = (self._folder / name).exists()
        return self._step / "new" / name

    def latest(self, name: str) -> Path:
        """Where the file is as this change leaves it."""
        return self._step / "new" / name if name in self.existed else self._folder / name

    def write_text(self, name: str, text: str) -> None:
        path, data = self._folder / name, text.encode(errors="replace")
        if not path.exists() or path.read_bytes() != data:
            self.replace(name).write_bytes(data)

    def patch(self, name: str, offset: int, blocks: Iterator[bytes]) -> None:
        """Overwrite part of a file, so that the cost does not depend on the file's length."""
        key = f"{name}@{offset}"
        self.patches.append((name, offset))
        with (
            (self._folder / name).open("r+b") as file,
            (self._step / "new" / key).open("wb") as new,
            (self._step / "old" / key).open("wb") as old,
        ):
            file.seek(offset)
            for block in blocks:
                new.write(block)
                old.write(file.read(len(block)))


class History:
    """Get it from `locked`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._home = folder, folder / EDITS
        self._draft, self._open = self._home / "draft", self._home / "open"

    @contextmanager
    def change(self, facts: dict[str, Any] | None) -> Iterator[Change]:
        """Make the change when the block ends. `facts` are kept with it; with None it leaves no step to undo."""
        try:
            change = Change(self._folder, self._draft)
            yield change
            if change.existed or change.patches:
                plan = {"existed": change.existed, "patches": change.patches} | (facts or {})
                (self._draft / _PLAN).write_text(json.dumps(plan), encoding="utf-8")
                for path in self._draft.rglob("*"):
                    _to_disk(path)
                self._draft.rename(self._open)
                self._apply(change)
                number = max(_numbers(self._folder), default=0) + 1
                self._open.rename(self._draft if facts is None else self._home / str(number))
        finally:
            self.recover()

    def undo(self, spare: tuple[str, ...] = ()) -> None:
        """Take back the last step, but for the files in `spare`."""
        step = self._home / str(max(_numbers(self._folder)))
        if spare:
            plan = _read_plan(step)
            plan["existed"] = {name: was for name, was in plan["existed"].items() if name not in spare}
            (step / "draft.json").write_text(json.dumps(plan), encoding="utf-8")
            (step / "draft.json").replace(step / _PLAN)
        try:
            step.rename(self._open)
        finally:
            self.recover()

    def recover(self) -> None:
        """Roll back an open change. This can itself be cut short and repeated."""
        shutil.rmtree(self._draft, ignore_errors=True)
        if not self._open.exists():
            return
        plan = _read_plan(self._open)
        for name, offset in plan["patches"]:
            _overwrite(self._folder / name, offset, self._open / "old" / f"{name}@{offset}")
        for name, existed in plan["existed"].items():
            if not existed:
                (self._folder / name).unlink(missing_ok=True)
            elif (self._open / "old" / name).exists():
                (self._open / "old" / name).replace(self._folder / name)
        self._open.rename(self._draft)
        shutil.rmtree(self._draft, ignore_errors=True)

    def _apply(self, change: Change) -> None:
        for name, offset in change.patches:
            _overwrite(self._folder / name, offset, self._open / "new" / f"{name}@{offset}")
            (self._open / "new" / f"{name}@{offset}").unlink()
        for name, existed in change.existed.items():
            path, old, new = self._folder / name, self._open / "old" / name, self._open / "new" / name
            if existed and new.exists():
                shutil.copymode(path, new)
            if existed:
                path.replace(old)
            if new.exists():
                new.replace(path)


@contextmanager
def locked(folder: Path) -> Iterator[History]:
    """The folder's history, with other editors kept out and any half-made change rolled back."""
    home = folder / EDITS
    with writing(folder):
        home.mkdir(exist_ok=True)
        try:
            lock = FileLock(home / "lock").acquire(_WAIT_SECONDS)
        except Timeout:
            raise OutputError(f"another program is editing {folder}; try again when it has finished") from None
        try:
            with lock:
                history = History(folder)
                history.recover()
                yield history
        finally:
            with suppress(OSError):
                if {path.name for path in home.iterdir()} <= {"lock"}:
                    (home / "lock").unlink(missing_ok=True)
                    home.rmdir()


def is_open(folder: Path) -> bool:
    return (folder / EDITS / "open").exists()


def settle(folder: Path) -> None:
    """Before reading: wait for a change that is being put in place, or roll back one that was killed."""
    if is_open(folder):
        with locked(folder):
            pass


def steps(folder: Path) -> Iterator[dict[str, Any]]:
    """The facts of each change, from the one that undo would take back to the first."""
    return (_read_plan(folder / EDITS / str(number)) for number in sorted(_numbers(folder), reverse=True))


def _numbers(folder: Path) -> list[int]:
    return [int(path.name) for path in (folder / EDITS).glob("*") if path.name.isdecimal()]


def _read_plan(step: Path) -> dict[str, Any]:
    plan = read_json(step / _PLAN)
    try:
        # A folder may come from someone else, and its history must not reach outside it.
        names = [*plan["existed"].keys(), *(name for name, _ in plan["patches"])]
        if all(Path(name).name == name != ".." for name in names):
            return plan
    except KeyError, TypeError, ValueError, AttributeError:
        pass
    raise InputError(f"{step} is damaged; delete {step.parent} to go on without the means to undo")


def _overwrite(path: Path, offset: int, content: Path) -> None:
    if path.is_symlink():
        raise OutputError(f"{path} has become a link to another file; put the file itself back")
    with path.open("r+b") as file, content.open("rb") as source:
        file.seek(offset)
        shutil.copyfileobj(source, file, _COPY_BYTES)
    _to_disk(path)


def _to_disk(path: Path) -> None:
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
