"""The talkers of a room recording that has no delays to go by: coincident microphones, or lossy stereo."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from rtbss.methods import auxiva, fastmnmf
from rtbss.methods.auto.treble import BandSplit, low_rate
from rtbss.methods.common.gain_directions import GainDirections, onsets, spectra_of
from rtbss.results import Separation

_FRAME_MS = 384
_LEAST_SHARE = 0.03  # of the onsets of a chunk's busiest talker, for another to count as present


def by_gain(
    audio: np.ndarray, rate: int, directions: GainDirections, images: bool, linear: bool, seed: int
) -> Separation:
    """A source for each of `directions`, in their order. One who does not speak in `audio` is silent."""
    bands = BandSplit(audio, rate)
    audio, rate = bands.low, low_rate(rate)
    found = onsets(audio, rate)
    nearness = directions.nearness(found)
    votes = (nearness > 0.5).sum(1)
    present = np.flatnonzero(votes >= _LEAST_SHARE * votes.max())
    estimates = np.zeros((len(audio), len(votes), audio.shape[1]), np.float32)
    if len(present) == 1:
        estimates[:, present[0]] = audio
    else:
        method = auxiva.separate if linear and len(present) <= audio.shape[1] else fastmnmf.separate
        separated = method(audio, rate, sources=len(present), images=True, seed=seed, frame_ms=_FRAME_MS).images
        assert separated is not None
        # Each output goes to the direction at whose onsets it has the sound.
        spectra = spectra_of(separated.reshape(len(audio), -1), rate)[found.frames, :, found.bins]
        powers = (np.abs(spectra) ** 2).reshape(len(spectra), *separated.shape[1:]).sum(2)
        shares = nearness[present] @ (powers / (powers.sum(1, keepdims=True) + 1e-20))
        estimates[:, present] = separated[:, linear_sum_assignment(shares, maximize=True)[1]]
    estimates = bands.with_treble(estimates if images else estimates[:, :, :1], None, linear)
    return Separation(estimates[:, :, 0], estimates if images else None)
