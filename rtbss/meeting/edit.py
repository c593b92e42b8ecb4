"""Corrections to an output folder: merge, drop and name sources, and move a stretch from one to another."""

import math
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from rtbss.errors import InputError
from rtbss.io.staging import checksum
from rtbss.io.tracks import TRACKS, TURNS, Turns, track_line
from rtbss.meeting import history, transcript
from rtbss.meeting.edited_audio import EditedAudio
from rtbss.meeting.edited_words import moved_words, returned_words
from rtbss.meeting.folder import (
    RESIDUAL,
    Meeting,
    audio_file,
    check_output_folder,
    find_sources,
    keep_corrections,
    read_meeting,
    write_run,
    write_transcript,
)
from rtbss.results import Snapshot, SourceState

NEW = -1  # as the target of a Move: a source that does not exist yet
LONGEST_NAME = 100  # characters


@dataclass(frozen=True)
class Merge:
    into: int
    ids: tuple[int, ...]


@dataclass(frozen=True)
class Drop:
    id: int  # its sound goes to the residual


@dataclass(frozen=True)
class Name:
    id: int
    name: str | None  # None takes it away


@dataclass(frozen=True)
class Move:
    start: float  # seconds
    stop: float
    source: int
    target: int


Edit = Merge | Drop | Name | Move


def edit(folder: Path, edits: Sequence[Edit], progress: Callable[[float], None] = lambda done: None) -> list[str]:
    """Apply `edits` in order, as one step for `undo`. Returns lines for the user; the first says what was done."""
    check_output_folder(folder)
    with history.locked(folder) as past:
        meeting = read_meeting(folder)
        meeting.check_finished()
        facts: dict[str, object] = {}
        with past.change(facts) as change, ExitStack() as files:  # the readers close before the files are replaced
            draft = _Draft(meeting, files)
            what = "; ".join(draft.apply(each) for each in edits)
            notes = draft.write(change, progress)
            facts |= {"what": what, "flows": draft.audio.flows, "transcript": _checksum(change.latest(transcript.JSON))}
    return [what, *notes]


def undo(folder: Path) -> list[str]:
    """Put the folder back as it was before the last edit. Returns lines for the user."""
    check_output_folder(folder)
    with history.locked(folder) as past:
        before, step = read_meeting(folder), next(history.steps(folder), None)
        if step is None:
            raise InputError(f"{folder} has no edit to undo")
        notes = [f"undone: {step['what']}"]
        is_newer = _checksum(folder / transcript.JSON) != step["transcript"]
        if (is_newer and before.transcript) or step["existed"].keys() & transcript.FILES:
            notes += keep_corrections(before)
        past.undo(spare=transcript.FILES if is_newer else ())
        if is_newer and before.transcript:  # made since the edit, so no copy of it is from before
            meeting = read_meeting(folder)
            words = returned_words(before.transcript.words, step["flows"], meeting)
            with past.change(None) as change:
                write_transcript(change, replace(before.transcript, words=words), meeting.sources)
                write_run(change, meeting, add=transcript.FILES)
            if any(target == RESIDUAL for _, target, *_ in step["flows"]):
                notes.append("the transcript was made without the source that is back; run `rtbss transcribe` again")
    return notes


def checked_name(name: str | None) -> str | None:
    """One line of text, with no space around it."""
    name = unicodedata.normalize("NFC", " ".join((name or "").split()))
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"the name {name!r} has characters that are not text")
    if len(name) > LONGEST_NAME:
        raise InputError(f"a name may have {LONGEST_NAME} characters, not {len(name)}")
    return name or None


