"""At which microphone each source is written: the first, unless that barely hears it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rtbss.results import Piece
from rtbss.spatial.proximity import FAINT_DB


class References:
    """Chooses for each source when it first sounds, and then stays with that microphone."""

    def __init__(self, numbers: Sequence[int], owners: Mapping[int, float], keep_images: bool) -> None:
        """`numbers` are the channels of the microphones in use, from 1. `owners` are as in `Examination`."""
        self._numbers, self._keep_images = numbers, keep_images
        # Where each talker has their own, it is the one that hears them best once the gains are taken out.
        self._weights = np.array([owners.get(column, np.inf) ** -2 if owners else 1 for column in range(len(numbers))])
        self._least_lead = 1 if owners else 10 ** (FAINT_DB / 10)
        self._chosen: dict[int, int] = {}  # by id, a column of the images

    def apply(self, piece: Piece) -> Piece:
        """`reference` changes with the outputs, so that the residual stays that of the first microphone."""
        audio, reference = piece.audio, piece.reference
        if piece.images is not None:
            for slot, id in enumerate(piece.ids):
                if id and id not in self._chosen and piece.images[:, slot].any():
                    powers = np.array([np.square(own, dtype=float).sum() for own in piece.images[:, slot].T])
                    powers *= self._weights
                    self._chosen[id] = int(powers.argmax()) if powers.max() > self._least_lead * powers[0] else 0
            if any(columns := [self._chosen.get(id, 0) for id in piece.ids]):
                audio = piece.images[:, range(len(columns)), columns]
                reference = reference + (audio - piece.audio).sum(1)
        snapshots = tuple(
            replace(
                snapshot,
                sources=tuple(
                    replace(one, microphone=self._numbers[self._chosen.get(one.id, 0)]) for one in snapshot.sources
                ),
                microphones=tuple(self._numbers),
            )
            for snapshot in piece.snapshots
        )
        return Piece(piece.start, piece.ids, audio, reference, piece.images if self._keep_images else None, snapshots)

    def notes(self) -> list[str]:
        if not (moved := sorted({self._numbers[column] for column in self._chosen.values() if column})):
            return []
        channels = f"channel{'s' * (len(moved) > 1)} {', '.join(map(str, moved))}"
        return [f"what channel {self._numbers[0]} barely hears is written as heard by {channels}"]
