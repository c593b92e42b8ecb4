"""What goes wrong between microphones and a file."""

import numpy as np

from tests.support.scenes import scene

RATE = 16000


def hiss(length):
    return 0.01 * np.random.default_rng(0).standard_normal(length, np.float32)


def timecode(length):
    """Biphase mark at 2000 bits a second, as LTC has at 25 frames: a count, and the same sync word, in each frame."""
    frames = np.arange(length // 640 + 1)[:, None]
    bits = np.hstack(
        [frames >> np.arange(16) & 1, 0 * frames + np.zeros(48, int), 0 * frames + [0, 0, *[1] * 12, 0, 1]]
    )
    flips = np.column_stack([np.ones(bits.size, int), bits.ravel()]).ravel()
    return np.float32(0.2 * (np.cumsum(flips) % 2 - 0.5)).repeat(4)[:length]


def late(audio, channels, samples):
    audio = audio.copy()
    audio[:, channels] = np.roll(audio[:, channels], samples, 0)
    return audio


def skewed(audio, channels):
    """With `channels` inverted and filtered, as a processed copy of a microphone is."""
    spectra = np.fft.rfft(audio, axis=0)
    spectra[:, channels] *= -np.exp(1.1j)
    return np.fft.irfft(spectra, len(audio), axis=0).astype(np.float32)


def from_then_on(audio, seconds, other):
    return np.vstack([audio[: int(seconds * RATE)], other[int(seconds * RATE) :]]).astype(np.float32)


def rotated_hat(turn):
    """The scene, and what a six-microphone HAT with silent loopback channels gives when its frame has slipped."""
    room = scene(array="respeaker-hat6")
    return room, np.roll(np.pad(room.mix, [(0, 0), (0, 2)]), turn, 1)
