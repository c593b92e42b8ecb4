from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtbss.dsp.tiles import from_tiles, to_tiles
from rtbss.inference import bgs_nmf
from rtbss.inference.divergences import convex
from rtbss.inference.nmf_fitting import least_squares, multiplicative, start
from rtbss.inference.nmf_updates import ITAKURA_SAITO, activation_sums, bases_sums, random_factors, rescale
from tests.support.measures import amari, itakura_saito

DIVERGENCES = {
    "kl": lambda x, v, alpha: amari(x, v, 1),
    "is": lambda x, v, alpha: itakura_saito(x, v),
    "alpha": amari,
    "convex": convex,
}


def problem(noise=1.0):
    random = np.random.default_rng(0)
    bases = random.gamma(0.3, 1, (3, 37)) + 1e-3
    data = (random.gamma(0.3, 1, (50, 3)) + 1e-3) @ bases * np.exp(0.3 * noise * random.normal(size=(50, 37)))
    data = (data / data.mean()).astype(np.float32)
    return data, *start(data, 3, random), bases


@given(st.integers(1, 13), st.integers(1, 90), st.integers(1, 5))
def test_the_kernels_are_equation_15_at_any_size(frames, bins, components):
    random = np.random.default_rng(0)
    x = random.gamma(1, 1, (2, frames, bins)) + 0.01
    tiled, gains = random_factors(2, frames, bins, components, random)
    w, h = from_tiles(tiled, bins).astype(float), gains.astype(float)
    upper, lower = to_tiles(x / (h @ w) ** 2), to_tiles(1 / (h @ w))
    np.testing.assert_allclose(from_tiles(bases_sums(upper, tiled, gains, lower)[1], bins), h.mT @ (1 / (h @ w)), 1e-4)
    np.testing.assert_allclose(activation_sums(upper, tiled, gains, lower)[0], x / (h @ w) ** 2 @ w.mT, 1e-4)
    rescale(tiled, bases_sums(to_tiles(x), tiled, gains, ITAKURA_SAITO))
    rescale(gains, activation_sums(to_tiles(x), tiled, gains, ITAKURA_SAITO))
    w = w * np.sqrt(h.mT @ (x / (h @ w) ** 2) / (h.mT @ (1 / (h @ w))))
    h = h * np.sqrt(x / (h @ w) ** 2 @ w.mT / (1 / (h @ w) @ w.mT))
    np.testing.assert_allclose(gains @ from_tiles(tiled, bins), h @ w, 1e-4)


@pytest.mark.parametrize(
    "name, alpha",
    [("kl", 0), ("is", 0), *(("alpha", a) for a in (-1, 0, 0.5, 2)), *(("convex", a) for a in (-1, 0, 1, 2))],
)
def test_each_divergence_only_falls_and_ends_where_its_gradient_is_zero(name, alpha):
    data, activations, bases, _ = problem()

    def objective(bases):
        return DIVERGENCES[name](data.astype(float), activations.astype(float) @ bases, alpha).sum()

    values = [objective(bases) for _ in islice(multiplicative(data, activations, bases, name, alpha), 600)]
    assert np.diff(values).max() < 1e-6 * values[-1]
    move = 1e-3 * np.random.default_rng(0).normal(size=bases.shape)
    assert abs(objective(bases * (1 + move)) - objective(bases * (1 - move))) / 2e-3 < 1e-2 * values[-1]


@pytest.mark.parametrize("weight, entropy", [(0.0, False), (0.5, False), (0.5, True)])
def test_equation_14_only_falls_and_ends_at_its_optimum(weight, entropy):
    data, activations, bases, _ = problem()

    def objective():
        factors = np.concatenate([activations.ravel(), bases.ravel()]).astype(float)
        penalty = np.sum(factors * np.log(factors) if entropy else factors)
        return np.sum((data - activations.astype(float) @ bases) ** 2) + weight * penalty

    rounds = least_squares(data, activations, bases, bases_weight=weight, activations_weight=weight, entropy=entropy)
    assert np.diff([objective() for _ in islice(rounds, 300)]).max() < 1e-2
    slope = 2 * activations.T @ (activations @ bases - data) + weight * (np.log(bases) + 1 if entropy else 1)
    assert np.abs(slope[bases > 1e-6]).max() < 0.1
    assert entropy or (slope.min() > -0.1 and np.mean(bases < 1e-6) > 0.1 * weight)


@pytest.mark.parametrize("name", ["ls", "kl"])
def test_known_bases_are_recovered_and_fixed_ones_stay(name):
    data, activations, bases, truth = problem(noise=0)
    bases[0] = truth[0]
    arguments = data, activations, bases
    rounds = least_squares(*arguments, fixed=1) if name == "ls" else multiplicative(*arguments, name, 1, fixed=1)
    for _ in islice(rounds, 500):
        pass
    np.testing.assert_array_equal(bases[0], truth[0].astype(np.float32))
    assert np.corrcoef(truth, bases)[:3, 3:].max(1).min() > 0.99


def test_the_sampler_matches_a_posterior_found_by_weighting_the_prior():
    random, draws = np.random.default_rng(0), 400_000
    counts, shapes = np.array([[[3, 0], [1, 2]]]), (3.0, 2.0)
    means = bgs_nmf.Factors(np.float32([[1.5], [0.3]]), np.float32([[[0.4], [1.0]]]), np.ones((1, 2, 2), np.float32))
    shared, own = (
        random.gamma(a, m.ravel() / a, (draws, 2)) for a, m in zip(shapes, (means.shared, means.own), strict=True)
    )
    rates = random.gamma(bgs_nmf.RATE_SHAPE, 1 / bgs_nmf.RATE_RATE, (draws, 1, 2))
    gains = random.exponential(1 / rates, (draws, 2, 2))
    parts = np.stack([gains[:, :, :1] * shared[:, None], gains[:, :, 1:] * own[:, None]], 1)
    likelihood = np.exp((counts * np.log(parts.sum(1)) - parts.sum(1)).sum((1, 2)))

    chain = list(islice(bgs_nmf.sample(counts, means, shapes, random), 100, 12_000))
    sampled = np.array([state.parts() for state in chain])[:, :, 0]
    for power in 1, 2:
        expected = np.average(parts**power, 0, likelihood)
        np.testing.assert_allclose((sampled**power).mean(0), expected, rtol=0.08 * power)
    np.testing.assert_allclose(
        np.mean([s.shared[:, 0] for s in chain], 0), np.average(shared, 0, likelihood), rtol=0.05
    )
