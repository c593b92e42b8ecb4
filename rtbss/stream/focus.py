"""One output, with id 1, for one of the engine's sources."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rtbss.dsp.ramp import Ramp
from rtbss.results import Detail, Piece, Snapshot, SourceState
from rtbss.settings import NEAR

_CLOSE = 0.45  # the closeness from which someone may be the focus
_BENEFIT = 1.3  # nats: the speech model learned from rooms in which few are close, and starts from there
_BENEFIT_SECONDS = 4.0  # of speech, after which half of it is left
_BEAM = 30.0  # degrees to either side of a direction
_LOYALTY = 0.2  # by which another must fit better than the present focus


class Focus:
    """`target` is NEAR, a name, degrees of azimuth as a float, or a source's id as an int. It may change at any time.

    The output has no id until somebody fits. Till then it is silent, but for what `guess` lets through.
    """

    def __init__(self, target: str | float | int, rate: int) -> None:
        self.target, self._rate = target, rate
        self.source = 0  # the id that is passed on
        self._begun = False
        self._guesses: dict[int, float] = {}  # the gain of each slot while there is no `source`
        self._ramp: Ramp | None = None

    @property
    def waiting(self) -> bool:
        """Whether it wants a `guess` at every step of the speech model."""
        return self.target == NEAR and not self.source

    def guess(self, voices: Iterable[tuple[int, float, float]]) -> None:
        """Take each sounding track's slot, its log odds of being close, and the seconds for which it has spoken.

        To be sure takes half a second, which would cost the owner's first words. So a new voice has the benefit of
        the doubt, and is faded out as soon as it seems far.
        """
        self._guesses = {}
        for slot, odds, spoken in voices:
            gain = min(0.5 + odds + _BENEFIT / (1 + spoken / _BENEFIT_SECONDS), 1)
            self._guesses[slot] = max(self._guesses.get(slot, 0), gain)

    def feed(self, piece: Piece) -> Piece:
        passed = {piece.ids.index(self.source): 1.0} if self.source and self.source in piece.ids else self._guesses
        wanted = np.array([passed.get(slot, 0) for slot in range(len(piece.ids))], np.float32)
        self._ramp = self._ramp or Ramp(self._rate, wanted)
        self._ramp.aim(wanted)
        gains = self._ramp.advance(len(piece.audio))
        audio = (piece.audio * gains).sum(1, keepdims=True)
        images = None if piece.images is None else (piece.images * gains[:, :, None]).sum(1, keepdims=True)
        snapshots = tuple(map(self._follow, piece.snapshots))
        return replace(piece, ids=(int(self._begun),), audio=audio, images=images, snapshots=snapshots)

    def _follow(self, snapshot: Snapshot) -> Snapshot:
        for id, into in snapshot.merges:
            self.source = into if self.source == id else self.source
            self.target = into if isinstance(self.target, int) and self.target == id else self.target
        fits = {source.id: self._fit(source) for source in snapshot.sources}
        if self.source in fits:
            fits[self.source] += _LOYALTY
        best = max(fits, key=fits.__getitem__, default=0)
        self.source = best if best and fits[best] > 0 else 0
        self._begun |= bool(self.source)
        self._guesses = self._guesses if self.waiting else {}
        own = tuple(replace(source, id=1, slot=1) for source in snapshot.sources if source.id == self.source)
        return replace(snapshot, sources=own, merges=(), detail=self._detail(snapshot))

    def _fit(self, source: SourceState) -> float:
        """Above zero where `source` will do. Of two who fit a place alike, the one who speaks is taken."""
        if isinstance(self.target, int):
            return 1 if source.id == self.target else -1
        if isinstance(self.target, str) and self.target != NEAR:
            fit = 1.0 if source.name == self.target else -1.0
        elif isinstance(self.target, str):
            fit = source.closeness - _CLOSE if source.kind == "speech" else -1
        else:
            fit = -1 if source.azimuth is None else 1 - abs((source.azimuth - self.target + 180) % 360 - 180) / _BEAM
        return fit * (1 + source.activity) if fit > 0 else fit

    def _detail(self, snapshot: Snapshot) -> Detail | None:
        if (detail := snapshot.detail) is None:
            return None
        own = np.zeros(len(detail.responses), np.float32)
        own[[source.slot - 1 for source in snapshot.sources if source.id == self.source]] = 1
        mask = own @ detail.masks[:, :-1]
        responses = np.tensordot(own, detail.responses, 1)[None]
        return replace(detail, masks=np.stack([mask, 1 - mask], 1), responses=responses)
