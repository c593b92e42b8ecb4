"""What users stored with version 0.2.0 opens whole, and today's files keep the documented formats.

tests/io/test_recording.py has the recording, and tests/gui/test_parts.py the dashboard's settings.
"""

import os

import numpy as np
import pytest
import soundfile as sf

from rtbss.meeting.folder import Source, read_meeting
from rtbss.recognition.model_file import load_model, save_model
from rtbss.recognition.propagation import Bands
from tests.support.command import rtbss
from tests.support.meeting import add_transcript, contents, microphone
from tests.support.scenes import scene

RUN = """{"program": "rtbss", "version": "0.2.0", "format": 1, "inputs": ["mix.wav"], "method": "stream",
 "settings": {"array": null, "microphones": null, "sources": null, "max_sources": 6, "latency_ms": 32, "linear": false,
  "images": false, "dereverb": false, "playback": null, "ignore": []},
 "options": {}, "seed": 0, "notes": [], "rate": 16000, "live": false, "complete": true, "samples": 32000,
 "files": ["residual.wav", "source1.wav", "source2.wav", "tracks.jsonl", "turns.rttm"]}
"""
TRACKS = """{"time": 0.5, "sources": []}
{"time": 1.0, "sources": [{"id": 1, "slot": 1, "activity": 1.0, "azimuth": 90.0, "elevation": null}]}
{"time": 2.0, "sources": [{"id": 1, "slot": 1, "activity": 0.1, "azimuth": 90.0, "elevation": null, "name": "Ann"}, \
{"id": 2, "slot": 2, "activity": 0.995, "azimuth": null, "elevation": null}]}
"""
TURNS = "SPEAKER mix 1 0.500 0.500 <NA> <NA> Ann <NA> <NA>\nSPEAKER mix 1 1.000 1.000 <NA> <NA> source2 <NA> <NA>\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mix, folder = scene().mix[:32000], tmp_path / "out"
    sf.write("mix.wav", mix, 16000, "FLOAT")
    folder.mkdir()
    for name, samples in zip(("residual", "source1", "source2"), mix.T, strict=False):
        sf.write(folder / f"{name}.wav", samples, 16000, "FLOAT")
    for name, text in ("tracks.jsonl", TRACKS), ("turns.rttm", TURNS), ("run.json", RUN):
        (folder / name).write_text(text, "utf-8")
    for path in tmp_path.rglob("*.*"):
        os.utime(path, (1e9, 1e9))
    return folder


def test_an_output_folder_is_read_edited_and_put_back(folder):
    meeting, before, whole = read_meeting(folder), contents(folder), microphone(folder)
    assert list(meeting.sources.values()) == [Source(1, "Ann", "speech", pytest.approx(90)), Source(2)]
    assert meeting.turns == ((0.5, 1.0, 1), (1.0, 2.0, 2))
    assert rtbss("edit", folder, "--merge", "Ann,2").code == 0
    assert read_meeting(folder).turns == ((0.5, 2.0, 1),)
    assert np.allclose(microphone(folder), whole, atol=1e-6)
    assert rtbss("edit", folder, "--undo").code == 0
    assert contents(folder) == before
    assert rtbss("separate", "mix.wav", "-o", folder, "--method", "stream").code == 0


def test_a_transcript_does_not_hide_that_the_user_had_changed_a_file(folder):
    sf.write(folder / "source1.wav", np.full(32000, 0.25), 16000, "FLOAT")
    add_transcript(folder, {1: [(0.5, 1)]})
    assert "--overwrite" in rtbss("separate", "mix.wav", "-o", folder, "--method", "stream").complaint
    assert (sf.read(folder / "source1.wav")[0] == 0.25).all()


def test_a_voice_model_opens_and_is_saved_with_the_same_arrays(tmp_path):
    bands = Bands(np.random.default_rng(0).normal(size=(50, 40)).astype(np.float32), np.zeros((50, 119), np.float32))
    frames = bands.cepstra(1, 25).mean

    def mixture(mean):
        means = np.tile(mean, (1, 2, 1))
        return {"transitions": [[1.0]], "weights": [[0.5, 0.5]], "means": means, "variances": np.ones_like(means)}

    classes = [mixture(frames.mean(0) + 3), mixture(frames.mean(0))]
    stored = {name: np.array([one[name] for one in classes]) for name in classes[0]}
    stored |= {f"background_{name}": np.array(value) for name, value in mixture(frames.mean(0) + 1).items()}
    stored |= {"labels": ["Ann", "Bo"], "thresholds": [0.14, -0.2], "examples": np.resize(frames, (2, 2000, 24))}
    np.savez(tmp_path / "old.npz", format="rtbss-classifier", version=1, **stored)
    model = load_model(tmp_path / "old.npz")
    assert model.verdict(model.evidence(bands)).label == "Bo"
    save_model(model, tmp_path / "new.npz")
    with np.load(tmp_path / "old.npz") as old, np.load(tmp_path / "new.npz") as new:
        assert {name: old[name].tolist() for name in old} == {name: new[name].tolist() for name in new}


def test_features_have_the_documented_arrays(folder):
    assert rtbss("separate", "mix.wav", "-o", "new", "--method", "stream", "--features").code == 0
    with np.load("new/features1.npz") as features:
        assert features["version"] == 1
        assert {name: features[name].shape for name in features} == {
            "version": (),
            "times": (201,),
            "mean": (201, 13),
            "covariance": (201, 13, 13),
            "log_mel": (201, 40),
            "log_mel_variance": (201, 40),
        }
