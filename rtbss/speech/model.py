"""The speech model's state in one engine, and the log of what it has lately found."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.tiles import zeros
from rtbss.speech.bands import BAND_TILES, BANDS
from rtbss.speech.network import FOLDER, load_network
from rtbss.speech.presence import POWER
from rtbss.speech.talker import CLOSE, SPEAKING, VERDICTS, Talkers


class SpeechModel:
    """Each track has one of the `columns`. The log is a ring of `steps`: row n is the frame that ends step n + 1."""

    def __init__(self, columns: int, steps: int, file: Path | None = None, kept_features: int = 1) -> None:
        file = file or FOLDER / "talker.npz"
        self.network = load_network(file)
        self.talkers = Talkers.of(self.network, file, columns, kept_features)
        self.presence = zeros(steps, 2, BAND_TILES, LANES)  # see `Presence.bands`
        self.shares = zeros(steps, columns, BAND_TILES, LANES)  # each talker's, of the microphone's power
        self.odds = zeros(steps, columns, VERDICTS)

    def start(self, column: int) -> None:
        """Give `column` to a new track."""
        self.talkers.start(column)
        self.shares[:, column] = self.odds[:, column] = 0  # even odds: nothing is known of its past

    def log_presence(self, bands: np.ndarray, last: int) -> None:
        """Keep the `bands` of a long hop that ends with step `last`, and clear the log for the next."""
        start, ahead = (last - len(bands)) % len(self.presence), last % len(self.presence)
        self.presence[start : start + len(bands)], self.odds[ahead : ahead + len(bands)] = bands, 0

    def recall(self, columns: list[int], last: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `count` steps up to `last`, each (columns, count, ...): the probabilities that a talker speaks, and is
        close; and its band powers."""
        steps = np.arange(last - count, last) % len(self.presence)
        verdicts = expit(self.odds[steps[:, None], columns].T)
        powers = self.shares[steps[:, None], columns] * self.presence[steps, POWER, None]
        return verdicts[SPEAKING], verdicts[CLOSE], powers.reshape(count, len(columns), BANDS).swapaxes(0, 1)
