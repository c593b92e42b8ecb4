"""Fit one non-negative matrix, data (frames, bins) ~ activations (frames, K) @ bases (K, bins), by any divergence.

Each fit is a generator: it improves the float32 factors in place, and yields after every round. The first
`fixed` bases stay as they are.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.threads import over_tiles
from rtbss.dsp.tiles import from_tiles, to_tiles
from rtbss.inference.nmf_updates import (
    ALPHA,
    CONVEX,
    FLOOR,
    ITAKURA_SAITO,
    KULLBACK_LEIBLER,
    activation_sums,
    bases_sums,
    rescale,
)

_NEAR_LIMIT = 0.005  # a shape this near 0 is taken as 0, where float32 could not tell them apart
_OVERSHOOT = 1.9  # under 2
_SLICE = 12  # tiles for a thread: the usual frames then make four even slices
_SWEEPS = 4  # over one factor, for each costly product with the data


def start(data: np.ndarray, components: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Random activations and bases, whose product has the data's mean spectrum."""
    frames, bins = data.shape
    activations = random.uniform(0.2, 1.8, (frames, components)) / components
    bases = random.uniform(0.2, 1.8, (components, bins)) * np.maximum(data.mean(0), FLOOR)
    return activations.astype(np.float32), bases.astype(np.float32)


def _overshoot(sums: np.ndarray) -> np.ndarray:
    """Nearly double a Kullback-Leibler step. It crosses the bound's valley, but ends lower than it began."""
    ratio = sums[0] / np.maximum(sums[1], 1e-30)
    sums[0], sums[1] = np.where(ratio > 1, 1 + _OVERSHOOT * (ratio - 1), ratio**_OVERSHOOT), 1
    return sums


def multiplicative(
    data: np.ndarray, activations: np.ndarray, bases: np.ndarray, divergence: str, alpha: float, *, fixed: int = 0
) -> Iterator[None]:
    """Lower the "kl", "is", "alpha" or "convex" divergence."""
    shapes = {"kl": (KULLBACK_LEIBLER, 1.0), "is": (ITAKURA_SAITO, 2.0), "alpha": (ALPHA, alpha)}
    rule, shape = shapes.get(divergence, (CONVEX, (alpha - 1) / 2))
    shape = shape if abs(shape) > _NEAR_LIMIT else 0.0
    tiles, tiled_bases, gains = to_tiles(data[None]), to_tiles(bases[None]), activations[None]
    # The first round sets the scale, which an overshoot would only swing about.
    hasten: Callable[[np.ndarray], np.ndarray] = np.asarray

    def update_bases(tiles: np.ndarray, own: np.ndarray) -> None:
        rescale(own[:, :, fixed:], hasten(bases_sums(tiles, own, gains, rule, shape))[:, :, :, fixed:], shape)

    while True:
        sums = over_tiles(activation_sums, (tiles, tiled_bases), gains, rule, shape, least=_SLICE)
        rescale(gains, hasten(np.sum(sums, 0)), shape)
        if fixed < len(bases):
            over_tiles(update_bases, (tiles, tiled_bases), least=_SLICE)
            bases[:] = from_tiles(tiled_bases, bases.shape[1])[0]
        hasten = _overshoot if divergence == "kl" else np.asarray
        yield


@inline
def _wright_omega(z: float) -> float:
    """The u for which u + log u = z."""
    u = math.exp(max(z, -60.0)) if z < 1 else z
    for _ in range(5):
        u *= (1 + max(z, -60.0) - math.log(u)) / (1 + u)
    return u


@kernel
def _coordinate_sweeps(
    factor: np.ndarray, first: int, gram: np.ndarray, cross: np.ndarray, weight: float, entropy: bool
) -> None:
    """Minimise h^T gram h - 2 h^T cross + weight f(h) exactly in each row of `factor` from `first` on."""
    pull = np.empty(factor.shape[1], np.float32)
    for _ in range(_SWEEPS):
        for k in range(first, len(factor)):
            row, target = factor[k], cross[k]
            for i in range(len(row)):
                pull[i] = target[i]
            for other in range(len(factor)):
                coupling, neighbour = gram[k, other] * np.float32(other != k), factor[other]
                for i in range(len(row)):
                    pull[i] -= coupling * neighbour[i]
            own = max(gram[k, k], np.float32(FLOOR))
            if entropy and weight > 0:  # 2 own h + weight (log h + 1) = 2 pull
                unit = weight / (2 * own)
                for i in range(len(row)):
                    row[i] = max(unit * _wright_omega(2 * pull[i] / weight - 1 - math.log(unit)), FLOOR)
            else:
                for i in range(len(row)):
                    row[i] = max((pull[i] - np.float32(weight / 2)) / own, np.float32(FLOOR))


def least_squares(
    data: np.ndarray,
    activations: np.ndarray,
    bases: np.ndarray,
    *,
    bases_weight: float = 0.0,
    activations_weight: float = 0.0,
    entropy: bool = False,
    fixed: int = 0,
) -> Iterator[None]:
    """Lower equation 14 of Chien et al. by exact coordinate steps. Its f(h) is h log h with `entropy`, else |h|.

    Each round starts from bases carried on along their last move, and is undone if that raised the objective.
    """

    def penalty(factor: np.ndarray, weight: float) -> float:
        return weight and weight * float((factor * np.log(factor) if entropy else factor).sum(dtype=float))

    ahead, momentum, lowest = bases.copy(), 0.5, math.inf
    while True:
        gains, spectra = activations.T.copy(), ahead.copy()
        _coordinate_sweeps(gains, 0, ahead @ ahead.T, ahead @ data.T, activations_weight, entropy)
        gram, cross = gains @ gains.T, gains @ data
        _coordinate_sweeps(spectra, fixed, gram, cross, bases_weight, entropy)
        value = float((spectra * (gram @ spectra - 2 * cross)).sum(dtype=float))  # the error, less the data's energy
        value += penalty(spectra, bases_weight) + penalty(gains, activations_weight)
        if value <= lowest:
            ahead = np.maximum(spectra + momentum * (spectra - bases), FLOOR)
            activations[:], bases[:], momentum, lowest = gains.T, spectra, min(1.05 * momentum, 1.0), value
        else:
            ahead, momentum = bases.copy(), momentum / 1.5
        yield
