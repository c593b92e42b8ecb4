"""Noisy ICA from segment to segment: which sources there are, and the priors that each segment leaves the next."""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import gammainc

from rtbss.dsp.simd.lanes import LANES
from rtbss.inference.ard import precision_posterior
from rtbss.inference.mixing_dynamics import FIRST_STEP, RandomWalk
from rtbss.inference.natural_gradient import search_rotations
from rtbss.inference.noisy_ica import FIRST_MIXTURE, VAGUE, Posterior, Priors

_AUDIBLE = 1.0  # the power over all channels at which a source sounds, in units of the noise in one
_MASKED = 1e-4  # or this share of the segment's power, if that is more
_CLEAR = 3  # times audible, from which a source shows its direction
_NEW, _NEW_SHARE = 5.0, 0.002  # the same two, for a source that is not yet known
_NEAR, _FAR = np.radians(12), np.radians(50)  # the least and the most by which a known column may have moved
_SAME = np.radians(7)  # columns nearer than this are one source
_MOVING = 1 / 6  # the error of holding a column still, over its squared step: twice that of an even move
_SIGHTINGS = 4  # of a source, the last, that a column is compared with
_PROPOSAL_POINTS = 4096  # enough to see who is there, at any rate
_CARRIED = 100  # points' worth of a source's density that the next segment inherits
_TOLERANCE = 2e-3  # nats for each point
_TRIAL = 4  # segments within which a new source must be heard again

Expected = dict[int, tuple[np.ndarray, float]]  # by source: its unit direction, and that one's squared error


@dataclass(eq=False)
class Source:
    column: RandomWalk
    mixture: np.ndarray = field(default_factory=FIRST_MIXTURE.copy)

    def stands(self, segment: int) -> bool:
        """A column seen only once is a blend of two, from a segment in which one source replaced another."""
        return len(self.column.segments) > 1 or segment - self.column.segments[0] <= _TRIAL


@dataclass(frozen=True, eq=False)
class Estimate:
    """One segment, with unit columns."""

    numbers: list[int]  # the sources that were fitted
    priors: Priors
    mixing: np.ndarray  # (channels, fitted)
    signals: np.ndarray  # (fitted, points)
    noise: float  # its mean power in a channel
    clear: np.ndarray  # (fitted,) whether it was loud enough to show its direction


def fit_segment(
    x: np.ndarray, priors: Priors, directions: np.ndarray, iterations: int, envelope: np.ndarray | None = None
) -> Posterior:
    """Start from unit `directions`, each with the gain that least squares gives it."""
    signals = np.linalg.solve(directions.T @ directions + 1e-6 * np.eye(directions.shape[1]), directions.T) @ x
    gains = np.sqrt((signals**2).mean(1) + 1e-2)
    return Posterior(x, priors, directions * gains, envelope).fit(iterations, _TOLERANCE)


def _sparsest_columns(x: np.ndarray, count: int) -> np.ndarray:
    """Unit columns to start from: those of the white signals with the least mean absolute value."""
    powers, axes = np.linalg.eigh((x @ x.T).astype(float) / x.shape[1] + 1e-2 * np.eye(len(x)))
    scales, axes = np.sqrt(np.maximum(powers[-count:], 1e-2)), axes[:, -count:]
    white = (axes / scales).T.astype(np.float32) @ x
    columns = axes * scales @ search_rotations(lambda turn, pair: np.abs(turn @ pair).sum(), white).T
    return columns / np.linalg.norm(columns, axis=0)


def _audible(powers: np.ndarray, noise: float) -> float:
    return max(_AUDIBLE * noise, _MASKED * powers.sum())


def activity(powers: np.ndarray, noise: float, channels: int) -> np.ndarray:
    """The probability that each source sounds, given its power over all channels.

    With the source scaled to a power of 1, that is its column's energy. It sounds if the column's ARD precision
    is below that of a column which is just audible.
    """
    shape, rate = precision_posterior(*VAGUE, channels, powers)
    return gammainc(shape, rate * channels / _audible(powers, noise))


def read_off(posterior: Posterior, numbers: list[int], priors: Priors) -> Estimate:
    lengths = np.maximum(np.linalg.norm(posterior.mixing, axis=0), 1e-20)
    powers, noise = lengths**2 * posterior.powers, float(np.mean(posterior.noise[1] / posterior.noise[0]))
    signals = posterior.signals * lengths[:, None].astype(np.float32)
    clear = powers > _CLEAR * _audible(powers, noise)
    return Estimate(numbers, priors, posterior.mixing / lengths, signals, noise, clear)


