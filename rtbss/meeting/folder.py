"""An output folder, read for review."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError
from rtbss.io.audio import open_audio
from rtbss.io.folder import RESIDUAL as RESIDUAL_FILE
from rtbss.io.folder import source_file
from rtbss.io.staging import FORMAT, RUN, checksum
from rtbss.io.tracks import TRACKS, TURNS, Turn, Turns, read_tracks
from rtbss.meeting import history, transcript
from rtbss.meeting.transcript import Transcript, read_transcript
from rtbss.results import Kind, Snapshot, final_ids
from rtbss.text import read_json

RESIDUAL = 0  # in place of a source's id
RUNNING_SECONDS = 3.0  # an incomplete folder that changed more lately than this is still being written


@dataclass(frozen=True)
class Source:
    id: int
    name: str | None = None
    kind: Kind = "speech"
    azimuth: float | None = None  # degrees: the mean while it sounds

    @property
    def label(self) -> str:
        return self.name or f"source{self.id}"


@dataclass(frozen=True)
class Meeting:
    """An output folder as it was when `read_meeting` read it."""

    folder: Path
    run: dict[str, Any]  # run.json
    rate: int
    length: int  # samples
    sources: dict[int, Source]  # by id, in order
    tracks: tuple[Snapshot, ...]
    turns: tuple[Turn, ...]  # in order of their start
    transcript: Transcript | None
    last_edit: str | None  # what undo would take back

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    @property
    def microphones(self) -> dict[str, int]:
        """By a source's file, the channel at which it is heard, where run.json says."""
        return dict(stored) if isinstance(stored := self.run.get("microphones"), dict) else {}

    def label(self, id: int) -> str:
        return self.sources.get(id, Source(id)).label

    @contextmanager
    def audio(self, id: int) -> Iterator[Reader]:
        """A source, or the RESIDUAL. A file that a killed run left short is padded."""
        path = self.folder / audio_file(id)
        with open_audio(path) as file:
            if file.rate != self.rate:
                raise InputError(f"{path} is at {file.rate} Hz, but the rest of the folder is at {self.rate} Hz")
            yield Reader(file.padded, self.rate, file.channels, self.length)

    def recording_name(self) -> str:
        """What turns.rttm calls the input."""
        with suppress(OSError, IndexError), (self.folder / TURNS).open(encoding="utf-8", errors="replace") as file:
            return file.readline().split()[1]
        return self.folder.resolve().stem

    def check_finished(self) -> None:
        age = time.time() - (self.folder / RESIDUAL_FILE).stat().st_mtime
        if not self.run.get("complete") and 0 <= age < RUNNING_SECONDS:
            raise InputError(f"{self.folder} is still being written; stop the session first")


def audio_file(id: int) -> str:
    return RESIDUAL_FILE if id == RESIDUAL else source_file(id)


def is_output_folder(path: Path) -> bool:
    """While an edit is put in place, run.json is away for an instant."""
    return (path / RUN).is_file() or history.is_open(path)


def check_output_folder(folder: Path) -> None:
    if not is_output_folder(folder):
        reason = f"it has no {RUN}" if folder.is_dir() else "it is a file" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not an output folder of `rtbss separate` or `rtbss live -o`: {reason}")


