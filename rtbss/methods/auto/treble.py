"""What lies above the band in which `auto` tells the talkers apart. It holds little speech, and gets a short fit.

The talkers' estimates in the octave below say who sounds in each frame, and that starts the spatial model of each bin.
"""

from collections.abc import Callable

import numpy as np
import soxr

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.threads import in_parallel, over_tiles
from rtbss.dsp.tiles import zeros
from rtbss.inference.time_varying_scm import PosedGaussian, Poses
from rtbss.inference.whitening import MOST_COMPONENTS, channel_powers, total_powers, whiten
from rtbss.methods.auto.background import background
from rtbss.methods.common.spectra import Spectra

LOW_RATE = 16000
_LOWEST_SPLIT_RATE = 20000
_GUIDE_HERTZ, _TREBLE_HERTZ = 4000, 7000  # where each begins; the resampler's band is flat to 7300
_FRAME_MS, _OVERLAP = 256, 2
_ROUNDS = 5
_REST_WEIGHT = 10  # of its power: a voice fades towards the treble, and clatter and hiss may not
_BLUR_HERTZ = 25
_LEAST_SHARE = 1e-4


def low_rate(rate: int) -> int:
    """The rate at which the talkers of a recording at `rate` are told apart."""
    return LOW_RATE if rate >= _LOWEST_SPLIT_RATE else rate


def _resampled(audio: np.ndarray, rate: int, to: int, length: int) -> np.ndarray:
    """`audio` (samples, ...) as (length, ...)."""
    flat = audio.reshape(len(audio), -1)
    result = np.zeros((flat.shape[1], length), np.float32)

    def convert(column: int) -> None:
        samples = soxr.resample(np.ascontiguousarray(flat[:, column]), rate, to)[:length]
        result[column, : len(samples)] = samples

    in_parallel(convert, range(flat.shape[1]))
    return result.T.reshape(length, *audio.shape[1:])


def lowered(audio: np.ndarray, rate: int) -> np.ndarray:
    """`audio` (samples, microphones) at `low_rate`."""
    if rate == low_rate(rate):
        return audio
    return np.ascontiguousarray(_resampled(audio, rate, LOW_RATE, len(audio) * LOW_RATE // rate))


def _first_masks(masks: np.ndarray, steady: np.ndarray, shares: np.ndarray) -> None:
    """Each frame's `shares`, of what the `steady` noise leaves. In many bins that noise is all there is."""
    np.multiply(shares[:, :, None], 1 - steady[:, :, None], out=masks)
    masks[:, :, -1] += steady


class BandSplit:
    """`audio` (samples, microphones) as `low`, which is `lowered` from it unless given, and the treble that is left."""

    def __init__(self, audio: np.ndarray, rate: int, low: np.ndarray | None = None) -> None:
        self._rate, self._length, self.low = rate, len(audio), lowered(audio, rate) if low is None else low
        if rate != low_rate(rate):
            treble = audio - _resampled(self.low, LOW_RATE, rate, len(audio))
            self._spectra = Spectra.of(treble, rate, _FRAME_MS, overlap=_OVERLAP, flatten=True, lowest=_TREBLE_HERTZ)
            self._white, self._colour = whiten(self._spectra.tiles, MOST_COMPONENTS)
            self._background = background(total_powers(self._spectra.tiles))

    def _shares(self, sources: np.ndarray) -> np.ndarray:
        """(frames, sources + 1): the part that each of `sources`, and then the rest, has of the octave below."""
        signals = np.column_stack([sources, self.low[:, 0] - sources.sum(1)])
        guide = Spectra.of(signals, LOW_RATE, _FRAME_MS, overlap=_OVERLAP, lowest=_GUIDE_HERTZ)
        powers = channel_powers(guide.tiles).sum((0, 3))
        powers = np.column_stack([np.interp(self._spectra.times, guide.times, own) for own in powers.T])
        powers[:, -1] *= _REST_WEIGHT
        powers = (powers + 1e-12) ** 0.75  # a talker's treble follows the octave below only loosely
        shares = powers / powers.sum(1, keepdims=True) + _LEAST_SHARE
        return shares / shares.sum(1, keepdims=True)

    def with_treble(
        self, estimates: np.ndarray, poses: Callable[[np.ndarray], Poses] | None, linear: bool
    ) -> np.ndarray:
        """`estimates` (samples, sources, microphones) of `low`, with their treble. `poses` takes the frames' times."""
        if self._rate == low_rate(self._rate):
            return estimates
        _, count, microphones = estimates.shape
        if not count:
            return np.zeros((self._length, 0, microphones), np.float32)
        spectra = self._spectra
        masks = zeros(len(self._white), spectra.frames, count + 1, LANES)
        over_tiles(_first_masks, (masks, self._background), self._shares(estimates[:, :, 0]).astype(np.float32))
        model = PosedGaussian(self._white, masks, poses(spectra.times) if poses else Poses.still(*masks.shape[1:3]))
        for _ in range(_ROUNDS):
            model.update(_BLUR_HERTZ * _FRAME_MS / 1000)
        if linear:
            model.variances[:] = model.variances.mean(1, keepdims=True)
        whole = spectra.audio(model.images(self._colour[:, :microphones], count))
        whole += _resampled(estimates, LOW_RATE, self._rate, self._length)
        return whole
