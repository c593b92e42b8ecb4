"""The Gibbs sampler of Bayesian group-sparse NMF, for a spectrogram of counts.

    counts[t, f] ~ Poisson(sum_k gains[t, k] shared[f, k] + sum_j gains[t, R + j] own[segment of t, f, j])
    bases ~ Gamma(shape, shape / prior mean)
    gains[t, k] ~ Exponential(rates[segment of t, k])      the Laplacian, on the side that NMF allows
    rates ~ Gamma(RATE_SHAPE, RATE_RATE)

A basis has one rate for a whole segment, which can turn it off there: the group sparsity. Once each count is
assigned to a basis, every conditional is a Gamma distribution, and is drawn exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.threads import in_parallel, slices

RATE_SHAPE, RATE_RATE = 1.0, 1.0
_LEAST = 1e-15


@dataclass(eq=False)
class Factors:
    """One state of the chain, in float32. Every segment has the same number of frames."""

    shared: np.ndarray  # (bins, R) rhythmic bases
    own: np.ndarray  # (segments, bins, H) harmonic bases
    gains: np.ndarray  # (segments, frames, R + H)

    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        """The rhythmic and the harmonic model, each (segments, frames, bins)."""
        split = self.shared.shape[1]
        return self.gains[..., :split] @ self.shared.T, self.gains[..., split:] @ self.own.swapaxes(1, 2)


@kernel
def _assign(
    cells: np.ndarray,
    draws: np.ndarray,
    state: tuple[np.ndarray, np.ndarray, np.ndarray],
    tallies: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Give each count of `cells` (segment, frame, bin, count) to a basis, by one of the uniform `draws`."""
    shared, own, gains = state
    split, components = shared.shape[1], gains.shape[2]
    edges, used = np.empty(components, np.float32), 0
    for cell in range(len(cells)):
        segment, t, f, count = cells[cell, 0], cells[cell, 1], cells[cell, 2], cells[cell, 3]
        total = np.float32(0)
        for k in range(components):
            total += gains[segment, t, k] * (shared[f, k] if k < split else own[segment, f, k - split])
            edges[k] = total
        for draw in range(used, used + count):
            point, chosen = draws[draw] * total, 0
            for k in range(components - 1):
                chosen += edges[k] <= point
            tallies[2][segment, t, chosen] += 1
            if chosen < split:
                tallies[0][f, chosen] += 1
            else:
                tallies[1][segment, f, chosen - split] += 1
        used += count


def sample(
    counts: np.ndarray, means: Factors, shapes: tuple[float, float], random: np.random.Generator
) -> Iterator[Factors]:
    """Yield the chain's states for `counts` (segments, frames, bins), without end.

    `means` has the bases' prior means and is the first state. `shapes` are the rhythmic and harmonic priors'.
    """

    def gamma(shape: np.ndarray, rate: np.ndarray) -> np.ndarray:
        return np.maximum(random.standard_gamma(shape, dtype=np.float32) / rate, _LEAST)

    cells = np.column_stack([*np.nonzero(counts), counts[counts > 0]]).astype(np.int32)
    total, split = int(counts.sum()), means.shared.shape[1]
    # Segments share only the rhythmic bases, so each slice of them needs its own tally for those alone.
    first_cells, first_draws = (np.append(0, each.sum((1, 2)).cumsum()) for each in (counts > 0, counts))

    def assign(part: slice) -> np.ndarray:
        tally, own_cells = np.zeros_like(shared), cells[first_cells[part.start] : first_cells[part.stop]]
        _assign(own_cells, draws[first_draws[part.start] :], (shared, own, gains), (tally, own_tally, gains_tally))
        return tally

    shared, own, gains = means.shared, means.own, means.gains
    shared_rates, own_rates = shapes[0] / shared, shapes[1] / own
    while True:
        draws, own_tally, gains_tally = (
            random.random(total, np.float32),
            np.full_like(own, shapes[1]),
            np.ones_like(gains),
        )
        shared_tally = np.sum(in_parallel(assign, slices(len(counts), 2)), 0) + np.float32(shapes[0])
        exposure = gains.sum(1, keepdims=True)
        rates = gamma(np.full_like(exposure, RATE_SHAPE + gains.shape[1]), RATE_RATE + exposure)
        shared = gamma(shared_tally, shared_rates + exposure[..., :split].sum(0))
        own = gamma(own_tally, own_rates + exposure[..., split:])
        rates[..., :split] += shared.sum(0)
        rates[..., split:] += own.sum(1, keepdims=True)
        gains = gamma(gains_tally, rates)
        yield Factors(shared, own, gains)
