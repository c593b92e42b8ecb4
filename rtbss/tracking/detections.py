"""Detections: rows that each say that sound came with some TDOA. A TDOA is the delay at each microphone."""

import math

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel

# Distances between TDOAs are in widths of a talker: about 15 degrees, or as little as the array can measure.
LEAST_WIDTH = 18.75e-6  # seconds, root mean square over the microphones: 6 mm of air
RELATIVE_WIDTH = 0.15  # of the TDOA's own root mean square

# The columns of a detection. From TDOA on come M delays in seconds and M gains in dB, each about their mean.
EVIDENCE = 0  # nats by which this TDOA explains the sound better than the room and the other sources
SPEECH = 1  # the part of that evidence which came from speech
INFORMATION = 2  # the sum of squared angular frequencies over the bins that agree, in 1/s^2
TIME = 3  # seconds
TDOA = 4


def no_detections(microphones: int, rows: int = 0) -> np.ndarray:
    return np.zeros((rows, TDOA + 2 * microphones))


def tdoas_of(detections: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(detections[..., TDOA : (TDOA + detections.shape[-1]) // 2])


@inline
def absorb(cluster: np.ndarray, detection: np.ndarray) -> None:
    """Add a detection to a cluster of them: the first three columns are summed, the rest averaged by information."""
    for column in range(TIME):
        cluster[column] += detection[column]
    for column in range(TIME, len(cluster)):
        cluster[column] += (detection[column] - cluster[column]) * detection[INFORMATION] / cluster[INFORMATION]


@inline
def tdoa_distance(tdoa: np.ndarray, centre: np.ndarray) -> float:
    """How far `tdoa` lies from `centre`, in widths of a talker there."""
    extent = squares = 0.0
    for m in range(len(centre)):
        extent += centre[m] ** 2
        squares += (tdoa[m] - centre[m]) ** 2
    return math.sqrt(squares / max(LEAST_WIDTH**2 * len(centre), RELATIVE_WIDTH**2 * extent))


@kernel
def _tdoa_distances(tdoas: np.ndarray, centres: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(tdoas)):
        for j in range(len(centres)):
            out[i, j] = tdoa_distance(tdoas[i], centres[j])


def tdoa_distances(tdoas: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The `tdoa_distance` of each row of `tdoas` from each row of `centres`."""
    _tdoa_distances(tdoas, centres, out := np.empty((len(tdoas), len(centres))))
    return out


@inline
def owner_of(tdoa: np.ndarray, centres: np.ndarray, gates: np.ndarray) -> int:
    """The nearest of `centres` within whose gate `tdoa` lies, or -1."""
    owner, nearest = -1, np.inf
    for k in range(len(centres)):
        distance = tdoa_distance(tdoa, centres[k])
        if distance < min(nearest, gates[k]):
            owner, nearest = k, distance
    return owner


@kernel
def associate(detections: np.ndarray, centres: np.ndarray, gates: np.ndarray, clusters: np.ndarray) -> int:
    """Add each detection to the cluster of its owner among `centres`.

    Those with no owner are moved to the front of `detections`. Returns their number.
    """
    unassociated = 0
    for n in range(len(detections)):
        owner = owner_of(detections[n, TDOA:], centres, gates)
        if owner < 0:
            for column in range(detections.shape[1]):
                detections[unassociated, column] = detections[n, column]
            unassociated += 1
        else:
            absorb(clusters[owner], detections[n])
    return unassociated
