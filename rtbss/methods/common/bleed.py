"""Take the other talkers out of each talker's own microphone.

In each bin x = A s, where s is what each talker's own microphone hears of them, so that A has a diagonal of ones.
Column j is measured by least squares at the points where talker j dominates, and s = A^-1 x then shows those points
more clearly. Nothing is blind here, so the order holds in every bin and chunk, and a silent talker takes nothing.
"""

from collections.abc import Mapping

import numpy as np
from scipy.ndimage import uniform_filter1d

from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.results import Separation

_FRAME_SECONDS = 0.256
_ROUNDS = 3
_BLUR_HERTZ = 40  # over which powers are averaged, so that one bin's dip in a room's response decides nothing
_SHARPNESS = 4  # the power to which a talker's share is raised, to weigh a point
_PRIOR = 1e-2  # of a microphone's power, towards no bleed
_CHANCE = 1.0  # variances of a path's estimate that are taken off its power
_LEAK = 0.2  # of the bleed's power stays after the filter, as late reverberation
_LEAST_GAIN = 0.1


def without_bleed(audio: np.ndarray, rate: int, owners: Mapping[int, float], linear: bool) -> Separation:
    """A source, with its images, for each of `owners`: {a talker's own microphone: its gain}."""
    size, own = frame_size(_FRAME_SECONDS, rate), list(owners)
    scales = np.full(audio.shape[1], np.abs(audio).max() or 1, np.float32)
    scales[own] *= np.array(list(owners.values()), np.float32)
    x = np.ascontiguousarray(stft(audio / scales, size, size // 4).transpose(2, 1, 0))  # (bins, microphones, frames)
    close, sources, identity = x[:, own], x[:, own], np.eye(len(own), dtype=np.float32)
    prior = _PRIOR * _powers(close).sum(2)[:, None] + np.float32(1e-20)
    for _ in range(_ROUNDS):
        shares = uniform_filter1d(_powers(sources), round(_BLUR_HERTZ * size / rate), axis=0)
        shares = np.maximum(shares, 0) / (shares.sum(1, keepdims=True) + np.float32(1e-20))
        # A share in the whole frame vetoes chance leads in single bins.
        broad = _powers(sources).sum(0)
        weights = shares**_SHARPNESS * (broad / (broad.sum(0) + np.float32(1e-20)))
        products = x @ (weights * sources).conj().swapaxes(1, 2)  # (bins, microphones, talkers)
        norms = np.abs(np.einsum("fnn->fn", products[:, own]))[:, None]
        mixing = products / (norms + prior)
        # Overlapping speech correlates a little by chance. On separate lines that is all there is, and is no path.
        chance = _CHANCE * _powers(sources) @ _powers(weights * sources).swapaxes(1, 2)
        mixing[:, own] *= np.maximum(1 - chance / (_powers(products[:, own]) + np.float32(1e-30)), 0)
        mixing[:, own] = mixing[:, own] * (1 - identity) + identity
        square = mixing[:, own]
        sources = (
            np.linalg.solve(square.conj().swapaxes(1, 2) @ square + 1e-3 * identity, square.conj().swapaxes(1, 2))
            @ close
        )
    if not linear:
        wanted = _powers(sources)
        leak = _LEAK * (_powers(square) * (1 - identity)) @ wanted
        sources *= np.maximum(wanted / (wanted + leak + np.float32(1e-20)), _LEAST_GAIN)
    images = [
        istft((mixing[:, :, n, None] * sources[:, None, n]).transpose(2, 1, 0), size // 4, len(audio))
        for n in range(len(own))
    ]
    stacked = np.stack(images, 1) * scales
    return Separation(stacked[:, :, 0], stacked)


def _powers(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2
