"""No finite input gives an output more than 6 dB over its peak."""

import numpy as np
import pytest

import rtbss
from rtbss.methods.runner.ceiling import under_ceiling
from rtbss.methods.table import METHODS, load_method
from tests.support.signals import KINDS, degenerate


def excess(audio, method, **options):
    """In dB. Naming the microphones keeps the channel checks from leaving out the dependent ones."""
    sources = rtbss.separate(audio, 8000, method, microphones=range(1, audio.shape[1] + 1), **options).sources
    return 20 * np.log10(np.abs(sources).max(initial=1e-30) / np.abs(audio).max())


@pytest.mark.parametrize("method", [name for name, row in METHODS.items() if not row.live])
def test_nearly_dependent_microphones_give_bounded_outputs(method):
    turn = list(METHODS).index(method)
    options = {"iterations": 5} if "iterations" in load_method(method).options else {}
    for number, kind in enumerate(KINDS):
        channels = (2, 3, 16, 4, 2, 7, 3)[(number + turn) % 7]
        try:
            assert excess(degenerate(kind, channels, 8000, 1, turn), method, sources=2, **options) <= 6, (
                kind,
                channels,
            )
        except rtbss.InputError as error:
            assert "hold only 1" in str(error)


def test_outputs_that_cancel_each_other_are_held_under_the_ceiling():
    assert excess(degenerate("tones", 4, 8000, 4.5, 3), "fastmnmf", sources=3) <= 6


def test_the_ceiling_leaves_the_rest_alone():
    audio = np.random.default_rng(0).uniform(-1, 1, (8000, 2)).astype(np.float32)
    audio[4000, 0] = 1e6
    limited = under_ceiling(rtbss.Piece(0, (1, 2), audio, audio[:, 1]), 1.0, 8000).audio
    assert np.abs(limited).max() < 2
    untouched = np.abs(np.arange(8000) - 4000) > 100
    np.testing.assert_allclose(limited[untouched], audio[untouched], rtol=1e-6)
