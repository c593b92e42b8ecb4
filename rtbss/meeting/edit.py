"""Corrections to an output folder: merge, drop and name sources, and move a stretch from one to another.

Every edit only shifts samples between files, so the sources and the residual keep their sum.
"""

import math
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.errors import InputError
from rtbss.io import wav
from rtbss.io.staging import checksum
from rtbss.io.tracks import TRACKS, TURNS, Turns, track_line
from rtbss.meeting import history, transcript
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
from rtbss.meeting.transcript import Word
from rtbss.results import Snapshot, SourceState

NEW = -1  # as the target of a Move: a source that does not exist yet
LONGEST_NAME = 100  # characters
RAMP_SECONDS = 0.005  # at each end of a moved stretch, against clicks
BLOCK_SAMPLES = 1 << 19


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
            facts |= {"what": what, "flows": draft.flows, "transcript": _checksum(change.latest(transcript.JSON))}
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
            words = _returned(before.transcript.words, step["flows"], meeting)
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
    """The folder as the edits leave it. Audio is a recipe, which is carried out only by `write`."""

    def __init__(self, meeting: Meeting, files: ExitStack) -> None:
        self._meeting, self._files = meeting, files
        self._tracks = list(meeting.tracks)
        self._words = list(meeting.transcript.words if meeting.transcript else ())
        self._names = {id: source.name for id, source in meeting.sources.items()}  # of the sources that remain
        self._merged: dict[int, int] = {}
        self._audio: dict[int, Reader] = {}
        self._changed: dict[int, list[tuple[int, int]]] = {}  # by id: spans of samples
        self.flows: list[tuple[int, int, float, float]] = []  # sound went from, to, between these seconds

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
        self._write_audio(change, progress)
        tracks = self._named_tracks()
        change.write_text(TRACKS, "".join(map(track_line, tracks)))
        sources, turns = find_sources(tracks, self._names), Turns(tracks)
        change.write_text(TURNS, turns.rttm(turns.finish(meeting.seconds), meeting.recording_name()))
        if meeting.transcript:
            notes += keep_corrections(meeting)
            write_transcript(change, replace(meeting.transcript, words=tuple(self._words)), sources)
        derived = [f"features{id}.npz" for id in sorted(self._changed)] + ["plot.png"] * bool(self._changed)
        if stale := [name for name in derived if name in meeting.run["files"]]:
            notes.append(f"removed what no longer matches the audio, until an undo: {', '.join(stale)}")
        removed = [*stale, *map(audio_file, gone)]
        for name in removed:
            change.replace(name)
        write_run(change, meeting, [audio_file(id) for id in self._names], removed, edited=True)
        return notes

    def _find(self, id: int) -> int:
        while id in self._merged:
            id = self._merged[id]
        if id not in self._names:
            present = ", ".join(f"{id} ({name})" if name else str(id) for id, name in self._names.items())
            raise InputError(f"{self._meeting.folder} has no source {id}; it has {present or 'none'}")
        return id

    def _merge(self, id: int, into: int) -> None:
        self._shift(id, into, 0, self._meeting.length)
        name = self._names.pop(id)
        self._tracks = [snapshot.renumbered({id: into}) for snapshot in self._tracks]
        self._give_words(id, into, 0, math.inf)
        if into != RESIDUAL:
            self._merged[id] = into
            self._names[into] = self._names[into] or name

    def _move(self, move: Move) -> str:
        meeting, source = self._meeting, self._find(move.source)
        if not 0 <= move.start < move.stop:
            raise InputError(f"a stretch must end after it starts, unlike {move.start:g}-{move.stop:g}")
        first, last = (
            round(min(move.start, meeting.seconds) * meeting.rate),
            round(min(move.stop, meeting.seconds) * meeting.rate),
        )
        if first == last:
            raise InputError(
                f"nothing lies between {move.start:g} and {move.stop:g} s; the audio lasts {meeting.seconds:g} s"
            )
        target = self._add_source(like=source) if move.target == NEW else self._find(move.target)
        if source == target:
            raise InputError(f"a stretch cannot move from source {source} to itself")
        self._shift(source, target, first, last)
        start, stop = round(first / meeting.rate, 4), round(last / meeting.rate, 4)
        self._tracks = _moved(self._tracks, start, stop, source, target)
        self._give_words(source, target, start, stop)
        return f"move {start:g}-{stop:g} s from {source} to {target}"

    def _add_source(self, like: int) -> int:
        """Ids are never reused, even those that an earlier edit retired."""
        earlier = (flow[0] for step in history.steps(self._meeting.folder) for flow in step["flows"])
        id = max([*self._meeting.sources, *self._names, *self._merged, *earlier]) + 1
        model = self._reader(like)
        self._audio[id] = replace(model, read=lambda start, stop: np.zeros((stop - start, model.channels), np.float32))
        self._names[id] = None
        return id

    def _give_words(self, source: int, target: int, start: float, stop: float) -> None:
        """Where both outputs carried one voice, the word that both have is kept once."""
        own = sorted(word for word in self._words if word.id == target)

        def is_doubled(word: Word) -> bool:
            at = bisect_left(own, word)
            near = own[max(at - 2, 0) : at + 2]
            return any(w.start <= word.middle <= w.stop and _letters(w) == _letters(word) for w in near)

        kept = []
        for word in self._words:
            if word.id != source or not start <= word.middle < stop:
                kept.append(word)
            elif target != RESIDUAL and not is_doubled(word):
                kept.append(word._replace(id=target))
        self._words = kept

    def _reader(self, id: int) -> Reader:
        if id not in self._audio:
            self._audio[id] = self._files.enter_context(self._meeting.audio(id))
        return self._audio[id]

    def _shift(self, source: int, target: int, first: int, last: int) -> None:
        """Take samples `first` to `last` out of one file, and add them to another."""
        giver, taker, rate = self._reader(source), self._reader(target), self._meeting.rate
        if target != RESIDUAL and giver.channels != taker.channels:
            raise InputError(f"{audio_file(source)} and {audio_file(target)} differ in their number of channels")
        ramp = min(RAMP_SECONDS * rate, (last - first) / 4)
        knots = [first - 1, first - 1 + ramp * (first > 0), last - ramp * (last < giver.length), last]

        def share(start: int, stop: int) -> np.ndarray | np.float32:
            if knots[1] <= start and stop <= knots[2]:
                return np.float32(1)
            return np.interp(np.arange(start, stop), knots, [0, 1, 1, 0]).astype(np.float32)[:, None]

        def given(start: int, stop: int) -> np.ndarray:
            return giver.read(start, stop) * (1 - share(start, stop))

        def taken(start: int, stop: int) -> np.ndarray:
            return taker.read(start, stop) + giver.read(start, stop)[:, : taker.channels] * share(start, stop)

        self._audio[source], self._audio[target] = replace(giver, read=given), replace(taker, read=taken)
        for id in (source, target):
            self._changed.setdefault(id, []).append((first, last))
        self.flows.append((source, target, first / rate, last / rate))

    def _write_audio(self, change: history.Change, progress: Callable[[float], None]) -> None:
        """Short spans are patched in place. Other files are written anew, and swapped in an instant."""
        whole = [(0, self._meeting.length)]
        spans = {id: _joined(spans) for id, spans in self._changed.items() if id in (*self._names, RESIDUAL)}
        spans = {id: own if self._may_patch(id, own) else whole for id, own in spans.items()}
        total, done = sum(last - first for own in spans.values() for first, last in own), 0

        def blocks(audio: Reader, first: int, last: int) -> Iterator[bytes]:
            nonlocal done
            for start in range(first, last, BLOCK_SAMPLES):
                progress(done / total)
                block = audio.read(start, min(start + BLOCK_SAMPLES, last))
                done += len(block)
                yield block.astype("<f4").tobytes()

        for id, own in spans.items():
            audio = self._audio[id]
            if own is whole:
                with change.replace(audio_file(id)).open("wb") as file:
                    file.write(wav.header(audio.rate, audio.channels, audio.length))
                    file.writelines(blocks(audio, *whole[0]))
            else:
                for first, last in own:
                    offset = wav.HEADER_BYTES + 4 * audio.channels * first
                    change.patch(audio_file(id), offset, blocks(audio, first, last))

    def _may_patch(self, id: int, spans: list[tuple[int, int]]) -> bool:
        """Only a file that is as rtbss wrote it, and that no other folder shares by a link."""
        path, audio = self._meeting.folder / audio_file(id), self._audio[id]
        if 4 * sum(last - first for first, last in spans) > audio.length or not path.exists():
            return False
        with path.open("rb") as file:
            is_ours = file.read(wav.HEADER_BYTES) == wav.header(audio.rate, audio.channels, audio.length)
        return is_ours and not path.is_symlink() and path.stat().st_nlink == 1

    def _named_tracks(self) -> list[Snapshot]:
        """Every line that lists a source carries its name. One that no line lists is added to the last."""
        tracks = self._tracks or [Snapshot(self._meeting.seconds, ())]
        listed = {state.id for snapshot in tracks for state in snapshot.sources}
        absent = tuple(SourceState(id, id, 0.0) for id, name in self._names.items() if name and id not in listed)
        tracks = [*tracks[:-1], replace(tracks[-1], sources=tracks[-1].sources + absent)]
        names = self._names
        return [
            snapshot
            if all(state.name == names.get(state.id) for state in snapshot.sources)
            else replace(
                snapshot, sources=tuple(replace(state, name=names.get(state.id)) for state in snapshot.sources)
            )
            for snapshot in tracks
        ]


