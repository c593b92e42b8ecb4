"""How a source's mixing column is carried from one segment to the next: a random walk, or a Gaussian process."""

from collections import deque

import numpy as np

from rtbss.inference.gp import predict

FIRST_STEP = 0.03**2  # squared radians: the move that is expected of a new column in one segment
_LEAST_STEP = 1e-7
_ORDER = 2  # p in equation 17 of Chien et al.
_HISTORY = 24  # steps that the process learns from
_FEWEST = 4
_LONGEST_COAST = 6  # segments for which a silent source is taken to keep moving
# The candidates for xi, lambda and the white noise, for steps scaled to a mean square of 1.
_XI, _LAMBDA, _NOISE = np.reshape(np.meshgrid([0.01, 1, 8], [0.005, 0.05, 0.5], [0.003, 0.03, 0.2, 1]), (3, -1, 1, 1))


class RandomWalk:
    """A unit column, expected where it was last seen. The size of its steps is learned."""

    def __init__(self, segment: int, direction: np.ndarray) -> None:
        self.segments, self.directions = [segment], [direction]
        self.step = FIRST_STEP  # the squared move to expect in one segment
        self._steps = deque([FIRST_STEP], _HISTORY // 2)

    def observe(self, segment: int, direction: np.ndarray) -> None:
        step = ((direction - self.directions[-1]) ** 2).sum() / (segment - self.segments[-1])
        self._steps.append(max(step, _LEAST_STEP))
        self.step = 1.5 * sorted(self._steps)[3 * len(self._steps) // 4]  # one faint sighting is no movement
        self.segments.append(segment)
        self.directions.append(direction)

    def expect(self, segment: int) -> tuple[np.ndarray, float]:
        """The unit direction in a later segment, and its expected squared error."""
        return self.directions[-1], self.step * min(segment - self.segments[-1], _LONGEST_COAST) ** 1.5


class Autoregression(RandomWalk):
    """Equation 17 of Chien et al., for the column's steps: each is a Gaussian-process function of those before it.

    Steps have the zero mean that the process assumes; the coefficients themselves do not.
    """

    def __init__(self, segment: int, direction: np.ndarray) -> None:
        super().__init__(segment, direction)
        self._ahead: list[tuple[np.ndarray, float]] = []

    def observe(self, segment: int, direction: np.ndarray) -> None:
        super().observe(segment, direction)
        self._ahead = []

    def expect(self, segment: int) -> tuple[np.ndarray, float]:
        last = self.segments[-1]
        if len(self.segments) < _ORDER + _FEWEST:
            return super().expect(segment)
        gap = min(segment - last, _LONGEST_COAST)
        if len(self._ahead) < gap:
            times = np.arange(max(self.segments[0], last - _HISTORY - _ORDER), last + 1)
            seen = slice(-len(times), None)
            path = [np.interp(times, self.segments[seen], row) for row in np.transpose(self.directions[seen])]
            self._ahead = forecast(np.diff(path).T, gap)
        move, variance = self._ahead[gap - 1]
        direction = self.directions[-1] + move
        return direction / np.linalg.norm(direction), variance


def forecast(steps: np.ndarray, count: int) -> list[tuple[np.ndarray, float]]:
    """From past `steps` (steps, channels), the whole move after each of the next `count`, and its squared error.

    The hyperparameters are the candidates with the highest marginal likelihood.
    """
    scale = np.sqrt(max((steps**2).mean(), _LEAST_STEP))
    series = list(steps / scale)
    lagged = [np.ravel(series[t - _ORDER : t]) for t in range(_ORDER, len(series))]
    targets = np.array(series[_ORDER:])
    move, deviation, moves = np.zeros(steps.shape[1]), 0.0, []
    for _ in range(count):
        inputs = np.array([*lagged, np.ravel(series[-_ORDER:])])
        distances = ((inputs[:, None] - inputs) ** 2).sum(2)
        evidence, means, variances = predict(
            _XI * np.exp(-_LAMBDA / 2 * distances) + _NOISE * np.eye(len(inputs)), targets
        )
        best = evidence.argmax()
        series.append(means[best, 0])
        move = move + scale * means[best, 0]
        deviation += scale * np.sqrt(variances[best, 0] * len(move))  # errors feed back, so they add as amplitudes
        moves.append((move, deviation**2))
    return moves
