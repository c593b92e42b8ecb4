"""One output, with id 1, for one of the engine's sources."""

from dataclasses import replace

import numpy as np

from rtbss.results import Detail, Piece, Snapshot, SourceState
from rtbss.settings import NEAR

_CLOSE = 0.45  # the closeness from which someone may be the focus
_BEAM = 30.0  # degrees to either side of a direction
_LOYALTY = 0.2  # by which another must fit better than the present focus


class Focus:
    """`target` is NEAR, a name, degrees of azimuth as a float, or a source's id as an int. It may change at any time.

    The output is silent, and has no id, until somebody fits.
    """

    def __init__(self, target: str | float | int) -> None:
        self.target = target
        self.source = 0  # the id that is passed on
        self._begun = False

    def feed(self, piece: Piece, closest: tuple[float, int] = (0.0, 0)) -> Piece:
        """`closest` is the highest closeness of any slot, and that slot. It is known before a snapshot says so."""
        snapshots = tuple(map(self._follow, piece.snapshots))
        slot = piece.ids.index(self.source) if self.source and self.source in piece.ids else None
        if slot is None and self.target == NEAR and closest[0] > _CLOSE:
            slot = closest[1]

        def chosen(audio: np.ndarray) -> np.ndarray:
            return np.zeros_like(audio[:, :1]) if slot is None else audio[:, slot : slot + 1]

        images = None if piece.images is None else chosen(piece.images)
        return replace(piece, ids=(int(self._begun),), audio=chosen(piece.audio), images=images, snapshots=snapshots)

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
