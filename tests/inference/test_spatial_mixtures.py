"""The clustering models and the posed Gaussian model, against NumPy. Arrays here have the bin first."""

import numpy as np
import pytest
from scipy.special import softmax

from rtbss.dsp.tiles import from_tiles
from rtbss.inference.cacgmm import Cacgmm
from rtbss.inference.line_mixture import AnechoicMixture, LineMixture
from rtbss.inference.time_varying_scm import NOISE, PosedGaussian, Poses
from rtbss.inference.whitening import by_bin, by_tile, to_matrices
from rtbss.methods.common.demixing import identities

BINS, FRAMES, SIZE = 32, 150, 3
HERTZ = np.linspace(100, 4000, BINS)
DELAYS = np.array([[0, 1e-4, 3e-4], [0, -2e-4, -1e-4]])


def draw():
    """Points (bins, frames, M) that each come from one of two directions, which one, and rough posteriors."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=(BINS, FRAMES))
    noise = random.normal(size=(BINS, FRAMES, SIZE + 1, 2)) @ [1, 1j]
    x = np.exp(-2j * np.pi * HERTZ[:, None, None] * DELAYS[labels]) * noise[..., :1] + 0.1 * noise[..., 1:]
    return x, labels, softmax(np.eye(2)[labels] + random.normal(size=(BINS, FRAMES, 2)), 2)


def real_by_bin(tiles):
    return np.moveaxis(from_tiles(tiles, BINS), -1, 0)


def rises(values):
    return np.diff(values).min() > -1e-5 * np.abs(values).max() and values[-1] > values[0]


def test_a_full_rank_iteration_matches_numpy():
    x, _, rough = draw()
    mixture = Cacgmm(by_tile(x), by_tile(rough))
    before = to_matrices(mixture.covariances)
    mixture.fit_bins(1)
    forms = np.einsum("ftm,fkmn,ftn->ftk", x.conj(), np.linalg.inv(before), x).real
    posteriors = softmax(-np.linalg.slogdet(before)[1][:, None] - SIZE * np.log(forms), 2)
    after = np.einsum("ftk,ftm,ftn->fkmn", posteriors / forms, x, x.conj())
    after *= SIZE / np.einsum("fkmm->fk", after)[..., None, None]
    np.testing.assert_allclose(real_by_bin(mixture.posteriors), posteriors, atol=1e-3)
    np.testing.assert_allclose(to_matrices(mixture.covariances), after, atol=1e-3)


def test_line_posteriors_are_equations_7_and_8():
    x, _, rough = draw()
    mixture = LineMixture(by_tile(x), by_tile(rough))
    a, variances, weights = by_bin(mixture.directions), real_by_bin(mixture.variances), real_by_bin(mixture.weights)
    mixture.fit_bins(1)
    unit = x / np.linalg.norm(x, axis=2, keepdims=True)
    off_line = unit[:, :, None] - np.einsum("fkm,ftm->ftk", a.conj(), unit)[..., None] * a[:, None]
    density = np.exp(-(abs(off_line) ** 2).sum(3) / variances[:, None]) / variances[:, None] ** (SIZE - 1)
    joint = weights[:, None] * density
    np.testing.assert_allclose(real_by_bin(mixture.posteriors), joint / joint.sum(2, keepdims=True), atol=1e-3)


@pytest.mark.parametrize("kind", ["by bin", "by frame", "line", "anechoic"])
def test_the_likelihood_only_rises_and_the_labels_come_back(kind):
    x, labels, rough = draw()
    tiled = by_tile(x), by_tile(rough)
    if kind == "anechoic":
        mixture = AnechoicMixture(*tiled, HERTZ, 0.8 * DELAYS)
    else:
        mixture = (LineMixture if kind == "line" else Cacgmm)(*tiled)
    assert rises([mixture.fit_frames() if kind == "by frame" else mixture.fit_bins(1) for _ in range(25)])
    assert (real_by_bin(mixture.posteriors).argmax(2) == labels)[4:].mean() > 0.95
    if kind == "anechoic":
        np.testing.assert_allclose(mixture.delays - mixture.delays[:, :1], DELAYS, atol=3e-6)


def walking():
    """The first source goes from pose 0 to pose 2."""
    poses = Poses.still(FRAMES, 2)
    poses.numbers[:, 0, 1] = 2
    poses.shares[:, 0] = np.column_stack([np.linspace(1, 0, FRAMES), np.linspace(0, 1, FRAMES)])
    return poses


def test_the_posed_model_has_the_cost_and_the_wiener_filter_of_its_covariances():
    x, _, rough = draw()
    poses = walking()
    model = PosedGaussian(by_tile(x), by_tile(rough), poses)
    blended = np.einsum("tnj,ftnjab->ftnab", poses.shares, to_matrices(model.covariances)[:, poses.numbers])
    parts = real_by_bin(model.variances)[..., None, None] * blended
    covariances = parts.sum(2) + NOISE * np.eye(SIZE)
    z = np.linalg.solve(covariances, x[..., None])[..., 0]
    images = by_bin(model.images(identities(BINS // 16, SIZE), 2))
    np.testing.assert_allclose(images, np.einsum("ftnab,ftb->ftna", parts, z), atol=5e-3)
    cost = np.vdot(x, z).real + np.linalg.slogdet(covariances)[1].sum()
    assert model.update(blur=1) == pytest.approx(cost, rel=3e-3)


def test_without_its_blur_the_posed_model_lowers_its_cost():
    x, _, rough = draw()
    model = PosedGaussian(by_tile(x), by_tile(rough), walking())
    assert rises([-model.update(blur=0.01) for _ in range(12)])
