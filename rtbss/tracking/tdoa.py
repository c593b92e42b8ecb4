"""Detections: the TDOA and gain at each microphone of whatever has just begun to sound. No geometry is needed.

A frame's onsets are a mixture of the room and the known sources. Each of them that has a share is measured
again, and a new one is sought among the bins that they leave to the room. So a soft talker shows beside a loud one.
"""

import math

import numpy as np

from rtbss.dsp.frames import backward, gather_bins, transform_frames
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, Lanes, abs2, cis, conj, exp, log, minimum, pair, splat, total
from rtbss.dsp.simd.views import View, array_scratch, complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.stft import hann
from rtbss.dsp.tiles import to_tiles, zeros
from rtbss.speech.bands import BANDS, band_of
from rtbss.speech.presence import SHARE, Presence
from rtbss.tracking.detections import EVIDENCE, INFORMATION, SPEECH, TDOA, TIME, no_detections, owner_of, tdoa_distance
from rtbss.tracking.onsets import BLUR, CUES, ONSET_STATE, ROOM, TINY, VOICED, WEIGHT, likelihood, weigh_onsets

LONGEST_DELAY = 0.004  # seconds: microphones up to 1.4 m apart
_USUAL_DELAY, _FAR_PEAK = 6e-4, 0.4  # seconds, as on an array 20 cm across; the weight of a peak far beyond
_FEWEST_BINS = 2.5
_ROOM_SHARE = 0.15  # of the onsets, when any place is known
_CHANCE, _CHANCE_PER_BIN = 7.0, 0.1  # nats that a search over all TDOAs finds in mere reverberation
_MOST_EVIDENCE = 30.0  # in one frame: a knock fills only two
_MOST_ODDS = 1e18  # float32 must hold its square; sixteen microphones can pass it
_SHADOW, _SHADOW_SECONDS = 0.2, 0.045  # the share of a known source's evidence that its reflections may show
_DRIFT = 0.8  # widths by which a known source's measurement may move, and still be that place's
_REST, _AGREED = CUES, CUES + 1  # more cues: the likelihood that a source must beat, and the bins that it fits


@inline
def _steer(phases: View, angular: Lanes, tdoas: np.ndarray, steered: View) -> Lanes:
    """Undo `tdoas` in one tile. Returns the mean over the microphones, whose size is 1 where all agree."""
    summed = pair(0.0, 0.0)
    for m in range(phases.shape[0]):
        steered[m] = phases[m] * cis(angular * tdoas[m])
        summed += steered[m]
    return summed * (1.0 / phases.shape[0])


@inline
def _share_out(
    phases: View, cues: View, angular: View, known: np.ndarray, parts: View, bins: np.ndarray, shares: np.ndarray
) -> None:
    """One EM step: the `bins` that each known source wins, and from them its share of the mixture, in `shares`.

    `parts` (known + 1, tiles) gets likelihood times share, the room last.
    """
    tiles, size = phases.shape
    sources, steered, weights = len(known), complex_scratch(size), real_scratch(tiles)
    room = _ROOM_SHARE if sources else 1.0
    even = (1 - room) / max(sources, 1)
    for tile in range(tiles):
        mixed = parts[sources, tile] = cues[tile, ROOM] * room
        for k in range(sources):
            agreement = abs2(_steer(phases[tile], angular[tile], known[k], steered))
            parts[k, tile] = likelihood(agreement, size, cues[tile, BLUR])
            mixed += parts[k, tile] * even
        weights[tile] = cues[tile, WEIGHT] * even / mixed
    summed = 0.0
    for k in range(sources):
        claimed = splat(0.0)
        for tile in range(tiles):
            claimed += parts[k, tile] * weights[tile]
        bins[k] = total(claimed)
        summed += total(claimed) + 1
    for k in range(sources):
        shares[k] = (1 - _ROOM_SHARE) * (bins[k] + 1) / summed
        for tile in range(tiles):
            parts[k, tile] *= shares[k]


@inline
def _leave_out(parts: View, shares: np.ndarray, absent: int, cues: View) -> float:
    """Set the mixture's likelihood without source `absent`, if any. Returns the bins that it leaves to the room."""
    scale = 1 / (1 - shares[absent]) if absent >= 0 else 1.0
    left = splat(0.0)
    for tile in range(parts.shape[1]):
        mixed = splat(TINY)
        for k in range(parts.shape[0]):
            if k != absent:
                mixed += parts[k, tile] * scale
        cues[tile, _REST] = mixed
        cues[tile, _AGREED] = 2.0 * cues[tile, WEIGHT] * cues[tile, ROOM] / (cues[tile, ROOM] + mixed)
        left += cues[tile, _AGREED]
    return total(left)


