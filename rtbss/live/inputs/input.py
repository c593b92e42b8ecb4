"""What every input of a session has in common."""

from pathlib import Path

import numpy as np

from rtbss.io.recording import Event
from rtbss.settings import Settings

WAIT_SECONDS = 0.05  # the longest that `read` blocks, so that commands and reports go on
RING_SECONDS = 8.0  # the most that may wait for the worker


class Input:
    """The worker takes `events`, which are due now, and then a block."""

    name: str
    rate: int
    channels: int
    settings = Settings()  # the engine's, as far as the input knows them
    work_rate: int | None = None
    paths: tuple[Path, ...] = ()  # files that no output may overwrite
    duration: float | None = None
    patient = False  # whether it can wait for a slow output
    ended = False
    arrived = 0.0  # the time at which the last block's last sample came
    unread = 0.0  # seconds of audio that have been captured and not yet read
    backlog = 0.0  # the same, with what still waits in the card or the server
    absence = 0  # frames lost since the last that came, which no event has told of yet
    time_away = 0  # in frames, all the time for which the card was gone

    def events(self) -> list[Event]:
        return []

    def read(self, most: int) -> np.ndarray:
        """Up to `most` frames, (frames, channels); none if they are slow to come."""
        raise NotImplementedError

    def _nothing(self) -> np.ndarray:
        return np.zeros((0, self.channels), np.float32)
