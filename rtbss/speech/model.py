"""The speech model's state in one engine, and the log of what it has lately found."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.tiles import zeros
from rtbss.speech.bands import BAND_TILES, BANDS
from rtbss.speech.network import FOLDER, load_network
from rtbss.speech.presence import POWER
from rtbss.speech.talker import CLOSE, SPEAKING, VERDICTS, Talkers


class Log(NamedTuple):
    """Rings of steps: row n is the frame that ends step n + 1."""

    presence: np.ndarray  # (steps, 2, BAND_TILES, LANES): see `Presence.bands`
    anyone: np.ndarray  # (steps,): the log odds that anyone speaks
    shares: np.ndarray  # (steps, columns, BAND_TILES, LANES): each talker's, of the microphone's power
    odds: np.ndarray  # (steps, columns, VERDICTS)


class SpeechModel:
    """Each track has one of the `columns`. The log holds the last `steps`."""

    def __init__(self, columns: int, steps: int, file: Path | None = None, kept_features: int = 1) -> None:
        file = file or FOLDER / "talker.npz"
        self.network = load_network(file)
        self.talkers = Talkers.of(self.network, file, columns, kept_features)
        self.log = Log(
            zeros(steps, 2, BAND_TILES, LANES),
            zeros(steps),
            zeros(steps, columns, BAND_TILES, LANES),
            zeros(steps, columns, VERDICTS),
        )

    def start(self, column: int) -> None:
        """Give `column` to a new track."""
        self.talkers.start(column)
        self.log.shares[:, column] = self.log.odds[:, column] = 0  # even odds: nothing is known of its past

    def presence(self, last: int, count: int) -> np.ndarray:
        """The bands of `count` steps up to `last`. They must not straddle the ring's end."""
        first = (last - count) % len(self.log.anyone)
        return self.log.presence[first : first + count]

    def pauses(self, columns: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
        """The probability that nobody, in these `columns` or not, spoke in the `count` steps up to each of `ends`."""
        odds = np.maximum(self.log.anyone, self.log.odds[:, columns, SPEAKING].max(1, initial=-np.inf))
        return expit(-odds.take(ends[:, None] - 1 - np.arange(count), mode="wrap").max(1))

    def recall(self, columns: list[int], last: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `count` steps up to `last`, each (columns, count, ...): the probabilities that a talker speaks, and is
        close; and its band powers."""
        steps = np.arange(last - count, last) % len(self.log.anyone)
        verdicts = expit(self.log.odds.take(steps, 0).take(columns, 1).T)
        powers = self.log.shares.take(steps, 0).take(columns, 1) * self.log.presence.take(steps, 0)[:, POWER, None]
        return verdicts[SPEAKING], verdicts[CLOSE], powers.reshape(count, len(columns), BANDS).swapaxes(0, 1)
