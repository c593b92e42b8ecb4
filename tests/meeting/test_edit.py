import json
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from rtbss.errors import InputError
from rtbss.meeting.edit import NEW, Drop, Merge, Move, Name, edit, undo
from rtbss.meeting.folder import read_meeting
from tests.support.command import rtbss
from tests.support.meeting import add_transcript, contents, make_folder, microphone, read


@pytest.fixture
def folder(tmp_path):
    return add_transcript(make_folder(tmp_path / "meeting"))


def turns_of(folder):
    rows = map(str.split, (folder / "turns.rttm").read_text("utf-8").splitlines())
    return [(row[7], float(row[3]), round(float(row[3]) + float(row[4]), 3)) for row in rows]


def speakers_of(folder):
    """{word: who said it}"""
    segments = json.loads((folder / "transcript.json").read_text("utf-8"))["segments"]
    return {word["word"].strip(): segment["speaker"] for segment in segments for word in segment["words"]}


def test_audio_turns_tracks_and_transcript_stay_in_step(folder):
    before = {id: read(folder / f"source{id}.wav") for id in (1, 2, 3, 5)}
    residual, heard = read(folder / "residual.wav"), microphone(folder)
    done = rtbss("edit", folder, "--merge", "2,5", "--drop", 3, "--name", "5=Zoë O'Neil", "--move", "0:12.6-14:1=2")
    assert done.code == 0
    assert sorted(path.name for path in folder.glob("source*")) == ["source1.wav", "source2.wav"]
    assert abs(microphone(folder) - heard).max() < 1e-7
    assert (read(folder / "residual.wav") == residual + before[3]).all()
    first, second = read(folder / "source1.wav"), read(folder / "source2.wav")
    inside, outside = slice(201700, 223900), np.r_[:201600, 224000:320000]
    assert not first[inside].any() and (second[inside] == before[1][inside]).all()
    assert (first[outside] == before[1][outside]).all() and (second == before[2] + before[5])[outside].all()
    zoe = "Zoë_O'Neil"
    expected = [("source1", 0.5, 4), (zoe, 3, 7), ("source1", 12, 12.6), (zoe, 12.6, 14), ("source1", 14, 15)]
    assert turns_of(folder) == [*expected, (zoe, 15.5, 19)]
    assert {(s.id, s.name) for line in read_meeting(folder).tracks for s in line.sources} == {
        (1, None),
        (2, "Zoë O'Neil"),
    }
    speakers = speakers_of(folder)
    assert [speakers.get(word) for word in ("p1w24", "p1w25", "p5w32", "p3w17")] == [
        "source1",
        *["Zoë O'Neil"] * 2,
        None,
    ]
    assert all("Zoë" in (folder / f"transcript.{kind}").read_text("utf-8") for kind in ("txt", "srt", "vtt"))
    assert {"run.json", *read_meeting(folder).run["files"]} == {path.name for path in folder.glob("*.*")} - {".edits"}


@pytest.mark.parametrize("channels", [0, 3])
def test_any_edits_keep_the_sum_and_are_undone_to_the_byte(tmp_path, channels):
    folder = add_transcript(make_folder(tmp_path / "meeting", rate=8000, channels=channels))
    random, heard, states = np.random.default_rng(channels), microphone(folder), []
    while len(ids := list(read_meeting(folder).sources)) > 1 and len(states) < 8:
        one, other = map(int, random.choice(ids, 2, replace=False))
        start, length = random.uniform(0, 18), random.choice([0.001, 2, 30])
        choices = [Merge(one, (other,)), Drop(one), Move(start, start + length, one, NEW)]
        choices += [Move(start, start + length, one, other)] * 3
        states.append(contents(folder))
        edit(folder, [Name(other, f"N{len(states)}"), Move(1, 3, other, one), choices[random.integers(len(choices))]])
        assert abs(microphone(folder) - heard).max() < 1e-6
    assert len(states) >= 3
    for state in reversed(states):
        undo(folder)
        assert contents(folder) == state
    assert "no edit to undo" in rtbss("edit", folder, "--undo").complaint


def test_a_name_touches_no_audio_and_a_short_move_keeps_little(folder):
    times = {path: path.stat().st_mtime_ns for path in folder.glob("*.wav")}
    (folder / "tracks.jsonl").chmod(0o600)
    edit(folder, [Name(1, "Ann")])
    assert times == {path: path.stat().st_mtime_ns for path in times}
    assert sys.platform == "win32" or (folder / "tracks.jsonl").stat().st_mode & 0o777 == 0o600
    edit(folder, [Move(1, 2, 1, 2)])
    assert sum(path.stat().st_size for path in (folder / ".edits").rglob("*.wav*")) == 2 * 4 * 16000


EDITS = [Merge(2, (5,)), Move(1, 2, 1, NEW), Name(3, "Ann")]


