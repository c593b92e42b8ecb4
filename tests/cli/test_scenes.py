"""simulate and demo."""

import json
import tracemalloc

import numpy as np
import pytest
import soundfile as sf

import rtbss as package
from rtbss.offline.scenes import sources
from rtbss.offline.scenes.shoebox import diffuse
from tests.support.command import read_sources, rtbss
from tests.support.measures import gains, si_sdr
from tests.support.scenes import scene


def test_simulate_follows_its_options(tmp_path):
    options = "--seconds 4 --rt60 0 --snr 20 --azimuths 0,180 --walk 0,20 --turns 0-1,3-4 --array uma8"
    assert rtbss("simulate", "-o", tmp_path, *options.split()).code == 0
    mix, images = (sf.read(tmp_path / name)[0] for name in ("mix.wav", "images.wav"))
    assert (mix.shape, images.shape) == ((64000, 7), (64000, 2))
    assert np.abs(images[18000:47000, 0]).max() < 1e-5
    assert 20 * np.log10(images[:, 1].std() / (mix[:, 0] - images.sum(1)).std()) == pytest.approx(20, abs=0.5)
    assert json.loads((tmp_path / "scene.json").read_text())["azimuths"] == [[0], np.linspace(180, 200, 9).tolist()]
    assert "exists" in rtbss("simulate", "-o", tmp_path).complaint


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--distance 9", "do not fit"), ("--turns 30-40", "silent"), ("--room 3,3", "--room"), ("--rt60 0.01", "dry")],
)
def test_an_impossible_scene_is_refused(tmp_path, options, cause):
    assert cause in rtbss("simulate", "-o", tmp_path, *options.split()).complaint


def test_a_walker_arrives_where_the_truth_says():
    images = scene(1, 4, 2, rt60=0, azimuths=(0,), walk=180).images[:, 0]

    def lag(part):
        return np.argmax([np.roll(part[:, 0], shift) @ part[:, 1] for shift in range(-6, 7)]) - 6

    assert [lag(images[at : at + 4000]) for at in (2000, 30000, 58000)] == [4, 0, -4]  # 10 cm is 4.4 samples from there


def test_the_noise_is_diffuse():
    white = np.random.default_rng(0).standard_normal((160000, 2), np.float32).T
    noise = diffuse(white, np.array([[0, 0, 0], [0.1, 0, 0]]), 16000).T
    first, second = np.fft.rfft(noise, axis=0)[:80000].T.reshape(2, 40, -1)
    coherence = (first * second.conj()).mean(1).real / (np.abs(first) ** 2).mean(1)
    np.testing.assert_allclose(coherence, np.sinc(2 * np.arange(100, 8000, 200) * 0.1 / 343), atol=0.08)


KINDS = [None, "talk", "roam", "cross", "noise", "desk"]
PAIR = [[-0.05, 0, 0], [0.05, 0, 0]]


def small(kind, seconds, **options):
    return package.simulate(2, PAIR, kind=kind, seconds=seconds, rate=8000, rt60=0.15, seed=4, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_scene_has_no_seams_and_is_saved_as_it_is_in_memory(kind, tmp_path, monkeypatch):
    options = {"snr": 10} if kind else {"walk": [7], "turns": [[(1, 5), (4, 8.5)]]}
    whole = small(kind, 12, **options)
    expected = whole.images, whole.mix - whole.images.sum(1)
    monkeypatch.setattr(sources, "STRETCH_SECONDS", 2.5)
    (cut := small(kind, 12, **options)).save(tmp_path)
    for who in range(2):
        ours, theirs = cut.images[:, who].ravel(), expected[0][:, who].ravel()
        assert si_sdr(theirs, ours) > 55
        assert 20 * np.log10(ours.std() / theirs.std()) == pytest.approx(0, abs=3)  # a level is judged on one stretch
    noise = cut.mix - cut.images.sum(1)
    assert (
        si_sdr(expected[1].ravel(), noise.ravel()) > 10
        if kind
        else noise.std() == pytest.approx(expected[1].std(), 0.2)
    )
    for name, audio in ("mix.wav", cut.mix), ("images.wav", cut.references):
        np.testing.assert_array_equal(sf.read(tmp_path / name, dtype="float32")[0], audio)
    assert np.abs(cut.mix).max() == pytest.approx(0.5)


@pytest.mark.parametrize("kind", KINDS)
def test_memory_does_not_grow_with_a_scenes_length(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "STRETCH_SECONDS", 4)
    monkeypatch.setattr("rtbss.offline.scenes.draw._LOOP_SECONDS", 4)
    monkeypatch.setattr("rtbss.io.wav._BLOCK", 1024)

    def peak(seconds):
        tracemalloc.start()
        small(kind, seconds).save(tmp_path / str(seconds))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    small(kind, 1)
    assert peak(64) - peak(16) < 48 * 8000 * 4  # less than one more channel of it


def test_files_are_voices_and_noises_after_the_call_has_returned(tmp_path):
    clock = np.arange(44100) / 44100
    for hertz in 500, 1500:
        sf.write(tmp_path / f"{hertz}.flac", 0.3 * np.sin(2 * np.pi * hertz * clock), 44100)
    made = package.simulate([tmp_path / "500.flac"], kind="noise", noises=[str(tmp_path / "1500.flac")], seconds=4)
    parts = made.references[:, 0], made.mix[:, 0] - made.references[:, 0]
    assert [np.abs(np.fft.rfft(part)).argmax() / 4 for part in parts] == pytest.approx([500, 1500], abs=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"talkers": 13}, "1 to 12"),
        ({"talkers": "voice.wav"}, "takes a list"),
        ({"talkers": [np.zeros(100)], "kind": "talk"}, "silent"),
        ({"kind": "party"}, "choose from"),
        ({"seconds": float("nan")}, "seconds"),
        ({"azimuths": 30}, "azimuths"),
        ({"turns": [(0, 5)]}, "pair of seconds"),
        ({"turns": [[(5, 2)]]}, "end before"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_keywords_are_refused_by_cause(options, cause):
    with pytest.raises(package.InputError, match=cause):
        package.simulate(**options)


def test_an_interrupted_scene_leaves_no_file(tmp_path):
    def stop(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small(None, 1).save(tmp_path, stop)
    assert list(tmp_path.iterdir()) == []


def test_the_demo_separates_and_says_why_it_opens_no_window(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM":
        monkeypatch.delenv(name, raising=False)
    assert "no screen" in rtbss("demo", "-o", tmp_path).out
    mix, references = (sf.read(tmp_path / name)[0] for name in ("mix.flac", "references.flac"))
    assert read_sources(tmp_path).shape == references.shape
    assert gains(mix, references, read_sources(tmp_path)).min() > 7
