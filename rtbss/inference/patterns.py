"""Fixed patterns that constrain a source's spectrum and its course in time."""

import numpy as np

from rtbss.dsp.mel import mel_position

_PITCH_DRIFT = 0.4  # of the step between pitches: how far a harmonic is smeared


def smooth_bands(frequencies: np.ndarray, count: int) -> np.ndarray:
    """(count, bins): raised cosines that sum to 1, evenly spaced on the mel scale."""
    # The first and the last of these peak at the very ends, where a filter bank has its outer edges.
    distance = mel_position(frequencies, count - 2, 0, frequencies[-1]) + 1 - np.arange(count)[:, None]
    return np.where(abs(distance) < 1, np.cos(np.pi / 2 * distance) ** 2, 0).astype(np.float32)


def harmonic_combs(frequencies: np.ndarray, lowest: float, highest: float, per_octave: int) -> np.ndarray:
    """(pitches, bins): a peak at each multiple of the pitch, with a mean near 1.

    A peak is as wide as the Hann window's main lobe, and wider at higher harmonics, which cover the pitches between.
    """
    pitches = lowest * 2 ** np.arange(0, np.log2(highest / lowest), 1 / per_octave)[:, None]
    widths = np.hypot(0.6 * frequencies[1], frequencies * _PITCH_DRIFT * np.log(2) / per_octave)
    harmonics = np.round(frequencies / pitches) + np.arange(-2, 3)[:, None, None]
    peaks = (harmonics > 0) * np.exp(-0.5 * ((frequencies - harmonics * pitches) / widths) ** 2)
    return (peaks.sum(0) * pitches / (2.5 * np.minimum(widths, 2 * pitches)) + 1e-4).astype(np.float32)


def smooth_decay(hop_seconds: float, decay_seconds: float) -> np.ndarray:
    """(lags,): power that falls by 60 dB in `decay_seconds`, followed for 30 dB."""
    lags = np.arange(1 + max(1, round(decay_seconds / 2 / hop_seconds)))
    return (10 ** (-6 * lags * hop_seconds / decay_seconds) + 1e-6).astype(np.float32)