def _moved(tracks: list[Snapshot], start: float, stop: float, source: int, target: int) -> list[Snapshot]:
    """A line describes the time since the one before, so lines are added at the stretch's ends."""
    tracks = list(tracks)
    for time in (start, stop):
        at = bisect_left(tracks, time, key=lambda snapshot: snapshot.time)
        if time > 0 and at < len(tracks) and tracks[at].time != time:
            tracks.insert(at, replace(tracks[at], time=time, merges=()))
    first, last = (bisect_right(tracks, time, key=lambda snapshot: snapshot.time) for time in (start, stop))
    tracks[first:last] = (snapshot.renumbered({source: target}) for snapshot in tracks[first:last])
    return tracks


def _returned(words: Sequence[Word], flows: Sequence[Sequence], meeting: Meeting) -> tuple[Word, ...]:
    """After an undo, a word goes back where its sound went: to the louder of the two sources."""
    with ExitStack() as files:
        audio = {id: files.enter_context(meeting.audio(id)) for id in meeting.sources}

        def energy(id: int, word: Word) -> float:
            first, last = (min(round(time * meeting.rate), meeting.length) for time in (word.start, word.stop + 0.02))
            return float(np.square(audio[id].read(first, last)[:, 0]).sum()) if id in audio else -1.0

        def owner(word: Word) -> int:
            origins = {word.id}
            for source, target, start, stop in reversed(flows):
                if target in origins and start <= word.middle <= stop:
                    origins.add(source)
            return max(sorted(origins), key=lambda id: energy(id, word)) if len(origins) > 1 else word.id

        return tuple(word._replace(id=id) for word in words if (id := owner(word)) in audio)


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1]:
            first, last = joined[-1][0], max(last, joined.pop()[1])
        joined.append((first, last))
    return joined


def _letters(word: Word) -> str:
    return "".join(filter(str.isalnum, word.text.casefold()))


def _checksum(path: Path) -> str | None:
    return checksum(path) if path.exists() else None
