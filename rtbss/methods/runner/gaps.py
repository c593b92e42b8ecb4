"""Take digital silence out of a recording, and put it back into the result.

Frames across a gap's edge do not fit the room's response, and a chunk that is mostly gap has little to learn from.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.methods.common.chunks import excerpt
from rtbss.results import Piece, Snapshot

_SHORTEST_SECONDS = 0.1
_STEP_SECONDS = 0.25  # between snapshots


class Gaps:
    """Those of `audio`, which is not all silence."""

    def __init__(self, audio: Reader) -> None:
        self._rate, self._length = audio.rate, audio.length
        shortest, starts, stops = round(_SHORTEST_SECONDS * audio.rate), list[int](), list[int]()
        for second, block in enumerate(audio.blocks(audio.rate)):
            heard = second * audio.rate + np.flatnonzero(block[:, 0] if block[:, 0].all() else block.any(1))
            for run in np.split(heard, np.flatnonzero(np.diff(heard) > shortest) + 1) if len(heard) else ():
                if stops and run[0] - stops[-1] < shortest:
                    stops.pop()
                else:
                    starts.append(int(run[0]) if run[0] >= shortest else 0)
                stops.append(int(run[-1]) + 1 if audio.length - run[-1] > shortest else audio.length)
        self._starts = starts  # of the runs of sound; `_edges` is where they lie once they are closed up
        self._edges = [0, *accumulate(stop - start for start, stop in zip(starts, stops, strict=True))]
        self.sound = self._edges[-1]  # samples

    def _runs(self, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """Split closed-up samples at the gaps: each part's start and stop, and how much later it really is."""
        for n in range(bisect_right(self._edges, start) - 1, len(self._starts)):
            if self._edges[n] >= stop:
                break
            yield max(start, self._edges[n]), min(stop, self._edges[n + 1]), self._starts[n] - self._edges[n]

    def closed(self, audio: Reader) -> Reader:
        """`audio` without the gaps' samples."""

        def read(start: int, stop: int) -> np.ndarray:
            parts = [audio.read(first + shift, last + shift) for first, last, shift in self._runs(start, stop)]
            return parts[0] if len(parts) == 1 else np.vstack([audio.read(0, 0), *parts])

        return replace(audio, read=read, length=self.sound)

    def reopened(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """From pieces that tile the closed-up recording, pieces that tile the real one."""
        done, last = 0, Snapshot(0, ())
        for piece in pieces:
            for start, stop, shift in self._runs(piece.start, piece.stop):
                yield from self._silence(piece, done, start + shift, last)
                part = excerpt(piece, start, stop, self._rate)
                snapshots = tuple(replace(one, time=one.time + shift / self._rate) for one in part.snapshots)
                yield replace(part, start=start + shift, snapshots=snapshots)
                done, last = stop + shift, snapshots[-1] if snapshots else last
            if piece.stop == self.sound:
                yield from self._silence(piece, done, self._length, last)

    def _silence(self, like: Piece, start: int, stop: int, last: Snapshot) -> Iterator[Piece]:
        """Snapshots go on through a gap. The first closes the sound before it, whose `last` one may be earlier."""
        rate, step = self._rate, int(_STEP_SECONDS * self._rate)
        quiet = tuple(replace(source, activity=0.0) for source in last.sources)
        for at in range(start, stop, step):
            count = min(step, stop - at)
            closing = [Snapshot(at / rate, last.sources)] if at == start > round(last.time * rate) else []
            audio = np.zeros((count, len(like.ids)), np.float32)
            images = None if like.images is None else np.zeros((count, *like.images.shape[1:]), np.float32)
            snapshots = (*closing, Snapshot((at + count) / rate, quiet))
            yield Piece(at, like.ids, audio, np.zeros(count, np.float32), images, snapshots)
