"""Whose voice it is: an embedding of band powers, and the odds that two stretches of speech are one person's."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import soxr

from rtbss.dsp.stft import frame_size, hann, stft
from rtbss.speech.bands import FRAME_SECONDS, STEP_SECONDS, band_matrix
from rtbss.speech.network import FOLDER

OFFSETS = np.array([0, 2, 4, 6])  # the frames that make one window
RANGE = 1e-3  # of a window's mean power: below it lie noise and other talkers
_RATE = 16000  # at which the bins fall evenly into the bands
_PAUSE = 0.02  # of the loud frames' power
LAYERS = ("first", "second", "third")
HALF_SURE_SECONDS = 2.0  # of speech, at which an embedding is half chance


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(FOLDER / "voice.npz", allow_pickle=False) as stored:
        return {name: np.ascontiguousarray(stored[name].T, np.float32) for name in stored}


@dataclass(frozen=True, eq=False)
class Voice:
    """Stretches of one voice add up."""

    summed: np.ndarray | float = 0.0  # the embeddings of its windows, times the seconds that each stands for
    seconds: float = 0.0

    @classmethod
    def of_bands(cls, powers: np.ndarray, speaking: np.ndarray) -> Voice:
        """From `powers` (frames, BANDS), STEP_SECONDS apart, and the frames in which the person is `speaking`."""
        levels = powers.sum(1, dtype=float) * speaking
        loud = levels > _PAUSE * (levels @ levels) / (levels.sum() + 1e-30)
        starts = np.flatnonzero(loud[3 : max(len(powers) - 3, 0)])[::2]
        if not len(starts):
            return cls()
        weights, windows = _weights(), powers[starts[:, None] + OFFSETS].reshape(len(starts), -1)
        hidden = 0.4 * np.log(windows / (windows.mean(1, keepdims=True) + 1e-30) + RANGE) + 1.4
        for layer in LAYERS:
            hidden = np.maximum(hidden @ weights[layer] + weights[f"{layer}_bias"], 0)
        summed = hidden.sum(0) @ weights["embedding"] + len(starts) * weights["embedding_bias"]
        return cls(summed * (2 * STEP_SECONDS), len(starts) * 2 * STEP_SECONDS)

    @classmethod
    def of(cls, audio: np.ndarray, rate: int) -> Voice:
        """From one person's `audio` (samples,)."""
        size, audio = frame_size(FRAME_SECONDS, _RATE), soxr.resample(audio, rate, _RATE)
        powers = np.abs(stft(audio[:, None] / hann(size).sum(), size, size // 2)[:, 0]) ** 2 @ band_matrix(_RATE, size)
        return cls.of_bands(powers, np.ones(len(powers), bool))

    def __add__(self, other: Voice) -> Voice:
        return Voice(self.summed + other.summed, self.seconds + other.seconds)

    def similarity(self, other: Voice) -> float:
        """The cosine between the embeddings."""
        norms = np.linalg.norm(self.summed) * np.linalg.norm(other.summed)
        return float(np.dot(self.summed, other.summed) / norms) if norms else 0.0

    def odds(self, other: Voice) -> float:
        """The log likelihood ratio, in nats, of one person against two."""
        slope, offset = _weights()["calibration"]
        sure = sureness(self.seconds, other.seconds)
        return float(sure * (slope * self.similarity(other) - offset * sure))


def sureness(first: float | np.ndarray, second: float | np.ndarray) -> float | np.ndarray:
    """From 0 to 1: how far chance lets two embeddings of so many seconds agree."""
    return np.sqrt(first / (first + HALF_SURE_SECONDS) * second / (second + HALF_SURE_SECONDS))
