"""How many sources a recording holds."""

from collections import Counter

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.methods.common.gain_directions import gain_directions
from rtbss.methods.common.panning import pan_positions
from rtbss.methods.stream import run_engine
from rtbss.results import final_ids
from rtbss.settings import Settings
from rtbss.text import counted

_LEAST_SIGHTINGS = 3  # snapshots in which the engine finds a source active


def count_talkers(audio: Reader, mics: np.ndarray | None, max_sources: int) -> int:
    """Those that the live engine finds."""
    sightings, merges = Counter[int](), list[tuple[int, int]]()
    for piece in run_engine(audio, Settings(array=mics, max_sources=max_sources)):
        for snapshot in piece.snapshots:
            sightings.update(source.id for source in snapshot.sources if source.active)
            merges += snapshot.merges
    final = final_ids(merges)
    return len({final.get(id, id) for id, count in sightings.items() if count >= _LEAST_SIGHTINGS})


def count_sources(
    audio: np.ndarray, rate: float, mics: np.ndarray | None = None, max_sources: int = Settings.max_sources
) -> int:
    """From 1 to `max_sources`: the talkers that the live engine finds or, with no delays, those that gains show."""
    if audio.shape[1] < 2:
        return 1
    reader, least = Reader.of(audio, round(rate)), 1
    if mics is None:
        if panned := len(pan_positions(reader)):
            return min(panned, max_sources)
        gains, coincident = gain_directions(reader)
        if coincident:
            return min(len(gains), max_sources)
        least = max(len(gains), 1)
    return min(max(count_talkers(reader, mics, max_sources), least), max_sources)


def known_or_counted(
    audio: np.ndarray, rate: float, sources: int | None, mics: np.ndarray | None, max_sources: int
) -> tuple[int, tuple[str, ...]]:
    """`sources` if it is given, else a count; and the note that tells the user of a count."""
    if sources is not None:
        return sources, ()
    count = count_sources(audio, rate, mics, max_sources)
    return count, (count_note(count),)


def count_note(count: int) -> str:
    return f"Counted {counted(count, 'source')}; --sources sets the number."
