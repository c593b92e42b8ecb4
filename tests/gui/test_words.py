"""Captions and transcribing in the window. Two tests need a real Whisper, which RTBSS_WHISPER names."""

import json
import os
import re

import pytest
from PyQt5.QtCore import Qt

from rtbss.live.plan import Plan
from rtbss.offline.bundled import DEMO
from tests.support.meeting import make_folder
from tests.support.scenes import scene
from tests.support.window import drop, pick, said, type_name, write

MODEL = os.environ.get("RTBSS_WHISPER")
pytestmark = pytest.mark.realtime
needs_model = pytest.mark.skipif(not MODEL, reason="RTBSS_WHISPER names no model")


def words(text):
    return re.findall(r"[a-z']+", text.lower())


def share_in_script(lines, voice):
    script = list(json.loads(DEMO.with_name("script.json").read_text()).values())[voice]
    heard, known = words(" ".join(line.text for line in lines)), words(str(script))
    return sum(word in known for word in heard) / len(heard)


def test_a_model_that_cannot_load_is_named_and_captions_go_off(window, wait, qtbot, tmp_path):
    window.preferences.model = str(tmp_path)
    qtbot.keyClick(window, Qt.Key_C)
    wait(lambda: said(window, "error") and not window.commands.captions.isChecked(), 60)
    assert "has no model.bin" in said(window, "error") or "needs faster-whisper" in said(window, "error")


@pytest.mark.whisper
@needs_model
def test_captions_come_under_each_persons_name_and_follow_a_new_one(window, wait, tmp_path):
    live, room = window.live, scene(seconds=12, turns=(((0.5, 5),), ((6, 11),)))
    live.caption_with(MODEL, "en")
    wait(lambda: "Each utterance" in live.captions.placeholderText())
    live.follow(Plan(file=write(tmp_path / "mix.wav", room.mix), fast=True, seconds=12))
    wait(
        lambda: live.run.session is None and live.run.feed.wait(0) and len({*(n.name for n in live.captions.lines)}) > 1
    )
    pick(live.workspace.talkers.strips[2].menu, "Rename")
    type_name(live.workspace.talkers.strips[2].name, "Bo")
    assert live.captions.isVisible() and "Bo" in live.captions.toPlainText()
    for voice, name in enumerate(("Talker 1", "Bo")):
        assert share_in_script([line for line in live.captions.lines if line.name == name], voice) > 0.7


@pytest.mark.whisper
@needs_model
def test_a_transcript_is_made_beside_the_lanes(window, wait, qtbot, tmp_path):
    window.preferences.model, review = MODEL, window.review
    drop(window, make_folder(tmp_path / "meeting", {1: [(0, 5)], 2: [(3, 8)]}, seconds=8))
    qtbot.keyClick(window, Qt.Key_T, Qt.ControlModifier)
    wait(lambda: review.page.transcript.isVisible() or said(window, "error"))
    for voice in (0, 1):
        lines = [line for line in review.page.transcript.lines if line.name == f"Talker {voice + 1}"]
        assert share_in_script(lines, voice) > 0.7
