from functools import partial
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rtbss
from rtbss.errors import InputError
from rtbss.inference.divergences import convex, convex_slope
from rtbss.inference.natural_gradient import descend, on_unit_rows
from rtbss.inference.parzen import convex_divergence, likelihood_ratio
from rtbss.methods import convex_ica, nlr_ica
from tests.support.measures import match, si_sdr
from tests.support.scenes import scene
from tests.support.speech import talkers

MIXING = np.array([[0.8, 0.6, -0.5, 0.4], [-0.3, 0.9, 0.7, 0.2], [0.5, -0.2, 0.8, 0.9], [0.1, 0.7, -0.4, -0.8]])
CONTRASTS = [likelihood_ratio, *(partial(convex_divergence, alpha=alpha) for alpha in (-1, 0.3, 1))]


def mixture(sources, channels=None):
    mixing = MIXING[: channels or sources.shape[1], : sources.shape[1]]
    return (sources @ mixing.T).astype(np.float32), sources * mixing[0]


def white(count):
    return np.random.default_rng(0).laplace(size=(count, 3000)).astype(np.float32) / np.float32(2**0.5)


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("measure", CONTRASTS)
def test_gradients_match_finite_differences(measure, count):
    contrast, random = partial(measure, white=white(count), bandwidth=0.1), np.random.default_rng(1)
    demixer, _, gradient = on_unit_rows(contrast, np.eye(count) + 0.4 * random.normal(size=(count, count)))
    for move in gradient / np.linalg.norm(gradient), random.normal(size=gradient.shape) / count:
        ahead, behind = (on_unit_rows(contrast, demixer + step * move @ demixer)[1] for step in (1e-3, -1e-3))
        assert (ahead - behind) / 2e-3 == pytest.approx((gradient * move).sum(), abs=0.02 * np.linalg.norm(gradient))


@given(st.floats(0.01, 100), st.floats(0.01, 100), st.floats(-0.99, 0.99))
def test_the_convex_divergence_is_equation_13(p, q, alpha):
    order = (1 + alpha) / 2
    stated = 2 / (1 - alpha**2) * (2 * ((p + q) / 2) ** order - p**order - q**order)
    assert convex(p, q, alpha) == pytest.approx(stated, abs=1e-9)
    slope = (convex(p * 1.0001, q, alpha) - convex(p * 0.9999, q, alpha)) / (2e-4 * p)
    assert convex_slope(p, q, alpha) == pytest.approx(slope, rel=1e-4, abs=1e-6)


def test_its_limits_are_the_shannon_and_logarithm_divergences():
    assert convex(1.0, 3.0, 1) == pytest.approx((3 * np.log(3) - 4 * np.log(2)) / 2)
    assert convex(1.0, 3.0, -1) == pytest.approx(np.log(2) - np.log(3) / 2)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("measure", CONTRASTS[:2])
def test_descent_alone_falls_to_the_true_demixer(measure, scaled):
    contrast, start = partial(measure, white=white(2), bandwidth=0.1), np.array([[1, 0.5], [-0.4, 1]])
    demixers, values = zip(*islice(descend(contrast, start, scaled=scaled, tolerance=1e-4), 100), strict=True)
    assert (np.diff(values) <= 0).all()
    np.testing.assert_allclose(demixers[-1], np.eye(2), atol=0.08)


@pytest.mark.parametrize("count, channels", [(2, 2), (3, 3), (2, 4), (4, 4)])
@pytest.mark.parametrize("method", ["nlr-ica", "convex-ica"])
def test_speech_is_recovered_at_its_level_in_the_first_channel(method, count, channels):
    mix, references = mixture(talkers(count, 3), channels)
    result = rtbss.separate(mix, 16000, method)
    assert result.sources.shape == references.shape
    error = match(references, result.sources) - references
    assert 10 * np.log10((references**2).sum(0) / (error**2).sum(0)).min() > 30
    assert not any("room" in note for note in result.notes)


@pytest.mark.parametrize("method", [nlr_ica, convex_ica])
def test_light_and_heavy_tails_are_separated_at_any_level_and_through_silence(method):
    random = np.random.default_rng(0)
    sources = np.column_stack([random.uniform(-1, 1, 30_000), random.laplace(size=30_000)])
    mix, references = mixture(np.pad(sources, [(50_000, 0), (0, 0)]) * 1e-5)
    assert si_sdr(references, match(references, method.separate(mix, 16000).sources)).min() > 30


@pytest.mark.parametrize("method", ["nlr-ica", "convex-ica", "nb-ica", "gp-ica"])
def test_room_audio_is_named_with_a_method_that_suits_it(method):
    notes = rtbss.separate(scene().mix[:48_000, :2], 16000, method).notes
    assert any("instantaneous" in note and "--method auto" in note for note in notes)


def test_a_source_that_the_first_channel_lacks_is_named_and_kept_in_the_images():
    sources = talkers(2, 2) * np.float32([2, 1])
    assert "hardly carries source 2" in nlr_ica.separate(sources, 16000).notes[0]
    assert si_sdr(sources[:, 1], nlr_ica.separate(sources, 16000, images=True).images[:, 1, 1]) > 30


def test_more_sources_than_signals_are_refused():
    with pytest.raises(InputError, match="only 2 distinct signals"):
        nlr_ica.separate(mixture(talkers(2, 1), 3)[0], 16000, sources=3)
