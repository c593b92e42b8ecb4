"""The causal check of how a live input's channels stand to each other: it weighs the looks that `Coherence` judges."""

from collections import Counter, deque

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.spatial.coherence import Alignment, Coherence, contradicts, seamless

_SHORTEST_SECONDS = 0.07  # to look at
_FIRST_LOOKS = 12  # at sound, with no rest between them
_CLEAR_LOOKS = 4  # or only so many, if all channels agree in each, and it shows delays
_REST_SECONDS, _DOUBT_SECONDS = 10.0, 0.75  # between later looks; and after one that shows nothing
_RETURN_SECONDS = 0.5  # until a gap has left the engine's frames and filters
_SURPRISE = 0.65  # change in the low-band correlation of two channels that calls for a look at once
_SURE_LOOKS, _UNSURE_LOOKS, _MISFIT_LOOKS = 2, 6, 6
_MOST_CHANGES = 3  # of a kind; more often, it is the talkers who change, as with lapels or microphones far apart
_LEVEL_RANGE = 5  # dB between two channels, over the looks, that shows talkers who differ by their gains


@kernel
def _glance(
    samples: np.ndarray, steps: np.ndarray, powers: np.ndarray, now: np.ndarray, before: np.ndarray
) -> tuple[float, float]:
    """Sum `samples` over each millisecond, and write the `steps` between the sums, their `powers` and correlations.

    Returns the most by which a correlation is `now` under `before`, and the most by which one is over it.
    """
    size, fall, rise = samples.shape[1] // steps.shape[1], 0.0, 0.0
    for row in range(len(steps)):
        last = np.float32(0)
        for t in range(steps.shape[1]):
            summed = np.float32(0)
            for n in range(t * size, (t + 1) * size):
                summed += samples[row, np.uint64(n)]
            steps[row, t], last = (summed - last) * (t > 0), summed
        for other in range(row, -1, -1):
            product = 0.0
            for t in range(steps.shape[1]):
                product += steps[row, t] * steps[other, t]
            if other == row:
                powers[row] = product
            now[row, other] = product / np.sqrt(powers[row] * powers[other] + 1e-200)
            change = now[row, other] - before[row, other]
            fall, rise = max(fall, -change), max(rise, change)
    return fall, rise


