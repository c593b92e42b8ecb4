"""Data drawn from the model give the model back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtbss.dsp.tiles import to_tiles
from rtbss.stream.ard import infer_gains
from rtbss.tracking.trajectory import LEAST_UNIT, Trajectory


def draw_and_infer(proportions, seed, rounds, size=4, bins=512):
    """Three frames whose bins come from the classes in `proportions`. Returns the gains and the bounds."""
    rng, classes = np.random.default_rng(seed), len(proportions)
    roots = (rng.normal(size=(bins, classes, size, size, 2)) @ [1, 1j]) * 0.3 ** np.arange(size)
    owners = rng.choice(classes, (3, bins), p=proportions)
    x = np.einsum("tfmn,tfn->tfm", roots[np.arange(bins), owners], rng.normal(size=(3, bins, size, 2)) @ [1, 1j])
    covariances = roots @ roots.conj().swapaxes(2, 3)
    forms = np.einsum("tfm,fkmn,tfn->tkf", x.conj(), np.linalg.inv(covariances), x).real
    likelihoods = 1 / (forms**size * np.linalg.det(covariances).real.T)
    evidence = to_tiles(np.stack([likelihoods / likelihoods.sum(1, keepdims=True), forms]))
    weights, shares = np.zeros((2, 3, classes), np.float32)
    gains, bounds = np.zeros(classes), np.zeros(rounds)
    infer_gains(evidence, rounds, 30.0, 3.0, weights, shares, gains, bounds)
    return gains, bounds[1:]


@given(st.lists(st.booleans(), min_size=2, max_size=6).filter(any), st.integers(0, 99))
def test_ard_finds_who_sounds_and_its_bound_never_falls(sounding, seed):
    proportions = np.array(sounding) / sum(sounding)
    gains, bounds = draw_and_infer(proportions, seed, rounds=15)
    assert (gains > 0.07).tolist() == sounding
    assert np.abs(gains - proportions).max() < 0.07
    assert np.diff(bounds).min() > -1e-3
    assert bounds[-1] > bounds[0] - 1e-3


@pytest.mark.parametrize("amplitude", [0.0, 1.5])
def test_the_trajectory_is_recovered_within_its_stated_deviation(amplitude):
    rng, times = np.random.default_rng(1), np.arange(120) * 0.24
    kernel = amplitude**2 * np.exp(-0.5 * ((times[:, None] - times) / 4) ** 2) + 1e-9 * np.eye(len(times))
    truth = np.linalg.cholesky(kernel) @ rng.normal(size=(len(times), 4)) + [1, -1, 0.5, -0.5]
    path, errors, deviations, speeds = Trajectory(np.zeros(4), np.zeros(4)), [], [], []
    for time, delays in zip(times, truth, strict=True):
        path.observe(time, (delays + 0.08 * rng.normal(size=4)) * LEAST_UNIT, np.zeros(4), 60 / LEAST_UNIT**2, time)
        errors.append(path.tdoa / LEAST_UNIT - delays)
        deviations.append(path.deviations()[0] / LEAST_UNIT)
        speeds.append(path.speed_at(time) / LEAST_UNIT)
    errors, deviations = np.array(errors[20:]), np.array(deviations[20:])
    assert errors.std() < (0.07 if amplitude else 0.03)  # the measurements' own is 0.08
    assert np.mean(abs(errors) < 2 * deviations) > 0.85
    assert np.median(speeds[20:]) == pytest.approx(np.diff(truth, axis=0).std() / 0.24, rel=0.4, abs=0.01)
