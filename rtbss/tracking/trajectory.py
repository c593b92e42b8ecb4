"""The Gaussian process over one track's mixing: each microphone's delay and gain, through time."""

import math

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.views import array_scratch
from rtbss.inference.gp import predict_into
from rtbss.tracking.detections import LEAST_WIDTH, RELATIVE_WIDTH

LEAST_UNIT = 62.5e-6  # seconds: 2 cm of air
_GAIN_UNIT = 10.0  # dB that are as hard to measure as one unit of delay
_REMEMBERED = 16  # measurements
_GAINS_EVERY = 4  # measurements, once that many have come: gains change slowly, and steer little
_STILL = 0.01  # units a second
_LURCH, _LURCHING_PACE = 2.0, 0.05  # widths by which a walker's head may stray from any smooth path; units a second
_COASTING = 0.5  # seconds for which a motion is carried on after the source falls silent
_PACE_STEP = 0.06  # for each measurement
# Candidate kernels, from a loudspeaker to a brisk walk: amplitude in units, length in seconds, and log prior.
_MOTIONS = np.array([[0.01, 4.0, 0.0], [0.3, 5.0, -3.0], [1.0, 4.0, -5.0], [1.2, 1.5, -6.5]])
_NOISE_SCALES = np.array([0.3, 1.5, 8.0])