def read_meeting(folder: Path) -> Meeting:
    """Reads no samples."""
    check_output_folder(folder)
    history.settle(folder)
    run = read_json(folder / RUN)
    if not isinstance(run, dict) or run.get("program") != "rtbss" or not isinstance(run.get("files"), list):
        raise InputError(f"{folder / RUN} does not describe an rtbss output folder")
    if run.get("format") != FORMAT:
        raise InputError(f"{folder} has format version {run.get('format')}; upgrade rtbss to read it")
    numbers = (str(name).removeprefix("source").removesuffix(".wav") for name in run["files"])
    ids = sorted(int(number) for number in numbers if number.isdecimal())
    if not run.get("complete"):  # a killed run may have listed a source that it never wrote
        ids = [id for id in ids if (folder / audio_file(id)).exists()]
    with open_audio(folder / RESIDUAL_FILE) as residual:
        rate, length = residual.rate, residual.length
    try:
        tracks = tuple(read_tracks(folder / TRACKS))
    except OSError as error:
        raise InputError(f"cannot read {folder / TRACKS}: {error.strerror}") from None
    if merges := final_ids(pair for snapshot in tracks for pair in snapshot.merges):
        # A killed run has not added up the files of merged sources, and then they are still apart.
        added = {id: into for id, into in merges.items() if id not in ids}
        tracks = tuple(replace(snapshot.renumbered(added), merges=()) for snapshot in tracks)
    words = read_transcript(folder / transcript.JSON) if (folder / transcript.JSON).exists() else None
    turns = tuple(turn for turn in Turns(tracks).finish(length / rate) if turn.id in ids)
    step = next(history.steps(folder), {})
    return Meeting(folder, run, rate, length, find_sources(tracks, ids), tracks, turns, words, step.get("what"))


def find_sources(tracks: Sequence[Snapshot], ids: Iterable[int]) -> dict[int, Source]:
    """A source has the name and kind of the last line that lists it."""
    sources = {id: Source(id) for id in ids}
    last = {state.id: state for snapshot in tracks for state in snapshot.sources}
    headings = dict.fromkeys(last, 0j)
    for snapshot in tracks:
        for state in snapshot.sources:
            if state.active and state.azimuth is not None:
                headings[state.id] += complex(math.cos(angle := math.radians(state.azimuth)), math.sin(angle))
    for id in sources.keys() & last.keys():
        azimuth = math.degrees(math.atan2(headings[id].imag, headings[id].real)) % 360 if headings[id] else None
        sources[id] = Source(id, last[id].name, last[id].kind, azimuth)
    return sources


def write_run(
    change: history.Change,
    meeting: Meeting,
    add: Sequence[str],
    remove: Sequence[str] = (),
    *,
    edited: bool = False,
    microphones: Mapping[str, int] = {},
) -> None:
    """Keep run.json true. A later run into the folder replaces only the listed files that match their checksums.

    So `edited` files get no new checksum. `microphones` are as in `Meeting`, if they have changed.
    """
    files = sorted({*map(str, meeting.run["files"]), *add} - {*remove})
    run: dict[str, Any] = meeting.run | {"files": files}
    if microphones:
        run["microphones"] = {name: channel for name, channel in microphones.items() if name in files}
    # Without checksums a run would go by the time of run.json, and a new one would hide the user's earlier changes.
    checksums = run["checksums"] if isinstance(run.get("checksums"), dict) else {}
    run["checksums"] = checksums | {name: checksum(change.latest(name)) for name in add if not edited}
    if run != {"checksums": {}} | meeting.run:
        change.write_text(RUN, json.dumps(run, indent=1) + "\n")


def write_transcript(change: history.Change, words: Transcript, sources: Mapping[int, Source]) -> None:
    for name, text in words.files(lambda id: sources.get(id, Source(id)).label).items():
        change.write_text(name, text)


def keep_corrections(meeting: Meeting) -> list[str]:
    """Copy aside the transcript's files that someone has changed, before they are written again. Returns notes."""
    expected = meeting.transcript.files(meeting.label) if meeting.transcript else {}
    notes = []
    for path in (meeting.folder / name for name in transcript.FILES):
        if path.exists() and _differs(path, expected.get(path.name)):
            found = path.read_bytes()
            copies = (path.with_stem(f"transcript-yours-{number}") for number in range(1, 1 << 20))
            copy = next(copy for copy in copies if not copy.exists() or copy.read_bytes() == found)
            copy.write_bytes(found)
            notes.append(f"{path.name} had been changed by hand; that version is kept as {copy}")
    return notes


def _differs(path: Path, expected: str | None) -> bool:
    if expected is None:
        return True
    if path.name == transcript.JSON:  # by value, since a time of 2 is read as 2.0
        return json.loads(path.read_bytes()) != json.loads(expected)
    return path.read_bytes() != expected.encode(errors="replace")
