"""Bands that are evenly spaced on the mel scale, log(1 + f / 700 Hz)."""

import numpy as np


def mel_position(hertz: np.ndarray, bands: int, lowest: float, highest: float) -> np.ndarray:
    """`hertz` in bands: band b peaks at b, and the outer edges `lowest` and `highest` lie at -1 and `bands`."""
    low, high = np.log1p(lowest / 700), np.log1p(highest / 700)
    return (np.log1p(hertz / 700) - low) / (high - low) * (bands + 1) - 1


def mel_bank(hertz: np.ndarray, bands: int, lowest: float, highest: float) -> np.ndarray:
    """(bins, bands): triangles with a peak of 1, each of which ends at its neighbours' peaks."""
    return np.maximum(0, 1 - abs(mel_position(hertz, bands, lowest, highest)[:, None] - np.arange(bands)))
