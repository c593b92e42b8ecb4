import json

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import butter, sosfilt

from rtbss.offline.scenes.room import Room
from tests.support.command import rtbss


@pytest.mark.parametrize("kind", ["talk", "roam", "cross", "noise", "desk"])
def test_a_drawn_scene_is_its_talkers_and_the_noise_that_was_asked_for(kind, tmp_path):
    for name in "ab":
        assert (
            rtbss("simulate", "-o", tmp_path / name, "--kind", kind, "--seconds", 12, "--snr", 5, "--seed", 3).code == 0
        )
    mix, images = (sf.read(tmp_path / "a" / name)[0] for name in ("mix.wav", "images.wav"))
    assert (mix.shape, images.shape) == ((192000, 4), (192000, 2))
    np.testing.assert_array_equal(mix, sf.read(tmp_path / "b/mix.wav")[0])
    clock, turns = np.arange(len(mix)) / 16000, json.loads((tmp_path / "a/scene.json").read_text())["turns"][0]
    speaking = np.any([(clock > start) & (clock < stop) for start, stop in turns], 0)
    assert images[speaking, 0].var() > 8 * images[~speaking, 0].var()
    assert 10 * np.log10(images[speaking, 0].var() / (mix[:, 0] - images.sum(1)).var()) == pytest.approx(5, abs=6)


def test_noise_alone_and_options_that_do_not_fit(tmp_path):
    assert rtbss("simulate", "-o", tmp_path, "--kind", "noise", "--talkers", 0, "--seconds", 2).code == 0
    assert sf.read(tmp_path / "mix.wav")[0].any()
    assert not sf.read(tmp_path / "images.wav")[0].any()
    refused = rtbss("simulate", "-o", tmp_path / "b", "--kind", "talk", "--walk", 20)
    assert (refused.code, "--kind draws" in refused.err) == (1, True)


@pytest.mark.parametrize("rt60", [0.3, 0.7])
def test_a_room_has_its_reverberation_time_and_the_direct_path_its_delay(rt60):
    mics = np.array([[3, 2.5, 0.9], [3.2, 2.5, 0.9]])
    response = Room(np.array([6.5, 5, 2.8]), rt60, mics, 0, 16000, np.random.default_rng(0)).response(
        np.array([4, 2.5, 0.9])
    )
    assert -np.diff(response[:, :70].argmax(1)) == pytest.approx(0.2 / 343 * 16000, abs=1)
    middle = sosfilt(butter(4, (1000, 2000), "band", fs=16000, output="sos"), response[0])
    left = 10 * np.log10(np.cumsum(middle[::-1] ** 2)[::-1] / (middle**2).sum())
    assert 3 * np.count_nonzero((left < -10) & (left > -30)) / 16000 == pytest.approx(rt60, rel=0.25)
