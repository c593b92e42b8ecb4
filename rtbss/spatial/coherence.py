"""How the channels of a short stretch relate to each other, which shows faults that no single channel does.

Below 500 Hz the microphones of an array are a small part of a wavelength apart, so they hear nearly the same whatever
the room and the talkers: their coherence is close to +1. A channel that lacks this, and gains it by a change of sign or
a shift, is inverted or late. One that lacks it, and stays level while the others rise and fall, hears nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from rtbss.dsp.stft import analyse, frame_size, hann
from rtbss.spatial.directions import SPEED_OF_SOUND

LOWEST, LOW, MIDDLE, HIGHEST = 100, 500, 1000, 4000  # Hz
WIDEST_ARRAY = 0.004  # seconds that sound takes to cross it
_FRAME_SECONDS = 0.032, 0.128  # the shortest and the longest; a shift of up to a quarter of a frame can be found
_LINKED = 0.5  # low-band coherence from which two channels agree as they are
_UNRELATED = 0.3  # and under which they have nothing in common
_HINTED = 0.4  # and from which a correction is worth proposing
_MENDED = 0.85  # and which one talker in a room hardly gives to distant microphones, even when they are aligned
_CHANCE = 0.15  # the peak of the whitened correlation that unrelated channels stay under
_TIGHT = 0.95  # and that neighbours in a compact array reach
_SKEW = 0.4  # radians of low-band phase that no shift explains; unequal microphones have under half of it
_HEAD = 0.001  # seconds: a delay up to this is natural even between channels that agree so well
_SWING, _FAINT_SWING = 3.0, 1.5  # dB of deviation in level over time that mean sound; steady noise has under 0.7
_STEADY = 1.2  # and a channel that hears a talker has more than this
_FAINT = 25  # dB under the others, from which a steady channel is dead even in steady noise
_LEAST_MISFIT, _LEAST_MISFIT_SHARE = 0.05, 0.12  # of the array's width; of the spread of the TDOAs


class Alignment(NamedTuple):
    """How each channel stands to the majority."""

    signs: tuple[int, ...]
    lags: tuple[int, ...]  # samples; positive where it is late
    sure: bool = True  # else one talker before distant or directional microphones could have given the same

    @classmethod
    def none(cls, channels: int) -> Alignment:
        return cls((1,) * channels, (0,) * channels)

    @property
    def trivial(self) -> bool:
        return min(self.signs) > 0 and not any(self.lags)

    def then(self, further: Alignment, rate: float) -> Alignment:
        """With a `further` fault, found once this one was undone. A slip that has slipped back leaves no lag."""
        lags = np.add(self.lags, further.lags)
        lags -= np.sort(lags)[(len(lags) - 1) // 2]
        signs = np.multiply(self.signs, further.signs)
        return Alignment(tuple(signs.tolist()), tuple(np.where(abs(lags) > _HEAD * rate / 2, lags, 0).tolist()))

    def resembles(self, other: Alignment, rate: float) -> bool:
        """Lags differ a little with the talker's direction."""
        return self.signs == other.signs and np.abs(np.subtract(self.lags, other.lags)).max() < _HEAD * rate


