"""Where a transcript's words go when sound is moved between sources, and when that is undone."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from rtbss.meeting.folder import RESIDUAL, Meeting
from rtbss.meeting.transcript import Word


def moved_words(words: Sequence[Word], source: int, target: int, start: float, stop: float) -> list[Word]:
    """With those of `source` between two seconds given to `target`. A word that both outputs carried is kept once."""
    own = sorted(word for word in words if word.id == target)

    def is_doubled(word: Word) -> bool:
        at = bisect_left(own, word)
        near = own[max(at - 2, 0) : at + 2]
        return any(w.start <= word.middle <= w.stop and _letters(w) == _letters(word) for w in near)

    kept = []
    for word in words:
        if word.id != source or not start <= word.middle < stop:
            kept.append(word)
        elif target != RESIDUAL and not is_doubled(word):
            kept.append(word._replace(id=target))
    return kept


def returned_words(words: Sequence[Word], flows: Sequence[Sequence], meeting: Meeting) -> tuple[Word, ...]:
    """After an undo, a word goes to the louder of the sources that its sound may have come from, by the `flows`."""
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


def _letters(word: Word) -> str:
    return "".join(filter(str.isalnum, word.text.casefold()))
