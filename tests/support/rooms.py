"""Rooms with microphones that are no array: one at each talker, or several at one point."""

from functools import cache

import numpy as np
import pyroomacoustics as pra
from pyroomacoustics.directivities import CardioidFamily, DirectionVector
from scipy.signal import fftconvolve

from tests.support.speech import talkers

RATE, SIZE = 16000, (6, 5, 2.8)
MOUTHS = np.array([[2, 2.3, 1.2], [3.2, 2.6, 1.25], [2.6, 3.4, 1.2]])
CENTRE = np.array([3, 2.4, 1.3])
# (azimuth, colatitude, the share of an omnidirectional pattern)
PATTERNS = {
    "xy": ((135, 90, 0.5), (45, 90, 0.5)),
    "mid-side": ((90, 90, 0.5), (180, 90, 0)),
    "ambisonic": ((0, 90, 1), (90, 90, 0), (0, 0, 0), (0, 90, 0)),
}


def _images(voices, mouths, mics, directivities=None, rt60=0.3):
    """(samples, talkers, microphones), read-only."""
    room = pra.ShoeBox(SIZE, RATE, materials=pra.Material(pra.inverse_sabine(rt60, SIZE)[0]), max_order=10)
    for mouth in mouths:
        room.add_source(mouth)
    room.add_microphone_array(pra.MicrophoneArray(np.array(mics).T, RATE, directivity=directivities))
    room.compute_rir()
    heard = [[fftconvolve(voice, paths[k])[: len(voice)] for k, voice in enumerate(voices.T)] for paths in room.rir]
    images = np.array(heard, np.float32).T
    images *= 0.05 / images.std()
    images.flags.writeable = False
    return images


def in_turns(voices, seconds=2):
    """Each column sounds in its turn."""
    return voices * (np.arange(len(voices))[:, None] // (seconds * RATE) % voices.shape[1] == range(voices.shape[1]))


@cache
def lapels(people, microphones, turns):
    """Microphone k is 20 cm below mouth k."""
    voices = talkers(people, 10)
    return _images(in_turns(voices) if turns else voices, MOUTHS[:people], MOUTHS[:microphones] - [0, 0, 0.2])


@cache
def coincident(kind, azimuths):
    angles = np.radians(azimuths)
    mouths = CENTRE + 1.4 * np.column_stack([np.cos(angles), np.sin(angles), 0.1 + 0 * angles])
    patterns = [CardioidFamily(DirectionVector(around, down), p=share) for around, down, share in PATTERNS[kind]]
    return _images(talkers(len(azimuths), 8), mouths, [CENTRE] * len(patterns), patterns)
