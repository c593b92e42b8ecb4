import json

import numpy as np
import pytest
import soundfile as sf

from rtbss.live.plan import Plan
from rtbss.live.session import Session
from rtbss.live.worker.names import Names
from rtbss.meeting.folder import read_meeting
from rtbss.meeting.recorded_names import names_by_turns
from rtbss.results import Piece, Snapshot, SourceState
from tests.support.command import rtbss
from tests.support.live import events, same_results
from tests.support.measures import si_sdr
from tests.support.meeting import make_folder, read
from tests.support.scenes import scene

RATE, RECORD_AT = 16000, 8
TURNS = (((0, 4), (10, 20)), ((4, 20),))  # the second is the first to speak in a recording from 8 s on


def room():
    return scene(seconds=20, turns=TURNS)


def record(tmp_path, start):
    """Name source 1 Ann before anything is heard, and source 2 Bo at 16 s; record from `start`."""
    sf.write(tmp_path / "mix.wav", room().mix, RATE, "FLOAT")
    plan = Plan(file=tmp_path / "mix.wav", fast=True, pieces=True, folder=tmp_path / "live")
    with Session(plan) as session:
        session.name(1, "Ann")
        due = [(start, lambda: session.record(tmp_path / "raw")), (14, lambda: session.name(2, "Bo"))]
        if not start:
            due.pop(0)[1]()
        for item in session.pieces():  # the engine runs only a little ahead of its reader
            if item and due and item[0].start >= due[0][0] * RATE:
                due.pop(0)[1]()
    return tmp_path / "raw"


def names_of_the_talkers(folder):
    meeting = read_meeting(folder)
    outputs = np.column_stack([read(folder / f"source{id}.wav") for id in meeting.sources])
    scores = si_sdr(room().references[-len(outputs) :, :, None], outputs[:, None])
    return [list(meeting.sources.values())[best].name for best in scores.argmax(1)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return record(tmp_path_factory.mktemp("whole"), 0)


@pytest.mark.parametrize("command", [("separate",), ("replay", "--fast")])
def test_a_recording_begun_in_mid_session_keeps_names_on_their_people(whole, tmp_path, command):
    raw = tmp_path / "raw"
    raw.mkdir()
    manifest = json.loads((whole / "recording.json").read_text())
    (raw / "recording.json").write_text(json.dumps(manifest | {"from_start": False}))
    sf.write(raw / "audio-0001.wav", room().mix[RECORD_AT * RATE :], RATE, "FLOAT")
    with (raw / "events.jsonl").open("w") as file:
        for event in events(whole):
            shifted = {"start": event["start"] - RECORD_AT} if "start" in event else {}
            print(json.dumps(event | shifted | {"sample": max(event["sample"] - RECORD_AT * RATE, 0)}), file=file)
    assert rtbss(command[0], raw, *command[1:], "-o", tmp_path / "out").code == 0
    assert names_of_the_talkers(tmp_path / "out") == ["Ann", "Bo"]
    assert read_meeting(tmp_path / "out").sources[1].name == "Bo"


def test_names_given_before_record_are_kept(tmp_path):
    raw = record(tmp_path, 3)
    assert events(raw)[0] == {"type": "name", "source": 1, "name": "Ann", "sample": 0}
    assert rtbss("separate", raw, "-o", tmp_path / "out").code == 0
    assert names_of_the_talkers(tmp_path / "out") == ["Ann", "Bo"]


def test_a_whole_recording_replays_to_the_bit_and_from_the_middle(whole, tmp_path):
    assert rtbss("replay", whole, "--fast", "-o", tmp_path / "again").code == 0
    assert same_results(tmp_path / "again", whole.parent / "live")
    assert rtbss("replay", whole, "--fast", "--start", RECORD_AT, "-o", tmp_path / "late").code == 0
    assert names_of_the_talkers(tmp_path / "late") == ["Ann", "Bo"]


@pytest.mark.parametrize(("from_start", "names"), [(True, ["Ann", "Bo"]), (False, [None, None])])
def test_a_recording_with_no_levels_gets_the_right_names_or_none(whole, tmp_path, from_start, names):
    raw = tmp_path / "raw"
    raw.mkdir()
    manifest = json.loads((whole / "recording.json").read_text())
    (raw / "recording.json").write_text(json.dumps(manifest | {"from_start": from_start}))
    (raw / "events.jsonl").write_text("".join(json.dumps(e) + "\n" for e in events(whole) if e["type"] == "name"))
    sf.write(raw / "audio-0001.wav", room().mix, RATE, "FLOAT")
    done = rtbss("separate", raw, "-o", tmp_path / "out")
    assert names_of_the_talkers(tmp_path / "out") == names
    assert ("calls Ann, Bo" in done.err) != from_start


def test_typed_names_follow_merges_and_outlast_a_slot():
    names = Names(Plan(), RATE, print)

    def shown(ids, merges=()):
        snapshot = Snapshot(1.0, tuple(SourceState(id, 1, 1.0) for id in ids), merges=merges)
        piece = names.feed(Piece(0, (), np.zeros((0, 0)), np.zeros(0), None, (snapshot,)))
        return [source.name for source in piece.snapshots[0].sources]

    for source, name in (4, "Ann"), (3, "Bo"), (5, "Other"):
        names.apply({"type": "name", "source": source, "name": name})
    assert shown([2], merges=((4, 2), (5, 3))) == ["Ann"]
    assert shown([3, 2]) == ["Bo", "Ann"]


def test_turns_alone_place_a_name_only_where_they_leave_no_doubt(tmp_path):
    meeting = read_meeting(make_folder(tmp_path, {1: [(0, 10)], 2: [(0, 10)], 3: [(12, 15)]}, rate=8000))
    heard = [("Ann", 1, 9, 85.0), ("Bo", 1, 9, None), ("Cy", 11.5, 15, None), ("Di", 16, 19, 40.0)]
    assert names_by_turns(meeting, heard) == {2: "Ann", 3: "Cy"}
