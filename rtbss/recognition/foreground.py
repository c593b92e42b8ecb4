"""Separate the one sound that a multichannel clip is about from the noise around it, with FASST.

The two spatial covariances are estimated first and stay fixed. Were they learned with the spectra, the sound's
class could take all noise from its direction, or the noise's class all of the sound, at no cost in likelihood.
"""

from dataclasses import replace

import numpy as np

from rtbss.dsp.stft import frame_size, stft
from rtbss.dsp.tiles import to_tiles
from rtbss.inference.local_gaussian import LocalGaussian
from rtbss.inference.source_filter import SourceFilter
from rtbss.inference.whitening import to_matrices, total_powers, weighted_covariances
from rtbss.methods.common.fasst_structure import PRESETS, build
from rtbss.methods.common.masks import cluster
from rtbss.methods.common.spectra import Spectra
from rtbss.methods.common.speech import speech_in
from rtbss.methods.fasst import uncertainty_of
from rtbss.recognition.direction import from_talker
from rtbss.recognition.speech import LEAST_SHARE
from rtbss.recognition.uncertainty import Posterior
from rtbss.speech.bands import FRAME_SECONDS, band_of

# Free factors, as the sound need not be a voice; short frames, so that the uncertainty follows the features closely.
_STRUCTURE = replace(PRESETS["speech"], frame_ms=64, spectral="free", temporal="free", bases=16, filters=0)
_OVERLAP, _ITERATIONS = 2, 40
_SPARSITY = 0.93  # scales the sound's expected powers: a prior that takes its variance to zero where it is absent
_QUIET = 10  # percent of the frames, which are taken for noise
_LOWEST = 100  # Hz
_LOUD = 3  # times a bin's mean power
_LENIENCY = 0.25  # the exponent with which speech from elsewhere counts as noise: it may be the talker's echo
_PURITY = 8  # the exponent that keeps doubtful points out of the noise


def _covariances(spectra: Spectra, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """(bins, M, M), for `weights` that broadcast to (tiles, frames, LANES)."""
    spread = np.ones_like(spectra.tiles[:, :, 0, 0]) * np.float32(weights)
    return to_matrices(weighted_covariances(spectra.tiles, spread[:, :, None])[:, 0])


def covariances_of(audio: np.ndarray, rate: int) -> np.ndarray:
    """The spatial covariances of a recording (samples, M) that holds only the sound, or only the noise."""
    return _covariances(Spectra.of(audio, rate, _STRUCTURE.frame_ms, flatten=True))


def _loudest_source(spectra: Spectra) -> np.ndarray:
    """The covariances of the cluster with the most power from a single direction."""
    covariances = to_matrices(weighted_covariances(spectra.tiles, cluster(spectra, 3) ** 2))
    values = np.linalg.eigvalsh(covariances[: spectra.bins][spectra.frequencies > _LOWEST])
    return covariances[:, (values[..., -1] - values[..., -2]).sum(0).argmax()]


def _evenly(spectra: Spectra) -> np.ndarray:
    """A weight for each point, with which no crash counts for more than a loud vowel."""
    powers = total_powers(spectra.tiles)
    return 1 / (powers + _LOUD * powers.mean(1, keepdims=True) + 1e-9)


def _quiet_frames(spectra: Spectra) -> np.ndarray:
    powers = np.einsum("itmpl,itmpl->it", spectra.tiles, spectra.tiles)
    levels, heard = np.log(powers + 1e-12).mean(0), powers.any(0)
    return _covariances(spectra, (levels <= np.percentile(levels[heard], _QUIET))[:, None])


def _shape(covariances: np.ndarray) -> np.ndarray:
    return covariances / (np.einsum("fmm->f", covariances).real[:, None, None] + 1e-20)


def _speech(audio: np.ndarray, rate: int, spectra: Spectra) -> np.ndarray | None:
    """Its share of each point, (tiles, frames, LANES); or None if there is too little to be what the clip is about."""
    size = frame_size(FRAME_SECONDS, rate)
    shares, speaking = speech_in(stft(audio[:, :1], size, size // 2), rate)
    if speaking.mean() < LEAST_SHARE:
        return None
    frames = (spectra.times * rate / (size // 2)).round().astype(int).clip(0, len(shares) - 1)
    return to_tiles(shares[frames][:, band_of(spectra.frequencies)])


def foreground(
    audio: np.ndarray, rate: int, seat: np.ndarray | None = None, noise: np.ndarray | None = None, voice: bool = True
) -> tuple[np.ndarray, np.ndarray, Posterior]:
    """The sound at the first microphone, that microphone, and the posterior.

    `seat` and `noise` are from `covariances_of`. Without them, the sound is the loudest that has a direction, and the
    noise is what the quiet frames hold. But if the sound may be a `voice`, and someone speaks, then the sound is the
    talker, and the noise also takes in all that is not speech, such as clatter.
    """
    spectra = Spectra.of(audio, rate, _STRUCTURE.frame_ms, overlap=_OVERLAP)
    speech = _speech(audio, rate, spectra) if voice and (seat is None or noise is None) else None
    if seat is None and speech is not None:
        near = from_talker(spectra, speech)
        seat = _covariances(spectra, speech**2 * near * _evenly(spectra))
        speech = speech * near**_LENIENCY
    elif seat is None:
        seat = _loudest_source(spectra)
    if noise is None:
        noise = _quiet_frames(spectra)
        if speech is not None:
            noise = _shape(noise) + _shape(_covariances(spectra, (1 - speech) ** _PURITY))
    spatial = LocalGaussian(spectra.tiles, 2, 1e-5)
    spatial.set_as_heard(np.stack([seat, noise], 1))
    model = SourceFilter(spatial, build(_STRUCTURE, spectra, 2, 0, None))
    for _ in range(_ITERATIONS):
        powers = model.expected_powers()
        powers[:, 0] *= _SPARSITY
        model.fit_powers(powers)
    extras = uncertainty_of(model, spectra, 1)
    sound = spectra.separation(spatial.images(model.variances, 1, 1)).sources[:, 0]
    return sound, audio[:, 0], Posterior(extras["uncertainty"][:, 0], extras["uncertainty_times"])
