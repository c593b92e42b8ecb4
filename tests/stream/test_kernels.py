"""Each kernel of the segment update against a plain NumPy statement of its equations."""

import numpy as np
import pytest
from scipy import special, stats

from rtbss.dsp.hermitian import pack, unpack
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.views import complexes, reals
from rtbss.dsp.tiles import from_complex_tiles, from_tiles, to_tiles, zeros
from rtbss.inference.ard import digamma
from rtbss.inference.gp import predict
from rtbss.stream import cacgmm_kernels
from rtbss.stream.alignment import align
from rtbss.stream.demixer import steer_filters, wiener_filters
from rtbss.stream.postfilter import mask_settings, post_filter, restore_levels
from rtbss.stream.tuning import Tuning

BINS, FRAMES, SIZE, CLASSES = 32, 4, 3, 3
RNG = np.random.default_rng(0)


def noise(*shape):
    return RNG.normal(size=(*shape, 2)) @ [1, 1j]


def outer(x):
    return x[..., :, None] * x[..., None, :].conj()


def tiled(matrices):
    """(bins, ..., M, M) to packed tiles."""
    return to_tiles(np.moveaxis(pack(matrices), 0, -1))


def untiled(tiles):
    return unpack(np.moveaxis(from_tiles(tiles, BINS), -1, 0))


def with_trace(matrices):
    return matrices * SIZE / np.einsum("...mm", matrices).real[..., None, None]


X = noise(BINS, FRAMES, SIZE)
ANGULAR = np.linspace(500, 20000, BINS)
SUMS = outer(noise(BINS, CLASSES, 6, SIZE)).sum(2)
DIFFUSE = np.broadcast_to(0.3 + np.eye(SIZE), (BINS, SIZE, SIZE))
PATHS = (RNG.uniform(0.5, 2, (CLASSES, 3, SIZE)) * [[1e-4], [1], [1]]).astype(np.float32)
AMPLITUDES = PATHS[:, 1] + (PATHS[:, 2] - PATHS[:, 1]) / (1 + (ANGULAR[:, None, None] / (2 * np.pi * 1200)) ** 2)
PRIOR = with_trace(outer(AMPLITUDES * np.exp(-1j * ANGULAR[:, None, None] * PATHS[:, 0])) + 0.5 * DIFFUSE[:, None])
SPECTRA, PLACES = to_tiles(X.transpose(1, 2, 0)), np.arange(FRAMES)


def test_likelihoods_and_sums():
    background = RNG.normal(size=(BINS, FRAMES))
    evidence = zeros(2, 2, FRAMES, CLASSES, 16)
    model = (to_tiles(ANGULAR), tiled(DIFFUSE), tiled(SUMS))
    cacgmm_kernels.likelihoods(SPECTRA, to_tiles(background.T), *model, evidence, PLACES, PATHS, 0.5, 4.0)
    covariances = with_trace(4 * PRIOR + SIZE * SUMS)
    forms = np.einsum("ftm,fkmn,ftn->ftk", X.conj(), np.linalg.inv(covariances), X).real
    scores = -np.linalg.slogdet(covariances)[1][:, None] - SIZE * np.log(forms)
    scores[:, :, 0] += background
    found = from_tiles(evidence, BINS).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(found, [special.softmax(scores, 2), forms], rtol=2e-3)

    weights, fades = RNG.uniform(0.1, 1, (FRAMES, CLASSES)), RNG.uniform(0.1, 1, (CLASSES, 3)) * [1, 1e-4, 1]
    limits = RNG.uniform(0.1, 1, FRAMES).astype(np.float32)
    scatters, powers, counts = tiled(SUMS), tiled(SUMS), to_tiles(np.ones((CLASSES, BINS)))
    settings = (weights.astype(np.float32), 0.5, limits, fades.astype(np.float32), PATHS[:, 0].copy())
    cacgmm_kernels.accumulate(SPECTRA, model[0], evidence, scatters, powers, counts, PLACES, *settings)
    masks = 0.5 * special.softmax(scores + np.log(weights), 2)
    kept = np.exp(-fades[:, 0] - ANGULAR[:, None] * fades[:, 1])
    faded = SUMS * outer(np.exp(-1j * ANGULAR[:, None, None] * PATHS[:, 0])) * kept[..., None, None]
    for got, weight in ((scatters, masks / forms), (powers, masks * limits[:, None])):
        np.testing.assert_allclose(untiled(got), faded + np.einsum("ftk,ftmn->fkmn", weight, outer(X)), atol=5e-3)
    np.testing.assert_allclose(from_tiles(counts, BINS).T, kept + fades[:, 2], rtol=1e-5)


def test_alignment_swaps_the_bins_that_follow_the_other_source():
    shares = np.array([[0, 0.9, 0.1], [0, 0.1, 0.9]] * 2, np.float32)
    wrong = np.arange(BINS) % 5 == 0
    masks = np.where(wrong, shares[:, [0, 2, 1], None], shares[..., None])
    scatters, powers = tiled(SUMS), tiled(SUMS)
    align(to_tiles(np.stack([masks, masks])), zeros(2, 3, 3, 16), scatters, powers, shares, 1, 3.0, 1.0, 0.7)
    expected = np.where(wrong[:, None, None, None], SUMS[:, [0, 2, 1]], SUMS)
    np.testing.assert_allclose([untiled(scatters), untiled(powers)], [expected, expected], atol=1e-4)


