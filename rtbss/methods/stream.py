"""The live engine, run over a recording."""

from collections.abc import Iterator

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.methods.common.options import Progress, no_progress
from rtbss.methods.common.pieces import collect, trimmed
from rtbss.results import Piece, Separation
from rtbss.settings import Settings
from rtbss.stream.separator import Separator


def run_engine(audio: Reader, settings: Settings, progress: Progress = no_progress) -> Iterator[Piece]:
    """Pieces that tile the recording, with the engine's delay taken out."""
    separator = Separator(audio.rate, audio.channels, **vars(settings))
    for second, block in enumerate(audio.blocks(audio.rate)):
        yield from trimmed(separator.feed(block), audio.length)
        progress((second * audio.rate + len(block)) / audio.length)
    yield from trimmed(separator.feed(np.zeros((separator.latency, audio.channels), np.float32)), audio.length)


def separate(
    audio: np.ndarray,
    rate: int,
    *,
    sources: int | None = None,
    max_sources: int = 6,
    mics: np.ndarray | None = None,
    images: bool = False,
    progress: Progress = no_progress,
) -> Separation:
    settings = Settings(array=mics, sources=sources, max_sources=max_sources, images=images)
    return collect(run_engine(Reader.of(audio, rate), settings, progress), len(audio))
