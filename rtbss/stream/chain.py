"""The signal chain for one fixed set of microphones.

    microphones -> echo -> dereverberation -+-> renderer -> outputs -> handover
                                            +-> learner ------^ filters   |
                                                   ^----------------------+

A segment's learning is spread over the hops that follow it, a fixed number of steps in each.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rtbss.settings import Settings
from rtbss.spatial.arrays import Layout
from rtbss.stream.framing import Framing
from rtbss.stream.learner import Learner
from rtbss.stream.loudspeaker import Loudspeakers
from rtbss.stream.renderer import Renderer
from rtbss.stream.tuning import Tuning
from rtbss.tracking.birth import Proposal
from rtbss.tracking.detections import INFORMATION, PATH, TIME, no_detections
from rtbss.tracking.reidentify import Handover

_DONE = object()
_WORK_RATE = 6e5  # of `Framing.work` in each second of a hop: about a fifth of a core
_CERTAIN = 1e11  # the information of a path that is carried over: more than any arrival's


class Chain:
    """`rows` are the microphones in use, as indices into `layout`'s."""

    def __init__(
        self, framing: Framing, layout: Layout, rows: list[int], settings: Settings, ids: Iterator[int], tuning: Tuning
    ) -> None:
        self.rows, self._framing, self._tuning = rows, framing, tuning
        size, rate, hop = len(rows), framing.rate, framing.hop
        self._playback = slice(len(layout.microphones), None)
        self._echo: Any = None
        self._dereverberator: Any = None
        if layout.playback:
            from rtbss.stream.echo import EchoCanceller

            self._echo = EchoCanceller(rate, size, len(layout.playback), hop)
        if settings.dereverb:
            from rtbss.stream.dereverb import Dereverberator

            self._dereverberator = Dereverberator(rate, size, hop)
        self._direct = size == len(layout.microphones) and not (self._echo or self._dereverberator)
        self._samples = np.zeros((size, framing.past + framing.segment), np.float32)
        if self._echo:
            self._removed = np.zeros_like(self._samples)
        positions = None if layout.positions is None else layout.positions[rows]
        self._loudspeakers = Loudspeakers(framing, size) if self._echo else None
        self.learner = Learner(framing, size, positions, settings, self._loudspeakers, ids, tuning)
        self._width = len(layout.microphones) if settings.images else 1
        self.first = rows[0] if settings.images else 0  # the first microphone's row among a slot's outputs
        self.renderer = Renderer(framing, size, rows if settings.images else [0], self._width, settings.linear, tuning)
        self._handover = Handover(rate, framing.seconds)
        self._work: Iterator[None] | None = None
        work = framing.work * math.sqrt(self._width) / (_WORK_RATE * hop / rate)
        hops = min(math.ceil(work), framing.segment // hop - 1)
        self._pace = self.learner.steps // hops + 1
        self._rest = [None] * (self._pace if hops > 1 else 0)  # the hop that ends a segment has enough to do
        self._prompt = hops < framing.long_hop // hop  # whether an update fits between two long hops

    def take_over(self, other: "Chain", raw: np.ndarray, now: float) -> None:
        """Go on from the segment in `raw` that `other` rendered, with its sources if it had all these microphones."""
        self._samples = raw[self.rows]
        if set(self.rows) <= set(other.rows):
            kept = [other.rows.index(row) for row in self.rows]
            for source in other.learner.roster.sources:
                arrival = no_detections(len(kept), 1)[0]
                path = np.array([source.path.delays, source.path.gains])[:, kept]
                arrival[INFORMATION], arrival[TIME] = _CERTAIN, now
                arrival[PATH:] = (path - path.mean(1, keepdims=True)).ravel()
                self.learner.roster.admit(Proposal(source.first_heard, arrival), now, source.id, source.slot)

    def render(self, raw: np.ndarray, start: int, hops: int, out: np.ndarray, learning: bool) -> None:
        """Process `hops` hops from sample `start` of the segment in `raw`. Their output goes one hop later in `out`."""
        hop, first = self._framing.hop, self._framing.past + start
        if self._direct:
            self._samples = raw
        else:
            for at in range(first, first + hops * hop, hop):
                block = raw[self.rows, at : at + hop]
                if self._echo:
                    self._echo.learning = learning
                    block = self._echo.process(block, np.ascontiguousarray(raw[self._playback, at : at + hop]))
                    self._removed[:, at : at + hop] = raw[self.rows, at : at + hop] - block
                if self._dereverberator:
                    self._dereverberator.learning = learning
                    block = self._dereverberator.process(block)
                self._samples[:, at : at + hop] = block
        self.renderer.process(self._samples, first + hop, out, start + hop, hops)

    def end_long_hop(self, raw: np.ndarray, at: int, now: float) -> None:
        """Listen for newcomers up to sample `at` of the segment. Their filters do not wait for its end."""
        end = self._framing.past + at
        if self._loudspeakers:
            self._loudspeakers.hear(self._removed, self._samples, raw[self._playback], end, now)
        self.learner.roster.hear(self._samples, end, now)
        if self.learner.behind and self._prompt and self._work is None and at < self._framing.segment:
            self._work = self.learner.update(self._samples[:, :end].copy(), now, True, self.renderer)

    def end_segment(self, out: np.ndarray, now: float, learning: bool) -> None:
        """Begin to learn from the segment that has just been rendered into `out`."""
        samples, framing = self._samples, self._framing
        if not self._direct:
            self._samples = carry_over(samples, framing.past)
        if self._loudspeakers:
            self._removed = carry_over(self._removed, framing.past)
        if learning and self._tuning.handover:
            rows = {source: slot * self._width + self.first for source, (_, slot) in self.renderer.seats.items()}
            reference = samples[0, framing.past - framing.latency :][: framing.segment].copy()
            self._handover.hear(
                now, {source: out[row, : -framing.hop].copy() for source, row in rows.items()}, reference
            )
        self._work = itertools.chain(self._rest, self.learner.update(samples, now, learning, self.renderer))

    @property
    def busy(self) -> bool:
        """Whether `step` has work to do after the next hop."""
        return self._work is not None or self._handover.busy

    def step(self) -> bool:
        """Do one hop's share of the learning. Returns whether that finished an update."""
        if self._work is None:
            roster = self.learner.roster
            if (pair := self._handover.step()) and all(source in roster.sources for source in pair):
                roster.hand_over(*pair)
                pair[1].first_heard = pair[0].first_heard  # no longer a newcomer
            return False
        if any(next(self._work, _DONE) is _DONE for _ in range(self._pace)):
            self._work = None
        return self._work is None


def carry_over(samples: np.ndarray, past: int) -> np.ndarray:
    """A new buffer that begins with the last `past` of `samples`, which the learner may go on reading."""
    fresh = np.zeros_like(samples)
    fresh[:, :past] = samples[:, -past:]
    return fresh
