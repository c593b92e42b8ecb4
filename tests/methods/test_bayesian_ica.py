import numpy as np
import pytest
import soundfile as sf
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from rtbss.dsp.mdct import imdct, mdct
from rtbss.inference.mixing_dynamics import Autoregression, RandomWalk
from rtbss.inference.noisy_ica import FIRST_MIXTURE, Priors
from rtbss.inference.sequential_ica import activity, fit_segment
from rtbss.methods import gp_ica, nb_ica
from tests.support.command import rtbss
from tests.support.measures import match, si_sdr
from tests.support.speech import talkers

RATE = 16000


def panned(sources, degrees, noise=2e-4):
    """A stereo mix, and each source in its first channel. `degrees` is (sources,) or (samples, sources)."""
    left, right = sources * np.cos(np.radians(degrees)), sources * np.sin(np.radians(degrees))
    mix = np.column_stack([left.sum(1), right.sum(1)]) + np.random.default_rng(0).normal(0, noise, (len(left), 2))
    return mix.astype(np.float32), left


def scores(references, result):
    return si_sdr(references, match(references, result.sources))


@given(st.integers(1, 300), st.sampled_from([16, 48]))
def test_the_mdct_keeps_energy_and_inverts(length, size):
    audio = np.random.default_rng(length).normal(size=(length, 2))
    coefficients = mdct(audio, size)
    assert np.sum(coefficients**2) == pytest.approx(np.sum(audio**2), rel=1e-4)
    np.testing.assert_allclose(imdct(coefficients, length), audio, atol=1e-5)


@pytest.mark.parametrize("enveloped", [False, True])
def test_the_bound_never_falls_and_the_model_is_recovered(enveloped):
    random, points = np.random.default_rng(0), 4096
    mixing = np.array([[0.6, 0.8, 0], [0.36, -0.48, 0.8]]).T
    sources = 100 * random.normal(size=(2, points)) * random.choice([1, 0.03], (2, points), p=[0.2, 0.8])
    x = (mixing @ sources + 1.5 * random.normal(size=(3, points))).astype(np.float32)
    priors = Priors(
        np.tile(np.eye(3), (3, 1, 1)), np.tile(FIRST_MIXTURE, (3, 1, 1)), np.full((2, 3), 1000) * [[1], [2]]
    )
    envelope = random.uniform(0.7, 1.4, (3, points)).astype(np.float32) if enveloped else None
    posterior = fit_segment(x, priors, np.eye(3), 0, envelope)
    assert np.diff([posterior.update() for _ in range(60)]).min() > -0.05  # nats, of some 50,000: float32's rounding
    lengths = np.linalg.norm(posterior.mixing, axis=0)
    assert np.abs(mixing.T @ posterior.mixing / lengths).max(1).min() > np.cos(np.radians(0.5))
    noise = posterior.noise[1] / posterior.noise[0]
    np.testing.assert_allclose(noise, 1.5**2, rtol=0.2)
    assert np.sort(activity(lengths**2 * (posterior.signals**2).mean(1), noise.mean(), 3)).round().tolist() == [0, 1, 1]


def test_the_gaussian_process_foresees_a_swing_that_the_random_walk_lags():
    angles = 0.5 * np.sin(np.arange(60) / 5)
    path, errors = np.column_stack([np.cos(angles), np.sin(angles)]), []
    for carrier in RandomWalk(0, path[0]), Autoregression(0, path[0]):
        seen = []
        for segment in range(1, len(path)):
            direction, variance = carrier.expect(segment)
            seen.append((np.sum((direction - path[segment]) ** 2), variance))
            carrier.observe(segment, path[segment])
        error, variance = np.mean(seen[30:], 0)
        assert 0.1 < error / variance < 3
        errors.append(error)
    assert errors[1] < errors[0] / 20


def test_the_source_prior_recovers_an_autoregressive_spectrum():
    signal = 100 * lfilter([1], [1, -1.2, 0.7], np.random.default_rng(0).normal(size=(16_384, 1)), axis=0)
    turn = np.exp(-1j * np.pi * (np.arange(512) + 0.5) / 512)
    ratio = gp_ica.source_envelope(mdct(signal, 512), 2).reshape(-1, 512).mean(0) / np.abs(
        1 - 1.2 * turn + 0.7 * turn**2
    )
    assert np.ptp(20 * np.log10(ratio)) < 1


def test_sources_that_appear_vanish_and_are_replaced_are_counted_and_kept_apart():
    clock = np.arange(10 * RATE) / RATE
    sources = talkers(3, 10) * np.column_stack([clock < 5, (clock > 2) & ((clock < 6.5) | (clock > 8)), clock > 5.3])
    mix, references = panned(sources, [-50, 10, 60])
    result = nb_ica.separate(mix, RATE)
    assert si_sdr(references, result.sources).min() > 20  # so there are three, in order of appearance
    sounding = (sources**2).reshape(-1, RATE // 4, 3).mean(1) > 2e-7
    counts = [sum(source.activity > 0.5 for source in snapshot.sources) for snapshot in result.tracks]
    assert np.mean(counts == sounding.sum(1)) >= 0.9


def test_gp_ica_follows_drift_better_than_nb_ica():
    clock = np.arange(8 * RATE)[:, None] / RATE
    degrees = [-35, 35] + 20 * np.sin(2 * np.pi * clock / [5, 7])
    mix, references = panned(talkers(2, 8), degrees)
    result = gp_ica.separate(mix, RATE)
    assert scores(references, result).mean() > max(30, scores(references, nb_ica.separate(mix, RATE)).mean() + 2)
    mixing = result.extras["mixing"]
    found = np.sort(np.degrees(np.arctan(mixing[:, 1] / mixing[:, 0])))
    assert np.median(np.abs(found - degrees[256::512])) < 0.5


@pytest.mark.parametrize("method", [nb_ica, gp_ica])
def test_level_offset_and_digital_silence_do_not_matter(method):
    mix, references = panned(talkers(2, 3), [-30, 40])
    silence = [(RATE, RATE), (0, 0)]
    result = method.separate(np.pad((mix + np.float32([0.1, -0.05])) * 1e-4, silence), RATE)
    assert result.sources.shape[1] == 2
    assert scores(np.pad(references, silence), result).min() > 30
    assert not result.sources[: RATE - 1024].any()


def test_sources_with_no_structure_in_time_are_separated_and_noise_is_no_source():
    random = np.random.default_rng(0)
    mix, references = panned(random.laplace(size=(2 * RATE, 2)), [-30, 40])
    assert scores(references, nb_ica.separate(mix, RATE)).min() > 20
    assert nb_ica.separate(random.normal(size=mix.shape).astype(np.float32), RATE).sources.shape[1] == 0


def test_the_command_writes_activity_and_mixing_paths_and_draws_them(tmp_path):
    sf.write(tmp_path / "mix.wav", panned(talkers(2, 2), [-30, 40])[0], RATE)
    assert rtbss("separate", tmp_path / "mix.wav", "-o", tmp_path / "out", "--method", "gp-ica", "--plot").code == 0
    extras = np.load(tmp_path / "out" / "extras.npz")
    assert extras["activity"].max(0).round().tolist() == [1, 1]
    np.testing.assert_allclose(np.sort(np.abs(extras["mixing"][30, 0])), np.cos(np.radians([40, 30])), atol=0.02)
    assert (tmp_path / "out" / "plot.png").stat().st_size > 50_000
