"""Low-rank models of the sources' variances, which are (tiles, sources, frames, LANES).

A spatial model steers them through its `Weights`: the negative and the positive part of the derivative of
the cost by each variance. Every update here lowers a bound that touches that cost.
"""

from collections.abc import Callable

import numpy as np

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.threads import WIDE, in_parallel, slices
from rtbss.dsp.tiles import zeros
from rtbss.inference.nmf_updates import activation_sums, balance, bases_sums, expand, random_factors, rescale
from rtbss.inference.whitening import total_powers

# From a slice of the tiles and its variances, to the upper and the lower weights of its points.
type Weights = Callable[[slice, np.ndarray], tuple[np.ndarray, np.ndarray]]
SILENT = 1e-14  # a point with less power, where the mean is 1, is no evidence
_MASK_FLOOR = 0.01  # no mask is sure enough to call a source absent
_FOREIGN_SHARE = 0.01  # of a pooled basis, at the start
_QUIET = 0.05  # the share of a bin's points that lie below its noise floor


def masked_powers(tiles: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Each source's share of the mean power over the channels, for `masks` (tiles, frames, sources, LANES)."""
    power = total_powers(tiles) / tiles.shape[2]
    return np.multiply(masks.swapaxes(1, 2) + _MASK_FLOOR, power[:, None], order="C")


def with_background(tiles: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """`masks` with one more class, last, which holds each bin's noise floor."""
    powers = total_powers(tiles)[:, :, None]
    heard = powers.any((0, 2, 3))
    floor = np.quantile(powers[:, heard], _QUIET, axis=1, keepdims=True) if heard.any() else 0
    share = (floor / (floor + powers + 1e-20)).astype(np.float32)
    return np.concatenate([masks * (1 - share), share], 2)


def fitting(powers: np.ndarray) -> Weights:
    """The weights that fit a model to `powers` by the Itakura-Saito divergence. Zeros count as missing."""

    def weights(part: slice, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower = (powers[part] > 0) / variances
        return powers[part] * lower * lower, lower

    return weights


class LowRank:
    """v[n, t, f] = sum_k activations[n, t, k] bases[n, k, f]: each source has bases of its own."""

    def __init__(self, bases: np.ndarray, activations: np.ndarray) -> None:
        self.bases, self.activations = bases, activations  # laid out as in `rtbss.inference.nmf_updates`

    @classmethod
    def random(cls, sources: int, frames: int, bins: int, components: int, seed: int) -> LowRank:
        return cls(*random_factors(sources, frames, bins, components, np.random.default_rng(seed)))

    def variances(self, part: slice) -> np.ndarray:
        bases = self.bases[part]
        model = zeros(*bases.shape[:2], self.activations.shape[1], LANES)
        expand(bases, self.activations, model)
        return model

    def sums_for_bases(self, weights: Weights, part: slice) -> np.ndarray:
        upper, lower = weights(part, self.variances(part))
        return bases_sums(upper, self.bases[part], self.activations, lower)

    def sums_for_activations(self, weights: Weights, part: slice) -> np.ndarray:
        upper, lower = weights(part, self.variances(part))
        return activation_sums(upper, self.bases[part], self.activations, lower)

    def update(self, weights: Weights) -> None:
        """The bases, then the activations."""

        def run(part: slice) -> np.ndarray:
            rescale(self.bases[part], self.sums_for_bases(weights, part))
            return self.sums_for_activations(weights, part)

        rescale(self.activations, np.sum(in_parallel(run, slices(len(self.bases), WIDE)), 0))
        balance(self.bases, self.activations)


class Clustered(LowRank):
    """v[n, t, f] = sum_k shares[n, k] gains[t, k] bases[k, f]: one pool of bases, clustered among the sources."""

    def __init__(self, bases: np.ndarray, activations: np.ndarray) -> None:
        """Pool the sources' factors. Each basis starts mostly with the source that it came from."""
        sources, frames, components = activations.shape
        self.gains = activations.swapaxes(0, 1).reshape(frames, -1).copy()
        self.shares = np.repeat(np.eye(sources, dtype=np.float32), components, 1) + _FOREIGN_SHARE
        pool = bases.reshape(len(bases), 1, -1, LANES)
        super().__init__(np.repeat(pool, sources, 1), self.shares[:, None] * self.gains)

    def update(self, weights: Weights) -> None:
        """The bases, the gains, then the shares."""
        parts = slices(len(self.bases), WIDE)

        def run(part: slice) -> np.ndarray:
            rescale(self.bases[part], self.sums_for_bases(weights, part).sum(2, keepdims=True))
            return self.sums_for_activations(weights, part)

        rescale(self.gains, np.einsum("sntk,nk->stk", np.sum(in_parallel(run, parts), 0), self.shares))
        self.activations = self.shares[:, None] * self.gains
        sums = np.sum(in_parallel(lambda part: self.sums_for_activations(weights, part), parts), 0)
        rescale(self.shares, np.einsum("sntk,tk->snk", sums, self.gains))
        self.gains *= self.shares.sum(0)
        self.shares /= self.shares.sum(0)
        self.activations = self.shares[:, None] * self.gains