class _Draft:
    """The folder as the edits leave it. Nothing on the disk changes before `write`."""

    def __init__(self, meeting: Meeting, files: ExitStack) -> None:
        self._meeting, self.audio = meeting, EditedAudio(meeting, files)
        self._tracks = list(meeting.tracks)
        self._words = list(meeting.transcript.words if meeting.transcript else ())
        self._names = {id: source.name for id, source in meeting.sources.items()}  # of the sources that remain
        self._merged: dict[int, int] = {}
        self._microphones = meeting.microphones

    def apply(self, edit: Edit) -> str:
        match edit:
            case Merge():
                into = self._find(edit.into)
                ids = [id for id in dict.fromkeys(map(self._find, edit.ids)) if id != into]
                if not ids:
                    raise InputError("a merge needs two different sources")
                for id in ids:
                    self._merge(id, into)
                return f"merge {', '.join(map(str, ids))} into {into}"
            case Drop():
                self._merge(id := self._find(edit.id), RESIDUAL)
                return f"drop {id}"
            case Name():
                id, name = self._find(edit.id), checked_name(edit.name)
                self._names[id] = name
                return f"name {id} {name}" if name else f"remove the name of {id}"
            case Move():
                return self._move(edit)

    def write(self, change: history.Change, progress: Callable[[float], None]) -> list[str]:
        meeting, notes = self._meeting, []
        gone = meeting.sources.keys() - self._names.keys()
        self.audio.write(change, {*self._names, RESIDUAL}, progress)
        tracks = self._named_tracks()
        change.write_text(TRACKS, "".join(map(track_line, tracks)))
        sources, turns = find_sources(tracks, self._names), Turns(tracks)
        change.write_text(TURNS, turns.rttm(turns.finish(meeting.seconds), meeting.recording_name()))
        if meeting.transcript:
            notes += keep_corrections(meeting)
            write_transcript(change, replace(meeting.transcript, words=tuple(self._words)), sources)
        changed = sorted(self.audio.changed)
        derived = [*(f"features{id}.npz" for id in changed), "plot.png"] if changed else []
        if stale := [name for name in derived if name in meeting.run["files"]]:
            notes.append(f"removed what no longer matches the audio, until an undo: {', '.join(stale)}")
        removed = [*stale, *map(audio_file, gone)]
        for name in removed:
            change.replace(name)
        write_run(
            change, meeting, [audio_file(id) for id in self._names], removed, microphones=self._microphones, edited=True
        )
        return notes

    def _find(self, id: int) -> int:
        while id in self._merged:
            id = self._merged[id]
        if id not in self._names:
            present = ", ".join(f"{id} ({name})" if name else str(id) for id, name in self._names.items())
            raise InputError(f"{self._meeting.folder} has no source {id}; it has {present or 'none'}")
        return id

    def _merge(self, id: int, into: int) -> None:
        self.audio.shift(id, into, 0, self._meeting.length)
        name = self._names.pop(id)
        self._tracks = [snapshot.renumbered({id: into}) for snapshot in self._tracks]
        self._words = moved_words(self._words, id, into, 0, math.inf)
        if into != RESIDUAL:
            self._merged[id] = into
            self._names[into] = self._names[into] or name

    def _move(self, move: Move) -> str:
        meeting, source = self._meeting, self._find(move.source)
        if not 0 <= move.start < move.stop:
            raise InputError(f"a stretch must end after it starts, unlike {move.start:g}-{move.stop:g}")
        first, last = (round(min(time, meeting.seconds) * meeting.rate) for time in (move.start, move.stop))
        if first == last:
            raise InputError(
                f"nothing lies between {move.start:g} and {move.stop:g} s; the audio lasts {meeting.seconds:g} s"
            )
        target = self._add_source(like=source) if move.target == NEW else self._find(move.target)
        if source == target:
            raise InputError(f"a stretch cannot move from source {source} to itself")
        self.audio.shift(source, target, first, last)
        start, stop = round(first / meeting.rate, 4), round(last / meeting.rate, 4)
        self._tracks = _moved_tracks(self._tracks, start, stop, source, target)
        self._words = moved_words(self._words, source, target, start, stop)
        return f"move {start:g}-{stop:g} s from {source} to {target}"

    def _add_source(self, like: int) -> int:
        """Ids are never reused, even those that an earlier edit retired."""
        earlier = (flow[0] for step in history.steps(self._meeting.folder) for flow in step["flows"])
        id = max([*self._meeting.sources, *self._names, *self._merged, *earlier]) + 1
        self.audio.add_silent(id, like)
        self._names[id] = None
        if channel := self._microphones.get(audio_file(like)):
            self._microphones[audio_file(id)] = channel
        return id

    def _named_tracks(self) -> list[Snapshot]:
        """Every line that lists a source carries its name. One that no line lists is added to the last."""
        tracks = self._tracks or [Snapshot(self._meeting.seconds, ())]
        listed = {state.id for snapshot in tracks for state in snapshot.sources}
        absent = tuple(SourceState(id, id, 0.0) for id, name in self._names.items() if name and id not in listed)
        tracks = [*tracks[:-1], replace(tracks[-1], sources=tracks[-1].sources + absent)]
        return list(map(self._named, tracks))

    def _named(self, snapshot: Snapshot) -> Snapshot:
        if all(state.name == self._names.get(state.id) for state in snapshot.sources):
            return snapshot
        return replace(snapshot, sources=tuple(replace(one, name=self._names.get(one.id)) for one in snapshot.sources))


def _moved_tracks(tracks: list[Snapshot], start: float, stop: float, source: int, target: int) -> list[Snapshot]:
    """A line describes the time since the one before, so lines are added at the stretch's ends."""
    tracks = list(tracks)
    for time in (start, stop):
        at = bisect_left(tracks, time, key=lambda snapshot: snapshot.time)
        if time > 0 and at < len(tracks) and tracks[at].time != time:
            tracks.insert(at, replace(tracks[at], time=time, merges=()))
    first, last = (bisect_right(tracks, time, key=lambda snapshot: snapshot.time) for time in (start, stop))
    tracks[first:last] = (snapshot.renumbered({source: target}) for snapshot in tracks[first:last])
    return tracks


def _checksum(path: Path) -> str | None:
    return checksum(path) if path.exists() else None
