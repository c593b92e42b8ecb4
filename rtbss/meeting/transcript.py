"""Who said what: timed words, their sentences, and the four files that hold them."""

import html
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from rtbss.errors import InputError
from rtbss.text import clock

FORMAT, VERSION = "rtbss-transcript", 1
JSON = "transcript.json"
FILES = (JSON, "transcript.txt", "transcript.srt", "transcript.vtt")
SENTENCE_PAUSE_SECONDS = 2.0  # a longer pause ends a sentence, whatever the punctuation
LONGEST_SENTENCE_SECONDS = 45.0  # Whisper sometimes writes no punctuation at all
CUE_CHARACTERS = 126  # three lines of a subtitle
_FULL_STOP = re.compile(r"[.?!\u3002\uff01\uff1f\u061f\u0964][\"'\u201d\u2019\u00bb)]*$")
_UNFINISHED = re.compile(r"\s*(?:(?:Mrs?|Ms|Dr|St|Prof|[A-HJ-Z])\.|.*\.\.\.)")  # a title, an initial, a hesitation


class Word(NamedTuple):
    start: float  # seconds
    stop: float
    id: int  # of the source
    text: str  # with the space before it, in scripts that have one
    probability: float

    @property
    def middle(self) -> float:
        return (self.start + self.stop) / 2


@dataclass(frozen=True)
class Sentence:
    words: tuple[Word, ...]  # of one source

    @property
    def id(self) -> int:
        return self.words[0].id

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def stop(self) -> float:
        return max(word.stop for word in self.words)

    @property
    def text(self) -> str:
        return spoken(self.words)


@dataclass(frozen=True)
class Transcript:
    words: tuple[Word, ...]
    model: str = ""
    language: str | None = None
    speakers: dict[int, str] = field(default_factory=dict, compare=False)  # the labels in the file that was read

    @cached_property
    def sentences(self) -> tuple[Sentence, ...]:
        """In order of their start. Each person's are found apart, so an interruption cuts no sentence."""
        people = groupby(sorted(self.words, key=lambda word: (word.id, word.start)), lambda word: word.id)
        found = (sentence for _, words in people for sentence in _sentences(words))
        return tuple(sorted(found, key=lambda sentence: (sentence.start, sentence.id)))

    def files(self, label: Callable[[int], str]) -> dict[str, str]:
        """The text of each of FILES. `label` gives a source's name."""
        cues = sorted((cue for sentence in self.sentences for cue in _cues(sentence)), key=lambda cue: cue.start)
        text = (f"[{clock(each.start)}] {label(each.id)}: {each.text}\n" for each in self.sentences)
        srt = (
            f"{number}\n{_span(cue, ',')}\n{_inert(f'{label(cue.id)}: {cue.text}')}\n\n"
            for number, cue in enumerate(cues, 1)
        )
        vtt = (
            f"{_span(cue, '.')}\n<v {html.escape(label(cue.id), False)}>{html.escape(cue.text, False)}\n\n"
            for cue in cues
        )
        return dict(
            zip(FILES, (self._json(label), "".join(text), "".join(srt), "WEBVTT\n\n" + "".join(vtt)), strict=True)
        )

    def _json(self, label: Callable[[int], str]) -> str:
        segments = [
            {"id": each.id, "speaker": label(each.id), "start": each.start, "end": each.stop, "text": each.text}
            | {
                "words": [
                    {"word": w.text, "start": w.start, "end": w.stop, "probability": w.probability} for w in each.words
                ]
            }
            for each in self.sentences
        ]
        head = json.dumps({"format": FORMAT, "version": VERSION, "model": self.model, "language": self.language})
        lines = ",\n".join(json.dumps(segment, ensure_ascii=False) for segment in segments)
        return f'{head[:-1]}, "segments": [\n{lines}\n]}}\n'


def spoken(words: Iterable[Word]) -> str:
    return " ".join("".join(word.text for word in words).split())


def read_transcript(path: Path) -> Transcript:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != FORMAT:
            raise ValueError("another format")
        if data["version"] == VERSION:
            words = tuple(
                Word(float(w["start"]), float(w["end"]), int(segment["id"]), str(w["word"]), float(w["probability"]))
                for segment in data["segments"]
                for w in segment["words"]
            )
            if not all(0 <= word.start <= word.stop < math.inf for word in words):
                raise ValueError("a word's times are out of order")
            speakers = {int(segment["id"]): str(segment["speaker"]) for segment in data["segments"]}
            return Transcript(words, data["model"], data["language"], speakers)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not an rtbss transcript ({error}); mend it or move it away") from None
    raise InputError(f"{path} has format version {data['version']}; upgrade rtbss to read it")


def _sentences(words: Iterable[Word]) -> Iterator[Sentence]:
    run: list[Word] = []
    for word in words:
        if run and (
            (_FULL_STOP.search(run[-1].text) and not _UNFINISHED.fullmatch(run[-1].text) and _may_begin(word))
            or word.start - run[-1].stop > SENTENCE_PAUSE_SECONDS
            or word.stop - run[0].start > LONGEST_SENTENCE_SECONDS
        ):
            yield Sentence(tuple(run))
            run = []
        run.append(word)
    yield Sentence(tuple(run))


def _may_begin(word: Word) -> bool:
    return not word.text.lstrip()[:1].islower()


def _cues(sentence: Sentence) -> Iterator[Sentence]:
    """A sentence too long for the screen is shown in equal parts."""
    words: Sequence[Word] = sentence.words
    parts = min(len(words), max(1, math.ceil(len(sentence.text) / CUE_CHARACTERS)))
    for part in range(parts):
        yield Sentence(tuple(words[part * len(words) // parts : (part + 1) * len(words) // parts]))


def _span(cue: Sentence, point: str) -> str:
    start = round(1000 * cue.start)
    stamps = (start, max(round(1000 * cue.stop), start + 1))
    return " --> ".join(
        f"{t // 3600000:02}:{t // 60000 % 60:02}:{t // 1000 % 60:02}{point}{t % 1000:03}" for t in stamps
    )


def _inert(text: str) -> str:
    """SRT has no escapes, and players obey <tags> and {\\codes} in it."""
    return text.translate(str.maketrans("<>{}", "\u2039\u203a()"))
