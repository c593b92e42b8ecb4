"""Peak levels for the status."""

import numpy as np

from rtbss.dsp.clipping import clipped
from rtbss.live.status import SILENCE_DB

CLIP_HOLD_SECONDS = 1.0


class Meter:
    """Blocks are only kept as they pass, and measured together when a status is due."""

    def __init__(self, channels: int) -> None:
        self._channels = channels
        self._blocks: list[np.ndarray] = []
        self._peaks = np.zeros(channels)
        self._clipped_at = np.full(channels, -np.inf)

    def add(self, block: np.ndarray) -> None:
        self._blocks.append(block)

    def take(self, now: float, flowing: bool) -> tuple[tuple[float, ...], tuple[bool, ...]]:
        """Each channel's peak in dB since the last call, and whether it has clipped of late."""
        if self._blocks:
            by_channel = np.abs(np.concatenate(self._blocks).T, order="C")
            self._peaks, self._blocks = np.nan_to_num(by_channel.max(1, initial=0), posinf=1).astype(float), []
            self._clipped_at[clipped(by_channel)] = now
        elif not flowing:
            self._peaks[:] = 0
        levels = 20 * np.log10(np.maximum(self._peaks, 10 ** (SILENCE_DB / 20)))
        return tuple(levels.round(1).tolist()), tuple((now - self._clipped_at < CLIP_HOLD_SECONDS).tolist())