class Sequence:
    """Takes segments in order. At most `slots` sources sound at once, and at most `limit` are ever told apart."""

    def __init__(self, channels: int, slots: int, limit: int, carrier: type[RandomWalk], iterations: int) -> None:
        self.sources: list[Source] = []
        self._channels, self._slots, self._limit = channels, slots, limit
        self._carrier, self._iterations = carrier, iterations
        self._noise = np.ones(channels)

    def step(self, segment: int, x: np.ndarray) -> Estimate | None:
        """First fit with no memory of the columns, to see who is there; then with the priors of those found."""
        expected = {n: source.column.expect(segment) for n, source in enumerate(self.sources) if source.stands(segment)}
        recent = sorted(expected, key=lambda n: -self.sources[n].column.segments[-1])
        # A column that moves within the segment leaves an error that grows with the level, and counts as noise.
        step = np.mean([self.sources[n].column.step for n in recent[: self._slots]] or FIRST_STEP)
        level = self._noise + _MOVING * step * np.mean(x**2)
        noise = x.shape[1] / 2 * np.array([np.ones(self._channels), level])
        found = self._identify(segment, self._propose(x, noise), expected)
        starts = self._fill(found, recent, expected)
        if not starts:
            return None
        numbers = list(starts)
        shapes = [
            np.outer(expected[n][0], expected[n][0]) + expected[n][1] * np.eye(self._channels)
            if n in expected
            else np.eye(self._channels)
            for n in numbers
        ]
        priors = Priors(np.array(shapes), np.array([self.sources[n].mixture for n in numbers]), noise)
        directions = np.column_stack(list(starts.values()))
        posterior = fit_segment(x, priors, directions, self._iterations)
        signs = np.where((posterior.mixing * directions).sum(0) < 0, -1, 1)
        estimate = read_off(posterior, numbers, priors)
        estimate.clear[len(found) :] = False  # a silent source's column may slide onto a sounding one's
        self._noise = np.maximum(self._noise * posterior.noise[1] / posterior.noise[0] / level, 1)
        for m in np.flatnonzero(estimate.clear):
            source = self.sources[numbers[m]]
            if numbers[m] in expected:
                source.column.observe(segment, estimate.mixing[:, m] * signs[m])
            unit = posterior.mixtures[m] / np.sqrt(posterior.powers[m]) ** np.arange(3)[:, None]
            source.mixture = FIRST_MIXTURE + unit * (_CARRIED / unit[0].sum())
        return estimate

    def _fill(self, starts: dict[int, np.ndarray], recent: list[int], expected: Expected) -> dict[int, np.ndarray]:
        """Give the spare slots to the sources heard last, unless the others could stand in for them."""
        starts = dict(starts)
        for n in recent:
            if len(starts) >= self._slots:
                break
            columns = np.column_stack([*starts.values(), expected[n][0]])
            if n not in starts and np.linalg.svd(columns, compute_uv=False)[-1] > 0.03:
                starts[n] = expected[n][0]
        return starts

    def _propose(self, x: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        """The unit columns (channels, found) that the segment shows by itself, and whether each could be new."""
        if (stride := round(x.shape[1] / _PROPOSAL_POINTS)) > 1:
            x = np.ascontiguousarray(x[:, : x.shape[1] // (stride * LANES) * stride * LANES : stride])
            noise = noise / stride
        directions = _sparsest_columns(x, self._slots)
        shapes = np.tile(np.eye(self._channels), (self._slots, 1, 1))
        priors = Priors(shapes, np.tile(FIRST_MIXTURE, (self._slots, 1, 1)), noise)
        estimate = read_off(fit_segment(x, priors, directions, self._iterations), [], priors)
        powers = (estimate.signals**2).mean(1)
        order: list[int] = []
        for m in np.argsort(-powers):  # a source that moves may fill two columns that lie side by side
            if estimate.clear[m] and (np.abs(estimate.mixing[:, m] @ estimate.mixing[:, order]) < np.cos(_SAME)).all():
                order.append(m)
        return estimate.mixing[:, order], powers[order] > max(_NEW * estimate.noise, _NEW_SHARE * powers.sum())

    def _identify(self, segment: int, proposal: tuple[np.ndarray, ...], expected: Expected) -> dict[int, np.ndarray]:
        """Match proposed columns to known sources, and make new sources of the loud ones that match none."""
        columns, loud = proposal
        numbers = list(expected)
        angles, reach = np.zeros((columns.shape[1], len(numbers))), np.zeros(len(numbers))
        for k, (number, (direction, variance)) in enumerate(expected.items()):
            # A forecast can overshoot in a pause, and the last sightings were the faintest, so all are tried.
            carrier = self.sources[number].column
            places = np.array([direction, *carrier.directions[-_SIGHTINGS:]])
            angles[:, k] = np.arccos(np.minimum(np.abs(places @ columns).max(0), 1))
            reach[k] = min(_NEAR + 3 * np.sqrt(max(variance, RandomWalk.expect(carrier, segment)[1])), _FAR)
        costs = np.where(angles < reach, angles, 10 + angles)
        nearest = dict(zip(*linear_sum_assignment(costs), strict=True))
        found: dict[int, np.ndarray] = {}
        for m, column in enumerate(columns.T):
            n, room = nearest.get(m), len(expected.keys() | found) < self._limit
            if n is not None and (angles[m, n] < reach[n] or (loud[m] and not room)):
                found[numbers[n]] = column * np.copysign(1, column @ self.sources[numbers[n]].column.directions[-1])
            elif loud[m] and room:
                found[len(self.sources)] = column
                self.sources.append(Source(self._carrier(segment, column)))
        return found
