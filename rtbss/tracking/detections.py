"""Places, known by the delay at each microphone, and the rows in which sound from them is reported."""

import math

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel

LEAST_WIDTH = 18.75e-6  # seconds, root mean square over the microphones: 6 mm of air

# The columns of an arrival, which is one row. Its M delays in seconds and M gains in dB follow, about their means.
EVIDENCE = 0  # nats by which this place explains the sound better than the room and the other places
VOICE = 1  # nats by which its bins below 1 kHz stand out from the noise: a clink or a hiss has few
INFORMATION = 2  # the sum of squared angular frequencies over the bins that agree, in 1/s^2
TIME = 3  # seconds
PATH = 4


def no_detections(microphones: int, rows: int = 0) -> np.ndarray:
    return np.zeros((rows, PATH + 2 * microphones))


def delays_of(arrivals: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(arrivals[..., PATH : (PATH + arrivals.shape[-1]) // 2])


@inline
def absorb(pooled: np.ndarray, arrival: np.ndarray) -> None:
    """Add an arrival to a pool of them: the first three columns are summed, and the rest averaged by information."""
    for column in range(TIME):
        pooled[column] += arrival[column]
    for column in range(TIME, len(pooled)):
        pooled[column] += (arrival[column] - pooled[column]) * arrival[INFORMATION] / pooled[INFORMATION]


@inline
def separation(delays: np.ndarray, place: np.ndarray) -> float:
    """How far `delays` lie from `place`, in widths of a talker there: about 15 degrees, or what can be measured."""
    extent = squares = 0.0
    for m in range(len(place)):
        extent += place[m] ** 2
        squares += (delays[m] - place[m]) ** 2
    return math.sqrt(squares / max(LEAST_WIDTH**2 * len(place), 0.15**2 * extent))


@kernel
def separations(delays: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The `separation` of each row of `delays` from each row of `places`."""
    out = np.empty((len(delays), len(places)))
    for i in range(len(delays)):
        for j in range(len(places)):
            out[i, j] = separation(delays[i], places[j])
    return out
