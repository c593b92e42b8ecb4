"""Find channels that are no microphone: dead ones, copies, and a recorder's mix tracks.

Neighbouring microphones correlate up to 0.9999 at low frequencies, so plain correlation cannot tell them from
copies. The tests here run on 300 to 7000 Hz with every bin whitened, where real ones leave -14 dB or more.
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import fft

from rtbss.dsp.stft import frame_size, hann
from rtbss.errors import InputError
from rtbss.spatial.arrays import Array

BAND = (300, 7000)  # Hz
FRAME_SECONDS = 0.032
EVIDENCE_SECONDS = 2.0  # of sound, for any but a blatant case
REST_SECONDS = 5.0  # between looks, once settled
SILENCE = 10 ** (-95 / 10)  # mean square in the band
DEAD = "dead"
_CLEAR_LOOKS = 4


class Limits(NamedTuple):
    """In dB: a channel's level against the median; what one other channel leaves of it; what all the others leave."""

    dead: float
    copy: float
    mix: float


BLATANT, USUAL, LENIENT = Limits(-60, -35, -50), Limits(-30, -20, -30), Limits(-25, -16, -25)
EXACT = Limits(-120, -60, -np.inf)  # for panned mixes, whose channels may rightly be alike


class Evidence(NamedTuple):
    powers: np.ndarray  # (channels,) mean square in the band
    products: np.ndarray  # (channels, channels) real part of the whitened covariance


