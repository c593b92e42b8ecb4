"""The whole live path, against a real sound server."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest

from rtbss.live.plan import Plan
from rtbss.stream.separator import warm_up
from tests.support.card import Card, until
from tests.support.command import read_sources, rtbss
from tests.support.live import (
    advance,
    aligned,
    engine_pid,
    events,
    is_alive,
    lag,
    recorded,
    running,
    same_results,
    separated,
    start,
)
from tests.support.measures import gains, si_sdr
from tests.support.scenes import scene

pytestmark = pytest.mark.realtime
RATE = 16000
GENEROUS = 400  # ms of buffer, for a busy machine


@pytest.fixture(scope="module", autouse=True)
def compiled():
    warm_up()


@pytest.fixture
def card():
    with Card() as card:
        yield card


def microphones(card):
    return [name for name in card.pactl("list", "short", "sources").split() if name.startswith("rtbss_talker")]


def test_talkers_come_out_of_every_output_as_from_the_file(card, tmp_path):
    room, out, raw = scene(), tmp_path / "out", tmp_path / "raw"
    outputs = ("--output", "test_spk", "--virtual-mics", "-o", out, "--record", raw, "--buffer", GENEROUS)
    with running("live", "--input", "test_mic", "--sources", 2, *outputs) as live:
        until(lambda: "4 channels at 16000 Hz" in live.said(), 120)
        assert microphones(card) == ["rtbss_talker1", "rtbss_talker2"]
        with card.capture() as played, card.capture("rtbss_talker2") as second:
            player = card.play(room.mix)
            live.send_signal(signal.SIGSTOP)  # a frozen parent costs no audio
            time.sleep(5)
            live.send_signal(signal.SIGCONT)
            player.wait()
            time.sleep(1.5)
            live.send_signal(signal.SIGINT)
            assert live.wait(30) == 0
    assert microphones(card) == []

    audio = recorded(raw)
    begin = lag(room.mix[:, 0], audio[:, 0])
    assert np.array_equal(audio[begin:][: len(room.mix)], room.mix)
    files = read_sources(out)[begin:][: len(room.mix)]
    from_file = gains(room.mix, room.references, separated(room.mix, sources=2)).mean()
    from_card = gains(room.mix, room.references, aligned(played(), files.sum(1))).mean()
    assert from_card > max(from_file - 1, 3)
    assert si_sdr(files[:, 1], aligned(second(), files[:, 1])[:, 0]) > 20

    assert rtbss("replay", raw, "--fast", "-o", tmp_path / "again").code == 0
    assert same_results(out, tmp_path / "again")


def test_commands_and_shed_work_replay_to_the_bit_and_a_stall_loses_nothing(tmp_path):
    room, out, raw = scene(rate=48000), tmp_path / "out", tmp_path / "raw"
    with Card(rate=48000) as card, start(Plan("test_mic", folder=out, record=raw, rate=16000)) as session:
        card.play(room.mix)
        advance(session, 1.5)
        os.kill(session.pid, signal.SIGSTOP)
        time.sleep(1.6)
        os.kill(session.pid, signal.SIGCONT)
        until(lambda: any(event["type"] == "shed" and not event["on"] for event in events(raw)))
        for command in (lambda: session.name(1, "Ann"), session.freeze, lambda: session.freeze(False), session.reset):
            command()
            advance(session, 0.2)
    assert session.error is None
    assert (session.status.format.input_rate, session.status.format.rate) == (48000, 16000)
    kinds = [event["type"] for event in events(raw) if event["type"] not in ("dropout", "levels")]
    assert kinds[0] == "shed"
    assert [kind for kind in kinds if kind != "shed"] == ["name", "freeze", "freeze", "reset"]
    audio = recorded(raw)
    assert np.isin(room.mix[: 4 * 48000, 0], audio[:, 0]).mean() > 0.95  # the server itself may skip a cycle
    assert abs(len(read_sources(out)) - len(audio) / 3) <= 1
    assert '"name": "Ann"' in (out / "tracks.jsonl").read_text()

    assert rtbss("replay", raw, "--fast", "-o", tmp_path / "again").code == 0
    assert same_results(out, tmp_path / "again")


def test_it_reports_and_survives_a_swap_an_unplugging_and_a_dead_server(card, tmp_path):
    notices = []

    def told(text):
        notices.extend(notice.text for notice in session.poll().notices)
        return any(text in notice for notice in notices)

    def try_to_move():
        """The server must either refuse the move, or have its result undone."""
        for stream in json.loads(card.pactl("--format=json", "list", "source-outputs")):
            if stream["properties"].get("application.name") == "rtbss":
                subprocess.run(
                    ["pactl", "move-source-output", str(stream["index"]), "spk.monitor"], capture_output=True
                )
                return True

    def resumes():
        until(lambda: told("test_mic is back"))
        notices.clear()
        card.play(np.full((RATE, 4), 0.25))
        until(lambda: session.status.input_levels == (-12.0,) * 4)

    with start(Plan("test_mic", record=tmp_path / "raw", virtual_microphones=True, buffer_ms=100)) as session:
        began = time.monotonic() - session.status.time
        assert try_to_move()
        card.play(np.full((RATE, 4), 0.5), "spk").wait()
        until(lambda: session.status.state == "running")
        told(""), notices.clear()

        card.unplug("mic")
        until(lambda: told("test_mic was disconnected") and session.status.state == "waiting")
        card.play(np.full((RATE, 4), 0.5), "spk").wait()  # where the server would move the stream
        card.plug("mic")
        resumes()

        card.kill()
        until(lambda: told("sound server") and session.status.state == "waiting")
        card.start()
        resumes()
        until(lambda: len(microphones(card)) == 6)
        passed = time.monotonic() - began
    assert session.error is None
    audio, lost = recorded(tmp_path / "raw"), [e["frames"] for e in events(tmp_path / "raw") if e["type"] == "dropout"]
    assert audio.max() < 0.3
    assert sum(lost) == session.status.lost_frames > RATE
    assert (len(audio) + sum(lost)) / RATE == pytest.approx(passed, abs=0.7)


def test_a_card_that_no_server_describes_is_watched_and_found_again(card, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PULSE_SERVER", f"unix:{tmp_path}/none")  # PortAudio is all there is, as with bare hardware
        session = start(Plan("bare_mic", settings={"microphones": (1, 2, 3, 4)}, rate=RATE))
    with session:
        card.kill()
        until(lambda: "has stopped" in session.status.problem)
        card.start()
        until(lambda: session.status.state == "running")
        card.play(np.full((RATE, 4), 0.25))
        until(lambda: session.status.input_levels == (-12.0,) * 4)
    assert session.status.lost_frames > RATE


def test_a_kill_loses_under_a_second_and_its_microphones_are_cleared_by_the_next_run(card, tmp_path):
    raw = tmp_path / "raw"
    with running("live", "--input", "test_mic", "--record", raw, "--buffer", 100, start_new_session=True) as live:
        until(lambda: "channels at" in live.said(), 120)
        assert "virtual microphone" in live.said()
        card.play(scene().mix)
        time.sleep(2)
        engine = engine_pid(live)
        os.killpg(live.pid, signal.SIGKILL)
    assert rtbss("replay", raw, "--fast", "-o", tmp_path / "out").code == 0
    assert len(read_sources(tmp_path / "out")) == len(recorded(raw)) > RATE
    assert len(microphones(card)) == 6
    until(lambda: not is_alive(engine))

    with running("live", "--input", "test_mic", "--sources", 3) as live:
        until(lambda: "channels at" in live.said())
        assert microphones(card) == ["rtbss_talker1", "rtbss_talker2", "rtbss_talker3"]
        engine = engine_pid(live)
        live.kill()  # the parent alone: the engine must not live on
        until(lambda: not is_alive(engine))
    assert microphones(card) == []


def test_a_known_array_is_found_and_its_channels_keep_their_order(card, tmp_path):
    card.plug("UMA16v2", [f"aux{number}" for number in range(16)])  # labels that ALSA would have scrambled
    with running("devices", stdout=-1) as devices:
        (line,) = (line for line in devices.communicate()[0].decode().splitlines() if "known array" in line)
    assert line.split()[:3] == ["UMA16v2.monitor", "16", "ch"]
    levels = np.arange(1, 17, dtype=np.float32) / 32
    with start(Plan(record=tmp_path / "raw")) as session:
        card.play(np.tile(levels, (RATE, 1)), "UMA16v2")
        until(lambda: session.status.input_levels[0] > -40)
        advance(session, 0.1)
    assert session.status.format.array == "uma16"
    assert np.array_equal(recorded(tmp_path / "raw").max(0), levels)


def test_the_monitor_obeys_solo_and_raw_and_is_limited(card, tmp_path):
    room = scene()
    room.save(tmp_path)
    plan = Plan(file=tmp_path / "mix.wav", monitor="test_spk", solo=[2], buffer_ms=GENEROUS, seconds=5.5)
    with card.capture() as heard, start(plan) as session:
        until(lambda: session.status.time > 3.2)
        session.gain(2, 40)
        until(lambda: session.status.time > 3.9)
        session.raw()
        session.wait()
    soloed, raw = separated(room.mix)[2 * RATE : 3 * RATE, 1], room.mix[round(4.6 * RATE) : round(5.4 * RATE), 0]
    audio = heard()
    assert 0.9 < np.abs(audio).max() < 1
    audio[np.convolve(np.abs(audio[:, 0]) > 0.9, np.ones(800), "same") > 0] = 0  # so that it misleads no search
    for expected in (soloed, raw):
        assert min(si_sdr(expected[:, None], aligned(audio, expected)[:, :2])) > 20


def test_on_a_long_cycle_audio_leaves_in_the_cycle_in_which_it_came():
    audio, cycle = scene().mix[RATE : 2 * RATE], 1024
    with Card(quantum=cycle) as card:
        card.tap()
        with start(Plan("test_mic", monitor="test_spk")) as session, card.capture("tap.monitor") as heard:
            session.raw()
            advance(session, 1.5)
            card.play(audio).wait()
            advance(session, 0.5)
        went_in, came_out = (lag(audio[:, 0], side) for side in heard().T)
    assert cycle < came_out - went_in - session.status.format.latency < 1.5 * cycle


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--input", "absent"), "no input is named 'absent'; try 'mic.monitor'"),
        (("--input", "test_mic", "--output", "absent"), "no output is named 'absent'"),
        (("--input", "mono"), "microphone"),
        (("--input", "spk.monitor", "--output", "test_spk"), "feed back"),
    ],
)
def test_a_bad_device_gets_one_line_and_leaves_nothing(card, tmp_path, words, cause):
    card.plug("mono", ["mono"])
    assert cause in rtbss("live", *words, "-o", tmp_path / "out", "--record", tmp_path / "raw").complaint
    assert not any(tmp_path.iterdir())