class Coherence:
    """Of `samples` (channels, at least 64 ms), which are finite."""

    def __init__(self, samples: np.ndarray, rate: float) -> None:
        self.rate, self.channels = rate, len(samples)
        self.size = size = frame_size(float(np.clip(samples.shape[1] / rate / 4, *_FRAME_SECONDS)), rate)
        self._first, last = round(LOWEST * size / rate), int(min(HIGHEST, 0.45 * rate) * size / rate)
        self.hertz = np.arange(self._first, last) * rate / size
        samples = samples - samples[:, :1]  # a constant gives exact zeros
        peaks = np.abs(samples).max(1)
        self.flat = peaks == 0
        gains = np.where(self.flat, 1, np.maximum(peaks, 1e-30))[:, None]
        spectra = analyse((samples / gains).astype(np.float32), hann(size), size // 2)[:, :, self._first : last]
        powers = spectra.real**2 + spectra.imag**2  # (frames, channels, bins)
        band_powers = powers[:, :, self.hertz < MIDDLE].sum(2, dtype=float) * (gains[:, 0].astype(float) / size) ** 2
        self.levels = 10 * np.log10(band_powers + 1e-30)  # (frames, channels) dB
        # A mean of logarithms weighs all bins alike, so that hum or rumble does not hide the speech.
        self.swings = np.log10(powers + np.float32(1e-10)).mean(2).std(0) * 10
        self._white = spectra / np.sqrt(powers.sum(0) + np.float32(1e-20))
        low = self._matrices(self.hertz < LOW)
        self.agreement = low.real.mean(0)  # (channels, channels)
        # Near 0 for distant microphones and separate lines; positive for near or coincident ones, whatever their sign.
        self.nearness = (low.real**2 - low.imag**2).mean(0)

    def _matrices(self, chosen: np.ndarray) -> np.ndarray:
        """(bins, channels, channels): the complex coherence in the `chosen` bins."""
        white = self._white[:, :, chosen].transpose(2, 1, 0)
        return white @ white.conj().swapaxes(1, 2)

    def groups(self, rows: list[int]) -> list[list[int]]:
        """`rows` in sets that agree through a chain of neighbours. The largest comes first, and then the earliest."""
        linked, groups = (self.agreement > _LINKED).tolist(), list[list[int]]()
        for row in rows:
            near = [group for group in groups if any(linked[row][other] for other in group)]
            groups = [group for group in groups if group not in near] + [sorted([row, *(n for g in near for n in g)])]
        return sorted(groups, key=lambda group: (-len(group), group[0]))

    def compact(self, rows: list[int], least: float = _MENDED) -> bool:
        """Whether each of `rows` agrees so well with another of them."""
        return all(sorted(own[row] for row in rows)[-2] >= least for own in self.agreement[rows].tolist())

    def sounding(self, rows: list[int]) -> bool:
        """Whether most of `rows` rise and fall more than steady noise does."""
        return bool(sorted(self.swings[rows])[len(rows) // 2] > _FAINT_SWING)

    def hearing(self, rows: list[int]) -> dict[int, bool]:
        """Whether each of `rows` hears the sound that most of them do. It lacks those of which nothing can be said."""
        alive = [row for row in rows if not self.flat[row]]
        if not alive:
            return {}
        typical = sorted(self.swings[alive])[len(alive) // 2]
        compact = len(self.groups(alive)[0]) > max(len(alive) / 2, 1)
        related = (np.abs(self.agreement[:, alive]) > _UNRELATED).sum(1) > 1
        if typical >= (_FAINT_SWING if compact else _SWING):
            lively = self.swings > min(typical / 2, _STEADY)
            return {row: bool(row in alive and (related[row] or lively[row])) for row in rows}
        levels = self.levels.mean(0)
        faint = (levels < sorted(levels[alive])[len(alive) // 2] - _FAINT) & (self.swings < _STEADY)
        return {row: bool(related[row]) for row in alive if related[row] or faint[row]}

    def alignment(self, rows: list[int], positions: np.ndarray | None = None) -> Alignment | None:
        """What makes all of `rows` agree, or None if nothing does. `positions` (channels, 3) bound natural delays."""
        main, *others = self.groups(rows)
        signs, lags, sure = np.ones(self.channels, int), np.zeros(self.channels, int), True
        across = None if positions is None else _width(positions) / SPEED_OF_SOUND
        for group in others:
            sign, lag, agreement = self._shift(group, main)
            reached = agreement.real
            seconds = abs(lag) / self.rate
            late = seconds > (_HEAD if across is None else across + _HEAD / 2)
            if reached < _HINTED or not (late or sign < 0):
                return None
            signs[group], lags[group] = sign, lag if late else 0
            sure &= reached > _MENDED or (late and (across is not None or seconds > WIDEST_ARRAY))
        return Alignment(tuple(signs.tolist()), tuple(lags.tolist()), sure)

    def skewed(self, rows: list[int]) -> list[int]:
        """Those of `rows` that hear what a compact array does, but with phases that no sign or shift puts right."""
        main, *others = self.groups(rows)
        if not others or len(main) < max(3, len(rows) / 2):
            return []
        if not self.compact(main, _TIGHT):
            return []
        agreements = ((group, self._shift(group, main)[2]) for group in others)
        return [
            row
            for group, agreement in agreements
            if _LINKED < agreement.real < _MENDED and abs(np.angle(agreement)) > _SKEW
            for row in group
        ]

    def cross(self, first: list[int], second: list[int]) -> np.ndarray:
        """(pairs, bins): the complex coherence of a few of the `first` rows with a few of the `second`."""
        ones, others = self._white[:, first[:4]], self._white[:, second[:4]]
        return np.einsum("tif,tjf->ijf", ones, others.conj()).reshape(-1, len(self.hertz))

    def _shift(self, group: list[int], main: list[int]) -> tuple[int, int, complex]:
        """The sign and the lag at which `group` is most like `main`, and how well the best pair of them then agrees."""
        cross = self.cross(group, main)  # over several pairs, the TDOAs of a talker's direction cancel out in part
        # The band in which an array's own TDOAs blur the peak and do not split it.
        spectrum = np.pad(cross.mean(0) / np.sqrt(1 + (self.hertz / MIDDLE) ** 2), (self._first, 0))
        correlation, reach = fft.irfft(spectrum, self.size), self.size // 4
        lag = int(np.abs(np.roll(correlation, reach)[: 2 * reach]).argmax()) - reach
        sign, low, window = (1 if correlation[lag] > 0 else -1), self.hertz < LOW, hann(self.size)
        overlap = window @ np.roll(window, lag) / (window @ window)  # the most that frames so far apart can agree
        steered = cross[:, low] * np.exp(2j * np.pi * self.hertz[low] * lag / self.rate)
        agreements = sign * steered.mean(1) / overlap
        return sign, lag, complex(agreements[agreements.real.argmax()])

    def _correlations(self, row: int, others: list[int]) -> np.ndarray:
        """(pairs, lags): the size of the whitened correlation, which is 1 for a copy."""
        spectra = np.pad(self.cross([row], others), [(0, 0), (self._first, 0)])
        return np.abs(fft.irfft(spectra, self.size)) * self.size / 2 / len(self.hertz)

    def shares_sound(self, row: int, others: list[int]) -> bool:
        """Whether `row` has anything in common with a few of the `others`, at any lag."""
        return bool(self._correlations(row, others).max() > _CHANCE)

    def delayed(self, rows: list[int]) -> bool:
        """Whether the first of `rows` shares its sound with a few others, and with most of them by a delay."""
        correlations = self._correlations(rows[0], rows[1:])
        shared = correlations.max(1) > _CHANCE
        # Talkers of opposite signs cancel at lag 0, but each bin by itself is still in phase or opposite.
        treble = self.cross(rows[:1], rows[1:])[:, self.hertz > MIDDLE]
        in_phase = (treble**2).real.sum(1) > (np.abs(treble) ** 2).sum(1) / 3
        return bool(shared.any() and ((correlations.argmax(1) > 0) & ~in_phase)[shared].mean() > 1 / 2)

    def misfit(self, rows: list[int], positions: np.ndarray) -> np.ndarray:
        """Sums for `contradicts`: how far the phases of `rows` are from a linear function of their `positions`.

        Where the array is small beside the wavelength, any sound field's phases are such a function.
        """
        width = _width(positions[rows])
        chosen = (self.hertz > 2 * LOWEST) & (self.hertz < min(SPEED_OF_SOUND / (4 * width), MIDDLE))
        if len(rows) < 3 or chosen.sum() < 3 or len(self.groups(rows)) > 1:
            return np.zeros(3)
        phases = np.angle(self._matrices(chosen)[:, rows][:, :, rows].sum((0, 2)))
        paths = (phases - phases.mean()) * SPEED_OF_SOUND / (2 * np.pi * self.hertz[chosen].mean() * width)
        places = positions[rows] - positions[rows].mean(0)
        left = paths - places @ np.linalg.lstsq(places, paths, rcond=1e-3)[0]
        return np.array([np.mean(left**2), np.mean(paths**2), 1])

    def rewiring(self, microphones: int, columns: list[int]) -> list[int] | None:
        """The rows in their right order, if one that should carry the playback is a microphone in another's stead.

        The first `microphones` rows should be those. `columns` are the rows' places among the device's channels.
        """
        found = self.groups(list(range(self.channels)))[0]
        strays, missing = [row for row in found if row >= microphones], sorted(set(range(microphones)) - set(found))
        if not strays or len(found) != microphones or self.swings[found].min() < _FAINT_SWING:
            return None
        if self.agreement[np.ix_(strays, found)].mean() < _MENDED:
            return None
        if sorted(columns) == list(range(self.channels)):  # an I2S card can begin its frame at any channel
            for turn in range(1, self.channels):
                order = [columns.index((column + turn) % self.channels) for column in columns]
                if set(order[:microphones]) == set(found):
                    return order
        swaps = dict(zip(missing + strays, strays + missing, strict=True))
        return [swaps.get(row, row) for row in range(self.channels)]


def seamless(alignment: Alignment, before: Sequence[Coherence], after: Sequence[Coherence]) -> Alignment:
    """`alignment`, with the lags that make the looks `after` a slip most like the aligned ones `before` it.

    A lag is known only to within the array's own TDOAs, and an error of one sample would make the talkers seem to move.
    """
    lags, rate = np.array(alignment.lags), after[0].rate
    before = [look for look in before if look.size == after[-1].size]
    after, main = [look for look in after if look.size == after[-1].size], np.flatnonzero(lags == 0).tolist()
    for lag in set(alignment.lags) - {0} if before else ():
        group = np.flatnonzero(np.equal(alignment.lags, lag)).tolist()
        old, new = (np.sum([look.cross(group, main) for look in looks], 0) for looks in (before, after))
        tried = lag + np.arange(-round(_HEAD * rate), round(_HEAD * rate) + 1)
        steering = np.exp(2j * np.pi * np.outer(tried, after[-1].hertz) / rate)
        lags[group] = tried[(alignment.signs[group[0]] * steering @ (new * old.conj()).sum(0)).real.argmax()]
    return alignment._replace(lags=tuple(lags.tolist()))


def _width(positions: np.ndarray) -> float:
    return float(np.linalg.norm(positions[:, None] - positions, axis=2).max()) or 1e-3


def contradicts(misfit: np.ndarray) -> bool:
    """Whether the sum of several `Coherence.misfit`s shows that the channels are not where the geometry has them."""
    left, spread, looks = misfit
    return bool(looks >= 3 and left > _LEAST_MISFIT**2 * looks and left > _LEAST_MISFIT_SHARE * spread)
