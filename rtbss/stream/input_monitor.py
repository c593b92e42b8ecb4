"""Looks after the engine's input: it admits the samples, corrects what it can, and says which microphones to use."""

import numpy as np

from rtbss.dsp.clipping import clipped
from rtbss.dsp.simd.jit import kernel
from rtbss.spatial import findings
from rtbss.spatial.arrays import Array, Layout
from rtbss.spatial.channels import DEAD, ChannelCheck, describe, too_few
from rtbss.spatial.coherence import Alignment
from rtbss.spatial.wiring_check import WiringCheck

_LARGEST = 1e4  # 80 dB over full scale: beyond it a sample is a fault, and its square would swamp the model
_SETTLING_SECONDS = 10  # at most; for so long, the first sound is awaited with a look at every long hop


@kernel
def _admit(block: np.ndarray, columns: np.ndarray, signs: np.ndarray, samples: np.ndarray, start: int) -> int:
    """Copy `columns` of `block` into the rows of `samples` from `start`. Returns how many had to be zeroed."""
    faults = 0
    for row in range(len(columns)):
        column, sign = np.uint64(columns[row]), signs[row]
        for n in range(len(block)):
            value = block[n, column]
            valid = abs(value) <= _LARGEST
            faults += not valid
            samples[row, np.uint64(start + n)] = sign * value if valid else np.float32(0)
    return faults


