"""An output folder's transcript. Each person's speech is cut from their own track, and heard in one run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtbss.dsp.loudness import step_samples
from rtbss.dsp.reader import Reader, resampled
from rtbss.errors import OutputError, writing
from rtbss.meeting import history, transcript
from rtbss.meeting.folder import (
    Meeting,
    is_output_folder,
    keep_corrections,
    read_meeting,
    write_run,
    write_transcript,
)
from rtbss.meeting.levels import Levels, with_margin
from rtbss.meeting.transcript import Transcript, Word, read_transcript
from rtbss.meeting.whisper import RATE, Whisper

FULL_VOICE_DB = -6.0  # from a person's loudness: so loud a sound is heard even outside their turns
LEAK_DB = -15.0  # from a person's loudness: a stretch that never reaches this, while another is louder, is a leak
PASSAGE_SECONDS = 300.0  # the most that Whisper gets at once
CUT_SECONDS = 10.0  # a longer speech is cut at the softest moment of its last so many seconds
SPACER_SECONDS = 0.2  # of silence between clips

Progress = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class _Clip:
    start: int  # in the track, at RATE
    audio: np.ndarray


def transcribe(
    folder: Path,
    whisper: Whisper,
    progress: Progress = lambda done: None,
    *,
    out: Path | None = None,
    notify: Callable[[str], None] = lambda note: None,
) -> Transcript:
    """Write the transcript into the folder, where edits keep it in step; or only into `out`, if that is another."""
    meeting = read_meeting(folder)
    meeting.check_finished()
    in_place = out is None or (out.exists() and out.samefile(folder))
    if out and not in_place:
        _check_free(out)
    words = hear(meeting, whisper, progress)
    if out and not in_place:
        with writing(out):
            out.mkdir(parents=True, exist_ok=True)
        with history.locked(out) as past, past.change(None) as change:
            _check_free(out)
            write_transcript(change, words, meeting.sources)
        return words
    with history.locked(folder) as past, past.change(None) as change:
        now = read_meeting(folder)
        if now.turns != meeting.turns or now.sources.keys() != meeting.sources.keys():
            raise OutputError(f"{folder} was changed while it was being transcribed; transcribe it again")
        for note in keep_corrections(now):
            notify(note)
        write_transcript(change, words, now.sources)
        write_run(change, now, add=transcript.FILES)
    return words


def hear(meeting: Meeting, whisper: Whisper, progress: Progress = lambda done: None) -> Transcript:
    """Whoever says most comes first, and their language is assumed for those who say too little to tell."""
    spans = _speech_spans(meeting)
    sizes = {id: sum(last - first for first, last in own) for id, own in spans.items()}
    words: list[Word] = []
    usual, done, total = whisper.language, 0, sum(sizes.values())
    for id in sorted(spans, key=lambda id: -sizes[id]):
        with meeting.audio(id) as file:
            audio, language = resampled(file.select((0,)), RATE), None
            for clips, size in _passages(audio, spans[id], whisper):
                if clips:
                    joined, offsets = _joined(clips)
                    language = language or whisper.find_language(joined, usual)
                    usual = usual or language
                    heard = whisper.words(joined, language, id, lambda part: progress((done + part * size) / total))  # noqa: B023
                    words += (_placed(word, clips, offsets) for word in heard)
                done += size
                progress(done / total)
    return Transcript(tuple(sorted(words, key=lambda word: word.start)), whisper.name, usual)


def _speech_spans(meeting: Meeting) -> dict[int, list[tuple[int, int]]]:
    """By id, where to listen, in samples at RATE. Whisper would make out even a faint leak of someone else."""
    people = {id: Levels.measure(meeting, id) for id, source in meeting.sources.items() if source.kind == "speech"}
    loudest = np.max([levels.powers for levels in people.values()], axis=0) if people else np.empty(0)
    step = step_samples(meeting.rate) * RATE / meeting.rate
    spans = {}
    for id, levels in people.items():
        heard = with_margin(levels.in_turn | (levels.above(FULL_VOICE_DB) & (levels.powers >= loudest)))
        audible = levels.above(LEAK_DB)
        spans[id] = [
            (round(first * step), round(last * step))
            for first, last in np.flatnonzero(np.diff(heard, prepend=False, append=False)).reshape(-1, 2)
            if audible[first:last].any() or 2 * levels.powers[first:last].sum() > loudest[first:last].sum()
        ]
    return spans


def _passages(audio: Reader, spans: list[tuple[int, int]], whisper: Whisper) -> Iterator[tuple[list[_Clip], int]]:
    """Clips of speech to be heard together, and how many samples of `spans` they account for.

    Whisper takes as long for a word as for 30 s, and hears better in context.
    """
    clips: list[_Clip] = []
    size, most = 0, round(PASSAGE_SECONDS * RATE)
    for first, last in spans:
        while first < (last := min(last, audio.length)):
            samples = audio.read(first, min(last, first + most))[:, 0]
            if first + most < last:
                steps = np.square(samples[-round(CUT_SECONDS * RATE) :]).reshape(-1, RATE // 10).sum(1)
                samples = samples[: most - round((len(steps) - steps.argmin() - 0.5) * RATE / 10)]
            if size and size + len(samples) > most:
                yield clips, size
                clips, size = [], 0
            clips += [_Clip(first + start, samples[start:stop]) for start, stop in whisper.speech(samples)]
            size += len(samples)
            first += len(samples)
    if size:
        yield clips, size


def _joined(clips: list[_Clip]) -> tuple[np.ndarray, np.ndarray]:
    """The clips in a row, and (clips,) the second at which each begins."""
    parts = [np.pad(clip.audio, (0, round(SPACER_SECONDS * RATE))) for clip in clips]
    return np.concatenate(parts), np.cumsum([0, *map(len, parts[:-1])]) / RATE


def _placed(word: Word, clips: list[_Clip], offsets: np.ndarray) -> Word:
    """At its time in the meeting, within the clip that holds most of it."""
    lengths = np.array([len(clip.audio) for clip in clips]) / RATE
    number = np.argmax(np.minimum(word.stop, offsets + lengths) - np.maximum(word.start, offsets))
    times = (
        np.clip(np.array([word.start, word.stop]) - offsets[number], 0, lengths[number]) + clips[number].start / RATE
    )
    return word._replace(start=round(float(times[0]), 3), stop=round(float(times.max()), 3))


def _check_free(out: Path) -> None:
    """A folder of transcripts alone may have them replaced, unless someone has worked on them."""
    if out.exists() and not out.is_dir():
        raise OutputError(f"{out} is a file; the output must be a folder")
    if is_output_folder(out):
        raise OutputError(f"{out} is the output folder of another recording; choose another, or leave out -o")
    earlier = read_transcript(out / transcript.JSON) if (out / transcript.JSON).exists() else None
    expected = earlier.files(earlier.speakers.__getitem__) if earlier else {}
    for path in (out / name for name in transcript.FILES):
        if path.exists() and path.read_bytes() != expected.get(path.name, "").encode(errors="replace"):
            raise OutputError(f"{path} is not as rtbss wrote it, and is in the way; choose another folder")
