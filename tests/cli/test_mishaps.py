"""What goes wrong around a command: signals, full disks, and what shells and terminals do to names."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from tests.support.card import until
from tests.support.command import read_sources, rtbss
from tests.support.live import COMMAND, running
from tests.support.scenes import scene

RATE = 16000
OWN = """
import pathlib, time

def first(audio, rate):
    return audio[:, :1]

def slow(audio, rate):
    pathlib.Path(f"began{len(audio)}").touch()
    time.sleep(60)
"""


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # so that sys.path is put back
    Path("own.py").write_text(OWN)
    sf.write("mix.wav", scene().mix, RATE, "FLOAT")


def on_a_small_disk(line, **options):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    done = subprocess.run([*COMMAND, *line.split()], capture_output=True, preexec_fn=limit, timeout=200, **options)
    assert done.returncode == 1
    assert done.stderr.count(b"cannot write to") == 1
    return done.stderr.decode()


@pytest.mark.parametrize(("jobs", "number"), [(1, signal.SIGTERM), (2, signal.SIGINT)])
def test_a_repeated_signal_ends_every_job_at_once_and_leaves_nothing(jobs, number):
    for n in range(3):
        sf.write(f"{n}.wav", scene().mix[: RATE + n], RATE)
    line = f"separate 0.wav 1.wav 2.wav -o out --method own:slow --jobs {jobs}"
    with running(*line.split(), start_new_session=True) as separate:
        until(lambda: len(list(Path().glob("began*"))) == jobs, 200)
        for _ in range(2):
            os.killpg(separate.pid, number)
        assert separate.wait(20) == -number
    assert separate.said() == ""
    assert len(list(Path().glob("began*"))) == jobs
    assert not list(Path().glob("out/*"))


def test_under_nohup_a_closed_terminal_stops_nothing():
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    with running("replay", "mix.wav", "--seconds", 1, "-o", "out", **options) as replay:
        until(lambda: "channels at" in replay.said(), 200)
        os.killpg(replay.pid, signal.SIGHUP)
        assert replay.wait(20) == 0
    assert sf.info("out/residual.wav").frames == RATE


def test_a_replay_that_fills_the_disk_keeps_the_earlier_results():
    assert rtbss("separate", "mix.wav", "-o", "out", "--method", "own:first").code == 0
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert "files in" not in on_a_small_disk("replay mix.wav --fast -o out")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_a_live_run_that_fills_the_disk_keeps_its_files_and_marks_them_incomplete():
    on_a_small_disk(
        "live --input - --input-rate 16000 --input-channels 4 --pcm f32le -o out", input=scene().mix.tobytes()
    )
    assert json.loads(Path("out/run.json").read_text())["complete"] is False
    assert len(read_sources(Path("out"))) > 5 * RATE


def test_a_full_disk_gets_one_line_and_leaves_no_half_scene():
    sf.write("mix.ogg", scene().mix[: 2 * RATE], RATE)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))
    try:
        outcomes = [rtbss("simulate", "-o", "out", "--seconds", 2), rtbss("separate", "mix.ogg", "-o", "out")]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("cannot write to" in outcome.complaint for outcome in outcomes)
    assert not list(Path().glob("out/*"))


def test_a_name_that_the_terminal_cannot_show_is_no_failure():
    command = [*COMMAND, "separate", "mix.wav", "-o", "会議", "--method", "own:first"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stdout) == (0, rb"1 source in \u4f1a\u8b70" + b"\n")


def test_what_a_shell_leaves_unexpanded_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert rtbss("separate", "mix.wav", "--out=~/out", "--method", "own:first").code == 0
    assert (tmp_path / "home" / "out" / "source1.wav").exists()
    monkeypatch.setattr("rtbss.cli.main.sys", type("Windows", (), {"platform": "win32"}))
    assert rtbss("separate", "*.wav", "-o", "out", "--method", "own:first").out == "1 source in out\n"


@pytest.mark.parametrize(
    ("given", "merged"),
    [((1, 10, 2), (1, 2, 10)), ((10, 1, 2), (1, 2, 10)), ((2, 10, 1), (2, 10, 1)), ((3, 2, 1), (3, 2, 1))],
)
def test_numbered_microphones_merge_in_order_unless_another_was_meant(given, merged):
    names = [f"mic{n}.wav" for n in given]
    for name in names:
        sf.write(name, np.random.default_rng(list(name.encode())).normal(0, 0.1, RATE), RATE)
    assert "give --merge" in rtbss("separate", *names, "-o", "apart", "--method", "own:first").err
    assert rtbss("separate", *names, "--merge", "-o", "out", "--method", "own:first").err == ""
    assert json.loads(Path("out/run.json").read_text())["inputs"] == [f"mic{n}.wav" for n in merged]