def test_an_edit_interrupted_at_any_step_changes_nothing(folder, monkeypatch):
    before, real = contents(folder), Path.replace
    for last in count():
        calls = count()

        def replace(path, target, last=last, calls=calls):
            if next(calls) == last:
                raise KeyboardInterrupt
            return real(path, target)

        monkeypatch.setattr(Path, "replace", replace)
        try:
            edit(folder, EDITS)
            break
        except KeyboardInterrupt:
            assert contents(folder) == before
    assert last > 10


def test_a_killed_edit_is_rolled_back_by_the_next_reader(folder):
    before = contents(folder)
    program = """
import os, pathlib, sys
from rtbss.meeting.edit import *
real = pathlib.Path.replace
pathlib.Path.replace = lambda path, to: (real(path, to), path.name == "run.json" and os._exit(9))
edit(pathlib.Path(sys.argv[1]), [Merge(2, (5,)), Move(1, 2, 1, 3)])
"""
    assert subprocess.run([sys.executable, "-c", program, folder]).returncode == 9
    assert not (folder / "source5.wav").exists()
    assert list(read_meeting(folder).sources) == [1, 2, 3, 5]
    assert contents(folder) == before


def test_a_transcript_made_after_an_edit_follows_its_undoing(tmp_path):
    folder = make_folder(tmp_path / "meeting")
    edit(folder, [Merge(2, (5,)), Name(2, "Bo")])
    add_transcript(folder, {2: [(4, 6), (16, 18)]})
    undo(folder)
    assert [speakers_of(folder)[word] for word in ("p2w9", "p2w33")] == ["source2", "source5"]
    assert "transcript.srt" in read_meeting(folder).run["files"]


def test_corrections_by_hand_are_kept(folder):
    (folder / "transcript.txt").write_text("my own words")
    assert "transcript-yours-1.txt" in rtbss("edit", folder, "--name", "1=Ann").out
    assert (folder / "transcript-yours-1.txt").read_text() == "my own words"


def test_a_correction_in_the_json_is_kept_too(folder):
    corrected = (folder / "transcript.json").read_text("utf-8").replace('"text": "p1w1', '"text": "Hello')
    (folder / "transcript.json").write_text(corrected, "utf-8")
    edit(folder, [Name(1, "Ann")])
    assert "Hello" in (folder / "transcript-yours-1.json").read_text("utf-8")


def test_run_json_has_the_microphone_of_each_source_that_remains(folder):
    edit(folder, [Merge(2, (5,)), Move(1, 2, 1, NEW)])
    assert read_meeting(folder).microphones == {f"source{id}.wav": 1 for id in (1, 2, 3, 6)}


def test_files_saved_by_an_editor_or_shared_by_a_link_are_written_anew(folder, tmp_path):
    sf.write(folder / "source1.wav", read(folder / "source1.wav")[:100000], 16000, "PCM_24")
    shutil.copytree(folder, tmp_path / "twin", copy_function=lambda old, new: Path(new).hardlink_to(old))
    first, twin = read(folder / "source1.wav"), contents(tmp_path / "twin")
    edit(folder, [Move(1, 2, 1, 2)])
    assert (read(folder / "source2.wav")[17000:31000] == first[17000:31000]).all()
    assert contents(tmp_path / "twin") == twin


def test_a_folder_that_is_being_written_is_refused(folder):
    run = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(run | {"complete": False}))
    (folder / "residual.wav").touch()
    with pytest.raises(InputError, match="still being written"):
        edit(folder, [Drop(1)])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--merge", "2"], "two different sources"),
        (["--name", "1=Ann", "--drop", "4"], "no source 4; it has 1 (Ann), 2, 3, 5"),
        (["--drop", "0"], "no source 0"),
        (["--drop", "Bo"], "neither the id nor the name"),
        (["--name", "Ann"], "such as 3=Ann"),
        (["--name", "1=\x1b[2J"], "not text"),
        (["--move", "5-3:1=2"], "must end after it starts"),
        (["--move", "25-30:1=2"], "lasts 20 s"),
        (["--move", "1-2:1=1"], "to itself"),
        (["--move", "1-2"], "such as 12.5-15:2=3"),
        (["--undo", "--drop", "1"], "no other option"),
    ],
)
def test_a_bad_edit_gets_one_line_and_changes_nothing(folder, words, cause):
    before = contents(folder)
    assert cause in rtbss("edit", folder, *words).complaint
    assert contents(folder) == before


def test_with_no_option_the_sources_are_listed(folder, tmp_path):
    assert rtbss("edit", folder).out.splitlines()[1].split() == "2 source2 0:04 in 1 turn, first at 0:03, 80°".split()  # noqa: SIM905
    assert "not an output folder" in rtbss("edit", tmp_path).complaint
