"""The causal check of how a live input's channels stand to each other: it weighs the looks that `Coherence` judges."""

from collections import Counter, deque

import numpy as np

from rtbss.spatial.coherence import Alignment, Coherence, contradicts, seamless

_SHORTEST_SECONDS = 0.07  # to look at
_FIRST_LOOKS = 12  # at sound, with no rest between them
_REST_SECONDS, _DOUBT_SECONDS = 4.0, 0.75  # between later looks; and after one that shows nothing
_SURPRISE = 0.65  # change in the correlation of two channels that calls for a look at once
_SURE_LOOKS, _UNSURE_LOOKS, _MISFIT_LOOKS = 2, 6, 6
_MOST_CHANGES = 3  # of a kind; more often, it is the talkers who change, as with lapels or microphones far apart
_LEVEL_RANGE = 5  # dB between two channels, over the looks, that shows talkers who differ by their gains


class WiringCheck:
    """The first `microphones` rows are those, and the rest the playback. `columns` are the rows' device channels."""

    def __init__(self, rate: int, microphones: int, columns: list[int], positions: np.ndarray | None) -> None:
        self._rate, self._microphones, self._columns, self._positions = rate, microphones, columns, positions
        self.deaf: set[int] = set()
        self.geometry_fits, self.has_delays = True, True
        self.sounds = 0  # looks at sound so far
        self._rest, self._peak = 0.0, 0.0
        self._correlations = np.zeros((microphones, microphones))  # at the last look
        self._again = False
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
        return self._order is not None or bool(self._proposal and self._proposal.sure)

    @property
    def given_up(self) -> bool:
        """Whether the corrections were wrong, and should be undone."""
        return self._changes > _MOST_CHANGES or not self.has_delays

    def process(self, segment: np.ndarray, rows: list[int]) -> list[int] | Alignment | None:
        """Take (all rows, samples) as corrected so far; `rows` are the microphones that are neither dead nor copies.

        Returns a new order of the rows, or a further fault to undo, once either is certain.
        """
        if not self._is_due(segment):
            return None
        look = Coherence(segment, self._rate)
        self._rest = _DOUBT_SECONDS if self.sounds >= _FIRST_LOOKS else 0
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
        settled = self.sounds >= _FIRST_LOOKS and not (self._proposal or self._order or self._doubted or alignment)
        self._rest = _REST_SECONDS if settled else 0
        return alignment

    def _is_due(self, segment: np.ndarray) -> bool:
        """A few samples tell whether it is loud enough, and whether anything has changed."""
        seconds = segment.shape[1] / self._rate
        steps = np.diff(segment[:, :: self._rate // 1000].astype(float))
        products = steps @ steps.T
        powers = products.diagonal() / steps.shape[1]
        loudness = sorted(powers[: self._microphones].tolist())[self._microphones // 2]
        self._rest, self._peak = self._rest - seconds, max(loudness, self._peak * 0.8**seconds)
        if seconds < _SHORTEST_SECONDS or loudness <= self._peak / 30:
            return False
        scales = np.sqrt(products.diagonal()) + 1e-100
        correlations, again = (
            (products / scales / scales[:, None])[: self._microphones, : self._microphones],
            self._again,
        )
        # The change may have come late in this segment, so the next is looked at too.
        self._again = bool(np.abs(correlations - self._correlations).max() > _SURPRISE)
        if due := self._rest <= 0 or again or self._again:
            self._correlations = correlations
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
        shown = sum(delayed for delayed, _ in self._cues) >= _FIRST_LOOKS
        if self._positions is None and self.has_delays and not shown and len(rows) == self._microphones:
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
            return None
        if not (self._proposal and alignment.resembles(self._proposal, self._rate)):
            self._after = []
        self._proposal = alignment
        self._after.append(look)
        if len(self._after) < (_SURE_LOOKS if alignment.sure else _UNSURE_LOOKS):
            return None
        self._proposal, self._changes = None, self._changes + 1
        return seamless(alignment, self._before, self._after)
