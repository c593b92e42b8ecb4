"""Where the talkers of a whole recording sit, as the delays on which many onsets agree."""

import numpy as np

from rtbss.stream.framing import Framing
from rtbss.tracking.detections import EVIDENCE, INFORMATION, tdoas_of

_MOST_DETECTIONS = 1500  # the strongest; they are compared in pairs
NEAREST = 14e-6  # seconds, root mean square over the microphones: two talkers are never closer


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T, 0) / a.shape[1])


def find_tdoas(audio: np.ndarray, rate: float, count: int, seed: int) -> np.ndarray:
    """`count` rows of delays in seconds, about their means, best supported first. Random ones make up the number."""
    microphones = audio.shape[1]
    framing = Framing.choose(round(rate), microphones, 32)
    size = framing.onset_frame
    samples = np.zeros((microphones, len(audio) + 2 * size), np.float32)
    samples[:, 2 * size :] = audio.T / (np.abs(audio).max() or 1)
    detector = framing.tdoa_detector(microphones, len(audio) + size)
    detections = detector.process(samples, samples.shape[1], len(audio) / rate)
    detections = detections[np.argsort(-detections[:, EVIDENCE] * detections[:, INFORMATION])[:_MOST_DETECTIONS]]
    delays, strengths = tdoas_of(detections), detections[:, EVIDENCE]
    reach = np.maximum(NEAREST, 0.15 * delays.std(1))
    near = _distances(delays, delays) < reach[:, None]
    found = np.random.default_rng(seed).normal(0, 5 * NEAREST, (count, microphones))
    for tdoa in found:
        if not strengths.any():
            break
        centre = (near @ strengths).argmax()
        tdoa[:] = np.average(delays, 0, near[centre] * strengths)
        strengths = strengths * (_distances(tdoa[None], delays)[0] > 1.5 * reach[centre])
    return found - found.mean(1, keepdims=True)
