from types import SimpleNamespace

import numpy as np

import rtbss
from rtbss.dsp.reader import Reader
from rtbss.methods.common.pieces import collect
from rtbss.methods.stream import drive


def run(mix, rate=16000, **options):
    """The engine on all of `mix`.

    .sources (samples, found) is aligned with it, in order of id, with merges applied; .snapshots are as they came.
    """
    separator = rtbss.Separator(rate, mix.shape[1], **options)
    pieces = list(drive(separator, Reader.of(np.asarray(mix, np.float32), rate)))
    snapshots = [snapshot for piece in pieces for snapshot in piece.snapshots]
    return SimpleNamespace(sources=collect(pieces, len(mix)).sources, snapshots=snapshots)
