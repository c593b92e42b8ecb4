"""Inputs at the edge of what linear algebra can take."""

import numpy as np
from scipy.signal import lfilter

from tests.support.speech import talkers

KINDS = "dependent", "delayed", "tones", "clicks", "bands", "late start", "unequal"


def degenerate(kind, channels, rate, seconds, seed):
    """(samples, channels) float32, at a level from 1e-6 to 1e3."""
    rng = np.random.default_rng([seed, channels, KINDS.index(kind)])
    voices = talkers(2, seconds + 2, rate)[2 * rate :].astype(float)
    time, mixing = np.arange(len(voices))[:, None] / rate, rng.normal(size=(2, channels))
    noise = rng.normal(size=(len(voices), channels)) * 10 ** rng.uniform(-9, -4)
    if kind == "dependent":  # two talkers whose mixing vectors all but coincide
        audio = voices @ (1 + 10 ** rng.uniform(-5, -2) * mixing) + noise
    elif kind == "delayed":  # one talker, and no noise at all
        audio = np.column_stack([np.roll(voices[:, 0], shift) for shift in rng.integers(0, 4, channels)])
    elif kind == "tones":
        audio = sum(np.sin(2 * np.pi * hertz * time + rng.uniform(0, 0.1, channels)) for hertz in (440, 441, 1000))
    elif kind == "clicks":
        audio = (rng.random(voices.shape) < 5 / rate) @ mixing + noise
    elif kind == "bands":  # nothing above a few hundred hertz
        audio = lfilter([1], np.poly([0.95] * 4), voices @ mixing, axis=0)
    elif kind == "late start":  # what is learnt from faint noise meets loud speech
        audio = voices @ mixing * (time > 0.8 * seconds) + noise
    else:
        audio = (voices @ mixing + noise) * 10 ** rng.uniform(-4, 0, channels)
    return (audio / np.abs(audio).max() * 10 ** rng.uniform(-6, 3)).astype(np.float32)
