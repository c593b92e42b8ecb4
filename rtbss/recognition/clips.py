"""From a clip's samples to the frames that a classifier sees."""

import numpy as np
from scipy.signal import oaconvolve

from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.recognition.mel import MelBank
from rtbss.recognition.propagation import Bands
from rtbss.recognition.uncertainty import bands_of

RANGE_DB = 40  # below a clip's loud frames, the rest is silence
_NOISE_SECONDS = 2.0


def sounding(bands: Bands, states: int = 1) -> Bands:
    """Without its silences. Classes with states keep those within, as part of the course."""
    levels = bands.levels
    loud = np.flatnonzero(levels > np.percentile(levels[levels > levels.max() - 80], 95) - RANGE_DB)
    return bands[loud if states == 1 else slice(loud[0], loud[-1] + 1)]


def in_a_room(audio: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """The clip with a random reverberant tail and faint noise, as an array might hear it."""
    clock = np.arange(round(0.4 * rate)) / rate
    response = random.normal(size=len(clock)) * 10 ** (-3 * clock / random.uniform(0.2, 0.6))
    response *= 10 ** (random.uniform(-6, 6) / 20) / np.linalg.norm(response)
    response[0] = 1
    wet = oaconvolve(audio, response.astype(np.float32))[: len(audio)]
    return wet + np.float32(0.01 * wet.std() * (rate / 16000) ** 0.5) * random.standard_normal(len(wet), np.float32)


def in_noise(audio: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """The clip in a pinkish noise, 3 to 15 dB down, whose colour changes every second or so."""
    size = frame_size(_NOISE_SECONDS, rate)
    spectra = stft(random.standard_normal((len(audio), 1), np.float32), size, size // 2)
    octaves = np.log2(np.fft.rfftfreq(size, 1 / rate).clip(100, 8000) / 100)
    for frame in spectra:
        decibels = np.interp(octaves, np.arange(7), random.normal(0, 4, 7)) - random.uniform(0, 5) * octaves
        frame *= 10 ** (decibels / 20)
    noise = istft(spectra, size // 2, len(audio))[:, 0]
    return audio + noise * np.float32(audio.std() / noise.std() * 10 ** (-random.uniform(3, 15) / 20))


def training_frames(audio: np.ndarray, rate: int, random: np.random.Generator, states: int = 1) -> list[Bands]:
    """One channel (samples,) as it is and in a room: a voice enrolled close up is then known across a table."""
    return [sounding(bands_of(MelBank(rate), clip), states) for clip in (audio, in_a_room(audio, rate, random))]
