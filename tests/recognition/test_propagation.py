import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import rtbss
from rtbss.recognition.export import FeatureCollector
from rtbss.recognition.mel import BANDS, MelBank
from rtbss.recognition.propagation import propagate
from rtbss.recognition.uncertainty import Posterior, bands_of
from rtbss.results import Piece
from tests.support.features import feature_errors
from tests.support.measures import si_sdr
from tests.support.scenes import scene
from tests.support.speech import speech, talkers

BANK = MelBank(16000)
METHODS = ("moments", "unscented", "taylor")


@pytest.mark.parametrize(
    ("method", "noise"),
    [("taylor", 0.05), ("moments", 0.05), ("unscented", 0.05), ("moments", 1), ("unscented", 1), ("unscented", 30)],
)
def test_propagation_agrees_with_monte_carlo(method, noise):
    """The error is noise in the time domain, so the window's coupling of the bins is put to the test too."""
    random = np.random.default_rng(0)
    frame = lfilter([1, 0.3], 1, random.normal(size=BANK.size)).astype(np.float32)
    draws = (frame + noise * random.normal(size=(4000, BANK.size))).astype(np.float32)
    sampled = propagate(BANK, BANK.spectra(draws.ravel(), slice(None, None, 2))).cepstra(0, 13).mean
    spectra = BANK.spectra(frame)
    variances = np.full(spectra.shape, 2 * noise**2 / BANK.size, np.float32)
    stated = propagate(BANK, spectra, variances, method).cepstra(0, 13)
    covariance = np.cov(sampled.T)
    assert (abs(stated.mean[0] - sampled.mean(0)) / np.sqrt(covariance.diagonal())).max() < 0.25
    assert np.linalg.norm(stated.covariance[0] - covariance) / np.linalg.norm(covariance) < (0.2 if noise < 1 else 0.4)


@given(st.sampled_from(METHODS), st.integers(-12, 3), st.integers(-8, 8), st.integers(0, 99))
def test_any_level_and_doubt_give_a_finite_mean_and_a_true_covariance(method, level, doubt, seed):
    random = np.random.default_rng(seed)
    shape = (3, len(BANK.hertz))
    spectra = (10.0**level * random.normal(size=shape) ** 5 * (random.random(shape) > 0.5)).astype(np.complex64)
    variances = (10.0 ** (2 * level + doubt) * random.random(shape) ** 8).astype(np.float32)
    stated = propagate(BANK, spectra, variances, method).cepstra(0, 25)
    values = np.linalg.eigvalsh(stated.covariance.astype(float))
    assert np.isfinite(stated.mean).all()
    assert (values[:, 0] > -1e-3 * values[:, -1]).all()


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_bands_are_alike_at_every_rate_and_unknown_above_its_limit(rate):
    voice = speech(1, 4)
    expected, bands = bands_of(BANK, voice), bands_of(MelBank(rate), soxr.resample(voice, 16000, rate))
    heard, loud = MelBank(rate).heard, expected.levels[:100] > -50
    assert np.median(abs(bands.mean[:100] - expected.mean[:100])[loud, : heard - 1]) < 0.2
    assert (bands.spread[:, :BANDS] > 10).sum(1).tolist() == [BANDS - heard] * len(bands)
    assert (heard < BANDS) == (rate == 8000)


def test_a_posterior_on_long_frames_gives_the_variance_on_short_ones():
    noise = np.random.default_rng(0).normal(0, 0.1, 32000).astype(np.float32)
    posterior = Posterior(np.full((9, 2049), 0.01, np.float32), np.linspace(0, 2, 9))
    measured = np.mean(abs(BANK.spectra(noise)) ** 2)
    np.testing.assert_allclose(posterior.variances(BANK, np.arange(100)), measured, rtol=0.03)


@given(st.lists(st.integers(8001, 47999), max_size=4))
def test_exported_features_do_not_depend_on_the_pieces(cuts):
    audio = talkers(2, 3)
    audio[:8000, 1] = 0
    edges, collector = sorted([0, 8000, *cuts, len(audio)]), FeatureCollector(16000)
    for start, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        collector.add(Piece(start, (1, 4 if start else 0), audio[start:stop], audio[start:stop].sum(1)))
    assert collector.finish() == [1, 4]
    for column, id in enumerate((1, 4)):
        expected, arrays = bands_of(MelBank(16000, 0.01), audio[:, column], audio.sum(1)), collector.arrays(id)
        assert arrays["times"][-1] == 3
        np.testing.assert_allclose(arrays["mean"][50:], expected.cepstra(0, 13).mean[50:], atol=1e-3)
        np.testing.assert_allclose(arrays["covariance"], expected.cepstra(0, 13).covariance, atol=1e-3)


@pytest.mark.parametrize("method", ["stream", "fasst"])
def test_the_stated_intervals_hold_the_true_features(method):
    room = scene(array=2, rt60=0.5)
    options = {"uncertainty": "wiener", "iterations": 10, "sources": 2} if method == "fasst" else {}
    result = rtbss.separate(room.mix, room.rate, method, **options)
    outputs = si_sdr(room.references[:, :, None], result.sources[:, None]).argmax(1)
    for propagation in METHODS:
        pairs = zip(room.references.T, outputs, strict=True)
        shares = [feature_errors(own, room.mix[:, 0], room.rate, result, n, propagation)[1] for own, n in pairs]
        assert 0.88 < np.mean(shares) < 0.995, propagation
