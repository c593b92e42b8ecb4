"""The mask post-filter, on the short frames of the audio path.

A linear filter passes some of every other source, and loses some of its own to the other outputs. So each output
keeps the Wiener share v_k / (v_k + leak * the others' v), and what it gives up goes to whoever sounds. When one
talker speaks alone, that returns all of their sound to them, however many more talkers than microphones there are.
"""

import math

import numpy as np

from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import LANES, abs2, conj, log, pair, splat, total
from rtbss.dsp.simd.views import View, real_scratch
from rtbss.inference.cacg import TINY, softmax
from rtbss.stream.tuning import Tuning

LEAK, _KEPT, _USUAL_KEPT, _SPEECH_TILES, _LEVEL_STEP = range(5)
_USUAL_SECONDS, _LEVEL_SECONDS = 5.0, 2.0
_SPEECH_HERTZ = 4000
_MOST_RESTORED = 3.0


def mask_settings(rate: int, frame: int, hop: int, linear: bool, tuning: Tuning) -> np.ndarray:
    seconds = hop / rate
    kept = [math.exp(-seconds / memory) for memory in (tuning.mask_seconds, _USUAL_SECONDS)]
    tiles = _SPEECH_HERTZ * frame / rate / LANES
    return np.array([1 if linear else tuning.leak, *kept, tiles, seconds / _LEVEL_SECONDS], np.float32)


@inline
def post_filter(outputs: View, powers: View, cues: np.ndarray, settings: np.ndarray) -> None:
    """Mask a frame of `outputs` (tiles, references * sources). `cues` (tiles + 1, sources) is scratch.

    `powers` (tiles, 2, sources) keeps each output's present and usual power. Where the filters separate poorly, as
    at low frequencies, the present one says little, so other bins have a say:

        v = (present * share of the neighbouring bins)^(2/3) * (speech band over its usual power)^(1/2) / usual^(1/4)
    """
    tiles, _, sources = powers.shape
    shares, gains = real_scratch(sources), real_scratch(sources)
    for k in range(sources):
        cues[tiles, k] = TINY
    for tile in range(tiles):
        summed = splat(0.0)
        for k in range(sources):
            power = abs2(outputs[tile, k]) + TINY
            powers[tile, 0, k] = powers[tile, 0, k] * settings[_KEPT] + power
            powers[tile, 1, k] = powers[tile, 1, k] * settings[_USUAL_KEPT] + power
            summed += powers[tile, 0, k]
        for k in range(sources):
            cues[tile, k] = total(powers[tile, 0, k] / summed) + TINY
            if tile < settings[_SPEECH_TILES]:
                cues[tiles, k] += total(powers[tile, 0, k] / powers[tile, 1, k])
    for tile in range(tiles):
        for k in range(sources):
            near = cues[tile, k] + 0.5 * (cues[max(tile - 1, 0), k] + cues[min(tile + 1, tiles - 1), k])
            others = log(splat(cues[tiles, k])) * 0.5 - log(powers[tile, 1, k]) * 0.25
            shares[k] = (log(powers[tile, 0, k]) + log(splat(near))) * (2 / 3) + others
        softmax(shares)
        for k in range(sources):
            gains[k] = shares[k] / (shares[k] + settings[LEAK] * (1.0 - shares[k]))
        for first in range(0, outputs.shape[1], sources):
            spare = pair(0.0, 0.0)
            for k in range(sources):
                spare += outputs[tile, first + k] * (1.0 - gains[k])
            for k in range(sources):
                outputs[tile, first + k] = outputs[tile, first + k] * gains[k] + spare * shares[k]


@inline
def restore_levels(outputs: View, means: np.ndarray, settings: np.ndarray) -> None:
    """Raise the outputs of talkers who are hard to separate, which any Wiener filter makes too soft.

    For independent talkers, that loss is E|y|^2 / E[y conj(x)], with x the sum of the outputs. `means` (2, sources)
    keeps both, and moves only while a source sounds. Seven tenths of the loss, in dB, are made up.
    """
    tiles, sources = outputs.shape[0], means.shape[1]
    own, crossed = real_scratch(sources), real_scratch(sources)
    for k in range(sources):
        own[k] = crossed[k] = 0.0
    whole = splat(TINY)
    for tile in range(tiles):
        summed = pair(0.0, 0.0)
        for k in range(sources):
            summed += outputs[tile, k]
        for k in range(sources):
            own[k] += abs2(outputs[tile, k])
            crossed[k] += (outputs[tile, k] * conj(summed)).real
            whole += abs2(outputs[tile, k])
    for k in range(sources):
        step = settings[_LEVEL_STEP] * min(5 * total(own[k]) / total(whole), 1.0) ** 2
        means[0, k] += step * (total(own[k]) - means[0, k])
        means[1, k] += step * (total(crossed[k]) - means[1, k])
        gain = min(max(means[1, k] / (means[0, k] + TINY), 1.0) ** 0.7, _MOST_RESTORED)
        for tile in range(tiles):
            for row in range(k, outputs.shape[1], sources):
                outputs[tile, row] *= gain
