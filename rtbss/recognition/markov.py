"""One class: a hidden Markov model whose states emit Gaussian mixtures. With one state it is a plain mixture."""

from dataclasses import dataclass

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.recognition.gaussians import Gaussians
from rtbss.recognition.propagation import Cepstra

_LEAST_VARIANCE = 0.02
_PRIOR_FRAMES = 30  # the weight of the prior on each variance
_PRIOR_SHARE = 0.7  # that prior, as a share of the variance of the whole class
_TINY = 1e-30


def log_sum(logs: np.ndarray) -> np.ndarray:
    """log sum exp along the last axis."""
    highest = logs.max(-1)
    return highest + np.log(np.exp(np.maximum(logs - highest[..., None], -50)).sum(-1))


@kernel
def _forward_backward(
    emissions: np.ndarray, transitions: np.ndarray, states: np.ndarray, steps: np.ndarray, moves: np.ndarray
) -> None:
    """For a clip that begins in state 0: `states` (frames, states) gets the posteriors, `steps` (frames,) each
    frame's likelihood given those before, and `moves` gains the expected transitions.
    """
    frames, count = emissions.shape
    for t in range(frames):
        steps[t] = 0.0
        for new in range(count):
            prior = 1.0 if t == 0 and new == 0 else 0.0
            for old in range(count if t else 0):
                prior += states[t - 1, old] * transitions[old, new]
            states[t, new] = prior * emissions[t, new]
            steps[t] += states[t, new]
        for new in range(count):
            states[t, new] /= steps[t]
    # Smoothing by p(old | new, the past), which needs no scaling.
    flows = np.empty((count, count))
    for t in range(frames - 2, -1, -1):
        for new in range(count):
            prior = 1e-300
            for old in range(count):
                prior += states[t, old] * transitions[old, new]
            for old in range(count):
                flows[old, new] = states[t, old] * transitions[old, new] / prior * states[t + 1, new]
        for old in range(count):
            states[t, old] = 0.0
            for new in range(count):
                states[t, old] += flows[old, new]
                moves[old, new] += flows[old, new]


def follow(logs: np.ndarray, transitions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the states' log densities (frames, states): each frame's log likelihood, state posteriors, and moves."""
    if len(transitions) == 1:
        return logs[:, 0], np.ones(logs.shape), np.ones((1, 1))
    highest = logs.max(1)
    emissions = np.exp(np.maximum(logs - highest[:, None], -200), dtype=float, order="C")
    states, steps, moves = np.empty(logs.shape), np.empty(len(logs)), np.zeros(transitions.shape)
    _forward_backward(emissions, np.array(transitions, float), states, steps, moves)
    return highest + np.log(steps), states, moves


@dataclass(frozen=True, eq=False)
class Markov:
    transitions: np.ndarray  # (states, states), from row to column
    weights: np.ndarray  # (states, components)
    means: np.ndarray  # (states, components, coefficients)
    variances: np.ndarray

    def step(self, features: Cepstra, lengths: list[int], prior: np.ndarray | None = None) -> tuple[Markov, float]:
        """One iteration of uncertainty training on clips of `lengths` frames, and the log likelihood before it.

        Without `prior` variances, it is maximum likelihood.
        """
        size = self.means.shape[-1]
        gaussians = Gaussians(self.means.reshape(-1, size), self.variances.reshape(-1, size))
        joint = gaussians.log_densities(features).reshape(-1, *self.weights.shape) + np.log(self.weights)
        logs = log_sum(joint)
        clips = [follow(clip, self.transitions) for clip in np.split(logs, np.cumsum(lengths)[:-1])]
        states = np.concatenate([clip[1] for clip in clips])
        shares = (np.exp(np.maximum(joint - logs[..., None], -30)) * (states[..., None] + 1e-12)).reshape(len(logs), -1)
        first, second = (sums.reshape(self.means.shape) for sums in gaussians.clean_moments(features, shares))
        counts = shares.sum(0).reshape(*self.weights.shape, 1)
        means = first / counts
        scatter = second - first * means
        variances = scatter / counts if prior is None else (scatter + _PRIOR_FRAMES * prior) / (counts + _PRIOR_FRAMES)
        moves = sum(clip[2] for clip in clips) + 0.1 * (self.transitions > 0)
        weights = counts[..., 0] / counts.sum(1) + _TINY
        updated = Markov(moves / moves.sum(1, keepdims=True), weights, means, np.maximum(variances, _LEAST_VARIANCE))
        return updated, float(sum(clip[0].sum() for clip in clips))


def fit(features: Cepstra, lengths: list[int], states: int, components: int, iterations: int, seed: int) -> Markov:
    """Train a class whose states follow one another; the last may lead back to the first, for a sound that repeats."""
    random, y = np.random.default_rng(seed), features.mean
    stages = np.concatenate([np.arange(length) * states // length for length in lengths])
    pools = [y[stages == state] if state in stages else y for state in range(states)]
    means = np.array([random.choice(pool, components, replace=len(pool) < components) for pool in pools])
    spread = y.var(0, dtype=float) + _LEAST_VARIANCE
    transitions = 0.9 * np.eye(states) + 0.1 * np.roll(np.eye(states), 1, axis=1)
    model = Markov(transitions, np.full(means.shape[:2], 1 / components), means, np.broadcast_to(spread, means.shape))
    # Uncertainty training is slow to move, so it starts from the conventional model.
    for data in [Cepstra(y)] + [features] * (features.covariance is not None):
        for _ in range(iterations):
            model, _ = model.step(data, lengths, _PRIOR_SHARE * spread)
    return model