@kernel
def _infer(history: np.ndarray, when: float, out: np.ndarray) -> None:
    """Predict at `when` from `history` rows (time, noise variance, values...), averaging over the hyperparameters.

    The kernels are Matern's of order 3/2, as people start and stop abruptly. `out` (3, values) gets the mean, its
    variance, and its rate of change.
    """
    seen, series = history.shape[0], history.shape[1] - 2
    step = 0.25
    times = array_scratch(seen + 2)
    targets = array_scratch((seen, series))
    for i in range(seen):
        times[i] = history[i, 0]
        for s in range(series):
            targets[i, s] = history[i, 2 + s] - history[seen - 1, 2 + s]
    times[seen], times[seen + 1] = when, when - step
    noises = len(_NOISE_SCALES)
    covariances = array_scratch((len(_MOTIONS) * noises, seen + 2, seen + 2))
    for motion in range(len(_MOTIONS)):
        for i in range(seen + 2):
            for j in range(i + 1):
                lag = 3**0.5 * abs(times[i] - times[j]) / _MOTIONS[motion, 1]
                value = 4.0 + _MOTIONS[motion, 0] ** 2 * (1 + lag) * math.exp(-lag)  # the constant: any seat
                for noise in range(noises):
                    own = _NOISE_SCALES[noise] * history[i, 1] if i == j and i < seen else 0.0
                    covariances[motion * noises + noise, i, j] = value + own
    evidence, means = array_scratch(len(covariances)), array_scratch((len(covariances), 2, series))
    variances, factor = array_scratch((len(covariances), 2)), array_scratch((seen + 2 + series, seen))
    predict_into(covariances, targets, factor, evidence, means, variances)
    best = 0
    for c in range(len(evidence)):
        # The microphones' errors move together, so the series count as about one.
        evidence[c] = evidence[c] / series * 1.5 + _MOTIONS[c // noises, 2]
        best = c if evidence[c] > evidence[best] else best
    summed = 0.0
    for s in range(series):
        out[0, s] = out[1, s] = out[2, s] = 0.0
    for c in range(len(evidence)):
        weight = math.exp(evidence[c] - evidence[best])
        summed += weight
        for s in range(series):
            out[0, s] += weight * means[c, 0, s]
            out[1, s] += weight * (variances[c, 0] + means[c, 0, s] ** 2)
            out[2, s] += weight * (means[c, 0, s] - means[c, 1, s]) / step
    for s in range(series):
        mean = out[0, s] / summed
        out[0, s], out[1, s], out[2, s] = (
            mean + history[seen - 1, 2 + s],
            out[1, s] / summed - mean**2,
            out[2, s] / summed,
        )


class Trajectory:
    """Measurements go in; the predicted TDOA and gains come out, with their deviations and the speed.

    Delays are reckoned in a `unit`: the first TDOA's root mean square, so that one unit is about a radian of azimuth.
    """

    def __init__(self, tdoa: np.ndarray, gains: np.ndarray, gp: bool = True) -> None:
        """Without `gp`, it is the mean of the last measurements, and is taken never to move."""
        self._gp, size = gp, len(tdoa)
        self.unit = max(math.sqrt(tdoa @ tdoa / size), LEAST_UNIT)
        self._widths = self.unit / max(LEAST_WIDTH, RELATIVE_WIDTH * self.unit)  # in a unit
        self._history = np.zeros((2, _REMEMBERED, 2 + size))  # delays, then gains
        self._count = self._observed = 0
        self._state = np.zeros((2, 3, size))
        self.tdoa, self.gains = tdoa, gains  # seconds and dB, about their means
        self.speed = 0.0  # units a second
        self.pace = 0.0  # the speed over the last few seconds of speech: a walker who stops may set off again
        self._spread = 0.0  # the predictive deviation, in units
        self.last_heard = 0.0

    def observe(self, time: float, tdoa: np.ndarray, gains: np.ndarray, information: float, now: float) -> None:
        """Add a measurement made at `time`, and predict for `now`. `information` is that of its detections, summed."""
        if self._count == _REMEMBERED:
            self._history[:, :-1] = self._history[:, 1:]
        self._count = min(self._count + 1, _REMEMBERED)
        row = self._history[:, self._count - 1]
        row[:, 0], row[:, 1] = time, (0.03 * LEAST_UNIT / self.unit) ** 2 + 0.3 / (information * self.unit**2)
        row[0, 2:], row[1, 2:] = tdoa / self.unit, gains / _GAIN_UNIT
        self.last_heard = time
        self._observed += 1
        parts = 1 + (self._observed < _REMEMBERED or self._observed % _GAINS_EVERY == 0)
        for history, state in zip(self._history[:parts, : self._count], self._state, strict=False):
            if self._gp:
                _infer(history, min(now, time + _COASTING), state)
            else:
                state[0] = np.average(history[-4:, 2:], axis=0, weights=1 / history[-4:, 1])
        (mean, variance, velocity), size = self._state[0], len(tdoa)
        self.tdoa, self.gains = mean * self.unit, self._state[1, 0] * _GAIN_UNIT
        self.speed = math.sqrt(velocity @ velocity / size)
        self.pace += _PACE_STEP * (self.speed - self.pace)
        self._spread = math.sqrt(max(sum(variance.tolist()), 0) / size)

    def speed_at(self, now: float) -> float:
        """In seconds of delay a second; zero if it is within the noise, or the source has been silent for a while."""
        return self.speed * self.unit if self.speed > _STILL and now - self.last_heard < 2 * _COASTING else 0.0

    def gate(self, now: float) -> float:
        """The widths within which a detection is this track's: more while it is uncertain, moves, or may have moved."""
        # Doubt alone must not reach a neighbour 30 degrees away on a small array, or the two become one.
        doubt = min(1.3 * self._spread * self._widths, 0.35)
        unheard = min(max(now - self.last_heard, 0), 3)
        lurch = _LURCH / (1 + (_LURCHING_PACE / (self.pace + 1e-9)) ** 4)
        return 1 + doubt + lurch + (0.5 + unheard) * max(self.speed, 1.5 * self.pace) * self._widths

    def deviations(self) -> tuple[np.ndarray, np.ndarray]:
        """The predictive deviations of the delays, in seconds, and of the gains, in dB."""
        delays, gains = np.sqrt(np.abs(self._state[:, 1]))
        return delays * self.unit, gains * _GAIN_UNIT
