"""Errors whose message is one line that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class RtbssError(Exception):
    """Base of every error that rtbss raises on purpose."""


class InputError(RtbssError, ValueError):
    """The audio, a file or a setting cannot be used."""


class DeviceError(RtbssError):
    """A sound card or the sound server is missing or has failed."""


class OutputError(RtbssError):
    """A result cannot be written."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into one that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write to {path}: {error.strerror or error}") from None
