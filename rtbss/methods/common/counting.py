"""How many sources a recording holds."""

from collections import Counter

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.methods.common.panning import pan_positions
from rtbss.methods.stream import run_engine
from rtbss.settings import Settings
from rtbss.text import counted

_LEAST_SIGHTINGS = 3  # snapshots in which the engine finds a source active


def count_sources(
    audio: np.ndarray, rate: float, mics: np.ndarray | None = None, max_sources: int = Settings.max_sources
) -> int:
    """From 1 to `max_sources`: the talkers that the live engine finds or, in a panned mix, the pan positions."""
    if audio.shape[1] < 2:
        return 1
    reader = Reader.of(audio, round(rate))
    if mics is None and (panned := len(pan_positions(reader))):
        return min(panned, max_sources)
    pieces = run_engine(reader, Settings(array=mics, max_sources=max_sources))
    snapshots = (snapshot for piece in pieces for snapshot in piece.snapshots)
    sightings = Counter(source.id for snapshot in snapshots for source in snapshot.sources if source.activity > 0.5)
    talkers = sum(count >= _LEAST_SIGHTINGS for count in sightings.values())
    return min(max(talkers, 1), max_sources)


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
