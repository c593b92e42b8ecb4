"""ARD: how strongly each class sounds in each frame of a segment.

Class k has a squared gain g_kt ~ Gamma(shape, rate alpha_k) in frame t, and claims a Poisson number of the frame's
bins in proportion to it. The precision alpha_k ~ Gamma is one number for the segment, shared by all frequencies.
Neighbouring bins are far from independent, so the likelihood is tempered to count as `bins` of them.
"""

import math

import numpy as np

from rtbss.dsp.hermitian import add_scaled
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, log, splat, total
from rtbss.dsp.simd.views import View, real_scratch, reals
from rtbss.inference.ard import digamma, gamma_divergence, precision_posterior

PRIOR_SHAPE, PRIOR_RATE = 0.01, 0.03  # of alpha: vague, and the rate keeps a silent source from being pruned for good


@inline
def _claim(likelihoods: View, t: int, weights: np.ndarray, shares: np.ndarray, sums: View, scored: bool) -> float:
    """Set the mean posterior of each class in frame t. If `scored`, return the mean log likelihood of its bins."""
    tiles, _, _, classes = likelihoods.shape
    evidence = splat(0.0)
    for k in range(classes):
        sums[k] = 0.0
    for tile in range(tiles):
        row = likelihoods[tile, 0, t]
        mixed = splat(1e-30)
        for k in range(classes):
            mixed += row[k] * weights[t, k]
        add_scaled(sums, 1.0 / mixed, row)
        if scored:
            evidence += log(mixed)
    for k in range(classes):
        shares[t, k] = total(sums[k]) * weights[t, k] / (tiles * LANES)
    return total(evidence) / (tiles * LANES)


@kernel
def infer_gains(
    evidence: np.ndarray,
    rounds: int,
    bins: float,
    shape: float,
    weights: np.ndarray,
    shares: np.ndarray,
    gains: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Update q(classes), q(g) and q(alpha) in turn, for the segment in `evidence`.

    `evidence` (tiles, 2, frames, classes, LANES) holds the likelihoods in [:, 0]. `weights` and `shares`
    (frames, classes) get exp E[log g] and the mean posteriors; `gains` (classes,) gets shape / E[alpha].
    `bounds` (rounds,), unless empty, gains the variational bound of each round after the first.
    """
    likelihoods, (frames, classes) = reals(evidence), weights.shape
    sums = real_scratch(classes)
    for k in range(classes):
        gains[k] = 1 / classes
        for t in range(frames):
            weights[t, k] = 1.0
    penalty = 0.0
    for number in range(rounds):
        scored = len(bounds) > 0 and number > 0
        for t in range(frames):
            penalty -= bins * _claim(likelihoods, t, weights, shares, sums, scored)
        if scored:
            bounds[number] -= penalty
        penalty = 0.0
        for k in range(classes):
            rate, energy = shape / gains[k] + bins, 0.0
            for t in range(frames):
                count = shape + bins * shares[t, k]
                weights[t, k] = math.exp(digamma(count)) / rate
                energy += count / rate
            a, b = precision_posterior(PRIOR_SHAPE, PRIOR_RATE, 2 * shape * frames, 2 * energy)
            gains[k] = shape * b / a
            if len(bounds):
                penalty += bins * energy + gamma_divergence(a, b, PRIOR_SHAPE, PRIOR_RATE)
                for t in range(frames):
                    penalty += gamma_divergence(shape + bins * shares[t, k], rate, shape, a / b)
                    penalty -= shape * (digamma(a) - math.log(a))
