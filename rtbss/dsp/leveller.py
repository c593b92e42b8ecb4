"""Automatic gain control for one voice."""

import math

import numpy as np

TARGET_DB = -26  # the speech level's mean square, re full scale: the nominal level of telephony
GAIN_RANGE_DB = (-20, 30)
SMOOTHING_SECONDS = 0.1  # of the momentary power
MEMORY_SECONDS = 3.0  # of speech, over which the level is measured
LEAST_SECONDS = 0.6  # of speech, before the gain moves: one syllable says little of the level
GATE = 0.1  # power below this share of the level counts for less and less: a pause does not raise the gain
GAIN_SECONDS = 0.5  # the gain's time constant


class Leveller:
    """Brings speech to a steady level, with no delay. The gain stands still while the talker is silent."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._db = 0.0
        self._power = 0.0
        self.restart()

    def restart(self) -> None:
        """Another voice follows, so the level is measured afresh."""
        self._level = 0.0  # mean square
        self._heard = 0.0  # seconds

    def process(self, samples: np.ndarray, active: bool) -> np.ndarray:
        """`samples` is (samples,), a few tens of milliseconds at most; `active` is whether the talker speaks in it."""
        if not len(samples):
            return samples
        seconds, before = len(samples) / self._rate, self._db
        self._power += (float(np.mean(samples**2)) - self._power) * -math.expm1(-seconds / SMOOTHING_SECONDS)
        if active and self._power > 0:
            weight = seconds * min(self._power / (GATE * self._level or self._power), 1)
            self._heard = min(self._heard + weight, MEMORY_SECONDS)
            self._level += (self._power - self._level) * min(weight / self._heard, 1)
            wanted = min(max(TARGET_DB - 10 * math.log10(self._level), GAIN_RANGE_DB[0]), GAIN_RANGE_DB[1])
            if self._heard > LEAST_SECONDS:
                self._db += (wanted - self._db) * -math.expm1(-weight / GAIN_SECONDS)
        gains = np.linspace(10 ** (before / 20), 10 ** (self._db / 20), len(samples) + 1, dtype=np.float32)
        return samples * gains[1:]
