"""Each kernel of the segment update against a plain NumPy statement of its equations."""

import numpy as np
import pytest
from scipy import ndimage, special, stats

from rtbss.dsp.hermitian import pack, unpack
from rtbss.dsp.tiles import from_complex_tiles, from_tiles, to_tiles, zeros
from rtbss.inference.ard import digamma
from rtbss.inference.gp import predict
from rtbss.stream.cacgmm import accumulate, likelihoods
from rtbss.stream.ica import weigh_frames
from rtbss.stream.local_gaussian import follow_paths, guide_variances, heed_masks, refine, sum_variances
from rtbss.stream.wiener import wiener_filters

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
SPECTRA, FRAME_NUMBERS = to_tiles(X.transpose(1, 2, 0)), np.arange(FRAMES)
ALL = np.arange(CLASSES)


def f32(values):
    return np.ascontiguousarray(values, np.float32)


def test_likelihoods_and_scatters():
    bands, ramp = np.array([[0, 1], [2, 2]]), np.linspace(0, 1, 16)
    priors, evidence = f32(RNG.uniform(0.1, 1, (FRAMES, CLASSES + 1, 64))), zeros(2, 2, FRAMES, CLASSES, 16)
    shared, common = (SPECTRA, to_tiles(ANGULAR), bands), (to_tiles(ramp), FRAME_NUMBERS, ALL, priors)
    likelihoods(*shared, tiled(DIFFUSE), tiled(SUMS), evidence, *common, PATHS, 0.5, 4.0)
    at_bins = np.moveaxis(
        priors[..., :3] @ [np.r_[1 - ramp, 0 * ramp], np.r_[ramp, 0 * ramp], np.repeat([0, 1], 16)], 2, 0
    )
    covariances = with_trace(4 * PRIOR + SIZE * SUMS)
    forms = np.einsum("ftm,fkmn,ftn->ftk", X.conj(), np.linalg.inv(covariances), X).real
    scores = np.log(at_bins[..., :-1]) - np.linalg.slogdet(covariances)[1][:, None] - SIZE * np.log(forms)
    found = from_tiles(evidence, BINS).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(found, [special.softmax(scores, 2), forms], rtol=2e-3)

    weights, rates = RNG.uniform(0.1, 1, (FRAMES, CLASSES)), RNG.uniform(0.1, 1, (CLASSES, 2)) * [1, 1e-4]
    scatters = tiled(SUMS)
    accumulate(*shared, scatters, evidence, *common, f32(weights), f32(rates), f32(PATHS[:, 0]))
    masks = special.softmax(scores + np.log(weights), 2)
    masks[..., 0] *= (1 - masks[..., 0] * at_bins[..., -1]) ** 2
    kept = np.exp(-rates[:, 0] - ANGULAR[:, None] * rates[:, 1])
    faded = SUMS * outer(np.exp(-1j * ANGULAR[:, None, None] * PATHS[:, 0])) * kept[..., None, None]
    expected = faded + np.einsum("ftk,ftmn->fkmn", masks / forms, outer(X))
    np.testing.assert_allclose(untiled(scatters), expected, atol=5e-3)


def smooth(values):
    """Along the bins, which are the first axis, within each tile."""
    tiles = values.reshape(2, 16, *values.shape[1:])
    for weights in [0.25, 0.5, 0.25], [0.25, 0, 0.5, 0, 0.25]:
        tiles = ndimage.convolve1d(tiles, weights, 1, mode="reflect")
    return tiles.reshape(values.shape)


def test_variances_start_between_the_outputs_and_the_masks():
    outputs, masks = noise(BINS, FRAMES, CLASSES - 1), RNG.dirichlet(np.ones(CLASSES), (BINS, FRAMES))
    variances, trust = zeros(2, FRAMES, CLASSES + 1, 16), RNG.uniform(0, 1, masks.shape)
    guide_variances(SPECTRA, variances, to_tiles(outputs.transpose(1, 2, 0)), FRAME_NUMBERS, ALL)
    heed_masks(SPECTRA, variances, to_tiles(np.stack([masks, trust]).transpose(0, 2, 3, 1)), FRAME_NUMBERS, ALL, 0.6)

    first, power = X[..., :1], (abs(X) ** 2).mean(2, keepdims=True)
    parts = abs(np.dstack([first - outputs.sum(2, keepdims=True), outputs])) ** 2
    guide = smooth(power) * (smooth(parts) / smooth(abs(first) ** 2) + 2e-3)
    expected = np.dstack([guide**0.4 * (smooth(masks * power) + 2e-3 * power) ** 0.6, trust[..., 0]])
    np.testing.assert_allclose(from_tiles(variances, BINS).transpose(2, 0, 1), expected, rtol=2e-3)


