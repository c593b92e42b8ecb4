"""How people move. Poses are rows of (seconds, x, y, z, facing in radians)."""

import numpy as np
from scipy.signal import lfilter

_SEATED_STEP, _WALKING_STEP = 0.6, 0.12  # seconds between poses


def fixed(position: np.ndarray, facing: float = np.nan) -> np.ndarray:
    """A loudspeaker or a machine. With no `facing` it sounds alike all round."""
    return np.array([[0, *position, facing]])


def _wander(steps: int, seconds: float, rng: np.random.Generator) -> np.ndarray:
    """(steps, 4) of unit variance, which forgets over `seconds`."""
    kept = np.exp(-_SEATED_STEP / seconds)
    shocks = rng.normal(size=(steps, 4))
    shocks[1:] *= np.sqrt(1 - kept**2)
    return lfilter([1], [1, -kept], shocks, axis=0)


def seated(position: np.ndarray, facing: float, sway: float, seconds: float, rng: np.random.Generator) -> np.ndarray:
    """A head that wanders by `sway` metres, looks about in proportion, and now and then turns to a neighbour."""
    times = np.arange(0, seconds + _SEATED_STEP, _SEATED_STEP)
    poses = np.r_[position, facing] + sway * _wander(len(times), rng.uniform(3, 10), rng) * [1, 1, 0.4, 14]
    looks = np.cumsum(rng.random(len(times)) < 0.12)
    turns = (rng.normal(size=len(times) + 1) * (rng.random(len(times) + 1) < 0.3))[looks] * min(sway * 25, 0.9)
    # The mouth is in front of the neck, so it moves as the head turns.
    for axis, along in enumerate((np.cos, np.sin)):
        poses[:, axis] += 0.08 * (along(facing + turns) - along(facing))
    poses[:, 3] += turns
    return np.column_stack([times, poses])


def walking(stops: np.ndarray, centre: np.ndarray, seconds: float, rng: np.random.Generator) -> np.ndarray:
    """Someone who stands a while at each of `stops` (n, 3), looking roughly at `centre`, and walks on to the next."""
    rows, now = [], 0.0
    for here, there in zip(stops, np.roll(stops, -1, 0), strict=True):
        rest, length = rng.uniform(0.7, 7), np.linalg.norm(there - here) / rng.uniform(0.3, 1.2)
        facing = np.arctan2(*(centre - here)[1::-1]) + rng.normal(0, 0.5)
        rows += [np.r_[now + row[0], row[1:]] for row in seated(here, facing, 0.02, rest, rng)]
        now = rows[-1][0]
        for step in np.arange(_WALKING_STEP, length, _WALKING_STEP):
            position = here + (there - here) * step / length
            rows.append(np.r_[now + step, position, np.arctan2(*(centre - position)[1::-1])])
        now += length + _WALKING_STEP
        if now > seconds:
            break
    return np.array(rows)


def changing_seats(first: np.ndarray, second: np.ndarray, time: float) -> np.ndarray:
    """The `first` poses until `time`, and then the `second`."""
    before, after = first[first[:, 0] < time - 0.02], second[second[:, 0] > time + 0.02]
    edges = [np.r_[time + side, near[1:]] for side, near in ((-0.01, before[-1]), (0.01, after[0]))]
    return np.vstack([before, *edges, after])
