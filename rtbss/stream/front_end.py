"""What is done to the microphones before they are separated: echo cancellation, and dereverberation."""

import numpy as np

from rtbss.spatial.arrays import Layout
from rtbss.stream.dereverb import Dereverberator
from rtbss.stream.echo import EchoCanceller
from rtbss.stream.framing import Framing


def carry_over(samples: np.ndarray, past: int) -> np.ndarray:
    """A new buffer that begins with the last `past` of `samples`, which the learner may go on reading."""
    fresh = np.empty(samples.shape, samples.dtype)
    fresh[:, :past], fresh[:, past:] = samples[:, -past:], 0
    return fresh


class FrontEnd:
    """`samples` holds the microphones in use, cleaned, and `removed` their echo. Both are laid out as the raw buffer.

    The echo canceller works on every microphone, and so outlives a change of those in use.
    """

    def __init__(self, framing: Framing, layout: Layout, dereverb: bool) -> None:
        self._framing, self._dereverb, self._size = framing, dereverb, len(layout.microphones)
        played = len(layout.playback)
        self._echo = EchoCanceller(framing.rate, self._size, played, framing.hop) if played else None
        self._dereverberator: Dereverberator | None = None

    def use_microphones(self, rows: list[int], raw: np.ndarray, unchanged: bool) -> None:
        """If they are the same signals as before, `unchanged`, all goes on as it was."""
        if unchanged:
            return
        self._rows = rows
        if self._dereverb:
            self._dereverberator = Dereverberator(self._framing.rate, len(rows), self._framing.hop)
        self._direct = len(rows) == self._size and not (self._echo or self._dereverb)
        self.samples = raw[rows]
        self.removed = np.zeros_like(self.samples) if self._echo else None

    def process(self, raw: np.ndarray, start: int, hops: int, learning: bool) -> None:
        """Clean `hops` hops of `raw`, from `start`."""
        if self._direct:
            self.samples = raw
            return
        hop = self._framing.hop
        for at in range(start, start + hops * hop, hop):
            span = slice(at, at + hop)
            block = raw[self._rows, span]
            if self._echo and self.removed is not None:
                heard, played = (np.ascontiguousarray(part) for part in np.split(raw[:, span], [self._size]))
                cancelled = self._echo.process(heard, played, learning)[self._rows]
                self.removed[:, span], block = block - cancelled, cancelled
            if self._dereverberator:
                block = self._dereverberator.process(block, learning)
            self.samples[:, span] = block

    def end_segment(self) -> None:
        if not self._direct:
            self.samples = carry_over(self.samples, self._framing.past)
        if self.removed is not None:
            self.removed = carry_over(self.removed, self._framing.past)
