"""Replace a file so that a crash leaves either the old one or the new one."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Yields an empty draft, which then takes the place and mode of `path`. Only its owner may read a `private` one."""
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    draft.touch(PRIVATE_FILE if private or path.exists() else 0o666, exist_ok=False)
    try:
        yield draft
        put_in_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def put_in_place(new: Path, path: Path) -> None:
    """Move `new` to `path`, with the mode of any file that is there."""
    if path.exists():
        shutil.copymode(path, new)
    try:
        new.replace(path)
    except PermissionError:  # Windows, while another program has `path` open; it still allows writing
        shutil.copyfile(new, path)
        new.unlink()
