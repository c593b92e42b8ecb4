"""Loudness after ITU-R BS.1770, for one channel."""

import numpy as np
from scipy.fft import rfft, rfftfreq

from rtbss.dsp.reader import Reader

STEP_SECONDS = 0.1
GATING_STEPS = 4  # a gating block lasts 400 ms
RELATIVE_GATE_DB = -10.0
OFFSET_DB = -0.691  # cancels the weighting's gain at 997 Hz
# The K weighting at 48 kHz, as (numerator, denominator): a shelf for the head, and a high-pass filter.
_STAGES = (
    ((1.53512485958697, -2.69169618940638, 1.19839281085285), (1.0, -1.69065929318241, 0.73248077421585)),
    ((1.0, -2.0, 1.0), (1.0, -1.99004745483398, 0.99007225036621)),
)


def step_samples(rate: int) -> int:
    return round(STEP_SECONDS * rate)


def weighted_powers(audio: Reader) -> np.ndarray:
    """(steps,) the K-weighted mean square of the first channel. Weighting the spectrum serves every rate alike."""
    step = step_samples(audio.rate)
    z = np.exp(2j * np.pi * np.minimum(rfftfreq(step, 1 / audio.rate), 24000) / 48000)
    weights = np.prod([np.abs(np.polyval(b, z) / np.polyval(a, z)) ** 2 for b, a in _STAGES], axis=0) * 2 / step**2
    powers = []
    for block in audio.blocks(300 * step):
        steps = np.pad(block[:, 0], (0, -len(block) % step)).reshape(-1, step)
        powers.append(np.abs(rfft(steps)) ** 2 @ weights)
    return np.concatenate(powers)


def loudness(powers: np.ndarray) -> float:
    """LUFS, or -inf for silence. The absolute gate is left out: an array's speech may well lie below -70 LUFS."""
    if not powers.any():
        return -np.inf
    blocks = np.convolve(powers, np.full(GATING_STEPS, 1 / GATING_STEPS), "valid")
    blocks = blocks[blocks > 0]
    return OFFSET_DB + 10 * float(np.log10(blocks[blocks > blocks.mean() * 10 ** (RELATIVE_GATE_DB / 10)].mean()))
