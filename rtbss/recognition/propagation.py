"""From uncertain STFT coefficients to uncertain log mel bands and MFCCs (Vincent, section 3.1).

A coefficient is complex Gaussian, with the variance s and a mean of power p. Its power then has the mean p + s
and the variance s (s + 2 p). A band sums such powers, and the DCT is linear: only the logarithm is approximated.

That takes the separator's gains to be right. An error in them is shared by many bins, so it does not average out
over a band, and it is usually the greater part. `Bands` carries it beside the rest, as the mismatch.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from rtbss.recognition.mel import BANDS, MelBank, cosines, in_pairs

Propagation = Literal["moments", "unscented", "taylor"]
_FLOOR = 1e-6  # of a frame's mean band: the depth of the deepest valley
_SILENCE = 1e-30
_SIGMA_WEIGHTS = (1 / 6, 2 / 3, 1 / 6)
_UNKNOWN = 30.0  # the variance of a log band about which nothing is known
_MISMATCH_BANDS = 12  # over which the mismatch's correlation falls to 1 / e
_PAIRS = 2 * BANDS - 1


@dataclass(frozen=True, eq=False)
class Cepstra:
    mean: np.ndarray  # (frames, coefficients) float32
    covariance: np.ndarray | None = None  # (frames, coefficients, coefficients); None where they are certain


@cache
def _pair_cosines(first: int, stop: int) -> np.ndarray:
    """From the variances of the bands and the covariances of neighbours, to a flat cepstral covariance."""
    c = cosines(stop)[first:].T
    cross = c[:-1, :, None] * c[1:, None]
    return np.concatenate([c[:, :, None] * c[:, None], cross + cross.swapaxes(1, 2)]).reshape(_PAIRS, -1)


@cache
def _mismatch_correlation() -> np.ndarray:
    return np.exp(-abs(np.arange(BANDS)[:, None] - np.arange(BANDS)) / _MISMATCH_BANDS).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Bands:
    """Natural logarithms of mel band powers. Only neighbouring bands share bins, so only they covary."""

    mean: np.ndarray  # (frames, BANDS) float32
    # (frames, 3 BANDS - 1): each band's variance, its covariance with the next, and the variance of its mismatch
    spread: np.ndarray

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, frames: np.ndarray | slice) -> Bands:
        return Bands(self.mean[frames], self.spread[frames])

    @staticmethod
    def join(parts: list[Bands]) -> Bands:
        return Bands(np.concatenate([part.mean for part in parts]), np.concatenate([part.spread for part in parts]))

    @property
    def levels(self) -> np.ndarray:
        """(frames,) the power of each frame in dB."""
        return 10 * np.log10(np.exp(self.mean).sum(1))

    @property
    def variances(self) -> np.ndarray:
        """(frames, BANDS) of each band, with its mismatch."""
        return self.spread[:, :BANDS] + self.spread[:, _PAIRS:]

    def mismatched(self, variances: np.ndarray) -> Bands:
        """With a mismatch of `variances` (frames, BANDS)."""
        return Bands(self.mean, np.hstack([self.spread[:, :_PAIRS], variances], dtype=np.float32))

    def certain(self) -> Bands:
        return Bands(self.mean, np.zeros_like(self.spread))

    def cepstra(self, first: int, stop: int) -> Cepstra:
        """The MFCCs from `first` up to, but without, `stop`."""
        mean = self.mean @ cosines(stop)[first:].T
        if not self.spread.any():
            return Cepstra(mean)
        own = (self.spread[:, :_PAIRS] @ _pair_cosines(first, stop)).reshape(-1, stop - first, stop - first)
        loadings = cosines(stop)[first:] * np.sqrt(self.spread[:, None, _PAIRS:])
        return Cepstra(mean, own + loadings @ _mismatch_correlation() @ loadings.swapaxes(1, 2))


def _unscented(centre: np.ndarray, second: np.ndarray) -> Bands:
    """Three sigma points a band. They are placed on its cube root, which is near Gaussian (Wilson and Hilferty)."""
    variance = second[:, :BANDS] / (3 * centre) ** 2  # of the root, whose mean is 1 - variance
    points = 1 - variance + np.array([-1, 0, 1])[:, None, None] * np.sqrt(3 * variance)
    logs = 3 * np.log(np.maximum(points, 0.1))
    shift = np.average(logs, 0, _SIGMA_WEIGHTS)
    slope = np.sqrt(np.average((logs - shift) ** 2, 0, _SIGMA_WEIGHTS) / (second[:, :BANDS] + _SILENCE))
    return Bands(np.log(centre) + shift, second * in_pairs(slope))


def propagate(
    bank: MelBank, spectra: np.ndarray, variances: np.ndarray | None = None, method: Propagation = "taylor"
) -> Bands:
    """The log bands of `spectra` (frames, bins), whose errors have `variances` of the same shape.

    moments: the log-normal with each band's mean and variance. unscented: sigma points. taylor: the first-order
    series about the estimate, which is the most cautious where the error outweighs it.
    """
    p = spectra.real**2 + spectra.imag**2
    s = np.zeros_like(p) if variances is None else variances
    level = (p + s).sum(1, keepdims=True) / BANDS + np.float32(_SILENCE)  # scaled by it, products stay in range
    p, s = p / level, s / level
    if variances is None or method == "taylor":
        centre = p @ bank.weights + np.float32(_FLOOR)
        # Where a variance passes the limit, the slope is cut, so that the covariance stays positive definite.
        second = (2 * s * p) @ bank.pair_weights
        slope = 1 / np.maximum(centre, np.sqrt(second[:, :BANDS] / np.float32(_UNKNOWN)))
        bands = Bands(np.log(centre), second * in_pairs(slope))
    else:
        p, s = p.astype(float), s.astype(float)
        centre, second = (p + s) @ bank.weights + _FLOOR, (s * (s + 2 * p)) @ bank.pair_weights
        if method == "unscented":
            bands = _unscented(centre, second)
        else:
            spread = np.log1p(second / in_pairs(centre))
            bands = Bands(np.log(centre) - spread[:, :BANDS] / 2, spread)
    mean = (bands.mean + np.log(level)).astype(np.float32)
    spread = np.hstack([bands.spread, np.zeros_like(mean)], dtype=np.float32)
    if bank.heard < BANDS:  # a low rate has cut the top off
        mean[:, bank.heard :] = mean[:, bank.heard - 1, None]
        spread[:, bank.heard : BANDS], spread[:, BANDS + bank.heard - 1 :] = _UNKNOWN, 0
    return Bands(mean, spread)
