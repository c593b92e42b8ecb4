"""Take DC and mains hum out of a recording. A separation method would hand them to one talker or another.

A notch would take speech with it. So each tone's amplitude is measured, mostly in the pauses, and only that is removed.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rtbss.dsp.threads import in_parallel

BLOCK_SECONDS = 0.1  # whole periods of every tone, so that none leaks into another
TONES = np.union1d(50 * np.arange(11), 60 * np.arange(9))  # Hz
MAINS_ERROR = 0.004  # how far the mains may be from its nominal frequency
SMOOTHING = 10  # blocks
_FEWEST_BLOCKS = 15
_NEGLIGIBLE = 1e-4  # of the recording's power


def without_hum(audio: np.ndarray, rate: int) -> np.ndarray:
    """(samples, channels) of up to a minute, over which the mains hardly drifts. Clean audio is returned as is."""
    size = round(BLOCK_SECONDS * rate)
    blocks = audio[: len(audio) // size * size].reshape(-1, size, audio.shape[1])
    powers = np.einsum("bsc,bsc->b", blocks, blocks) / size
    heard = powers > 0
    if heard.sum() < _FEWEST_BLOCKS:
        return audio
    offsets = (np.arange(size) - (size - 1) / 2) / rate  # seconds from a block's middle
    times = np.arange(len(blocks) + 1) * size / rate  # one more, for the samples left over
    turns = 2 * np.pi * np.outer(TONES, offsets)
    cosine, sine = in_parallel(lambda wave: np.float32(wave(turns) / size) @ blocks, (np.cos, np.sin))
    hum = None
    for tone, measured in zip(TONES, (cosine - 1j * sine).swapaxes(0, 1), strict=True):
        hertz = _frequency(float(tone), measured, times[:-1])
        carrier = np.exp(2j * np.pi * hertz * times)[:, None]
        steady = _steady(measured / carrier[:-1], heard, _NEGLIGIBLE * powers.mean())
        if steady is not None:
            amplitudes = ((2 if tone else 1) * np.vstack([steady, steady[-1]]) * carrier).astype(np.complex64)
            part = (np.exp(2j * np.pi * hertz * offsets).astype(np.complex64)[:, None] * amplitudes[:, None]).real
            hum = part if hum is None else hum + part
    if hum is None:
        return audio
    return audio - hum.reshape(-1, audio.shape[1])[: len(audio)] * audio.any(axis=1, keepdims=True)


def _frequency(tone: float, measured: np.ndarray, times: np.ndarray) -> float:
    """The frequency near `tone` at which the phase of `measured` (blocks, channels) turns most steadily."""
    phases = measured / (np.abs(measured) + 1e-30) * np.exp(-2j * np.pi * tone * times)[:, None]
    strength = (np.abs(np.fft.fft(phases, 4 * len(times), axis=0)) ** 2).sum(1)
    errors = np.fft.fftfreq(4 * len(times), times[1])
    return tone + errors[np.argmax(strength * (np.abs(errors) <= MAINS_ERROR * tone))]


def _steady(measured: np.ndarray, heard: np.ndarray, least: float) -> np.ndarray | None:
    """A running estimate that gives little weight to blocks far from it; None unless it stands above them."""
    weights = heard[:, None] * 1.0
    for _ in range(4):
        total = gaussian_filter1d(weights, SMOOTHING, axis=0, mode="constant")
        steady = gaussian_filter1d(weights * measured, SMOOTHING, axis=0, mode="constant") / (total + 1e-30)
        lowest, level, highest = np.percentile((np.abs(steady[heard]) ** 2).sum(1), [10, 50, 90])
        if level <= least:
            return None
        misfits = (np.abs(measured - steady) ** 2).sum(1) / level
        weights = (heard / (misfits + np.percentile(misfits[heard], 10) + 1e-9))[:, None]
    # A held note fades; hum does not.
    return steady if np.percentile(misfits[heard], 25) < 0.1 and highest < 2 * lowest else None
