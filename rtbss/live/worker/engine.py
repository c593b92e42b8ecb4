"""The separator as a session drives it. What comes out depends only on the samples and the events among them."""

from dataclasses import replace

import numpy as np
import soxr

from rtbss.io.recording import Event
from rtbss.results import Piece
from rtbss.settings import Settings
from rtbss.stream.separator import Separator

RESAMPLER_SECONDS = 0.02  # on average; soxr holds back from 6 to 40 ms


class Engine:
    def __init__(self, input_rate: int, rate: int, channels: int, settings: Settings, detail: bool) -> None:
        if settings.focus_name:  # the worker follows a voice, once the sources have their names
            settings = replace(settings, focus=None)
        self._separator = Separator(rate, channels, detail=detail, **settings.keywords())
        self._resampler = None if rate == input_rate else soxr.ResampleStream(input_rate, rate, channels)
        self._channels = channels
        self.latency = self._separator.latency
        self.delay = self.latency / rate + (RESAMPLER_SECONDS if self._resampler else 0)
        self.frozen = self.shedding = False

    def apply(self, event: Event) -> None:
        """Events of other types do not concern the engine."""
        match event:
            case {"type": "freeze", "on": on}:
                self.frozen = bool(on)
            case {"type": "shed", "on": on}:
                self.shedding = bool(on)
            case {"type": "reset"}:
                self._separator.reset()
        self._separator.learning = not (self.frozen or self.shedding)

    def state(self) -> list[Event]:
        """The events that bring a new engine's switches to where these are."""
        return [{"type": kind, "on": True} for kind, on in (("freeze", self.frozen), ("shed", self.shedding)) if on]

    def feed(self, block: np.ndarray) -> list[Piece]:
        """The pieces begin at sample 0: the silence that fills the delay line is left out."""
        if self._resampler:
            block = self._resampler.resample_chunk(np.nan_to_num(block, posinf=0, neginf=0))
        return self._separate(block)

    def drain(self) -> list[Piece]:
        """The rest of the output, so that it is as long as the input."""
        tail = np.zeros((self.latency, self._channels), np.float32)
        if self._resampler:
            tail = np.concatenate([self._resampler.resample_chunk(tail[:0], last=True), tail])
        return self._separate(tail) + self._separator.finish()

    def _separate(self, block: np.ndarray) -> list[Piece]:
        pieces = (piece if piece.start >= 0 else piece.cut(0, piece.stop) for piece in self._separator.feed(block))
        return [piece for piece in pieces if len(piece.audio) or piece.snapshots]