class InputMonitor:
    """Its rows are the microphones of `layout`, and then its playback. Channels are judged only if `judging`."""

    def __init__(self, rate: int, layout: Layout, array: Array | None, judging: bool) -> None:
        self._rate, self._array, self._judging = rate, array, judging
        self._microphones, self._positions = len(layout.microphones), layout.positions
        self.rows = list(range(self._microphones))  # the microphones to use
        self.left_out: dict[int, str] = {}  # channel, from 1: the reason
        self.revision = 0  # counts the changes of order, polarity and delay
        self.restored = False  # whether the last of them undid a new fault, so that the signals are as they were
        self.settled = False  # until then, a fault should be found before it gives rise to a talker
        self._heard = False  # anything but digital silence
        self._admitted = self._corrected = self._longest = 0  # samples: so far, at the last revision, in a segment
        self._said: set[str] = set()
        self._warnings: list[str] = []
        self._wire([*layout.microphones, *layout.playback])

    def _wire(self, columns: list[int]) -> None:
        self._columns = np.array(columns, np.int64)
        self.numbers = [column + 1 for column in columns[: self._microphones]]  # the microphones' channels
        self._check = ChannelCheck(self._rate, self.numbers)
        self._wiring = WiringCheck(self._rate, self._microphones, columns, self._positions)
        self._correct(Alignment.none(len(columns)))

    def _correct(self, alignment: Alignment) -> None:
        """A late channel cannot be brought forward, so the others wait for it."""
        self._alignment, self._signs = alignment, np.array(alignment.signs, np.float32)
        lags = alignment.lags[: self._microphones]
        self._waiting = {row: np.zeros(max(lags) - lag, np.float32) for row, lag in enumerate(lags) if lag < max(lags)}

    @property
    def lag(self) -> int:
        """The samples by which the first microphone in use is held back."""
        return len(self._waiting.get(self.rows[0], ()))

    @property
    def usable(self) -> bool:
        """Whether there is anything to learn from."""
        return self._microphones - len(self.left_out) > 1 and not self._wiring.pending

    @property
    def geometry_fits(self) -> bool:
        return self._wiring.geometry_fits

    def admit(self, block: np.ndarray, samples: np.ndarray, start: int) -> None:
        """Copy `block` (samples, channels) into the rows of `samples` from `start`, finite and corrected."""
        if _admit(block, self._columns, self._signs, samples, start):
            self._say_once("the input holds NaN, infinite or absurdly large samples; they were replaced by silence")
        self._admitted += len(block)
        for row, waiting in self._waiting.items():
            line = np.concatenate([waiting, samples[row, start : start + len(block)]])
            samples[row, start : start + len(block)], waiting[:] = line[: len(block)], line[len(block) :]

    def watch(self, latest: np.ndarray) -> None:
        """Glance at the long hop just admitted, so that a sudden fault teaches nothing. It may put signs right."""
        if not self._judging or self._admitted - latest.shape[1] < self._corrected:
            return
        before = len(self._wiring.cut_off)
        if change := self._wiring.watch(latest, self.rows):
            self._follow(change, latest)
        if len(self._wiring.cut_off) > before:
            self._choose_rows(latest)

    def inspect(self, segment: np.ndarray) -> None:
        """Look at a segment that was just admitted, or at its beginning: (rows, samples). It may put signs right."""
        length, microphones = segment.shape[1], segment[: self._microphones]
        whole, self._longest = length >= self._longest or not self._heard, max(length, self._longest)
        self._heard = self._heard or bool(microphones.any())
        if self._judging and self._admitted - length >= self._corrected:
            faults = self._check.process(microphones) if whole else self._check.faults
            rows = [row for row in range(self._microphones) if row not in faults]
            self._follow(self._wiring.process(segment, rows), segment)
            self._choose_rows(segment)
        if self._heard and not self.settled:
            sure = self._wiring.sounds > 1 and not self._wiring.pending
            self.settled = sure or not self._judging or self._admitted > _SETTLING_SECONDS * self._rate
        if whole and clipped(segment[self.rows[0]]):
            self._say_once("the input is clipped, which spoils the separation; lower its gain")

    def _cause(self, row: int, segment: np.ndarray) -> str:
        """The cause to give for a row that hears nothing of what the others hear."""
        return findings.SKEWED if row in self._wiring.skewed else findings.NOISE if np.ptp(segment[row]) else DEAD

    def _follow(self, change: list[int] | Alignment | None, segment: np.ndarray) -> None:
        """Act on what the wiring check has made of `segment`."""
        wiring, before = self._wiring, self._alignment
        if isinstance(change, list):
            self._wire(self._columns[change].tolist())
            segment[:], self.settled = segment[change], False  # the engine has yet to learn from it
            self._say_once(findings.rewired(self.numbers, (self._columns[self._microphones :] + 1).tolist()).text)
        elif wiring.given_up and not before.trivial:
            self._correct(Alignment.none(len(segment)))
            self._say_once("the channels' delays and signs change with the talker, so they are left as they are")
        elif change and not wiring.given_up:
            self._correct(before.then(change, self._rate))
            segment *= np.array(change.signs, np.float32)[:, None]  # the engine has yet to learn from it
            for finding in findings.misaligned(self._alignment, self.numbers, self._rate):
                self._say_once(finding.text)
        if self._alignment is not before:
            self.revision, self._corrected = self.revision + 1, self._admitted
            self.restored = isinstance(change, Alignment) and wiring.has_agreed and not wiring.given_up
        if not wiring.geometry_fits:
            self._say_once(findings.wrong_geometry(self.numbers).text)
        if not wiring.has_delays:
            self._say_once(findings.NO_DELAYS)

    def _choose_rows(self, segment: np.ndarray) -> None:
        faults = {row: self._cause(row, segment) for row in self._wiring.deaf}
        faults |= dict.fromkeys(self._wiring.cut_off, DEAD) | self._check.faults
        rows = [row for row in range(self._microphones) if row not in faults]
        named = {self.numbers[row]: reason for row, reason in faults.items()}
        if named.keys() - self.left_out.keys():
            self._warnings.append(describe(named) if len(rows) > 1 else str(too_few(named, self._array)))
        self.left_out = named
        if len(rows) > 1:
            self.rows = rows

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._warnings.append(line)

    def take_warnings(self) -> tuple[str, ...]:
        warnings, self._warnings = tuple(self._warnings), []
        return warnings
