from typing import Annotated

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import rtbss
from rtbss.methods.table import METHODS, load_method
from tests.support.measures import si_sdr
from tests.support.scenes import scene
from tests.support.speech import speech

TURNS = (((0, 5),), ((3, 8),))


def passthrough(audio, rate):
    return audio


def test_a_researchers_function_gets_what_it_names():
    def scaled(audio, rate, *, mics, sources=3, gain: Annotated[float, "Factor"] = 1.0):
        assert (rate, mics.shape) == (16000, (4, 3))
        return gain * audio[:, :sources]

    mix = scene().mix
    assert np.array_equal(rtbss.separate(mix, 16000, scaled, array="respeaker-usb", gain=2).sources, 2 * mix[:, :3])
    assert rtbss.separate(mix, 16000, scaled, array="respeaker-usb", sources=1).sources.shape == (len(mix), 1)
    with pytest.raises(rtbss.InputError, match=r"no option 'gian'.*gain"):
        rtbss.separate(mix, 16000, scaled, gian=2)


@pytest.mark.parametrize(
    ("method", "cause"),
    [(lambda audio, rate: audio.T, "shape"), (lambda audio, rate: audio * np.nan, "not finite"), ("ica", "auxiva")],
)
def test_a_wrong_method_is_named(method, cause):
    with pytest.raises(rtbss.RtbssError, match=cause):
        rtbss.separate(scene().mix, 16000, method)


@pytest.mark.parametrize(("method", "option"), [("auxiva", "model"), ("clustering", "mask"), ("fasst", "spectral")])
def test_a_misspelt_choice_is_refused_and_not_taken_for_another(method, option):
    with pytest.raises(rtbss.InputError, match=f"{option} is one of .*; not 'hrad'"):
        rtbss.separate(scene().mix, 16000, method, **{option: "hrad"})


def test_integers_are_scaled_and_the_callers_array_is_left_alone():
    def spoiling(audio, rate):
        audio *= 2
        return audio

    assert rtbss.separate(np.int16([16384, -32768]), 16000, passthrough).sources.tolist() == [[0.5], [-1]]
    audio = scene().mix.copy()
    rtbss.separate(audio, 16000, spoiling)
    assert np.array_equal(audio, scene().mix)


def test_a_stray_nan_does_not_spread_in_resampling():
    audio = scene().mix.copy()
    audio[5000, 0], audio[9000, 1] = np.nan, 1e30
    result = rtbss.separate(audio, 16000, passthrough, work_rate=8000)
    clean = rtbss.separate(scene().mix, 16000, passthrough, work_rate=8000)
    assert result.sources.shape == (len(audio) // 2, 4)
    assert si_sdr(clean.sources, result.sources).min() > 40
    assert (len(result.notes), clean.notes) == (1, ())


def test_tracks_are_derived_from_the_outputs():
    room = scene(turns=TURNS, azimuths=(40, 200))
    tracks = rtbss.separate(room.mix, 16000, lambda audio, rate: room.references, array=room.mics).tracks
    times = np.array([snapshot.time for snapshot in tracks])
    assert np.diff(times, prepend=0).max() <= 0.25
    assert times[-1] == 8
    for number, (((start, stop),), azimuth) in enumerate(zip(TURNS, (40, 200), strict=True)):
        states = [snapshot.sources[number] for snapshot in tracks]
        active = np.array([state.activity > 0.5 for state in states])
        assert np.mean(active == ((times > start) & (times <= stop + 0.25))) > 0.9
        assert max(abs(state.azimuth - azimuth) for state in states) <= 6


def test_ignored_directions_get_no_source():
    room = scene(turns=TURNS, azimuths=(40, 200))
    result = rtbss.separate(room.mix, 16000, lambda audio, rate: room.references, array=room.mics, ignore=((350, 60),))
    assert np.array_equal(result.sources, room.references[:, 1:])
    assert {source.id for snapshot in result.tracks for source in snapshot.sources} == {1}


def test_playback_is_cancelled_before_a_whole_file_method():
    room = scene(turns=(((0, 8),), ((6, 8),)))
    audio = np.column_stack([room.mix, speech(0)])
    kept = rtbss.separate(audio, 16000, passthrough, playback=(5,)).sources
    assert kept.shape == room.mix.shape
    assert np.sum(kept[:80000] ** 2) < 10**-1.5 * np.sum(room.mix[:80000] ** 2)


@pytest.mark.parametrize("name", METHODS)
def test_every_row_has_its_module_and_every_option_its_help(name):
    for option in load_method(name).options.values():
        assert len(option.annotation.__metadata__[0]) > 3


@pytest.mark.parametrize("method", ["auto", "mnmf", "fastmnmf", "fasst", "convex-ica", "nmf", "bgs-nmf"])
def test_the_result_does_not_depend_on_our_threads_or_on_blas(method, monkeypatch):
    results = []
    for threads in 1, 2:
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        with threadpool_limits(threads):
            results.append(rtbss.separate(scene().mix[:, :2], 16000, method, sources=2, iterations=2).sources)
    assert np.array_equal(*results)
