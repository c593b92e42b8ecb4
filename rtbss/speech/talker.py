"""The talker network: from what a track's linear filter passes, how much of it and of the rest is that talker.

The microphone x is the filter's output y, the other tracks' outputs o, and a rest r, which holds the noise and the late
reverberation. The talker is taken to be a y + b r + c o, with a, b and c for each band.
One set of weights serves every track, each with a state of its own.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtbss.dsp.floor import FLOOR, FLOOR_STATE, track_floor
from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import LANES, Lanes, log, maximum, minimum, splat, sqrt, total
from rtbss.dsp.simd.views import View, real_scratch, reals
from rtbss.dsp.tiles import zeros
from rtbss.speech.bands import BAND_TILES, BANDS, STEP_SECONDS
from rtbss.speech.network import Network, advance, sigmoid

FEATURES, WIDE = 23, 7  # of each band; the first WIDE go to the GRU
CUES = 5  # the feature that is not by band: a quarter of it carries each of the tracker's cues
_PRESENCE = 6  # the feature that carries speech presence
# A track's band sums: |y|^2, Re(y r*), Re(y x*), and |x|^2 times its phases' misfit. The microphone's: |x|^2 and |r|^2.
OWN, REST, CROSSED, MISFIT, MEASURES = range(5)
SPEAKING, GENUINE, CLOSE, VERDICTS = range(4)  # a frame's logits; GENUINE is for a track being a talker of its own
MOST_GAINS = (1.6, 1.2, 1.2)  # of a, b and c
CANCELLING = 0.15  # times a, by which c is lowered: a negative c takes the others' leak out of y
ON_OUTPUT, ON_REST, ON_MICROPHONE, GAINS = range(4)  # the same sum as gains on y, r and x
_RECENT, _LATELY, _USUAL, _RECENT_MISFIT, _USUAL_MISFIT, _AGE, _STATE = range(FLOOR_STATE, FLOOR_STATE + 7)
_RECENT_STEP, _LATELY_STEP, _USUAL_STEP = STEP_SECONDS / 0.06, STEP_SECONDS / 0.2, STEP_SECONDS / 2.0
_RANGE = 1e-6  # of the usual power: what lies below it is all alike
_SILENCE = 1e-16  # the power of digital silence, once a DC offset has died away
_DROWSY_ODDS, _DROWSY_STEPS = -2.5, round(0.2 / STEP_SECONDS)  # a track sleeps after so long below these odds


class Talkers(NamedTuple):
    """Each array has a row for each column of the engine. In `sums` and `statistics` one more is the microphone's."""

    sums: np.ndarray  # (columns + 1, MEASURES, BAND_TILES, LANES)
    statistics: np.ndarray  # (columns + 1, BAND_TILES, _STATE, LANES)
    cues: np.ndarray  # (columns, BAND_TILES): what the tracker knows
    features: np.ndarray  # (steps that are kept, columns, FEATURES + context, BAND_TILES, LANES)
    states: np.ndarray  # (columns, 2, hidden / LANES, LANES)
    gains: np.ndarray  # (columns, GAINS, BAND_TILES, LANES)
    awake: np.ndarray  # (columns,) steps until each sleeps
    sentry: np.ndarray  # (units, FEATURES + 3): see `_stirs`

    @classmethod
    def of(cls, network: Network, file: Path, columns: int, steps: int = 1) -> Talkers:
        with np.load(file, allow_pickle=False) as stored:
            sentry = stored["wake_weights"].astype(np.float32)
        return cls(
            zeros(columns + 1, MEASURES, BAND_TILES, LANES),
            zeros(columns + 1, BAND_TILES, _STATE, LANES),
            zeros(columns, BAND_TILES),
            zeros(steps, columns, network.first.shape[1], BAND_TILES, LANES),
            zeros(columns, 2, network.hidden // LANES, LANES),
            zeros(columns, GAINS, BAND_TILES, LANES),
            np.zeros(columns, np.int64),
            sentry,
        )

    def start(self, column: int) -> None:
        """Give `column` to a new track."""
        self.sums[column] = self.statistics[column] = self.states[column] = self.gains[column] = 0
        self.wake(column)

    def wake(self, column: int) -> None:
        self.awake[column] = _DROWSY_STEPS


@inline
def _ratio(a: Lanes, b: Lanes) -> Lanes:
    return 0.4 * log(a / b)


@inline
def _smooth(state: View, power: Lanes, misfit: Lanes) -> None:
    state[_AGE] += (1.0 - state[_AGE]) * _USUAL_STEP
    usual, recent = _USUAL_STEP / state[_AGE], maximum(_USUAL_STEP / state[_AGE], _RECENT_STEP)
    track_floor(state, power, STEP_SECONDS)
    state[_RECENT] += (power - state[_RECENT]) * recent
    state[_LATELY] += (power - state[_LATELY]) * maximum(usual, _LATELY_STEP)  # about as the room's answer fades
    state[_USUAL] += (power - state[_USUAL]) * usual
    state[_RECENT_MISFIT] += (misfit - state[_RECENT_MISFIT]) * recent
    state[_USUAL_MISFIT] += (misfit - state[_USUAL_MISFIT]) * usual


@inline
def _describe(sums: View, states: View, k: int, columns: np.ndarray, level: Lanes, tile: int, out: View) -> None:
    """The features of one tile of bands, for column `k` among `columns`."""
    last = sums.shape[0] - 1
    own, mixed = states[k, tile], states[last, tile]
    x, y, crossed, misfit = sums[last, OWN, tile], sums[k, OWN, tile], sums[k, CROSSED, tile], sums[k, MISFIT, tile]
    others, recent_others, late_others = 1e-3 * x, 1e-3 * mixed[_RECENT], 1e-3 * mixed[_LATELY]
    explained, rival, recent_rival = splat(0.0), splat(1.0), splat(1.0)
    for j in columns:
        explained += sums[j, CROSSED, tile]
        if j != k:
            others += sums[j, OWN, tile]
            recent_others += states[j, tile, _RECENT]
            late_others += states[j, tile, _LATELY]
            rival = minimum(rival, sums[j, MISFIT, tile])
            recent_rival = minimum(recent_rival, states[j, tile, _RECENT_MISFIT])
    out[0, tile] = 0.6 * _ratio(y, level) + 1.0
    out[1, tile] = 1.3 * _ratio(y, x) + 0.8
    out[2, tile] = 0.7 * _ratio(y, others)
    out[3, tile] = 1.4 * _ratio(misfit, rival)
    out[4, tile] = 2.0 * _ratio(misfit, own[_USUAL_MISFIT])
    out[7, tile] = 1.5 * crossed / (sqrt(x) * sqrt(y)) - 0.7
    out[8, tile] = log(misfit) * 0.5 + 1.0
    out[9, tile] = _ratio(x, mixed[FLOOR] + _RANGE * level + 1e-20) - 0.8
    out[10, tile] = _ratio(y, own[FLOOR] + 1e-3 * _RANGE * level + 1e-20) - 0.8
    out[11, tile] = 2.0 * _ratio(y, own[_RECENT]) + 0.5
    out[12, tile] = 1.5 * _ratio(own[_RECENT], mixed[_RECENT]) + 0.8
    out[13, tile] = 0.8 * _ratio(own[_RECENT], recent_others)
    out[14, tile] = 2.0 * _ratio(x, mixed[_RECENT]) + 0.5
    out[15, tile] = 1.5 * _ratio(own[_USUAL], mixed[_USUAL]) + 0.8
    out[16, tile] = 1.6 * _ratio(own[_RECENT_MISFIT], recent_rival)
    out[17, tile] = maximum(minimum(1.0 - explained / x, 2.0), -2.0)
    out[18, tile] = 1.3 * _ratio(maximum(x - 2.0 * crossed + y, 1e-3 * x), x) + 0.5
    out[19, tile] = 0.8 * _ratio(own[_LATELY], late_others)
    rest, shared = sums[last, REST, tile] + 1e-3 * x, sums[k, REST, tile]
    out[20, tile] = 1.3 * _ratio(rest, x) + 0.8
    out[21, tile] = 1.5 * shared / (sqrt(y) * sqrt(rest))
    out[22, tile] = maximum(minimum(1.5 * (crossed - y - shared) / (sqrt(y) * sqrt(others)), 2.0), -2.0)


@inline
def _stirs(sentry: np.ndarray, features: View) -> bool:
    """Whether a sleeping talker may have begun, by one small layer whose outputs are averaged over the bands.

    A row of `sentry` is a unit's weights, its bias, its weight in the logit, and its share of the logit's bias.
    """
    odds = splat(0.0)
    for unit in range(len(sentry)):
        for tile in range(BAND_TILES):
            summed = splat(sentry[unit, FEATURES])
            for i in range(FEATURES):
                summed += sentry[unit, i] * features[i, tile]
            odds += maximum(summed, 0.0) * sentry[unit, FEATURES + 1] + sentry[unit, FEATURES + 2]
    return total(odds) > 0


@inline
def _sleep(shares: View, odds: np.ndarray) -> None:
    odds[SPEAKING] = odds[GENUINE] = 2 * _DROWSY_ODDS
    for tile in range(BAND_TILES):
        shares[tile] = 0.0


@inline
def _share(sums: View, k: int, columns: np.ndarray, tile: int, gains: View) -> Lanes:
    """The power that the `gains` of column `k` pass, over the microphone's."""
    last = sums.shape[0] - 1
    x = crossed_rest = sums[last, OWN, tile]
    for j in columns:
        crossed_rest -= sums[j, CROSSED, tile]
    u, v, w = gains[ON_OUTPUT, tile], gains[ON_REST, tile], gains[ON_MICROPHONE, tile]
    power = u * (u * sums[k, OWN, tile] + 2.0 * (v * sums[k, REST, tile] + w * sums[k, CROSSED, tile]))
    power += v * (v * sums[last, REST, tile] + 2.0 * w * crossed_rest)
    return minimum(maximum(power / x + w * w, 0.0), 2.0)


@inline
def judge(
    network: Network,
    talkers: Talkers,
    columns: np.ndarray,
    step: int,
    presence: View,
    shares: np.ndarray,
    odds: np.ndarray,
) -> None:
    """Turn the `sums` of `columns` into their `gains`, and clear them. `presence` is each band's share of speech.

    `shares` (all columns, BAND_TILES, LANES) gets each talker's share of the microphone's power, and `odds`
    (all columns, VERDICTS) the frame's logits.
    """
    sums, states, gains, out = reals(talkers.sums), reals(talkers.statistics), reals(talkers.gains), reals(shares)
    last, usual = sums.shape[0] - 1, splat(0.0)
    for tile in range(BAND_TILES):
        usual += sums[last, OWN, tile]
    if total(usual) < _SILENCE:  # what was known before it still holds after it
        for k in columns:
            _sleep(out[k], odds[k])
        return
    usual *= _USUAL_STEP
    for tile in range(BAND_TILES):
        usual += states[last, tile, _USUAL]
    level = splat(total(usual) / BANDS + 1e-20)
    for tile in range(BAND_TILES):
        x = sums[last, OWN, tile] = sums[last, OWN, tile] + _RANGE * level + 1e-20
        _smooth(states[last, tile], x, splat(1.0))
        for k in columns:
            sums[k, OWN, tile] += 1e-4 * x
            sums[k, MISFIT, tile] = maximum(sums[k, MISFIT, tile] / x, 0.0) + 1e-3
            _smooth(states[k, tile], sums[k, OWN, tile], sums[k, MISFIT, tile])

    logits, kept = real_scratch((GAINS, BAND_TILES)), talkers.features[step % len(talkers.features)]
    for k in columns:
        features = reals(kept)[k]
        for tile in range(BAND_TILES):
            _describe(sums, states, k, columns, level, tile, features)
            features[CUES, tile] = splat(talkers.cues[k, tile])
            features[_PRESENCE, tile] = _ratio(presence[tile] + 0.01, 1.01 - presence[tile])
        if talkers.awake[k] == 0 and _stirs(talkers.sentry, features):
            talkers.awake[k] = 2
        if talkers.awake[k] == 0:
            _sleep(out[k], odds[k])
            continue
        advance(network, kept[k], talkers.states[k], logits, odds[k])
        talkers.awake[k] = _DROWSY_STEPS if odds[k, SPEAKING] > _DROWSY_ODDS else talkers.awake[k] - 1
        for tile in range(BAND_TILES):
            a, b = MOST_GAINS[0] * sigmoid(logits[0, tile]), MOST_GAINS[1] * sigmoid(logits[1, tile])
            c = MOST_GAINS[2] * sigmoid(logits[2, tile]) - CANCELLING * a
            gains[k, ON_OUTPUT, tile], gains[k, ON_REST, tile], gains[k, ON_MICROPHONE, tile] = a - c, b - c, c
            out[k, tile] = _share(sums, k, columns, tile, gains[k])
    for k in range(last + 1):
        for measure in range(MEASURES):
            for tile in range(BAND_TILES):
                sums[k, measure, tile] = 0.0
