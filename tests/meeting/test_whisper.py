"""With a real Whisper: RTBSS_WHISPER names it, as --model does. `tiny` is good enough."""

import json
import os
import re
import socket
from difflib import SequenceMatcher

import numpy as np
import pytest
import soundfile as sf

from rtbss.meeting import transcribe
from rtbss.meeting.folder import read_meeting
from rtbss.meeting.whisper import Whisper
from rtbss.offline.bundled import FOLDER
from tests.support.command import rtbss
from tests.support.meeting import contents, make_folder
from tests.support.scenes import scene
from tests.support.speech import speech

MODEL = os.environ.get("RTBSS_WHISPER")
pytestmark = [pytest.mark.whisper, pytest.mark.skipif(not MODEL, reason="RTBSS_WHISPER names no model")]
SCRIPT = json.loads((FOLDER / "script.json").read_text())
JOHN, LINDA = (" ".join(SCRIPT[voice]) for voice in ("john", "ljspeech"))


def words_of(text):
    return re.findall(r"[a-z]+", text.lower())


def right_words(heard, script):
    """How many of the words are the script's, in its order."""
    return sum(run.size for run in SequenceMatcher(None, words_of(heard), words_of(script)).get_matching_blocks())


def test_overlapping_speech_appears_under_both_people(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    sf.write(tmp_path / "mix.wav", scene(seconds=10).mix, 16000, "FLOAT")
    for _ in range(2):  # the second replaces the first
        assert rtbss("transcribe", tmp_path / "mix.wav", "-o", tmp_path / "out", "--model", MODEL).code == 0
    transcript = read_meeting(tmp_path / "out").transcript
    texts = [" ".join(each.text for each in transcript.sentences if each.id == id) for id in (1, 2)]
    john, linda = sorted(texts, key=lambda text: right_words(text, LINDA))
    assert min(right_words(john, JOHN), right_words(linda, LINDA)) >= 22
    assert transcript.language == "en" and len(transcript.words) <= 75


def test_words_keep_their_times_across_pauses_and_noise_yields_none(tmp_path, monkeypatch):
    monkeypatch.setattr(transcribe, "PASSAGE_SECONDS", 12)
    random, clock = np.random.default_rng(0), np.arange(16000 * 30) / 16000
    clatter = random.normal(size=len(clock)) * np.exp(-12 * (clock % 0.7)) + 0.3 * np.sin(2 * np.pi * 220 * clock)
    late = np.r_[np.zeros(16000 * 3), speech(0, 2.2), np.zeros(16000 * 9), speech(0, 15, start=2.2)]
    turns = {1: [(3, 5.25), (14, 29)], 2: [(0, 30)]}
    folder = make_folder(tmp_path / "in", turns, 30, sounds={1: 1e-3 * late, 2: 0.1 * clatter})
    before = contents(folder)
    transcript = transcribe.transcribe(folder, Whisper(MODEL, "en-GB"), out=tmp_path / "out")
    assert contents(folder) == before and len(list((tmp_path / "out").iterdir())) == 4
    assert {word.id for word in transcript.words} == {1}
    assert right_words("".join(word.text for word in transcript.words), JOHN) >= 45
    assert all(2.6 < word.start < 5.3 or 13.6 < word.start < 29.1 for word in transcript.words)
    assert next(word.start for word in transcript.words if "walk" in word.text) == pytest.approx(3.2, abs=0.3)


def test_a_wrong_model_or_language_gets_one_line(tmp_path):
    folder = make_folder(tmp_path / "in", rate=8000)
    assert "neither a folder nor one of" in rtbss("transcribe", folder, "--model", "huge").complaint
    assert "no faster-whisper model" in rtbss("transcribe", folder, "--model", tmp_path).complaint
    assert "no language 'klingon'" in rtbss("transcribe", folder, "--model", MODEL, "--language", "klingon").complaint


def test_a_mono_memo_gets_no_invented_second_talker(tmp_path):
    sf.write(tmp_path / "memo.wav", speech(0, 8), 16000)
    assert rtbss("transcribe", tmp_path / "memo.wav", "-o", tmp_path / "out", "--model", MODEL).code == 0
    words = read_meeting(tmp_path / "out").transcript.words
    assert {word.id for word in words} == {1}
    assert right_words("".join(word.text for word in words), JOHN) >= 0.75 * len(words) >= 12