def test_a_step_of_the_local_gaussian_model():
    r, power = with_trace(SUMS), (abs(X) ** 2).mean(2, keepdims=True)
    stored = RNG.uniform(0.5, 1, (BINS, FRAMES, CLASSES + 1))
    covariances, variances, powers = tiled(r), to_tiles(stored.transpose(1, 2, 0)), zeros(2, CLASSES, 16)
    refine(SPECTRA, variances, covariances, zeros(2, 3, 9, 16), FRAME_NUMBERS, ALL, f32([[0.8, 2]] * 3))
    follow_paths(to_tiles(ANGULAR), tiled(DIFFUSE), covariances, ALL, PATHS, f32([[2, 0]] * 3), zeros(3, 3), 0.5, 0.05)
    sum_variances(variances, powers, FRAME_NUMBERS, f32(np.ones(FRAMES)), ALL, zeros(3, 2))

    v, trust = stored[..., :-1], np.dstack([stored[..., -1], np.ones((BINS, FRAMES, 2))])
    precision = np.linalg.inv(np.einsum("ftk,fkmn->ftmn", v, r))
    both = np.array([outer(np.einsum("ftmn,ftn->ftm", precision, X)), precision])
    upper, lower = np.einsum("ftk,sftmn->sfkmn", v * trust, both)
    move = np.eye(SIZE) + 0.8 * np.linalg.solve(upper + lower + 2 * np.linalg.inv(r), upper - lower)
    expected = PRIOR + np.exp(-0.1) * (with_trace(move @ r @ move.conj().swapaxes(2, 3)) - PRIOR)
    v = np.minimum(smooth(v * np.divide(*np.einsum("sftmn,fknm->sftk", both, r).real)), 10 * smooth(power))
    np.testing.assert_allclose(from_tiles(variances, BINS).transpose(2, 0, 1)[..., :-1], v, rtol=2e-3)
    np.testing.assert_allclose(from_tiles(powers, BINS).T, (v * trust).sum(1), rtol=2e-3)
    np.testing.assert_allclose(untiled(covariances), expected, atol=2e-3)


def test_wiener_filters_with_ica_and_the_pull_towards_a_causal_one():
    v, weighted = RNG.uniform(0, 1, (BINS, FRAMES, CLASSES)), zeros(2, CLASSES, SIZE**2 + 1, 16)
    pauses, variances = f32([0, 0.2, 1, 0.9]), to_tiles(v.transpose(1, 2, 0))
    weigh_frames(SPECTRA, variances, weighted, FRAME_NUMBERS, f32(np.ones(4)), pauses, ALL, zeros(3, 2), 0.1)
    powers, counts, weights = RNG.uniform(1, 5, (BINS, CLASSES)), f32([3, 1, 2]), f32([1, 0.9, 0.5])
    memory, filters = noise(2, SIZE, SIZE, BINS), zeros(2, SIZE, SIZE, 2, 16)
    wiener_filters(
        tiled(SUMS), to_tiles(powers.T), weighted, to_tiles(memory), filters, 1, weights, counts, 0.2, 0.4, 0.3
    )

    floor = 0.1 * (abs(X) ** 2).mean(2)
    emphasis = floor / (v[..., 1] + floor)
    level = (powers / (counts + 0.1)).sum(1, keepdims=True)
    parts = SUMS * ((powers + level * np.r_[1e-4, 0.2 / (1 + counts[1:])]) / (counts + 0.1))[..., None, None]
    modelled = (parts[:, 0] + np.einsum("t,ftmn->fmn", pauses, outer(X))) / (1 + pauses.sum()) + 0.5 * parts[:, 2]
    surprise = np.einsum("ft,ftmn->fmn", emphasis, outer(X) - modelled[:, None])
    mixed = parts[:, 1] + modelled + 0.4 * surprise / np.maximum(emphasis.sum(1), counts[1] + 1)[:, None, None]
    metric, (z, u) = 0.3 * mixed.reshape(2, 16, SIZE, SIZE).mean(1).repeat(16, 0), memory.transpose(0, 3, 2, 1)
    expected = np.linalg.solve(mixed + metric, parts[:, 1] + metric @ (z - u).conj()).conj() + u
    np.testing.assert_allclose(from_complex_tiles(filters, BINS).T, expected, atol=2e-3)


def test_gaussian_process_prediction():
    times, targets = RNG.uniform(0, 5, 9), RNG.normal(size=(7, 2))
    kernel = np.exp(-((times[:, None] - times) ** 2)) + 0.1 * np.eye(9)
    evidence, means, variances = predict(kernel[None], targets)
    gain = np.linalg.solve(kernel[:7, :7], kernel[:7, 7:]).T
    assert evidence[0] == pytest.approx(stats.multivariate_normal(cov=kernel[:7, :7]).logpdf(targets.T).sum())
    np.testing.assert_allclose(means[0], gain @ targets)
    np.testing.assert_allclose(variances[0], np.diag(kernel[7:, 7:] - gain @ kernel[:7, 7:]))
    assert [digamma(x) for x in (0.01, 1.0, 30.0)] == pytest.approx(special.digamma([0.01, 1, 30]))