@inline
def _gcc_phat(
    phases: View, cues: View, angular: View, again: bool, tdoas: np.ndarray, work: tuple[np.ndarray, ...]
) -> None:
    """Write each microphone's phase correlation with the first, over the _AGREED bins, to the last array of `work`.

    When it is done `again`, each is correlated with the sum of the others instead, as steered by the `tdoas` so far.
    That puts right the few whose first peak was a false one.
    """
    cross, spectrum, correlations = work
    crosses, size = complexes(cross), phases.shape[1]
    for tile in range(phases.shape[0]):
        row = crosses[tile]
        summed = _steer(phases[tile], angular[tile], tdoas, row) * size if again else phases[tile, 0]
        for m in range(size):
            row[m] = phases[tile, m] * conj(summed - row[m] if again else summed) * cues[tile, _AGREED]
    gather_bins(cross, spectrum)
    backward(spectrum, correlations)


@inline
def _peak(correlation: np.ndarray, lag_seconds: float) -> float:
    """The delay of the highest peak. A voice's formants give false ones far out, so near ones count for more."""
    reach, best, highest = min(int(LONGEST_DELAY / lag_seconds), len(correlation) // 2 - 1), 0, 0.0
    for lag in range(-reach, reach):
        if correlation[lag] > highest and correlation[lag - 1] <= correlation[lag] >= correlation[lag + 1]:
            score = correlation[lag] * (_FAR_PEAK + (1 - _FAR_PEAK) / (1 + (lag * lag_seconds / _USUAL_DELAY) ** 2))
            if score > highest:
                best, highest = lag, score
    before, at, after = correlation[best - 1], correlation[best], correlation[best + 1]
    return (best + (highest > 0) * 0.5 * (before - after) / min(before - 2 * at + after, -TINY)) * lag_seconds


@inline
def _refine(phases: View, cues: View, angular: View, detection: np.ndarray) -> None:
    """Score a `detection` against _REST, and take a Newton step on its tdoas from the bins that it wins."""
    tiles, size = phases.shape
    tdoas, steered, slopes = detection[TDOA:], complex_scratch(size), real_scratch(size)
    evidence, voiced, bins, curvature = splat(0.0), splat(0.0), splat(0.0), splat(TINY)
    for m in range(size):
        slopes[m] = 0.0
    for tile in range(tiles):
        mean = _steer(phases[tile], angular[tile], tdoas, steered)
        odds = minimum(likelihood(abs2(mean), size, cues[tile, BLUR]) / cues[tile, _REST], _MOST_ODDS)
        won = cues[tile, WEIGHT] * odds / (1.0 + odds)
        evidence += cues[tile, WEIGHT] * log(0.5 + 0.5 * odds)
        voiced += won * cues[tile, VOICED]
        bins += won
        weight = cues[tile, _AGREED] = won * exp((abs2(mean) - 1.0) * (2 * size / (size - 1)))
        curvature += weight * angular[tile] * angular[tile] * abs2(mean)
        for m in range(size):
            slopes[m] += weight * angular[tile] * (steered[m] * conj(mean)).imag
    detection[EVIDENCE] = total(evidence) - _CHANCE - _CHANCE_PER_BIN * total(bins)
    detection[SPEECH] = total(voiced) / (total(bins) + TINY)
    detection[INFORMATION] = total(curvature)
    for m in range(size):
        tdoas[m] -= total(slopes[m]) / total(curvature)
    _centre(tdoas[:size])


@inline
def _centre(values: np.ndarray) -> None:
    mean = 0.0
    for m in range(len(values)):
        mean += values[m] / len(values)
    for m in range(len(values)):
        values[m] -= mean


@inline
def _measure_gains(frames: View, t: int, cues: View, gains: np.ndarray) -> None:
    for m in range(len(gains)):
        level, summed = splat(0.0), splat(TINY)
        for tile in range(frames.shape[0]):
            level += cues[tile, _AGREED] * log(abs2(frames[tile, t, m]) + TINY)
            summed += cues[tile, _AGREED]
        gains[m] = 10 / math.log(10) * total(level) / total(summed)
    _centre(gains)


@kernel
def _find_detections(
    spectra: np.ndarray,  # (tiles, frames, M, 2, LANES)
    voiced: np.ndarray,  # (frames, tiles, LANES): the share of each bin that is speech
    interest: int,
    frequencies: np.ndarray,  # (tiles, LANES) rad/s
    state: np.ndarray,  # (tiles, ONSET_STATE, LANES)
    shadow: np.ndarray,  # (1,): the known sources' evidence, fading
    work: tuple[np.ndarray, ...],
    lag_seconds: float,
    hop: float,  # seconds
    end_time: float,
    known: np.ndarray,  # (known, M) tdoas
    gates: np.ndarray,  # (known,) widths
    out: np.ndarray,  # (frames * (known + 1), columns) out
) -> int:
    frames, angular, states = complexes(spectra), reals(frequencies), reals(state)
    (tiles, count, size), sources = frames.shape, len(known)
    phases, cues = complex_scratch((tiles, size)), real_scratch((tiles, CUES + 2))
    parts, bins, shares = real_scratch((sources + 1, tiles)), array_scratch(sources), array_scratch(sources)
    found, searches = 0, 2 if size > 2 else 1
    # What a search over more than three delays finds by chance, beyond _CHANCE.
    overfit = _CHANCE * max(((size - 1) / 3) ** 1.5 - 1, 0.0)
    for t in range(count):
        shadow[0] = shadow[0] * math.exp(-hop / _SHADOW_SECONDS) + TINY
        risen = splat(0.0)
        for tile in range(tiles):
            cues[tile, VOICED] = reals(voiced)[t, tile]
            weigh_onsets(frames[tile, t], angular[tile], states[tile], hop, interest, phases[tile], cues[tile])
            risen += cues[tile, WEIGHT]
        if total(risen) < _FEWEST_BINS:
            continue
        _share_out(phases, cues, angular, known, parts, bins, shares)
        for source in range(sources + 1):
            detection, start = out[found], source if source < sources else -1
            tdoas = detection[TDOA : TDOA + size]
            if start >= 0 and bins[start] < _FEWEST_BINS:
                continue
            left = _leave_out(parts, shares, start, cues)
            if start >= 0:
                for m in range(size):
                    tdoas[m] = known[start, m]
            elif left < _FEWEST_BINS:
                continue
            for step in range(3 if start >= 0 else searches + 2):
                if start < 0 and step < searches:
                    _gcc_phat(phases, cues, angular, step > 0, tdoas, work)
                    for m in range(size):
                        tdoas[m] = _peak(work[2][m], lag_seconds)
                _refine(phases, cues, angular, detection)
                if step == 1 and start >= 0:
                    if tdoa_distance(tdoas, known[start]) < _DRIFT:
                        shadow[0] = max(shadow[0], detection[EVIDENCE])
                        break
                    _leave_out(parts, shares, np.int64(-1), cues)  # it has slid to another sound, which must beat all
            if owner_of(tdoas, known, gates) < 0:
                detection[EVIDENCE] -= _SHADOW * shadow[0] + overfit * (start < 0)
            detection[EVIDENCE] = min(detection[EVIDENCE], _MOST_EVIDENCE)
            if detection[EVIDENCE] > 0:
                detection[TIME] = end_time - (count - 1 - t) * hop
                _measure_gains(frames, t, cues, detection[TDOA + size :])
                detection[SPEECH] *= detection[EVIDENCE]
                found += 1
    return found


class TdoaDetector:
    """Listens to consecutive stretches of `stretch` samples, on frames of `size` that lie about `step` apart.

    `interest` is one of those in `rtbss.tracking.onsets`.
    """

    def __init__(
        self, rate: int, microphones: int, size: int, tiles: int, stretch: int, step: int, interest: int
    ) -> None:
        count = max(round(stretch / step), 1)
        self._microphones, self._window, self._hop = microphones, hann(size), stretch / count / rate
        self._frames, self._interest = np.arange(count), interest
        self._ends = (self._frames + 1 - count) * stretch // count
        self._spectra = zeros(tiles, count, microphones, 2, LANES)
        hertz = np.arange(tiles * LANES) * rate / size
        self._angular, self._bands = to_tiles(2 * np.pi * hertz), SHARE * BANDS + band_of(hertz).reshape(tiles, LANES)
        self._presence = Presence(rate, size, tiles, count)
        self._state, self._shadow = zeros(tiles, ONSET_STATE, LANES), np.zeros(1)
        lags, rows = 4 * LANES * 2 ** math.ceil(math.log2(tiles)), microphones
        self._lag_seconds = size / rate / lags
        self._work = (zeros(tiles, rows, 2, LANES), np.zeros((rows, lags // 2 + 1), np.complex64), zeros(rows, lags))

    def process(
        self, samples: np.ndarray, end: int, time: float, known: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        """The detections in the stretch of `samples` (microphones, samples) that ends at `end`, at `time` seconds.

        `known` holds the known sources' TDOAs, and their gates in widths.
        """
        transform_frames(samples, end + self._ends, self._window, self._spectra, self._frames)
        self._presence.process(self._spectra)
        return self.find(self._spectra, self._presence.bands, time, known)

    def find(
        self, spectra: np.ndarray, bands: np.ndarray, time: float, known: tuple[np.ndarray, np.ndarray] | None
    ) -> np.ndarray:
        """As `process`, for a caller who already has the stretch's `spectra`, and speech presence's `bands`."""
        size, count = self._microphones, len(self._frames)
        tdoas, gates = known or (np.zeros((0, size)), np.zeros(0))
        voiced = bands.reshape(count, -1).take(self._bands, 1)
        out = no_detections(size, count * (len(tdoas) + 1))
        found = _find_detections(
            spectra, voiced, self._interest, self._angular, self._state, self._shadow, self._work,
            self._lag_seconds, self._hop, time, tdoas, gates, out,
        )  # fmt: skip
        return out[:found]