def test_wiener_filters_and_the_ica_step():
    counts, weights = RNG.uniform(1, 5, (BINS, CLASSES)), np.array([1, 0.5, 0.8], np.float32)
    filters = zeros(2, SIZE, 2, SIZE, 2, 16)
    wiener_filters(
        to_tiles(ANGULAR), tiled(DIFFUSE), tiled(SUMS), to_tiles(counts.T), filters, PATHS, weights, 0.5, 0.2
    )
    level = (np.einsum("fkmm->fk", SUMS).real / (counts + 0.1)).sum(1)
    priors = PRIOR * (0.2 * level[:, None] / SIZE * [0, 1, 1])[..., None, None]
    parts = (SUMS + priors) * (weights / (counts + 0.1))[..., None, None]
    rows = (parts[:, 1:] @ np.linalg.inv(parts.sum(1))[:, None]).transpose(2, 1, 3, 0)  # (reference, source, M, bin)
    np.testing.assert_allclose(from_complex_tiles(filters, BINS), rows, atol=1e-3)

    steer_filters(SPECTRA, to_tiles(ANGULAR), zeros(2, 2, SIZE**2, 16), filters, PLACES, 0.0, 0.0, 0.01, 0.9)
    outputs = np.einsum("kmf,ftm->ktf", rows[0], X)
    power = abs(outputs) ** 2
    variances = (power + power.reshape(2, FRAMES, 2, 16).mean(3).repeat(16, 2)) / 2 + 0.01 * (abs(X) ** 2).mean(2).T
    crossed = np.einsum("ktf,jtf->kjf", outputs / variances, outputs.conj())
    others = np.einsum("ktf,jtf->kjf", 1 / variances, power)
    leaks = 0.9 * crossed * others / (others**2 + 4 * abs(crossed) ** 2) * (1 - np.eye(2))[..., None]
    expected = rows[0] - np.einsum("kjf,jmf->kmf", leaks, rows[0]) + leaks.sum(0)[:, None] * rows[0]
    np.testing.assert_allclose(from_complex_tiles(filters, BINS)[0], expected, atol=2e-3)


@kernel
def mask(outputs, powers, cues, settings):
    post_filter(complexes(outputs), reals(powers), cues, settings)


@kernel
def restore(outputs, means, settings):
    restore_levels(complexes(outputs), means, settings)


def test_the_post_filter_shares_out_what_it_removes():
    y, before = noise(3, BINS), RNG.uniform(0, 2, (2, 3, BINS))
    outputs = to_tiles(y)
    mask(outputs, to_tiles(before), zeros(3, 3), np.array([0.3, 0.6, 0.9, 1], np.float32))
    present, usual = np.array([0.6, 0.9])[:, None, None] * before + abs(y) ** 2
    near = (present / present.sum(0)).reshape(3, 2, 16).sum(2) @ [[1.5, 0.5], [0.5, 1.5]]
    rise = (present / usual)[:, :16].sum(1, keepdims=True)
    variances = (present * near.repeat(16, 1)) ** (2 / 3) * rise**0.5 / usual**0.25
    shares = variances / variances.sum(0)
    kept = y * shares / (shares + 0.3 * (1 - shares))
    np.testing.assert_allclose(from_complex_tiles(outputs, BINS), kept + shares * (y - kept).sum(0), atol=1e-4)


@pytest.mark.parametrize("passed", [1.0, 0.5])
def test_most_of_the_level_that_a_wiener_filter_loses_is_restored(passed):
    means, settings, levels = zeros(2, 2), mask_settings(16000, 512, 128, False, Tuning()), []
    for talkers in noise(300, 2, 256):
        outputs = to_tiles(passed * talkers + (1 - passed) * talkers[::-1])
        restore(outputs, means, settings)
        levels.append(np.mean(from_complex_tiles(outputs, 256) * talkers.conj()).real / 2)
    assert np.mean(levels[100:]) == pytest.approx(passed**0.3, rel=0.02)


def test_gaussian_process_prediction():
    times, targets = RNG.uniform(0, 5, 9), RNG.normal(size=(7, 2))
    kernel = np.exp(-((times[:, None] - times) ** 2)) + 0.1 * np.eye(9)
    evidence, means, variances = predict(kernel[None], targets)
    gain = np.linalg.solve(kernel[:7, :7], kernel[:7, 7:]).T
    assert evidence[0] == pytest.approx(stats.multivariate_normal(cov=kernel[:7, :7]).logpdf(targets.T).sum())
    np.testing.assert_allclose(means[0], gain @ targets)
    np.testing.assert_allclose(variances[0], np.diag(kernel[7:, 7:] - gain @ kernel[:7, 7:]))
    assert [digamma(x) for x in (0.01, 1.0, 30.0)] == pytest.approx(special.digamma([0.01, 1, 30]))
