"""Looks after the engine's input: samples that are not numbers, clipping, and dead or copied channels."""

import numpy as np

from rtbss.dsp.clipping import clipped
from rtbss.dsp.simd.jit import kernel
from rtbss.spatial.arrays import Array, Layout
from rtbss.spatial.channels import ChannelCheck, describe, too_few

_LARGEST = 1e4  # 80 dB over full scale: beyond it a sample is a fault, and its square would swamp the model


@kernel
def admit(block: np.ndarray, columns: np.ndarray, samples: np.ndarray, start: int) -> int:
    """Copy `columns` of `block` into the rows of `samples` from `start`. Returns how many had to be zeroed."""
    faults = 0
    for row in range(len(columns)):
        column = np.uint64(columns[row])
        for n in range(len(block)):
            value = block[n, column]
            sound = abs(value) <= _LARGEST
            faults += not sound
            samples[row, np.uint64(start + n)] = value if sound else np.float32(0)
    return faults


class InputMonitor:
    """`numbers` are the microphones' channels, from 1. Channels are judged only if `judging`."""

    def __init__(self, rate: int, numbers: list[int], array: Array | None, judging: bool) -> None:
        self._numbers, self._array = numbers, array
        self._check = ChannelCheck(rate, numbers) if judging else None
        self.rows = list(range(len(numbers)))  # the microphones to use
        self.left_out: dict[int, str] = {}
        self.usable = True
        self.heard = False  # anything but digital silence
        self.revision, self.lag, self.geometry_fits = 0, 0, True
        self._columns = np.zeros(0, np.int64)
        self._said: set[str] = set()
        self._warnings: list[str] = []

    @classmethod
    def of(cls, rate: int, layout: Layout, array: Array | None, judging: bool) -> "InputMonitor":
        monitor = cls(rate, [column + 1 for column in layout.microphones], array, judging)
        monitor._columns = np.array([*layout.microphones, *layout.playback], np.int64)
        return monitor

    @property
    def settled(self) -> bool:
        return self.heard

    def admit(self, block: np.ndarray, samples: np.ndarray, start: int) -> None:
        if admit(block, self._columns, samples, start):
            self.note_faults()

    def note_faults(self) -> None:
        self._say_once("the input holds NaN, infinite or absurdly large samples; they were replaced by silence")

    def inspect(self, segment: np.ndarray) -> None:
        """Look at a segment, or at its beginning: (microphones, samples)."""
        segment = segment[: len(self._numbers)]
        self.heard = self.heard or bool(segment.any())
        left_out = self._check.process(segment) if self._check else {}
        rows = [row for row in range(len(segment)) if row not in left_out]
        named = {self._numbers[row]: reason for row, reason in left_out.items()}
        self.usable = len(rows) > 1
        if named and named.keys() != self.left_out.keys():
            self._warnings.append(describe(named) if self.usable else str(too_few(named, self._array)))
        self.left_out = named
        if self.usable:
            self.rows = rows
        if clipped(segment[self.rows[0]]):
            self._say_once("the input is clipped, which spoils the separation; lower its gain")

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._warnings.append(line)

    def take_warnings(self) -> tuple[str, ...]:
        warnings, self._warnings = tuple(self._warnings), []
        return warnings
