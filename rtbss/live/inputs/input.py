"""What every input of a session has in common."""

from pathlib import Path

import numpy as np

from rtbss.io.recording import Event

WAIT_SECONDS = 0.05  # the longest that `read` blocks, so that commands and reports go on
RING_SECONDS = 8.0  # the most that may wait for the worker


class Input:
    """The worker takes `events`, which are due now, and then a block."""

    name: str
    rate: int
    channels: int
    work_rate: int | None = None
    paths: tuple[Path, ...] = ()  # files that no output may overwrite
    duration: float | None = None
    is_live = False  # a device sets its pace, so the worker must keep up
    added_channels = 0  # of `channels`, the last so many are an echo reference that rtbss has added
    blocking = False  # whether it can wait for a slow output
    ended = False
    arrived = 0.0  # the time at which the last block's last sample came
    unread = 0.0  # seconds of audio that have been captured and not yet read
    backlog = 0.0  # the same, with what still waits in the device or the server
    absence = 0  # frames lost since the last that came, which no event has told of yet
    time_away = 0  # in frames, all the time for which the device was gone

    def events(self) -> list[Event]:
        return []

    def settle_absence(self) -> int:
        """At the session's end: `absence`, which is then told of."""
        frames, self.absence = self.absence, 0
        return frames

    def read(self, most: int) -> np.ndarray:
        """Up to `most` frames, (frames, channels); none if they are slow to come."""
        raise NotImplementedError

    def _nothing(self) -> np.ndarray:
        return np.zeros((0, self.channels), np.float32)
