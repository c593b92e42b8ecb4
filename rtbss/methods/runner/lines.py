"""Channels beside an array that share no sound with it, as a call's far end does. Each is a source as it is."""

from dataclasses import replace

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.results import Piece, Snapshot, SourceState

_STEP_SECONDS = 0.25  # that a snapshot speaks for
_RANGE = 25  # dB under a line's loudest second that count as sound


class Lines:
    def __init__(self, audio: Reader, numbers: tuple[int, ...]) -> None:
        """`numbers` are the channels of `audio`, from 1."""
        self._audio, self._numbers = audio, numbers
        loudest = np.max([block.var(0) for block in audio.blocks(audio.rate)], 0)
        self._least = loudest * 10 ** (-_RANGE / 10)

    def added_to(self, piece: Piece) -> Piece:
        """The lines take the first ids and slots, and the piece's own sources move up."""
        count, samples = len(self._numbers), self._audio.read(piece.start, piece.stop)
        images = piece.images
        if images is not None:  # no microphone hears a line, so its file has it in every channel
            images = np.concatenate([samples[:, :, None].repeat(images.shape[2], 2), images], 1)
        ids = (*range(1, count + 1), *(id and id + count for id in piece.ids))
        snapshots = tuple(map(self._with_lines, piece.snapshots))
        return Piece(
            piece.start, ids, np.hstack([samples, piece.audio]), piece.reference + samples.sum(1), images, snapshots
        )

    def _with_lines(self, snapshot: Snapshot) -> Snapshot:
        count, stop = len(self._numbers), round(snapshot.time * self._audio.rate)
        active = self._audio.padded(stop - round(_STEP_SECONDS * self._audio.rate), stop).var(0) > self._least
        lines = (
            SourceState(n + 1, n + 1, float(active[n]), microphone=number) for n, number in enumerate(self._numbers)
        )
        others = (replace(one, id=one.id + count, slot=one.slot + count) for one in snapshot.sources)
        merges = tuple((id + count, into + count) for id, into in snapshot.merges)
        return replace(snapshot, sources=(*lines, *others), merges=merges)
