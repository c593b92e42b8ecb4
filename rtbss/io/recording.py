"""A recording: a folder with every raw channel, the settings, and what happened when. See docs/formats.md."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from rtbss import __version__
from rtbss.dsp.reader import Reader
from rtbss.errors import InputError, OutputError, writing
from rtbss.io.audio import open_audio
from rtbss.io.wav import HEADER_BYTES, write_at
from rtbss.settings import Settings
from rtbss.text import read_json

FORMAT, VERSION = "rtbss-recording", 1
MANIFEST, EVENTS = "recording.json", "events.jsonl"
PART_BYTES = 2_000_000_000  # some editors stop at 2 GiB

Event = dict[str, Any]  # has a "type", and in a recording the "sample" before which it took effect


def _part_path(folder: Path, number: int) -> Path:
    return folder / f"audio-{number:04d}.wav"


def is_recording(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def check_unused(folder: Path) -> None:
    """A recording goes only where nothing can be overwritten."""
    with writing(folder):
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise OutputError(f"{folder} already exists and is not an empty folder; record to a new one")


class RecordingWriter:
    """It keeps no file open, and whenever the process dies the files are whole up to the last call."""

    def __init__(self, folder: Path, rate: int, channels: int, facts: dict[str, Any]) -> None:
        check_unused(folder)
        self._folder, self._rate = folder, rate
        self._part_length = (PART_BYTES - HEADER_BYTES) // (4 * channels)
        self.length = 0
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        manifest = {"format": FORMAT, "version": VERSION, "rtbss": __version__, "started": started}
        with writing(folder):
            self._made = not folder.exists()
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / MANIFEST).open("x", encoding="utf-8", newline="\n") as file:
                print(json.dumps(manifest | {"rate": rate, "channels": channels} | facts, indent=1), file=file)
        self.write([], [])

    def write(self, blocks: list[np.ndarray], events: list[Event]) -> None:
        """Append blocks of (samples, channels). Events go first, so that no audio is kept without its own."""
        with writing(self._folder):
            with (self._folder / EVENTS).open("a", encoding="utf-8", newline="\n") as file:
                file.writelines(json.dumps(event) + "\n" for event in events)
            audio = np.concatenate(blocks) if blocks else np.empty(0)
            while len(audio):
                part, start = divmod(self.length, self._part_length)
                head, audio = np.split(audio, [self._part_length - start])
                write_at(_part_path(self._folder, part + 1), self._rate, start, head)
                self.length += len(head)

    def close(self) -> None:
        """A recording that got no audio is removed, so that it does not stand in the way of the next."""
        if not _part_path(self._folder, 1).exists():
            with suppress(OSError):
                (self._folder / EVENTS).unlink()
                (self._folder / MANIFEST).unlink()
                if self._made:
                    self._folder.rmdir()


@dataclass(frozen=True)
class Recording:
    audio: Reader  # the parts as one
    parts: tuple[Path, ...]
    settings: dict[str, Any]  # keywords of `rtbss.Separator`
    work_rate: int | None  # the engine's, if it was not the card's
    events: list[Event]  # in order


@contextmanager
def open_recording(folder: Path) -> Iterator[Recording]:
    if not is_recording(folder):
        raise InputError(f"{folder} is a folder, but not a recording: it has no {MANIFEST}; name its audio files")
    manifest = read_json(folder / MANIFEST)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{folder / MANIFEST} does not describe an rtbss recording")
    if manifest.get("version") != VERSION:
        raise InputError(f"{folder} has format version {manifest.get('version')}; upgrade rtbss to read it")
    settings, work_rate = manifest.get("settings", {}), manifest.get("work_rate")
    try:
        Settings(**settings)
        work_rate = None if work_rate is None else int(work_rate)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{folder / MANIFEST} has settings that cannot be used: {error}") from None
    paths = [_part_path(folder, n + 1) for n in range(len(list(folder.glob("audio-[0-9][0-9][0-9][0-9].wav"))))]
    if paths and _was_only_begun(paths[-1]):
        paths.pop()
    if not paths:
        raise InputError(f"{folder} holds no audio")
    with ExitStack() as stack:
        parts = [stack.enter_context(open_audio(path)) for path in paths]
        if len({(part.rate, part.channels) for part in parts}) > 1:
            raise InputError(f"the parts of {folder} differ in rate or in channels")
        yield Recording(_joined(parts), tuple(paths), settings, work_rate, _read_events(folder / EVENTS))


def _was_only_begun(path: Path) -> bool:
    """A part's header is written after its first samples."""
    with suppress(OSError), path.open("rb") as file:
        return not any(file.read(HEADER_BYTES))
    return False


def _joined(parts: list[Reader]) -> Reader:
    *starts, length = accumulate((part.length for part in parts), initial=0)

    def read(start: int, stop: int) -> np.ndarray:
        spans = (
            (part, max(start - at, 0), min(stop - at, part.length)) for part, at in zip(parts, starts, strict=True)
        )
        return np.concatenate([part.read(first, last) for part, first, last in spans if first <= last])

    return Reader(read, parts[0].rate, parts[0].channels, length)


def _read_events(path: Path) -> list[Event]:
    """A last line that was cut short is left out."""
    data = path.read_bytes() if path.exists() else b""
    lines = data.decode(json.detect_encoding(data), errors="replace").split("\n")
    events = []
    for number, line in enumerate(lines, 1):
        event = None
        with suppress(ValueError, RecursionError):
            event = json.loads(line)
        if isinstance(event, dict) and type(event.get("sample")) is int and isinstance(event.get("type"), str):
            events.append(event)
        elif line.strip() and number < len(lines):
            raise InputError(f"line {number} of {path} is not an event")
    return sorted(events, key=lambda event: event["sample"])
