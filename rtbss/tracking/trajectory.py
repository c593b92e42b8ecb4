"""The Gaussian process over one source's mixing: each microphone's delay and gain, through time."""

import math

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.inference.gp import predict
from rtbss.tracking.detections import LEAST_WIDTH

DELAY_UNIT = 62.5e-6  # seconds: 2 cm of air. Distances between paths are root mean squares in this unit.
_GAIN_UNIT = 10.0  # dB that are as hard to measure as one DELAY_UNIT
_REMEMBERED = 20  # measurements
_STILL = 0.01  # DELAY_UNITs a second
_COASTING = 0.5  # seconds for which a motion is carried on after the source falls silent
# Candidate kernels amplitude^2 exp(-dt^2 / 2 length^2), from a seated talker to a brisk walk, with their log priors.
_MOTIONS = np.array([[0.01, 4.0, 0.0], [0.4, 4.0, -4.0], [1.5, 4.0, -5.0], [1.5, 1.3, -7.0]])
_NOISE_SCALES = np.array([0.3, 1.5, 8.0])


@kernel
def _infer(history: np.ndarray, when: float, out: np.ndarray) -> None:
    """Predict at `when` from `history` rows (time, noise variance, values...), averaging over the hyperparameters.

    `out` (3, values) gets the mean, its variance, and its rate of change.
    """
    seen, series = history.shape[0], history.shape[1] - 2
    step = 0.25
    times = np.empty(seen + 2)
    targets = np.empty((seen, series))
    for i in range(seen):
        times[i] = history[i, 0]
        for s in range(series):
            targets[i, s] = history[i, 2 + s] - history[seen - 1, 2 + s]
    times[seen], times[seen + 1] = when, when - step
    noises = len(_NOISE_SCALES)
    covariances = np.empty((len(_MOTIONS) * noises, seen + 2, seen + 2))
    for motion in range(len(_MOTIONS)):
        for i in range(seen + 2):
            for j in range(i + 1):
                lag = (times[i] - times[j]) / _MOTIONS[motion, 1]
                value = 4.0 + _MOTIONS[motion, 0] ** 2 * math.exp(-0.5 * lag * lag)  # the constant: any seat
                for noise in range(noises):
                    own = _NOISE_SCALES[noise] * history[i, 1] if i == j and i < seen else 0.0
                    covariances[motion * noises + noise, i, j] = value + own
    evidence, means, variances = predict(covariances, targets)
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


class Path:
    """Measurements go in; the predicted delays and gains come out, with their deviations and the speed."""

    def __init__(self, microphones: int, gp: bool = True) -> None:
        """Without `gp`, the path is the mean of the last measurements, and is taken never to move."""
        self._gp = gp
        self._history = np.zeros((2, _REMEMBERED, 2 + microphones))  # delays, then gains
        self._count = 0
        self._state = np.zeros((2, 3, microphones))
        self.delays, self.gains = np.zeros(microphones), np.zeros(microphones)  # seconds and dB, about their means
        self.amplitudes = np.ones(microphones)  # the gains as factors
        self.speed = 0.0  # DELAY_UNITs a second
        self._pace = 0.0  # the speed over the last few seconds of speech: a walker who stops may set off again
        self.spread = 0.0  # the predictive deviation, in DELAY_UNITs
        self.last_heard = 0.0
        self.information = 0.0  # of all its measurements

    def observe(self, time: float, delays: np.ndarray, gains: np.ndarray, information: float, now: float) -> None:
        """Add a measurement made at `time`, and predict for `now`. `information` is that of the arrivals, summed."""
        if self._count == _REMEMBERED:
            self._history[:, :-1] = self._history[:, 1:]
        self._count = min(self._count + 1, _REMEMBERED)
        row = self._history[:, self._count - 1]
        row[:, 0], row[:, 1] = time, 0.03**2 + 0.3 / (information * DELAY_UNIT**2)
        row[0, 2:], row[1, 2:] = delays / DELAY_UNIT, gains / _GAIN_UNIT
        self.last_heard = time
        self.information += information
        for history, state in zip(self._history[:, : self._count], self._state, strict=True):
            if self._gp:
                _infer(history, min(now, time + _COASTING), state)
            else:
                state[0] = np.average(history[-4:, 2:], axis=0, weights=1 / history[-4:, 1])
        (mean, variance, velocity), size = self._state[0], len(delays)
        self.delays, self.gains = mean * DELAY_UNIT, self._state[1, 0] * _GAIN_UNIT
        self.amplitudes = 10 ** (self.gains / 20)
        self.speed = math.sqrt(velocity @ velocity / size)
        self._pace += 0.08 * (self.speed - self._pace)
        self.spread = math.sqrt(max(sum(variance.tolist()), 0) / size)

    def speed_at(self, now: float) -> float:
        """The speed, or zero if it is within the noise or the source has not been heard for a while."""
        return self.speed if self.speed > _STILL and now - self.last_heard < 2 * _COASTING else 0.0

    def reach(self, now: float) -> float:
        """The separation within which an arrival is this source's: more while it moves or is uncertain."""
        unheard = min(now - self.last_heard, 3.0)
        doubt, travel = 1.3 * self.spread, (0.5 + unheard) * max(self.speed, 1.5 * self._pace)
        # Doubt alone must not reach a neighbour 30 degrees away on a small array, or the two become one.
        return 1 + min(doubt * DELAY_UNIT / LEAST_WIDTH, 0.35) + min(travel * DELAY_UNIT / LEAST_WIDTH, 1.2)

    def deviations(self) -> tuple[np.ndarray, np.ndarray]:
        """The predictive deviations of the delays, in seconds, and of the gains, in dB."""
        delays, gains = np.sqrt(np.abs(self._state[:, 1]))
        return delays * DELAY_UNIT, gains * _GAIN_UNIT
