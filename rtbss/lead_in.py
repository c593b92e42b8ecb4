"""A newcomer's first word goes out on a vacant slot before they have an id. Files give it to them afterwards."""

from collections import deque
from dataclasses import replace

from rtbss.results import Piece

_LONGEST_SECONDS = 1.5  # of a lead-in
_PAUSE_SECONDS = 0.3  # of silence, after which a sound has come to nothing


class LeadIns:
    """Pieces are held back while a vacant slot sounds. If the slot then gets an id, they get it too.

    No sample changes, but that a sound which came to nothing is taken off its slot.
    """

    def __init__(self, rate: int) -> None:
        self._longest, self._pause = _LONGEST_SECONDS * rate, _PAUSE_SECONDS * rate
        self._held: deque[Piece] = deque()
        self._slot = self._heard = 0  # that which sounds, and the sample up to which it has

    def feed(self, piece: Piece) -> list[Piece]:
        held, done = self._held, []
        if held and (id := piece.ids[self._slot]):
            done = [replace(old, ids=(*old.ids[: self._slot], id, *old.ids[self._slot + 1 :])) for old in held]
            held.clear()
        vacant = piece.ids.index(0) if 0 in piece.ids else -1
        if held and (vacant != self._slot or piece.start - self._heard > self._pause):
            done += self.finish()
        if vacant >= 0 and piece.audio[:, vacant].any():
            self._slot, self._heard = vacant, piece.stop
        elif not held:
            return [*done, piece]
        held.append(piece)
        while held[0].stop < piece.stop - self._longest:
            done.append(self._silenced(held.popleft()))
        return done

    def finish(self) -> list[Piece]:
        """What is still held."""
        pieces = list(map(self._silenced, self._held))
        self._held.clear()
        return pieces

    def _silenced(self, piece: Piece) -> Piece:
        piece = replace(piece, audio=piece.audio.copy(), images=None if piece.images is None else piece.images.copy())
        for audio in piece.audio, piece.images:
            if audio is not None:
                audio[:, self._slot] = 0
        return piece
