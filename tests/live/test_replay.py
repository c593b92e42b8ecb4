"""Sessions on files and pipes, which need no sound server."""

import json
import os
import re
import resource
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import rtbss as package
from rtbss.errors import InputError
from rtbss.io.recording import RecordingWriter, open_recording
from rtbss.live.inputs.file import FileInput
from rtbss.live.plan import Plan
from rtbss.live.session import Session
from rtbss.live.worker import process
from rtbss.recognition.classifier import train
from rtbss.recognition.clips import training_frames
from rtbss.recognition.model_file import load_model, save_model
from tests.support.card import until
from tests.support.command import read_sources, rtbss
from tests.support.live import COMMAND, is_alive, running, separated
from tests.support.measures import gains, si_sdr
from tests.support.scenes import scene
from tests.support.speech import speech

RATE = 16000
PIPED = ("live", "--input", "-", "--input-rate", "16000", "--pcm", "f32le")


@pytest.fixture
def mix(tmp_path):
    sf.write(tmp_path / "mix.wav", scene().mix, RATE, "FLOAT")
    return tmp_path / "mix.wav"


def pipe(audio, *words, **options):
    command = [*COMMAND, *PIPED, "--input-channels", str(audio.shape[1]), *map(str, words)]
    return subprocess.run(command, input=audio.astype("<f4").tobytes(), capture_output=True, timeout=200, **options)


def test_a_pipe_gives_the_engines_own_samples_even_from_damaged_input():
    room = scene()
    audio = np.column_stack([np.zeros(len(room.mix), np.float32), room.mix])
    audio[20000, 2] = np.nan
    done = pipe(audio, "--stdout", "--sources", 2)
    out = np.frombuffer(done.stdout, "<f4").reshape(-1, 2)
    assert done.returncode == 0
    assert np.array_equal(out, separated(audio, sources=2))
    assert gains(room.mix, room.references, out).mean() > 3
    warnings = [line for line in done.stderr.decode().splitlines() if line.startswith("warning")]
    assert len(warnings) == 2
    assert sum("channel 1" in line for line in warnings) == 1


def test_stereo_with_one_signal_is_named_as_the_cause(tmp_path):
    done = pipe(scene().mix[:, [0, 0]], "-o", tmp_path / "out")
    assert b"one microphone" in done.stderr


def test_a_full_disk_is_reported_and_keeps_what_was_written_while_the_audio_goes_on(tmp_path):
    def fill_at_a_megabyte():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    audio = scene().mix
    done = pipe(audio, "--stdout", "--record", tmp_path / "raw", preexec_fn=fill_at_a_megabyte)
    assert done.returncode == 1
    assert done.stderr.count(b"has stopped: cannot write to") == 1
    assert len(done.stdout) == len(audio) * 6 * 4
    with open_recording(tmp_path / "raw") as recording:
        assert recording.audio.length > 3 * RATE
        assert np.array_equal(recording.audio.whole(), audio[: recording.audio.length])


def test_a_run_that_got_no_audio_leaves_no_files(tmp_path):
    done = pipe(np.zeros((0, 4)), "--record", tmp_path / "raw", "-o", tmp_path / "raw" / "out", "--quiet")
    assert (done.returncode, done.stderr) == (1, b"rtbss: standard input holds no audio\n")
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_start_and_loop_and_options_that_overrule_the_recorded_settings(tmp_path):
    audio = scene().mix[: 3 * RATE]
    facts = {"settings": {"microphones": [2, 3, 4], "latency_ms": 64}}
    RecordingWriter(tmp_path / "raw", RATE, 4, facts).write([audio], [])
    words = ("--start", 1, "--loop", "--seconds", 6, "--latency", 16)
    assert rtbss("replay", tmp_path / "raw", "--fast", "-o", tmp_path / "out", *words).code == 0
    expected = separated(np.vstack([audio[RATE:], audio, audio[:RATE]]), microphones=(2, 3, 4), latency_ms=16)
    assert np.array_equal(read_sources(tmp_path / "out")[:, 0], expected[:, 0])
    assert expected[:, 0].any()


def test_odas_readers_get_tracks_and_audio(mix, tmp_path):
    def read_all(server):
        with server, server.accept()[0] as connection, connection.makefile("rb") as stream:
            return stream.read()

    (tmp_path / "array.json").write_text(json.dumps({"mics": scene().mics.tolist()}))
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    for server in servers:
        server.settimeout(200)
    tracks_at, audio_at = (f"127.0.0.1:{server.getsockname()[1]}" for server in servers)
    with ThreadPoolExecutor() as pool:
        streams = pool.map(read_all, servers)
        words = ("--array", tmp_path / "array.json", "--odas-tracks", tracks_at, "--odas-audio", audio_at)
        assert rtbss("replay", mix, "--fast", *words).code == 0
        text, samples = streams
    messages = [json.loads(part) for part in re.split(r"(?<=})\n(?={)", text.decode())]
    assert [message["timeStamp"] for message in messages] == list(range(1, 1001))
    last = messages[-1]["src"]
    assert [entry["tag"] for entry in last] == ["dynamic", "dynamic", "", ""]
    assert last[3] == {"id": 0, "tag": "", "x": 0, "y": 0, "z": 0, "activity": 0}
    vectors = np.array([[entry[axis] for axis in "xyz"] for entry in last[:2]])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=0.002)
    np.testing.assert_allclose(np.sort(np.degrees(np.arctan2(vectors[:, 1], vectors[:, 0]))), [30, 130], atol=10)
    audio = np.frombuffer(samples, "<i2").reshape(-1, 4) / 32768
    np.testing.assert_allclose(audio, separated(scene().mix, array=scene().mics)[:, :4], atol=1e-4)