def _band_spectra(samples: np.ndarray, rate: float) -> np.ndarray:
    """(channels, samples) -> (channels, frames, 2 * bins), real and imaginary parts in turn."""
    size = frame_size(FRAME_SECONDS, rate)
    frames = samples[:, : samples.shape[1] // size * size].reshape(len(samples), -1, size)
    frames = np.subtract(frames, frames[:, :, :1], dtype=np.float32, order="C")  # a constant gives exact zeros
    frames *= hann(size) * np.float32((16 / 3) ** 0.5 / size)  # the squares then sum to the mean square
    low, high = (int(min(hertz, 0.45 * rate) * size / rate) for hertz in BAND)
    return fft.rfft(frames).view(np.float32)[:, :, 2 * low + 2 : 2 * high]


def _weigh(spectra: np.ndarray) -> Evidence:
    squares = np.einsum("ctb,ctb->cb", spectra, spectra)
    bins = squares.sum(0).reshape(-1, 2).sum(1, dtype=float)
    # The floor keeps empty bins, as above a low-pass filter, from being raised to rounding noise.
    white = (spectra * np.repeat((bins + 1e-6 * bins.mean() + 1e-60) ** -0.5, 2)).reshape(len(spectra), -1)
    return Evidence(squares.sum(1) / spectra.shape[1], white @ white.T)


def _judge(evidence: Evidence, limits: Limits, numbers: Sequence[int]) -> dict[int, str]:
    dead, copy, mix = (10 ** (decibels / 10) for decibels in limits)
    powers = evidence.powers.tolist()
    alive = sorted(power for power in powers if power > 0)
    faults = {index: DEAD for index, power in enumerate(powers) if power <= dead * alive[len(alive) // 2]}
    scales = np.sqrt(evidence.products.diagonal() + 1e-100)
    cosines = evidence.products / scales / scales[:, None]
    kept: list[int] = []
    for index, row in enumerate(cosines.tolist()):
        if index in faults:
            continue
        if twins := [other for other in kept if 1 - row[other] ** 2 <= copy]:
            faults[index] = f"a copy of channel {numbers[twins[0]]}"
        else:
            kept.append(index)
    while len(kept) > 2 and (found := _mix_track(cosines[kept][:, kept], mix)) is not None:
        faults[kept.pop(found)] = "a mix of the other channels"
    return faults


def _mix_track(cosines: np.ndarray, limit: float) -> int | None:
    """The last channel that is a sum of the others. Gains must be positive, or each of its parts would qualify too."""
    cosines = cosines + 1e-9 * np.eye(len(cosines))
    suspects = np.flatnonzero(np.linalg.inv(cosines).diagonal() * limit >= 1)
    if not len(suspects):
        return None
    from scipy.optimize import nnls  # slow to import, and seldom needed

    root = np.linalg.cholesky(cosines).T
    sums = (int(n) for n in suspects[::-1] if nnls(np.delete(root, n, 1), root[:, n])[1] ** 2 <= limit)
    return next(sums, None)


def check_channels(
    read: Callable[[int, int], np.ndarray], length: int, rate: float, numbers: Sequence[int], limits: Limits = USUAL
) -> dict[int, str]:
    """Judge a whole recording: {index: reason}. `read(start, stop)` gives finite (samples, channels).

    `numbers` are the channels' own, for the reasons.
    """
    size = frame_size(FRAME_SECONDS, rate)
    step, kept = 128 * size, []
    for start in range(0, length - size + 1, step):
        # Every channel's loudest frames stand for each stretch: enough to judge by, at a small cost.
        block = read(start, min(start + step, length))
        frames = block[: len(block) // size * size].reshape(-1, size, len(numbers))
        slopes = frames[:, 1::8] - frames[:, ::8]
        loudest = np.unique(np.argsort(np.einsum("tsc,tsc->tc", slopes, slopes), axis=0)[-32:])
        if (spectra := _band_spectra(frames[loudest].reshape(-1, len(numbers)).T, rate)).any():
            kept.append(_weigh(spectra))
    if not kept:
        return {}
    loudness = np.array([evidence.powers.sum() for evidence in kept], float)
    weights = np.minimum(loudness / np.percentile(loudness, 90), 1)  # pauses say little
    # Each channel's power is that of its loudest stretch: one side of a call may speak only once.
    powers, products = map(np.array, zip(*kept, strict=True))
    total = Evidence(powers.max(0), np.tensordot(weights, products, 1))
    return _judge(total, BLATANT if limits == USUAL and length < EVIDENCE_SECONDS * rate else limits, numbers)


class ChannelCheck:
    """The causal check. It looks at every segment until it is sure, and then only now and again."""

    def __init__(self, rate: float, numbers: Sequence[int]) -> None:
        """`numbers` are the channel numbers, from 1, of the rows that `process` will get."""
        self.rate, self.numbers = rate, tuple(numbers)
        self.faults: dict[int, str] = {}
        self._history: deque[Evidence] = deque()  # since the last surprise; empty once settled
        self._settled = False
        self._rest = 0.0  # seconds to the next look
        self._pattern: list[int] = []
        self._peak = 0.0  # the loudest look, slowly fading
        self._powers = np.zeros(len(self.numbers))  # each channel's, when the faults were last decided

    def process(self, segment: np.ndarray) -> dict[int, str]:
        """Take a finite (channels, samples) of about 0.25 s; return {row: reason} for the rows to leave out."""
        seconds = segment.shape[1] / self.rate
        self._rest -= seconds
        self._peak *= 0.98**seconds
        # A few samples show at once when a channel goes flat, turns into an exact copy, or recovers.
        rows = segment[:, :: segment.shape[1] // 9 + 1].tolist()
        pattern = [-1 if row.count(row[0]) == len(row) else rows.index(row) for row in rows]
        if pattern != self._pattern:
            self._pattern, self._rest, self._peak = pattern, 0.0, 0.0
        if self._rest <= 0:
            self._rest = REST_SECONDS if self._settled else 0.0
            self._look(segment, seconds)
        return self.faults

    def _look(self, segment: np.ndarray, seconds: float) -> None:
        if max(self._pattern) < 0 and (segment == segment[:, :1]).all():
            return
        spectra = _band_spectra(segment, self.rate)
        levels = np.einsum("ctb,ctb->ct", spectra, spectra).max(0)
        if np.count_nonzero(levels > max(SILENCE, self._peak / 100)) < 2:
            return
        self._peak = max(self._peak, float(levels.mean()))
        evidence = _weigh(spectra)
        if self._settled and self._verdict(evidence, USUAL) == self.faults:
            return
        self._history.append(evidence)
        total = Evidence(*(reduce(np.add, part) / len(part) for part in zip(*self._history, strict=True)))
        # Channels that are nowhere near a fault need no long look.
        clear = len(self._history) == _CLEAR_LOOKS and not self.faults and not _judge(total, LENIENT, self.numbers)
        self._settled = clear or len(self._history) * seconds >= EVIDENCE_SECONDS
        faults = {} if clear else self._verdict(total, USUAL) if self._settled else self._verdict(evidence, BLATANT)
        if faults != self.faults:
            self.faults, self._powers = faults, total.powers if self._settled else evidence.powers
            if not self._settled:  # what came before the change is no evidence now
                self._history = deque([evidence])
        self._rest = REST_SECONDS if self._settled else 0.0
        if self._settled:
            self._history.clear()

    def _verdict(self, evidence: Evidence, limits: Limits) -> dict[int, str]:
        """New faults by `limits`; present ones stay until they are clearly gone."""
        faults = _judge(evidence, limits, self.numbers)
        if doubted := self.faults.keys() - faults.keys():
            lenient = _judge(evidence, LENIENT, self.numbers)
            for index in doubted:
                # In a pause the others sink to a dead channel's hiss, which is no sign of life.
                still = self.faults[index] == DEAD and evidence.powers[index] <= 10 * self._powers[index]
                if still or index in lenient:
                    faults[index] = self.faults[index]
        return faults


def describe(left_out: dict[int, str]) -> str:
    """One line for {channel number: reason}."""
    return "left out " + ", ".join(f"channel {number} ({reason})" for number, reason in sorted(left_out.items()))


def too_few(left_out: dict[int, str], array: Array | None = None) -> InputError:
    """The error for an input with one usable microphone. `left_out` is {channel number: reason}."""
    causes = " and ".join(f"channel {number} is {reason}" for number, reason in sorted(left_out.items()))
    cause = f"{causes}, so there is only one microphone's worth of signal" if causes else "there is only one microphone"
    hint = f"; {array.firmware}" if array and array.firmware else ""
    return InputError(f"{cause}, and separating by position needs two or more{hint}")
