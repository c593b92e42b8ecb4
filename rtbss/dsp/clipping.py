"""Whether audio has hit a rail. After a gain stage the rail can be at any level, so the test is for flatness."""

import numpy as np

_LEAST_SAMPLES = 8  # all at the very peak
_LEAST_PEAK = 0.05  # under it, 16-bit rounding alone can flatten a slow crest


def clipped(samples: np.ndarray) -> np.ndarray:
    """For each row of (..., samples), up to a second or so: whether it stays flat at its peak, but is not constant."""
    sizes = np.abs(samples)
    if sizes.ndim == 1 and len(sizes) and np.count_nonzero(sizes == sizes[sizes.argmax()]) < _LEAST_SAMPLES:
        return np.array(False)  # a short cut for the live engine's usual case
    peaks = sizes.max(-1, initial=0)
    rail = sizes == peaks[..., None]
    count = rail.sum(-1)
    suspect = (peaks > _LEAST_PEAK) & (count >= _LEAST_SAMPLES) & (count < sizes.shape[-1])
    # A steady tone meets the same peak in every period, but does not stay there.
    return suspect & (rail[..., 1:] & rail[..., :-1]).any(-1) if suspect.any() else suspect
