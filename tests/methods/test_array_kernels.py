"""The kernels of the ICA, sparse and direction methods, against NumPy. Arrays here have the bin first."""

import numpy as np
import pytest
from scipy.linalg import polar
from scipy.optimize import minimize

from rtbss.dsp.stft import stft
from rtbss.dsp.tiles import from_complex_tiles, from_tiles
from rtbss.inference.whitening import by_bin, by_tile, whiten
from rtbss.methods.auxiva import LowRankAnalysis, VectorAnalysis
from rtbss.methods.common.demixing import identities
from rtbss.methods.common.spectra import Spectra
from rtbss.methods.doa_gmm import DirectionMixture
from rtbss.methods.fastica import SOFTNESS, fixed_point
from rtbss.methods.fdica import natural_gradient
from rtbss.methods.sca import reweight

BINS, FRAMES, SIZE = 16, 203, 3


def gaussian(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]


def white_mixture():
    """Tiles, and the same as (bins, M, frames)."""
    sources = gaussian(BINS, FRAMES, SIZE) * (0.1 + abs(gaussian(FRAMES, SIZE, seed=1)) ** 2)
    tiles, _ = whiten(by_tile(sources @ gaussian(BINS, SIZE, SIZE, seed=2)))
    return tiles, by_bin(tiles).swapaxes(1, 2)


def adjoint(matrices):
    return matrices.conj().swapaxes(-1, -2)


def falls(values):
    return np.diff(values).max() < 1e-5 * np.abs(values).max() and values[-1] < values[0]


@pytest.mark.parametrize("length", [1, 255, 256, 9001])
def test_spectra_are_the_stft_at_unit_power_and_give_the_audio_back(length):
    audio = 1e-6 * np.random.default_rng(0).normal(size=(length, 3)).astype(np.float32)
    spectra = Spectra.of(audio, 16000, 16, flatten=True)
    values = from_complex_tiles(spectra.tiles, spectra.bins)
    np.testing.assert_allclose((abs(values) ** 2).mean((0, 1)), 1, rtol=1e-4)
    np.testing.assert_allclose(values * spectra.scale, stft(audio, 256, 64), atol=1e-10)
    np.testing.assert_allclose(spectra.audio(spectra.tiles), audio, atol=1e-11)


@pytest.mark.parametrize("scaled", [False, True])
def test_natural_gradient_matches_numpy(scaled):
    tiles, x = white_mixture()
    demixers, w = identities(1, SIZE), np.eye(SIZE)
    natural_gradient(tiles, demixers, 0.2, scaled, 5)
    for _ in range(5):
        y = w @ x
        g = y / abs(y) @ adjoint(y) / FRAMES
        d = abs(g).sum((1, 2), keepdims=True) / SIZE if scaled else 1
        w = (w + 0.2 * (np.eye(SIZE) - g / d) @ w) / d
    np.testing.assert_allclose(by_bin(demixers), w, atol=1e-3)


@pytest.mark.parametrize("kurtosis", [False, True])
def test_the_fixed_point_matches_numpy(kurtosis):
    tiles, x = white_mixture()
    demixers = identities(1, SIZE)
    fixed_point(tiles, demixers, kurtosis, 1)
    u = abs(x) ** 2
    g, slope = (u, 1) if kurtosis else (0.5 * (SOFTNESS + u) ** -0.5, -0.25 * (SOFTNESS + u) ** -1.5)
    rows = (g * x) @ adjoint(x) / FRAMES - (g + u * slope).mean(2)[:, :, None] * np.eye(SIZE)
    np.testing.assert_allclose(by_bin(demixers), [polar(matrix)[0] for matrix in rows], atol=1e-3)


def test_iterative_projection_matches_numpy_and_keeps_the_inverse():
    tiles, x = white_mixture()
    analysis = VectorAnalysis(tiles, BINS, identities(1, SIZE), SIZE, "gauss")
    analysis.step()
    w = np.tile(np.eye(SIZE, dtype=complex), (BINS, 1, 1))
    for n, variance in enumerate((abs(x) ** 2).mean(0)):
        v = x / variance @ adjoint(x) / FRAMES
        row = np.linalg.inv(w @ v)[:, :, n, None]
        w[:, n] = (adjoint(row) / np.sqrt(adjoint(row) @ v @ row))[:, 0]
    np.testing.assert_allclose(by_bin(analysis.demixers), w, atol=1e-3)
    np.testing.assert_allclose(by_bin(analysis.mixers).swapaxes(1, 2), np.linalg.inv(w), atol=1e-3)


@pytest.mark.parametrize("sources", [2, 3])
@pytest.mark.parametrize("model", ["laplace", "gauss", "low-rank"])
def test_the_cost_of_vector_analysis_only_falls(model, sources):
    tiles, x = white_mixture()
    analysis = VectorAnalysis(tiles, BINS, identities(1, SIZE), sources, model)
    learner = LowRankAnalysis(analysis, 2, seed=0) if model == "low-rank" else analysis
    costs = []
    for _ in range(6):
        learner.step()
        w = by_bin(analysis.demixers)
        powers = abs(w @ x) ** 2
        own, shared = powers[:, :sources], powers[:, :sources].mean(0)
        if model == "low-rank":
            variances = np.moveaxis(from_tiles(learner.model.variances(slice(None)), BINS), -1, 0)
            contrast = (own / variances + np.log(variances)).sum()
        else:
            contrast = BINS * (2 * np.sqrt(shared) if model == "laplace" else np.log(shared)).sum()
        costs.append(contrast + powers[:, sources:].sum() - 2 * FRAMES * np.linalg.slogdet(w)[1].sum())
    assert falls(costs)


@pytest.mark.parametrize("norm", [1.0, 0.5])
def test_reweighting_lowers_the_sparse_cost_and_at_l1_finds_its_minimum(norm):
    x, a, noise = gaussian(BINS, 4, 2), gaussian(BINS, 3, 2, seed=1), 0.1
    estimates = by_tile(np.ones((BINS, 4, 3), complex))

    def cost(s, x=x, a=a):
        return (abs(x - s @ a) ** 2).sum() / noise + 2 / norm * (abs(s) ** norm).sum()

    costs = []
    for _ in range(200):
        reweight(by_tile(x), by_tile(a), estimates, norm, noise, 1)
        costs.append(cost(by_bin(estimates)))
    assert falls(costs)
    if norm == 1:
        best = minimize(lambda s: cost(s.view(complex), x[0, 0], a[0]), np.ones(6)).fun
        assert cost(by_bin(estimates)[0, 0], x[0, 0], a[0]) < best + 1e-2


def test_directions_are_found_through_aliasing_and_the_likelihood_only_rises():
    talkers = np.random.default_rng(0).normal(size=(2, 4000)) * [[1] * 2000 + [0] * 2000, [0] * 2000 + [1] * 2000]
    audio = np.column_stack([talkers.sum(0), np.roll(talkers[0], 6) + np.roll(talkers[1], -9)])  # aliased from 1.3 kHz
    spectra = Spectra.of(audio.astype(np.float32), 16000, 16)
    trust = spectra.tiles[:, :, 0].any(2).astype(np.float32)
    mixture = DirectionMixture(spectra, trust, np.array([[5.7], [-8.6]]) / 16000, stray=0.3)
    costs = []
    for _ in range(12):
        costs.append(-mixture.expect())
        mixture.update_variances(by_bin=False)
        mixture.update_delays()
        mixture.update_weights(1, 2, 2)
    assert falls(costs)
    np.testing.assert_allclose(mixture.delays[:, 0] * 16000, [6, -9], atol=0.02)
