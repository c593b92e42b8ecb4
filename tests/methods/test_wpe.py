import numpy as np
import pytest

import rtbss
from rtbss.dsp.tiles import from_complex_tiles, from_tiles, to_tiles, zeros
from rtbss.errors import InputError
from rtbss.inference.wpe import accumulate, fit, predict, weigh
from rtbss.methods import wpe
from tests.support.echoes import reverberant
from tests.support.measures import si_sdr


@pytest.mark.parametrize("channels, taps, frames", [(1, 3, 70), (3, 3, 131), (5, 2, 200)])
def test_the_kernels_follow_the_equations_and_lower_the_objective(channels, taps, frames):
    lead, size = taps + 1, taps * channels
    x = np.random.default_rng(0).normal(size=(lead + frames, channels, 16, 2)) @ [1, 1j]
    past = np.array([x[t : t + taps].reshape(size, 16) for t in range(frames)])
    spectra, late, weights = to_tiles(x.reshape(-1, 16)), zeros(1, frames, channels, 2, 16), zeros(1, frames, 16)
    error, objectives = x[lead:], []
    for _ in range(3):
        covariance, (cross, filters) = zeros(1, size**2, 16), zeros(2, 1, channels, size, 2, 16)
        weigh(spectra, late, lead, 0.0, weights)
        accumulate(spectra, weights, lead, covariance, cross)
        fit(covariance, cross, 0.0, zeros(size, size, 2, 16), filters)
        predict(spectra, filters, 0, late)
        w = from_tiles(weights, 16)
        np.testing.assert_allclose(w, 1 / (np.abs(error) ** 2).mean(1), rtol=1e-3)
        g = np.linalg.solve(*(np.einsum("tf,tif,tjf->fij", w, past, right.conj()) for right in (past, x[lead:])))
        np.testing.assert_allclose(from_complex_tiles(late, 16), np.einsum("fim,tif->tmf", g.conj(), past), atol=5e-3)
        error = x[lead:] - from_complex_tiles(late, 16)
        objectives.append(np.log((np.abs(error) ** 2).mean(1)).sum())
    assert (np.diff(objectives) < 0).all()


@pytest.mark.parametrize("channels, least", [(1, 1), (2, 4), (8, 6)])
def test_late_reverberation_goes(channels, least):
    mix, early = reverberant(channels, 8)
    result = rtbss.separate(mix, 16000, "wpe", images=True)
    assert si_sdr(early, result.sources[:, 0]) - si_sdr(early, mix[:, 0]) > least
    assert result.images.shape == (len(mix), 1, channels)


def test_suppression_lowers_the_tail_after_the_speech():
    mix = reverberant(1, 8)[0]
    plain, suppressed = (wpe.dereverberate(mix, 16000, suppress=suppress)[:, 0] for suppress in (False, True))
    levels = np.log10([(out.reshape(-1, 800) ** 2).sum(1) for out in (plain, suppressed)]) * 10
    change = (levels[1] - levels[0])[np.argsort(levels[0])]
    assert change[:50].mean() < -1 < change[-50:].mean()


def test_level_silence_and_the_joins_between_stretches_do_not_matter(monkeypatch):
    mix, early = reverberant(2, 12)
    whole = si_sdr(early, wpe.dereverberate(mix, 16000)[:, 0])
    quiet = wpe.dereverberate(np.pad(mix * 1e-4, [(48_000, 0), (0, 0)]), 16000)
    assert not quiet[:47_000].any()
    assert si_sdr(early, quiet[48_000:, 0]) == pytest.approx(whole, abs=0.1)
    monkeypatch.setattr(wpe, "_STRETCH_SECONDS", 6)
    assert si_sdr(early, wpe.dereverberate(mix, 16000)[:, 0]) > whole - 2  # each half has half the data


def test_too_many_taps_are_refused():
    with pytest.raises(InputError, match="--taps must be from 0 to 256"):
        wpe.dereverberate(reverberant(2, 8)[0], 16000, taps=10_000)
