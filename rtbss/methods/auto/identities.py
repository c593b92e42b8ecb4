"""Which output each of the engine's sources goes to.

The engine knows a talker by their place, so a sudden move, or a turn of the array, can make a new source of them.
Once separated, the voices can be compared. A newcomer takes over an output only if that output's talker fell silent
just as they began, stays silent, and sounds like them. Should the first talker speak again, the two part.
A newcomer who began right beside a walker, and sounds like them, is that walker for good.
"""

from collections.abc import Collection

import numpy as np

from rtbss.dsp.threads import in_parallel
from rtbss.tracking.voices import SAME_VOICE, Voice

_HANDOVER_SECONDS = 2.5  # between one's last sound and the other's first
_LEAST_SECONDS = 4.0  # of each voice


class Identities:
    """Gives output ids, from 1 and with no gaps, to the engine's ids, chunk by chunk."""

    def __init__(self, rate: int) -> None:
        self._rate, self._count = rate, 0
        self._outputs: dict[int, int] = {}
        self._voices: dict[int, Voice] = {}
        self._heirs: dict[int, int] = {}  # who took over whose output

    def _forerunner(self, id: int, offshoots: Collection[tuple[int, int]]) -> int | None:
        new = self._voices[id]
        distances = {
            other: old.distance(new)
            for other, old in self._voices.items()
            if other in self._outputs
            and other not in self._heirs
            and (abs(old.last - new.first) < _HANDOVER_SECONDS or (id, other) in offshoots)
            and min(old.seconds, new.seconds) >= _LEAST_SECONDS
        }
        nearest = min(distances, key=distances.__getitem__, default=None)
        return nearest if nearest is not None and distances[nearest] < SAME_VOICE else None

    def _new_output(self) -> int:
        self._count += 1
        return self._count

    def name(
        self,
        ids: tuple[int, ...],
        sources: np.ndarray,
        mixture: np.ndarray,
        start: int,
        offshoots: Collection[tuple[int, int]] = (),
    ) -> list[int]:
        """The output of each of `ids`, whose `sources` (samples, n) begin at sample `start`. Two may share one."""
        voices = in_parallel(lambda source: Voice.of(source, mixture, self._rate, start / self._rate), sources.T)
        for id, voice in zip(ids, voices, strict=True):
            self._voices[id] = self._voices[id] + voice if id in self._voices else voice
            if id in self._heirs and voice.last > self._voices[self._heirs[id]].first + _HANDOVER_SECONDS:
                heir, output = self._heirs.pop(id), self._new_output()
                self._outputs[heir] = output
                while heir in self._heirs:
                    heir = self._heirs[heir]
                    self._outputs[heir] = output
        for id in ids:
            if id not in self._outputs:
                forerunner = self._forerunner(id, offshoots)
                self._outputs[id] = self._new_output() if forerunner is None else self._outputs[forerunner]
                if forerunner is not None and (id, forerunner) not in offshoots:
                    self._heirs[forerunner] = id
        return [self._outputs[id] for id in ids]
