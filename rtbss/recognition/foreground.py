"""Separate the one sound that a multichannel clip is about from the noise around it, with FASST.

The two spatial covariances are estimated first and stay fixed. Were they learned with the spectra, the sound's
class could take all noise from its direction, or the noise's class all of the sound, at no cost in likelihood.
"""

from dataclasses import replace

import numpy as np

from rtbss.inference.local_gaussian import LocalGaussian
from rtbss.inference.source_filter import SourceFilter
from rtbss.inference.whitening import to_matrices, weighted_covariances
from rtbss.methods.common.fasst_structure import PRESETS, build
from rtbss.methods.common.masks import cluster
from rtbss.methods.common.spectra import Spectra
from rtbss.methods.fasst import uncertainty_of
from rtbss.recognition.uncertainty import Posterior

# Free factors, as the sound need not be a voice; short frames, so that the uncertainty follows the features closely.
_STRUCTURE = replace(PRESETS["speech"], frame_ms=64, spectral="free", temporal="free", bases=16, filters=0)
_OVERLAP, _ITERATIONS = 2, 40
_SPARSITY = 0.93  # scales the sound's expected powers: a prior that takes its variance to zero where it is absent
_QUIET = 10  # percent of the frames, which are taken for noise
_LOWEST = 100  # Hz


def _covariances(spectra: Spectra, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """(bins, M, M), for `weights` that broadcast to (tiles, frames, LANES)."""
    spread = np.ones_like(spectra.tiles[:, :, 0, 0]) * np.float32(weights)
    return to_matrices(weighted_covariances(spectra.tiles, spread[:, :, None])[:, 0])


def covariances_of(audio: np.ndarray, rate: int) -> np.ndarray:
    """The spatial covariances of a recording (samples, M) that holds only the sound, or only the noise."""
    return _covariances(Spectra.of(audio, rate, _STRUCTURE.frame_ms, flatten=True))


def _loudest_source(spectra: Spectra) -> np.ndarray:
    """Of three clusters, the covariances of the one with the most power from a single direction."""
    covariances = to_matrices(weighted_covariances(spectra.tiles, cluster(spectra, 3) ** 2))
    values = np.linalg.eigvalsh(covariances[: spectra.bins][spectra.frequencies > _LOWEST])
    return covariances[:, (values[..., -1] - values[..., -2]).sum(0).argmax()]


def _quiet_frames(spectra: Spectra) -> np.ndarray:
    powers = np.einsum("itmpl,itmpl->it", spectra.tiles, spectra.tiles)
    levels, heard = np.log(powers + 1e-12).mean(0), powers.any(0)
    return _covariances(spectra, (levels <= np.percentile(levels[heard], _QUIET))[:, None])


def foreground(
    audio: np.ndarray, rate: int, seat: np.ndarray | None = None, noise: np.ndarray | None = None
) -> tuple[np.ndarray, Posterior]:
    """The sound at the first microphone, and its posterior. `seat` and `noise` are from `covariances_of`.

    Without them, the sound is the loudest that has a direction, and the noise is what the quiet frames hold.
    """
    spectra = Spectra.of(audio, rate, _STRUCTURE.frame_ms, overlap=_OVERLAP)
    pair = [_loudest_source(spectra) if seat is None else seat, _quiet_frames(spectra) if noise is None else noise]
    spatial = LocalGaussian(spectra.tiles, 2, 1e-5)
    spatial.set_as_heard(np.stack(pair, 1))
    model = SourceFilter(spatial, build(_STRUCTURE, spectra, 2, 0, None))
    for _ in range(_ITERATIONS):
        powers = model.expected_powers()
        powers[:, 0] *= _SPARSITY
        model.fit_powers(powers)
    extras = uncertainty_of(model, spectra, 1)
    sound = spectra.separation(spatial.images(model.variances, 1, 1)).sources[:, 0]
    return sound, Posterior(extras["uncertainty"][:, 0], extras["uncertainty_times"])
