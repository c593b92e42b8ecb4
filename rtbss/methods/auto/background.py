"""The steady noise of a recording, judged by the quiet frames of each bin."""

import numpy as np

from rtbss.dsp.threads import over_tiles


def background(powers: np.ndarray) -> np.ndarray:
    """A mask for `powers` (tiles, frames, LANES): high in bins that are steady, and at points near a bin's floor."""

    def judge(power: np.ndarray, mask: np.ndarray) -> None:
        heard = power[:, sounding]
        eighth = heard.shape[1] // 8
        floor = 7 * np.partition(heard, eighth, 1)[:, eighth, None]  # the mean, if the bin is steady Gaussian noise
        steady = np.minimum(floor / (heard.mean(1, keepdims=True) + 1e-12), 1) ** 3
        np.clip(np.maximum(steady, 0.3 * floor / (floor + power + 1e-12)), 1e-3, 1 - 1e-3, out=mask)

    sounding, masks = powers.max(0).any(1), np.empty_like(powers)
    sounding |= not sounding.any()
    over_tiles(judge, (powers, masks))
    return masks
