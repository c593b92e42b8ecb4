"""The Gaussian models against plain NumPy. Oracle arrays are (bins, frames, ...)."""

import numpy as np
import pytest

from rtbss.dsp.tiles import from_complex_tiles, from_tiles, to_tiles
from rtbss.inference.fasst_factors import FourFactors, Product
from rtbss.inference.fastmnmf import JointlyDiagonal
from rtbss.inference.local_gaussian import LocalGaussian
from rtbss.inference.low_rank import Clustered, LowRank
from rtbss.inference.source_filter import SourceFilter
from rtbss.inference.whitening import whiten

BINS, FRAMES, SOURCES, SIZE = 21, 150, 3, 2
ALL = slice(None)


def normal(random, *shape):
    return random.normal(size=(*shape, 2)) @ [1, 1j] / 2**0.5


def adjoint(matrices):
    return matrices.conj().swapaxes(-1, -2)


@pytest.fixture(scope="module")
def drawn():
    """Tiles of a mixture drawn from the model, its images, variances (tiles) and covariances."""
    random = np.random.default_rng(0)
    mixing = normal(random, BINS, SOURCES, SIZE, SIZE) * [1, 0.3]
    v = random.gamma(0.5, size=(SOURCES, FRAMES, 2)) @ random.gamma(1, size=(SOURCES, 2, BINS)) + 0.01
    images = np.einsum("fnmr,ftnr,ntf->ftnm", mixing, normal(random, BINS, FRAMES, SOURCES, SIZE), v**0.5)
    return to_tiles(images.sum(2).transpose(1, 2, 0)), images, to_tiles(v), mixing @ adjoint(mixing)


def points(tiles):
    return np.moveaxis(from_complex_tiles(tiles, BINS), -1, 0).astype(complex)


def mixture_covariances(spatial, variances):
    v = from_tiles(variances, BINS)
    return np.einsum("ntf,fnab->ftab", v, spatial.covariances[:BINS]) + spatial.noise * np.eye(SIZE)


def cost(x, covariances):
    forms = (x.conj() * np.linalg.solve(covariances, x[..., None])[..., 0]).sum(-1).real
    return (forms + np.linalg.slogdet(covariances)[1]).mean()


def assert_falls(costs, by):
    assert np.diff(costs).max() < 1e-5
    assert costs[0] - costs[-1] > by


def true_model(drawn):
    spatial = LocalGaussian(drawn[0], SOURCES)
    inverse = np.linalg.inv(spatial.colour[:BINS, None])
    spatial.covariances[:BINS] = inverse @ drawn[3] @ adjoint(inverse)
    spatial.set(spatial.covariances)
    return spatial


def four_factors(random, components=3, bands=2, lags=3):
    shapes = {"W": (components, bands, BINS), "U": (components, bands), "G": (FRAMES, components), "H": (FRAMES, lags)}
    return {name: random.uniform(0.1, 0.8, (SOURCES, *shape)) for name, shape in shapes.items()}


def test_whitening_gives_unit_covariance_and_can_be_undone(drawn):
    white, colour = (points(tiles) for tiles in whiten(drawn[0]))
    np.testing.assert_allclose(adjoint(white) @ white / FRAMES - np.eye(SIZE), 0, atol=1e-4)
    np.testing.assert_allclose(white @ colour.swapaxes(1, 2), points(drawn[0]), atol=1e-4)


def test_wiener_filter_matches_numpy_and_its_variance_is_its_error(drawn):
    tiles, images, variances, covariances = drawn
    spatial = true_model(drawn)
    priors = np.einsum("ntf,fnab->ftnab", from_tiles(variances, BINS), covariances)
    filters = priors @ np.linalg.inv(priors.sum(2, keepdims=True))
    estimates = points(spatial.images(variances.__getitem__, SOURCES, SIZE))
    np.testing.assert_allclose(estimates, np.einsum("ftnab,ftb->ftna", filters, points(tiles)), atol=5e-3)
    errors = from_tiles(spatial.errors(variances), BINS).transpose(2, 1, 0)
    np.testing.assert_allclose(errors, (priors - filters @ priors)[..., 0, 0].real, rtol=0.01, atol=1e-4)
    assert np.mean(abs(estimates - images)[..., 0] ** 2 / errors) == pytest.approx(1, abs=0.05)


def test_full_rank_em_step_matches_numpy(drawn):
    spatial, variances = true_model(drawn), drawn[2]
    v = from_tiles(variances, BINS).transpose(2, 1, 0)[..., None, None]
    r = spatial.covariances[:BINS, None]
    filters = v * r @ np.linalg.inv(mixture_covariances(spatial, variances))[:, :, None]
    means = filters @ points(spatial.white)[:, :, None, :, None]
    moments = means @ adjoint(means) + v * r - filters @ (v * r)
    powers = np.einsum("ftnaa->ntf", np.linalg.solve(r, moments)).real / SIZE
    np.testing.assert_allclose(from_tiles(spatial.expected_powers(ALL, variances), BINS), powers, rtol=5e-3)
    spatial.maximise(variances.__getitem__)
    np.testing.assert_allclose(spatial.covariances[:BINS], (moments / v).mean(1), atol=1e-3)


