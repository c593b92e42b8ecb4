"""The live engine, run over a recording."""

from collections.abc import Iterator

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.lead_in import LeadIns
from rtbss.methods.common.options import Progress, no_progress
from rtbss.methods.common.pieces import collect
from rtbss.results import Piece, Separation
from rtbss.settings import Settings
from rtbss.stream.separator import Separator


def drive(separator: Separator, audio: Reader, progress: Progress = no_progress) -> Iterator[Piece]:
    """Feed `separator` all of `audio`, and flush it. The pieces tile it, with the engine's delay taken out."""
    fed, done, lead_ins = 0, 0, LeadIns(audio.rate)
    while done < audio.length:
        count = min(audio.rate, audio.length - (fed if fed < audio.length else done))
        for piece in separator.feed(audio.padded(fed, fed + count)):
            piece = piece.cut(done, audio.length)
            done = max(done, piece.stop)
            if len(piece.audio) or piece.snapshots:
                yield from lead_ins.feed(piece)
        fed += count
        progress(min(fed / audio.length, 1))
    yield from lead_ins.finish()
    yield from (piece.cut(done, audio.length) for piece in separator.finish())


def run_engine(audio: Reader, settings: Settings, progress: Progress = no_progress) -> Iterator[Piece]:
    return drive(Separator(audio.rate, audio.channels, **settings.keywords()), audio, progress)


def separate(
    audio: np.ndarray,
    rate: int,
    *,
    sources: int | None = None,
    max_sources: int = Settings.max_sources,
    mics: np.ndarray | None = None,
    images: bool = False,
    progress: Progress = no_progress,
) -> Separation:
    settings = Settings(array=mics, sources=sources, max_sources=max_sources, images=images)
    return collect(run_engine(Reader.of(audio, rate), settings, progress), len(audio))
