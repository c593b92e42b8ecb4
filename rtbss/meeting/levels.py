"""How loud a source of an output folder is, and when it can be heard."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from rtbss.dsp.loudness import STEP_SECONDS, loudness, weighted_powers
from rtbss.meeting.folder import Meeting

MARGIN_SECONDS = 0.3  # around what is heard, for soft beginnings and endings


@dataclass(frozen=True, eq=False)
class Levels:
    """In steps of `dsp.loudness.STEP_SECONDS`."""

    powers: np.ndarray  # (steps,) K-weighted
    in_turn: np.ndarray  # (steps,) bool
    loudness: float  # LUFS

    @classmethod
    def measure(cls, meeting: Meeting, id: int) -> Levels:
        """Loudness is taken over the source's own turns, or what leaks into someone who says little would set it."""
        with meeting.audio(id) as audio:
            powers = weighted_powers(audio)
        in_turn = np.zeros(len(powers), bool)
        for turn in meeting.turns:
            if turn.id == id:
                in_turn[round(turn.start / STEP_SECONDS) : round(turn.stop / STEP_SECONDS)] = True
        return cls(powers, in_turn, loudness(powers[in_turn] if powers[in_turn].any() else powers))

    def above(self, db: float) -> np.ndarray:
        """(steps,) whether the source is louder than so many decibels from its own loudness."""
        return self.powers > 10 ** ((self.loudness + db) / 10)


def with_margin(heard: np.ndarray) -> np.ndarray:
    return maximum_filter1d(heard, 2 * round(MARGIN_SECONDS / STEP_SECONDS) + 1)
