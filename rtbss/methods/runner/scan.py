"""One pass over a recording's microphones, a second at a time: when each hears, and how they stand to each other."""

import numpy as np
from scipy.ndimage import binary_dilation

from rtbss.dsp.reader import Reader, united
from rtbss.dsp.threads import in_batches
from rtbss.spatial.coherence import WIDEST_ARRAY, Alignment, Coherence, contradicts
from rtbss.spatial.proximity import own_microphones

Span = tuple[int, int]  # samples
Aligned = tuple[int, int, Alignment]  # the first and the last second that show it
DEAF, UNKNOWN, HEARS = -1, 0, 1
_SHORTEST_DROPOUT = 0.02  # seconds in which one channel is constant and another is not
_QUIET = 1e-3  # a channel that peaks under this can round to a constant by itself
_APART = 0.1  # `Coherence.nearness`
_LINE_LOOKS = 8
_ENOUGH, _NEARLY_ALL = 0.4, 0.9  # shares of the sounding seconds that must bear a correction out
_SHORTEST_RUN = 2  # sounding seconds, for a correction of part of a recording
_MOST_CHANGES = 2  # and one more for each ten minutes; more often, it is the talkers who change


class Scan:
    """Of `audio`, which is finite. `positions` are its microphones', if they are known."""

    def __init__(self, audio: Reader, positions: np.ndarray | None) -> None:
        self._audio, self._size, channels = audio, audio.rate, audio.channels
        count = audio.length // self._size
        self.hearing = np.zeros((count, channels), np.int8)  # (seconds, channels): DEAF, UNKNOWN or HEARS
        self.sounding = np.zeros(count, bool)
        self._flat: list[list[Span]] = [[] for _ in range(channels)]
        self._skewed = np.zeros(channels, int)  # seconds
        self._alignments: dict[int, Alignment | None] = {}  # by second
        self._nearness, self._misfit, levels = np.zeros((channels, channels)), np.zeros(3), []
        rows, weights = list(range(channels)), np.full((channels, channels), 1e-9)

        def looked_at(block: np.ndarray) -> tuple[np.ndarray, Coherence | None]:
            samples = np.ascontiguousarray(block.T)
            return samples, Coherence(samples, audio.rate) if len(block) == self._size else None

        for second, (samples, look) in enumerate(in_batches(looked_at, audio.blocks(self._size))):
            self._find_flat(samples, second * self._size)
            if look is None:
                break
            levels.append(look.levels.astype(np.float32))
            for row, hears in look.hearing(rows).items():
                self.hearing[second, row] = HEARS if hears else DEAF
            alive = [row for row in rows if self.hearing[second, row] != DEAF and not look.flat[row]]
            self.sounding[second] = bool(alive) and look.sounding(alive)
            if self.sounding[second] and len(alive) > 1:
                both = np.ix_(alive, alive)
                self._nearness[both] += look.nearness[both]
                weights[both] += 1
                self._skewed[look.skewed(alive)] += 1
                self._alignments[second] = look.alignment(alive, positions)
                if positions is not None:
                    self._misfit += look.misfit(alive, positions)
        self._nearness /= weights
        self._levels = np.array(levels).reshape(count, -1 if count else 1, channels)  # (seconds, frames, channels) dB

    def _find_flat(self, samples: np.ndarray, start: int) -> None:
        size = round(_SHORTEST_DROPOUT * self._audio.rate)
        frames = samples[:, : samples.shape[1] // size * size].reshape(len(samples), -1, size)
        if not (frames[:, :, 0] == frames[:, :, -1]).any():
            return
        ranges = np.ptp(frames, axis=2)
        for row, frame in np.argwhere((ranges == 0) & (ranges.max(0) > _QUIET)).tolist():
            spans, first = self._flat[row], start + (frame - 1) * size
            first = spans.pop()[0] if spans and first <= spans[-1][1] else first
            spans.append((first, start + (frame + 2) * size))

    @property
    def geometry_fits(self) -> bool:
        return not contradicts(self._misfit)

    def heard_share(self, row: int) -> float:
        """Of the seconds in which that can be told."""
        judged = self.hearing[:, row][self.hearing[:, row] != UNKNOWN]
        return float((judged == HEARS).mean()) if len(judged) else 1.0

    def skewed(self, row: int) -> bool:
        """Whether `Coherence.skewed` mostly says so."""
        return 2 * self._skewed[row] > len(self._alignments)

    def unrelated(self, row: int) -> bool:
        """Whether it hears something else than an array beside it, as a lapel does. Its silence is no fault."""
        nearness = self._nearness - np.diag(self._nearness.diagonal())
        others = np.delete(np.delete(nearness, row, 0), row, 1)
        return bool(self.heard_share(row) and nearness[row].max() < _APART and others.max(initial=0) > 3 * _APART)

    def is_line(self, row: int) -> bool:
        """Whether it is `unrelated`, and even in its loudest seconds shares no sound with the other channels."""
        if not self.unrelated(row):
            return False
        others = [other for other in range(self._audio.channels) if other != row and not self.unrelated(other)]
        seconds = np.argsort(self._levels[:, :, row].mean(1))[-_LINE_LOOKS:].tolist()
        blocks = (self._audio.read(second * self._size, (second + 1) * self._size) for second in seconds)
        return bool(np.mean([Coherence(block.T, self._size).shares_sound(row, others) for block in blocks]) < 0.3)

    def dropouts(self, row: int) -> list[Span]:
        """When the channel is constant or deaf. A pause beside such a time goes with it."""
        states, deaf = self.hearing[:, row], np.zeros(len(self.hearing), bool)
        if (states == DEAF).any():
            deaf = binary_dilation(states == DEAF, iterations=0, mask=states != HEARS)
        spans = list(self._flat[row])
        exact = np.zeros(len(deaf) + 2, bool)  # seconds whose edges the constant stretches give to the frame
        exact[[min(max(start, 0) // self._size, len(deaf)) for start, _ in spans]] = True
        for second in np.flatnonzero(deaf).tolist():
            before = after = 0 if exact[second] else self._size
            stop = self._audio.length if second == len(deaf) - 1 else (second + 1) * self._size + after
            spans.append((second * self._size - before, stop))
        return united((max(start, 0), min(stop, self._audio.length)) for start, stop in spans)

    def owners(self, rows: list[int]) -> dict[int, float]:
        """Those of `rows` that are a talker's own microphone, with their gains, if the talkers have one each."""
        if len(rows) < 2 or not len(self._levels):
            return {}
        # A dead channel would pass for a talker's silence. But on separate lines, which never share a sound, it is one.
        troubled = np.zeros(len(self.hearing) + 1, bool)
        for start, stop in (span for row in rows for span in self.dropouts(row)):
            troubled[start // self._size : -(-stop // self._size)] = True
        hearing = self.hearing[:, rows]
        alone = (hearing == HEARS) & ((hearing == DEAF).sum(1) == len(rows) - 1)[:, None]
        usable = ~troubled[:-1] | (np.count_nonzero(alone.any(0)) > 1)
        frames = self._levels.shape[1]
        levels, nearness = self._levels[:, :, rows].reshape(-1, len(rows)), self._nearness[np.ix_(rows, rows)]
        return {
            rows[n]: gain for n, gain in own_microphones(levels, usable.repeat(frames), nearness, 1 / frames).items()
        }

    def lead_over_first(self, rows: list[int]) -> float:
        """By how many dB another of `rows` is at times louder than the first."""
        levels = self._levels[self.sounding][:, :, rows].reshape(-1, len(rows))
        if not len(levels):
            return 0.0
        levels = levels[levels.max(1) > np.percentile(levels.max(1), 90) - 20]
        return float(np.percentile(levels.max(1) - levels[:, 0], 99))

    def alignments(self, rows: list[int]) -> list[Aligned]:
        """The times in which the channels stand to each other in one way. None, unless that is clear."""
        whole = {
            second: alignment
            for second, alignment in self._alignments.items()
            if (self.hearing[second, rows] != DEAF).all()
        }
        for sure_only in (False, True):
            votes = [(second, one) for second, one in whole.items() if one and (one.sure or not sure_only)]
            lasting = (run for run in self._runs(votes) if len(run) >= min(_SHORTEST_RUN, len(whole)))
            if len(runs := self._runs([vote for run in lasting for vote in run])) == 1:
                break
        stretches = [(run[0][0], run[-1][0], _typical([one for _, one in run], rows)) for run in runs]
        # Between two microphones alone, a short delay may be the place of a talker, and the next talker's another.
        doubtful = [
            one for *_, one in stretches if len(rows) == 2 and 0 < np.ptp(one.lags) < WIDEST_ARRAY * self._audio.rate
        ]
        enough = sum(map(len, runs)) >= (_NEARLY_ALL if doubtful else _ENOUGH) * len(whole) and len(doubtful) < 2
        return stretches if enough and len(runs) <= 1 + _MOST_CHANGES + len(self.hearing) // 600 else []

    def _runs(self, votes: list[tuple[int, Alignment]]) -> list[list[tuple[int, Alignment]]]:
        runs: list[list[tuple[int, Alignment]]] = []
        for vote in votes:
            if runs and vote[1].resembles(runs[-1][0][1], self._audio.rate):
                runs[-1].append(vote)
            else:
                runs.append([vote])
        return runs


def _typical(alignments: list[Alignment], rows: list[int]) -> Alignment:
    lags = np.mean([one.lags for one in alignments], 0).round().astype(int)
    return Alignment(tuple(alignments[0].signs[row] for row in rows), tuple(lags[rows].tolist()))
