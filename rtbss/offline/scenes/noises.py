"""Made-up indoor sounds, each (samples,) and dry."""

from collections.abc import Callable

import numpy as np
from scipy import fft
from scipy.signal import oaconvolve

from rtbss.offline.scenes.sources import Clip, length_of, repeated

Sound = Callable[[int, int, np.random.Generator], np.ndarray]  # (samples, rate, rng) -> a dry sound of that length


def draw_equaliser(rate: int, decibels: float, rng: np.random.Generator, tilt: float = 0) -> np.ndarray:
    """Gains at even steps up to half the rate: a smooth random curve of about `decibels`, and `tilt` dB an octave."""
    octaves = np.log2(np.maximum(np.linspace(0, rate / 2, 513), 40) / 1000)
    knots = np.linspace(-4.7, 4, rng.integers(6, 24))
    return 10 ** ((np.interp(octaves, knots, rng.normal(0, decibels, len(knots))) + tilt * octaves) / 20)


def equalised(sound: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """`sound` is (..., samples)."""
    size = fft.next_fast_len(sound.shape[-1], real=True)
    gains = np.interp(np.linspace(0, len(gains) - 1, size // 2 + 1), np.arange(len(gains)), gains).astype(np.float32)
    return fft.irfft(fft.rfft(sound, size) * gains, size)[..., : sound.shape[-1]]


def coloured(sound: np.ndarray, rate: int, decibels: float, rng: np.random.Generator, tilt: float = 0) -> np.ndarray:
    """`sound` through a random equaliser."""
    return equalised(sound, draw_equaliser(rate, decibels, rng, tilt))


def _drift(samples: int, rate: int, hertz: float, rng: np.random.Generator) -> np.ndarray:
    knots = rng.normal(size=int(samples / rate * hertz) + 2)
    return np.interp(np.arange(samples) * (hertz / rate), np.arange(len(knots)), knots).astype(np.float32)


def machine(samples: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A fan or a motor: rushing air that throbs, and the harmonics of its turning."""
    air = coloured(rng.standard_normal(samples, np.float32), rate, rng.uniform(2, 8), rng, rng.uniform(-8, 0))
    throb = np.sin(np.arange(samples, dtype=np.float32) * np.float32(2 * np.pi * rng.uniform(0.5, 14) / rate))
    air *= np.exp(rng.exponential(0.15) * throb + rng.exponential(0.15) * _drift(samples, rate, 2, rng))
    pitch = np.exp(rng.uniform(np.log(25), np.log(400)))
    orders = np.arange(min(int(0.4 * rate / pitch), 60))
    cycle = fft.irfft(rng.lognormal(0, 1.2, len(orders)) * orders / (1 + orders) ** rng.uniform(1.5, 3), 1024)
    turns = np.cumsum(pitch / rate * (1 + rng.exponential(0.01) * _drift(samples, rate, 0.7, rng)), dtype=float)
    hum = cycle[(turns * 1024).astype(int) % 1024]
    return (air / air.std() + hum / hum.std() * 10 ** (rng.uniform(-30, 6) / 20)).astype(np.float32)


def impact(rate: int, rng: np.random.Generator) -> np.ndarray:
    """A key, a cup, a step or a door: a burst of noise, and the ringing of whatever was struck."""
    ring = np.exp(rng.uniform(np.log(0.004), np.log(0.25)))  # seconds
    clock = np.arange(int((5 * ring + 0.05) * rate)) / rate
    hertz = np.exp(rng.uniform(np.log(60), np.log(2500))) * rng.uniform(1, 6, (rng.integers(2, 9), 1))
    modes = (np.sin(2 * np.pi * hertz * clock) * np.exp(-clock / ring * rng.uniform(0.7, 3, hertz.shape))).T
    ringing = modes @ (rng.lognormal(size=len(hertz)) * (hertz[:, 0] < rate / 2))
    burst = rng.normal(size=len(clock)) * np.exp(-clock / rng.uniform(0.001, 0.3 * ring + 0.01))
    burst = coloured(burst, rate, 6, rng, rng.uniform(-7, 2))
    return (ringing / (ringing.std() + 1e-9) * rng.exponential() + burst / burst.std()).astype(np.float32)


def clatter(samples: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Typing, dishes, or the crackle of paper: a few kinds of impact, in flurries."""
    density = np.exp(rng.uniform(np.log(0.5), np.log(60)) + _drift(samples, rate, rng.uniform(0.5, 4), rng))
    sound, kinds = np.zeros(samples, np.float32), rng.integers(2, 6)
    for _ in range(kinds):
        strikes = np.zeros(samples, np.float32)
        at = np.r_[np.flatnonzero(rng.random(samples, np.float32) < density / (rate * kinds)), rng.integers(samples)]
        strikes[at] = rng.lognormal(0, 0.7, len(at))
        struck = impact(rate, rng)
        sound += oaconvolve(strikes, struck / np.abs(struck).max())[:samples]
    return sound


def looped(clip: Clip) -> Sound:
    """A recording, begun anywhere and repeated as need be."""
    return lambda samples, rate, rng: repeated(clip, int(rng.integers(length_of(clip))), samples)


MADE_UP: list[Sound] = [machine, clatter]