class WiringCheck:
    """The first `microphones` rows are those, and the rest the playback. `columns` are the rows' device channels."""

    def __init__(self, rate: int, microphones: int, columns: list[int], positions: np.ndarray | None) -> None:
        self._rate, self._microphones, self._columns, self._positions = rate, microphones, columns, positions
        self.deaf: set[int] = set()
        self.cut_off: dict[int, float] = {}  # rows that have lately been constant: the seconds until they may return
        self.skewed: set[int] = set()  # why some are among those
        self.geometry_fits, self.has_delays = True, True
        self.sounds = 0  # looks at sound so far
        self._rest, self._peak = 0.0, 0.0
        self._correlations, self._now = np.zeros((2, microphones, microphones))  # at the last look, and at a glance
        self._powers = np.zeros(microphones)
        self._again = self._disturbed = self._compact = False
        self._doubted: set[int] = set()
        self._returns: Counter[int] = Counter()
        self._proposal: Alignment | None = None
        self._order: list[int] | None = None
        self._changes = 0
        self._before: deque[Coherence] = deque(maxlen=6)  # looks in which all agreed
        self._after: list[Coherence] = []  # and those that bear the proposal out
        self._misfit = np.zeros(3)
        self._cues: deque[tuple[bool, np.ndarray]] = deque(maxlen=2 * _FIRST_LOOKS)

    @property
    def pending(self) -> bool:
        """Whether one more look may bring a correction."""
        return self._disturbed or self._order is not None or bool(self._proposal and self._proposal.sure)

    @property
    def given_up(self) -> bool:
        """Whether the corrections were wrong, and should be undone."""
        return self._changes > _MOST_CHANGES or not self.has_delays

    @property
    def has_agreed(self) -> bool:
        """Whether the channels were once in step. A correction then brings that state back."""
        return bool(self._before)

    @property
    def _convinced(self) -> bool:
        placed = self._delays_shown if self._positions is None else self.sounds >= _MISFIT_LOOKS
        return self.sounds >= _FIRST_LOOKS or (placed and len(self._before) >= _CLEAR_LOOKS)

    @property
    def _delays_shown(self) -> bool:
        return sum(delayed for delayed, _ in self._cues) >= _CLEAR_LOOKS

    def process(self, segment: np.ndarray, rows: list[int]) -> list[int] | Alignment | None:
        """Take (all rows, samples) as corrected so far; `rows` are the microphones that are neither dead nor copies.

        Returns a new order of the rows, or a further fault to undo, once either is certain.
        """
        if not self._is_due(segment):
            return None
        look = Coherence(segment, self._rate)
        self._rest = _DOUBT_SECONDS if self._convinced else 0
        self._weigh_hearing(look, rows)
        rows = [row for row in rows if row not in self.deaf | self._doubted and not look.flat[row]]
        if len(rows) < 2 or not look.sounding(rows):
            return None
        self.sounds += 1
        if len(self._columns) > self._microphones:
            order, self._order = self._order, look.rewiring(self._microphones, self._columns)
            if order and order == self._order:
                self._order = None
                return order
        self._weigh_geometry(look, rows)
        self._weigh_delays(look, rows)
        alignment = None if self.given_up else self._weigh_alignment(look, rows)
        settled = self._convinced and not (self._proposal or self._order or self._doubted or alignment)
        self._rest = _REST_SECONDS if settled else 0
        return alignment

    def watch(self, latest: np.ndarray, rows: list[int]) -> Alignment | None:
        """Take the `latest` 80 ms or so. In a compact array, one look is enough to undo a sudden change of sign."""
        self._disturbed = False
        if not (self._compact or self.cut_off):
            return None
        fall, powers = self._changed(latest)[0], self._powers.tolist()
        if self.cut_off or 0 in powers:
            seconds = latest.shape[1] / self._rate
            self.cut_off = {row: left - seconds for row, left in self.cut_off.items() if left > seconds}
            if 2 * powers.count(0) < len(powers):
                self.cut_off |= {row: _RETURN_SECONDS for row, power in enumerate(powers) if not power}
        if fall < _SURPRISE or self.given_up or not self._is_loud(latest):
            return None
        look = Coherence(latest, self._rate)
        if len(rows := [row for row in rows if not look.flat[row]]) < 2:
            return None
        alignment = look.alignment(rows, self._positions)
        self._disturbed = alignment is None or not alignment.trivial
        if alignment is None or alignment.trivial or not alignment.sure or any(alignment.lags):
            return None
        self._disturbed, self._proposal, self._changes, self._rest = False, None, self._changes + 1, 0
        return alignment

    def _changed(self, samples: np.ndarray) -> tuple[float, float]:
        """The largest fall and rise since the last look, of a correlation in the band under 500 Hz."""
        steps = np.empty((self._microphones, samples.shape[1] * 1000 // self._rate))
        return _glance(samples, steps, self._powers, self._now, self._correlations)

    def _loudness(self, samples: np.ndarray) -> float:
        """Of the median microphone, in the `samples` that `_changed` was last given."""
        return sorted(self._powers.tolist())[self._microphones // 2] / samples.shape[1]

    def _is_loud(self, samples: np.ndarray) -> bool:
        return samples.shape[1] >= _SHORTEST_SECONDS * self._rate and self._loudness(samples) > self._peak / 30

    def _is_due(self, segment: np.ndarray) -> bool:
        seconds, change = segment.shape[1] / self._rate, max(self._changed(segment))
        self._rest, self._peak = self._rest - seconds, max(self._loudness(segment), self._peak * 0.8**seconds)
        if not self._is_loud(segment):
            return False
        # The change may have come late in this segment, so the next is looked at too.
        again, self._again = self._again, change > _SURPRISE
        if due := self._rest <= 0 or again or self._again:
            self._correlations, self._now = self._now, self._correlations
        return due

    def _weigh_hearing(self, look: Coherence, rows: list[int]) -> None:
        """Beside an array one look is enough. Otherwise it takes two in a row."""
        hearing = look.hearing(rows)
        if not hearing or not look.sounding(rows):
            return
        main = look.groups(rows)[0]
        compact = len(main) > max(len(rows) / 2, 1)
        # A line beside an array rises and falls, but with other sounds.
        lines = {
            row for row in rows if compact and row not in main and hearing.get(row) and not look.shares_sound(row, main)
        }
        lines.update(skewed := look.skewed(rows))
        self.skewed.update(skewed)
        hearing |= dict.fromkeys(lines, False)
        deaf = {row for row, hears in hearing.items() if not hears and self._returns[row] < _MOST_CHANGES}
        self._returns.update(row for row in self.deaf if hearing.get(row))
        deaf |= self.deaf.intersection(rows) - hearing.keys()
        self.deaf = {row for row in deaf if (compact and row not in lines) or row in self._doubted | self.deaf}
        self._doubted = deaf - self.deaf
        if self._doubted:
            self._rest = 0

    def _weigh_geometry(self, look: Coherence, rows: list[int]) -> None:
        if self._positions is not None and self.geometry_fits and self._order is None:
            self._misfit += look.misfit(rows, self._positions)
            self.geometry_fits = self._misfit[2] < _MISFIT_LOOKS or not contradicts(self._misfit)

    def _weigh_delays(self, look: Coherence, rows: list[int]) -> None:
        """A lone talker straight ahead has no delays either, but then the channels' levels keep their ratios."""
        if self._positions is None and self.has_delays and not self._delays_shown and len(rows) == self._microphones:
            levels = look.levels[:, rows]
            self._cues.append((look.delayed(rows), (levels - levels[:, :1])[levels.max(1) > levels.max() - 10]))
            delayed, gains = zip(*self._cues, strict=True)
            if len(delayed) >= _FIRST_LOOKS and sum(delayed) < len(delayed) / 3:
                self.has_delays = np.ptp(np.percentile(np.vstack(gains), [10, 90], axis=0), axis=0).max() < _LEVEL_RANGE

    def _weigh_alignment(self, look: Coherence, rows: list[int]) -> Alignment | None:
        alignment = look.alignment(rows, self._positions)
        if alignment is None or not (alignment.sure or not any(alignment.lags)):
            if self.pending:
                self._proposal = None
            return None
        if alignment.trivial:
            self._proposal = None
            self._before.append(look)
            self._compact = len(self._before) > 1 and look.compact(rows)
            return None
        if not (self._proposal and alignment.resembles(self._proposal, self._rate)):
            self._after = []
        self._proposal = alignment
        self._after.append(look)
        if len(self._after) < (_SURE_LOOKS if alignment.sure else _UNSURE_LOOKS):
            return None
        self._proposal, self._changes = None, self._changes + 1
        return seamless(alignment, self._before, self._after)
