"""A recording: a folder with every raw channel, the settings, and what happened when. See docs/formats.md."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from rtbss import __version__
from rtbss.dsp.reader import Reader, end_to_end
from rtbss.errors import InputError, OutputError, writing
from rtbss.io.audio import open_audio
from rtbss.io.wav import HEADER_BYTES, WavFile
from rtbss.rewriting import PRIVATE_FILE, PRIVATE_FOLDER
from rtbss.settings import Settings
from rtbss.text import counted, read_json

FORMAT, VERSION = "rtbss-recording", 1
MANIFEST, EVENTS = "recording.json", "events.jsonl"
PART_BYTES = 2_000_000_000  # some editors stop at 2 GiB

Event = dict[str, Any]  # has a "type", and in a recording the "sample" before which it took effect


def _part_path(folder: Path, number: int) -> Path:
    return folder / f"audio-{number:04d}.wav"


def _part_length(channels: int) -> int:
    return (PART_BYTES - HEADER_BYTES) // (4 * channels)


def _created(path: Path) -> Path:
    path.touch(PRIVATE_FILE, exist_ok=False)
    return path


def is_recording(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def check_unused(folder: Path) -> None:
    """A recording goes only where nothing can be overwritten."""
    with writing(folder):
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise OutputError(f"{folder} already exists and is not an empty folder; record to a new one")


class RecordingWriter:
    """Whenever the process dies, the files are whole up to the last call. Only their owner may read them."""

    def __init__(self, folder: Path, rate: int, channels: int, facts: dict[str, Any]) -> None:
        check_unused(folder)
        self._folder, self._rate = folder, rate
        self._part_length = _part_length(channels)
        self.length = 0
        self._part: WavFile | None = None
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        manifest = {"format": FORMAT, "version": VERSION, "rtbss": __version__, "started": started}
        with writing(folder):
            self._made = not folder.exists()
            folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            with _created(folder / MANIFEST).open("w", encoding="utf-8", newline="\n") as file:
                print(json.dumps(manifest | {"rate": rate, "channels": channels} | facts, indent=1), file=file)
            self._events = _created(folder / EVENTS).open("a", encoding="utf-8", newline="\n")

    def write(self, blocks: list[np.ndarray], events: list[Event]) -> None:
        """Append blocks of (samples, channels). Events go first, so that no audio is kept without its own."""
        with writing(self._folder):
            self._events.writelines(json.dumps(event) + "\n" for event in events)
            self._events.flush()
            audio = np.concatenate(blocks) if blocks else np.empty(0)
            while len(audio):
                part, start = divmod(self.length, self._part_length)
                head, audio = np.split(audio, [self._part_length - start])
                if self._part is None or not start:
                    self._close_part()
                    self._part = WavFile(_created(_part_path(self._folder, part + 1)), self._rate)
                self._part.write_at(start, head)
                self.length += len(head)

    def _close_part(self) -> None:
        if self._part:
            self._part.close()

    def close(self) -> None:
        """A recording that got no audio is removed, so that it does not stand in the way of the next."""
        for close in self._close_part, self._events.close:
            with suppress(OSError):  # every write is flushed, so only one that has already raised can be pending
                close()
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
    count = max((int(path.stem[-4:]) for path in folder.glob("audio-[0-9][0-9][0-9][0-9].wav")), default=0)
    paths = [_part_path(folder, n + 1) for n in range(count)]
    if paths and _was_only_begun(paths[-1]):
        paths.pop()
    with ExitStack() as stack:
        parts = {path: stack.enter_context(open_audio(path)) for path in paths if path.exists()}
        if not parts:
            raise InputError(f"{folder} holds no audio")
        if len(paths) > 2 * len(parts):
            raise InputError(f"{folder} lacks most of its parts, such as {min(set(paths) - parts.keys()).name}")
        if len({(part.rate, part.channels) for part in parts.values()}) > 1:
            raise InputError(f"the parts of {folder} differ in rate or in channels")
        audio, events = _joined(paths, parts), _read_events(folder / EVENTS)
        audio = replace(audio, notes=(*audio.notes, *_losses(folder, events, audio)))
        yield Recording(audio, tuple(parts), settings, work_rate, events)


def _was_only_begun(path: Path) -> bool:
    """A part's header is written after its first samples."""
    with suppress(OSError), path.open("rb") as file:
        return not any(file.read(HEADER_BYTES))
    return False


def _joined(paths: list[Path], parts: dict[Path, Reader]) -> Reader:
    """A part that is missing or cut short is made up with silence, so that later events keep their places."""
    like, whole = next(iter(parts.values())), []
    for path in paths:
        part = parts.get(path)
        if part is None:
            length = _part_length(like.channels)
            note = f"{path} is missing: {length / like.rate:.2f} s are lost"
            part = replace(like, read=replace(like, length=0).padded, length=length, notes=(note,))
        elif part.notes and path != paths[-1]:
            part = replace(part, read=part.padded, length=max(part.length, _part_length(like.channels)))
        whole.append(part)
    return end_to_end(whole)


def _losses(folder: Path, events: list[Event], audio: Reader) -> Iterator[str]:
    dropouts = [event for event in events if event["type"] == "dropout" and type(event.get("frames")) is int]
    if dropouts:
        seconds, first = sum(event["frames"] for event in dropouts) / audio.rate, dropouts[0]["sample"] / audio.rate
        yield f"{folder} lost {seconds:.2f} s in {counted(len(dropouts), 'dropout')}, from {first:.2f} s on"
    # Events are written just before their audio, so a kill leaves them only a moment ahead.
    if events and (short := (events[-1]["sample"] - audio.length) / audio.rate) > 1 and not audio.notes:
        yield f"{folder} is cut short: at least {short:.2f} s are lost after {audio.length / audio.rate:.2f} s"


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
