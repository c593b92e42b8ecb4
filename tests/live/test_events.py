import json
import os
import subprocess

import numpy as np
import pytest
import soundfile as sf

import rtbss as package
from rtbss.io.tracks import read_turns
from rtbss.live.events import EventFeed
from rtbss.live.plan import Plan
from rtbss.live.session import Session
from tests.support.card import until
from tests.support.command import rtbss
from tests.support.live import COMMAND, same_results
from tests.support.measures import si_sdr
from tests.support.scenes import scene

MODEL = os.environ.get("RTBSS_WHISPER")
TURNS = (((0.5, 4), (9, 11.5)), ((5, 8.5),))
FLAT = sorted(turn for own in TURNS for turn in own)


def room():
    return scene(seconds=12, turns=TURNS)


@pytest.fixture
def mix(tmp_path):
    room().save(tmp_path / "scene")
    return tmp_path / "scene" / "mix.wav"


def test_events_tell_who_spoke_when_and_from_where(mix, tmp_path):
    words = ("replay", mix, "--fast", "--array", mix.with_name("scene.json"))
    done = rtbss(*words, "--events", "-", "-o", tmp_path / "out")
    events = list(map(json.loads, done.out.splitlines()))
    assert done.code == 0 and sorted(event["type"] for event in events) == ["end"] * 3 + ["start"] * 3
    ends = [event for event in events if event["type"] == "end"]
    turns, _ = read_turns(tmp_path / "out")
    assert [event["id"] for event in ends] == [turn.id for turn in turns] == [1, 2, 1]
    assert np.allclose([event["start"] for event in ends], [start for start, _ in FLAT], atol=0.3)
    assert np.allclose([event["time"] for event in ends], [turn.stop for turn in turns], atol=0.3)
    assert np.allclose([event["azimuth"] for event in ends], [30, 130, 30], atol=10)
    assert list(ends[0]) == ["type", "id", "start", "time", "azimuth", "name"]
    assert rtbss(*words, "--events", tmp_path / "events.jsonl").code == 0
    assert (tmp_path / "events.jsonl").read_text() == done.out


def test_events_replace_no_other_file_and_share_no_pipe(mix):
    assert "already exists" in rtbss("replay", mix, "--fast", "--events", mix).complaint
    assert sf.info(mix).duration == 12
    assert "both raw PCM and events" in rtbss("replay", mix, "--stdout", "--events", "-").complaint
    assert "give --captions" in rtbss("replay", mix, "--language", "de").complaint


def test_a_reader_that_has_had_enough_ends_the_session(mix):
    command = [*COMMAND, "replay", mix, "--fast", "--loop", "--events", "-", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["type"] == "start"
            process.stdout.close()
            assert (process.wait(120), process.stderr.read()) == (0, b"")
        finally:
            process.kill()


def test_utterances_bring_their_audio(mix):
    said = list(package.utterances(file=mix, fast=True))
    assert [each.id for each in said] == [1, 2, 1]
    for each, (start, stop) in zip(said, FLAT, strict=True):
        first = round(each.audio_start * each.rate)
        truth = room().references[:, each.id - 1]
        assert si_sdr(truth[first : first + len(each.audio)], each.audio) > 5
        assert (
            np.square(truth[first : first + len(each.audio)]).sum()
            > 0.99 * np.square(truth[int(16000 * start) : int(16000 * stop)]).sum()
        )


def test_an_utterance_ends_when_the_input_rests(mix):
    with Session(Plan(file=mix, start=9, fast=True, linger=True, pieces=True)) as session:
        feed, events = EventFeed(session), []
        until(lambda: events.extend(feed.take()) or len(events) == 2, 200)
    assert [event["type"] for event in events] == ["start", "end"]


@pytest.mark.whisper
@pytest.mark.skipif(not MODEL, reason="RTBSS_WHISPER names no model")
def test_captions_give_the_words_and_change_no_audio(mix, tmp_path):
    words = ("replay", mix, "--fast", "-q", "-o")
    done = rtbss(*words, tmp_path / "with", "--captions", "--model", MODEL, "--events", tmp_path / "events.jsonl")
    assert done.code == rtbss(*words, tmp_path / "without").code == 0
    assert same_results(tmp_path / "with", tmp_path / "without")
    first, second, _ = done.out.splitlines()
    assert first.startswith("[0:00] source1: ") and "early this morning" in first and "source2: " in second
    events = map(json.loads, (tmp_path / "events.jsonl").read_text().splitlines())
    assert next(event["text"] for event in events if event["type"] == "end") == first.partition(": ")[2]
