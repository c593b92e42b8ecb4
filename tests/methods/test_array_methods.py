"""fdica, fastica, auxiva, clustering, doa-gmm and sca on simulated rooms."""

import numpy as np
import pytest

from rtbss.errors import InputError
from rtbss.methods.common.counting import count_sources
from rtbss.methods.table import load_method
from tests.support.measures import gains, si_sdr
from tests.support.scenes import scene

METHODS = ["fdica", "fastica", "auxiva", "clustering", "doa-gmm", "sca"]


def separate(method, audio, **options):
    return load_method(method).separate(audio, 16000, **{"sources": 2, "frame_ms": 128} | options)


def gain(room, result):
    return gains(room.mix, room.references, result.sources).mean()


@pytest.mark.parametrize(
    ("method", "options", "least"),
    [
        ("fdica", {}, 13),
        ("fdica", {"gradient": "plain"}, 13),
        ("fastica", {}, 13),
        ("fastica", {"contrast": "kurtosis"}, 12),
        ("auxiva", {}, 14),
        ("auxiva", {"model": "laplace"}, 1),
        ("auxiva", {"model": "gauss", "realign": False}, 6),
        ("auxiva", {"iterations": 300}, 14),
        ("auxiva", {"background": False}, 14),
        ("auxiva", {"model": "low-rank"}, 12),
        ("clustering", {}, 11),
        ("clustering", {"mask": "binary", "alignment": "global", "context": 0}, 10),
        ("clustering", {"model": "line"}, 9),
        ("clustering", {"model": "anechoic"}, 8),
        ("doa-gmm", {}, 10),
        ("sca", {}, 13),
    ],
)
def test_it_separates_two_talkers(method, options, least):
    assert gain(scene(), separate(method, scene().mix, **options)) > least


@pytest.mark.parametrize(("method", "least"), [("clustering", 11), ("doa-gmm", 5), ("sca", 11)])
def test_it_separates_more_talkers_than_microphones(method, least):
    room = scene(3, array=2)
    assert gain(room, separate(method, room.mix, sources=3)) > least


@pytest.mark.parametrize("method", METHODS)
def test_level_silence_and_threads_change_nothing(method, monkeypatch):
    room = scene()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    plain = separate(method, room.mix)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    np.testing.assert_array_equal(separate(method, room.mix).sources, plain.sources)
    quiet = separate(method, np.pad(room.mix * np.float32(1e-4), [(48000, 0), (0, 0)])).sources
    assert not quiet[:40000].any()
    assert gains(room.mix, room.references, quiet[48000:]).mean() > gain(room, plain) - 1


@pytest.mark.parametrize("method", METHODS)
def test_images_are_the_talkers_at_every_microphone(method):
    room = scene()
    result = separate(method, room.mix, images=True)
    np.testing.assert_array_equal(result.images[:, :, 0], result.sources)
    assert si_sdr(room.images[:, :, None], result.images[:, None]).min(2).max(1).min() > 4


def test_sca_takes_a_panned_mix():
    talkers = scene(3).references
    mix = talkers @ np.array([[0.95, 0.3], [0.7, 0.7], [0.3, 0.95]], np.float32)
    assert gains(mix, talkers, separate("sca", mix, sources=3).sources).min() > 10
    assert count_sources(mix, 16000) == 3


@pytest.mark.parametrize("talkers", [1, 2, 3])
def test_talkers_are_counted(talkers):
    room = scene(talkers)
    assert count_sources(room.mix, room.rate) == talkers
    result = separate("doa-gmm", room.mix, sources=None)
    assert result.sources.shape[1] == talkers
    assert str(talkers) in result.notes[0]


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("fdica", {"sources": 5}, "5 sources from 4 microphones"),
        ("fdica", {"step": 3}, "--step"),
        ("auxiva", {"iterations": 0}, "--iterations"),
        ("clustering", {"frame_ms": float("nan")}, "--frame-ms"),
        ("sca", {"norm": 0}, "--norm"),
    ],
)
def test_bad_options_are_named(method, options, cause):
    with pytest.raises(InputError, match=cause):
        separate(method, scene().mix, **options)