def test_listen_yields_the_engines_blocks_with_snapshots_and_raises_its_errors(mix):
    blocks = list(package.listen(file=mix, fast=True, sources=2, detail=True))
    assert np.array_equal(np.vstack([block.audio for block in blocks]), separated(scene().mix, sources=2))
    assert [block.start for block in blocks[1:]] == list(np.cumsum([len(block.audio) for block in blocks[:-1]]))
    assert [source.id for source in blocks[-1].snapshot.sources] == list(blocks[-1].ids) == [1, 2]
    with pytest.raises(InputError, match=r"absent\.wav"):
        next(package.listen(file=mix.with_name("absent.wav")))
    with pytest.raises(InputError, match="no option 'sorces'"):
        package.listen(sorces=2)


def test_options_may_be_any_sequence_and_a_wrong_command_is_raised_to_its_caller(mix, tmp_path):
    settings = {"microphones": range(1, 4), "playback": np.array([4]), "sources": np.int64(2)}
    with Session(Plan(file=mix, fast=True, seconds=0.5, settings=settings, record=tmp_path / "raw")) as session:
        with pytest.raises(TypeError):
            session.name(1, object())
        assert session.wait(200)
    with open_recording(tmp_path / "raw") as recording:
        assert [recording.settings[name] for name in settings] == [[1, 2, 3], [4], 2]


def test_the_transport_works_and_a_hung_engine_is_ended(mix, tmp_path, monkeypatch):
    with Session(Plan(file=mix, linger=True)) as session:
        session.pause()
        session.seek(7.5)
        until(lambda: session.status.state == "paused" and session.status.position == 7.5, 200)
        assert Path(f"/proc/{session.pid}/fd/0").samefile(os.devnull)  # a library may look at it without waiting
        session.record(tmp_path / "raw")
        session.pause(False)
        until(lambda: session.status.state == "finished")
        session.record(None)
        until(lambda: session.status.recorded == 0.5 and session.status.recording is None)
        session.record(tmp_path / "raw")
        assert "already exists" in until(lambda: session.poll().notices)[0].text
        session.pause(False)
        until(lambda: session.status.state == "running" and 0 < session.status.position < 7)

        monkeypatch.setattr(process, "WATCHDOG_SECONDS", 0.5)
        os.kill(session.pid, signal.SIGSTOP)
        assert session.wait(20)
    assert "did not respond" in session.poll().error
    assert not is_alive(session.pid)
    with open_recording(tmp_path / "raw") as recording:
        assert np.array_equal(recording.audio.whole(), scene().mix[-RATE // 2 :])


def test_a_loop_that_is_paused_at_its_very_end_goes_on(mix):
    with ExitStack() as stack:
        file = FileInput(Plan(file=mix, fast=True, loop=True), stack)
        file.read(8 * RATE)
        file.steer({"type": "pause", "on": True})
        assert (len(file.read(RATE)), file.ended) == (0, False)


def test_a_talker_is_enrolled_and_a_cancelled_export_leaves_nothing(mix, tmp_path):
    with Session(Plan(file=mix, fast=True, loop=True, seconds=1e5, detail=True, folder=tmp_path / "out")) as session:
        until(lambda: session.status.time > 24, 200)
        session.pause()
        session.enrol(1, "Ann", tmp_path / "voices.npz")
        until(lambda: any("Ann is enrolled" in notice.text for notice in session.poll().notices), 100)
        session.cancel()
    assert load_model(tmp_path / "voices.npz").labels == ("Ann",)
    assert not (tmp_path / "out").exists()


def test_a_name_as_the_focus_gives_one_output_with_that_voice(tmp_path, mix):
    random = np.random.default_rng(0)
    voices = {name: training_frames(speech(n, 20, start=8), RATE, random) for n, name in enumerate(("Ann", "Bo"))}
    save_model(train(voices), tmp_path / "voices.npz")
    words = ("replay", mix, "--fast", "-o", tmp_path / "out", "--focus")
    assert "--names" in rtbss(*words, "bo").complaint
    assert "Ann" in rtbss(*words, "Cy", "--names", tmp_path / "voices.npz").complaint
    assert rtbss(*words, "bo", "--names", tmp_path / "voices.npz", "--loop", "--seconds", 16).code == 0
    (out,) = read_sources(tmp_path / "out")[8 * RATE :].T
    assert si_sdr(scene().references[:, 1], out) > 8


def test_an_interrupt_ends_it_even_if_nobody_reads_its_output(mix):
    with running("replay", mix, "--fast", "--loop", "--stdout", stdout=subprocess.PIPE) as replay:
        replay.stdout.read(1)
        time.sleep(0.3)
        replay.send_signal(signal.SIGINT)
        assert replay.wait(20) == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("absent.wav",), "cannot read absent.wav"),
        (("mono.wav",), "microphone"),
        ((".",), "not a recording"),
        (("mix.wav", "--start", 9), "lasts only 8.00 s"),
        (("mix.wav", "--fast", "--loop"), "would fill the disk"),
        (("mix.wav", "--fast", "--output", "any"), "leave out --fast"),
        (("mix.wav", "--odas-audio", "9000"), "give HOST:PORT"),
        (("mix.wav", "--seconds", "nan"), "--seconds must be above 0"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(mix, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    sf.write("mono.wav", scene().mix[:, 0], RATE)
    assert cause in rtbss("replay", *words).complaint
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mix.wav", "mono.wav"]