def test_rank_1_em_step_matches_numpy(drawn):
    spatial, variances = true_model(drawn), drawn[2]
    spatial.noise = 0.1
    spatial.make_points(SOURCES)
    a, x = spatial.steering[:BINS, None].swapaxes(-1, -2), points(spatial.white)[..., None]
    priors = from_tiles(variances, BINS).transpose(2, 1, 0)[..., None] * np.eye(SOURCES)
    filters = priors @ adjoint(a) @ np.linalg.inv(mixture_covariances(spatial, variances))
    means = filters @ x
    moments = means @ adjoint(means) + priors - filters @ a @ priors
    spatial.maximise(variances.__getitem__)
    expected = (x @ adjoint(means)).sum(1) @ np.linalg.inv(moments.sum(1))
    np.testing.assert_allclose(spatial.steering[:BINS].swapaxes(1, 2), expected, atol=1e-3)


@pytest.mark.parametrize("pooled", [False, True])
def test_multichannel_nmf_never_raises_its_cost(drawn, pooled):
    spatial, spectral = LocalGaussian(drawn[0], SOURCES), LowRank.random(SOURCES, FRAMES, BINS, 2, 0)
    if pooled:
        spectral = Clustered(spectral.bases, spectral.activations)
    costs = []
    for _ in range(20):
        for update in (lambda: spectral.update(spatial.weights), lambda: spatial.majorise(spectral.variances)):
            update()
            costs.append(cost(points(spatial.white), mixture_covariances(spatial, spectral.variances(ALL))))
    assert_falls(costs, by=0.3)


@pytest.mark.parametrize("shared", [False, True])
def test_fastmnmf_never_raises_its_cost_and_filters_as_wiener_does(drawn, shared):
    spatial = JointlyDiagonal(drawn[0], np.eye(SOURCES, SIZE) + 0.1, shared=shared)
    spectral = LowRank.random(SOURCES, FRAMES, BINS, 2, 0)
    x, costs = points(drawn[0]), []
    for _ in range(20):
        for update in (lambda: spectral.update(spatial.weights), lambda: spatial.update(spectral.variances)):
            update()
            mixers, v = points(spatial.mixers), from_tiles(spectral.variances(ALL), BINS)
            priors = np.einsum("ntf,nmf,fam,fbm->ftnab", v, from_tiles(spatial.gains, BINS), mixers, mixers.conj())
            costs.append(cost(x, priors.sum(2)))
    assert_falls(costs, by=0.3)
    expected = np.einsum("ftnab,ftb->ftna", priors, np.linalg.solve(priors.sum(2), x[..., None])[..., 0])
    np.testing.assert_allclose(points(spatial.images(spectral.variances, SOURCES, SIZE)), expected, atol=2e-3)


def test_four_factors_multiply_out_as_the_papers_matrices():
    factors = four_factors(np.random.default_rng(1))
    variances = from_tiles(Product(factors).model.variances(ALL), BINS)
    for n in range(SOURCES):
        w, u, g, h = (factors[name][n] for name in "WUGH")
        envelopes = (u[:, :, None] * np.eye(len(u))[:, None]).reshape(-1, len(u))
        patterns = sum(np.diag(h[: FRAMES - lag, lag], lag) for lag in range(h.shape[1]))
        np.testing.assert_allclose(variances[n].T, w.reshape(-1, BINS).T @ envelopes @ g.T @ patterns, rtol=1e-5)


@pytest.mark.parametrize("point_sources", [0, 2, 3])
@pytest.mark.parametrize("learned", [("WUGH", "UG"), ("G", "WH"), ("UH",)])
def test_fasst_em_never_raises_its_cost_and_leaves_fixed_factors(drawn, point_sources, learned):
    random = np.random.default_rng(2)
    starts = [four_factors(random) for _ in learned]
    spatial = true_model(drawn)
    spatial.noise = 0.03
    spatial.make_points(point_sources)
    model = SourceFilter(spatial, [FourFactors(*pair) for pair in zip(starts, learned, strict=True)])
    costs = []
    for _ in range(12):
        costs.append(cost(points(spatial.white), mixture_covariances(spatial, model.variances())))
        model.step()
    assert_falls(costs, by=0.2)
    for part, start, names in zip(model.parts, starts, learned, strict=True):
        assert {name for name in start if not np.allclose(part.point.factors[name], start[name])} == set(names)


def test_variational_factors_lower_their_free_energy_and_are_least_sure_where_data_are_few():
    random = np.random.default_rng(3)
    truth = four_factors(random)
    powers = Product(truth).model.variances(ALL) * to_tiles(random.exponential(size=(SOURCES, FRAMES, BINS)))
    model = FourFactors(truth, "UG")
    model.integrate()
    energies = []
    for _ in range(10):
        model.update(powers, np.ones(SOURCES))
        point, mean = (from_tiles(side.model.variances(ALL), BINS).astype(float) for side in (model.point, model.mean))
        energy = (from_tiles(powers, BINS) / point + np.log(mean)).sum()
        for name in "UG":
            # The divergence from the Gamma prior, less a constant: rate * E[x] + log(rho) / 2.
            harmonic, arithmetic = model.point.factors[name], model.mean.factors[name].astype(float)
            rate = 0.5 / truth[name].mean((1, 2), keepdims=True)
            energy += (rate * arithmetic - 0.5 * np.log(arithmetic - harmonic)).sum()
        energies.append(energy / point.size)
    assert_falls(energies, by=1e-3)
    spread = {name: np.median(model.mean.factors[name] / model.point.factors[name]) - 1 for name in "UG"}
    assert 0 < 3 * spread["U"] < spread["G"]
