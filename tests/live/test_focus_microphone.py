"""`rtbss_focus`, as a calling program records it from a real sound server."""

import time

import numpy as np
import pytest

from rtbss.dsp.leveller import TARGET_DB
from rtbss.io.pulse import ALSA_ORDER
from rtbss.live.plan import Plan
from rtbss.offline.simulate import Talker, simulate
from tests.support.card import Card, until
from tests.support.command import read_sources, rtbss
from tests.support.live import advance, aligned, lag, recorded, running, same_results, start
from tests.support.measures import si_sdr
from tests.support.scenes import PUCK, scene
from tests.support.speech import speech

pytestmark = pytest.mark.realtime
RATE = 16000
GENEROUS = 400  # ms of buffer, for a busy machine


@pytest.fixture
def card():
    with Card() as card:
        yield card


def own_sources(card):
    """The server's number for each virtual microphone, by name."""
    rows = (line.split() for line in card.pactl("list", "short", "sources").splitlines())
    return {name: index for index, name, *_ in rows if name.startswith("rtbss_") and "bus" not in name}


def level(audio):
    return 10 * np.log10(np.mean(audio**2) + 1e-20)


def test_focus_near_passes_a_close_voice_and_not_a_far_one_that_speaks_first():
    def twice(*turns):
        return [(start + later, stop + later) for later in (0, 20) for start, stop in turns]

    far = Talker(speech(1, 40), 140, turns=twice((0.3, 4), (8.5, 11.5), (15, 19.5)), level=-5, distance=2.2)
    near = Talker(speech(0, 40), 40, turns=twice((4.5, 8), (12, 18)), distance=0.45)
    room = simulate([near, far], PUCK, seconds=40, rate=RATE, rt60=0.35, snr=25, seed=1)
    words = ("live", "--input", "test_mic", "--focus", "near", "--buffer", 1000)
    with Card(quantum=4096) as card, running(*words) as live:  # one skipped cycle would shift all that follows
        until(lambda: "channels at" in live.said(), 200)
        assert list(own_sources(card)) == ["rtbss_focus"]
        with card.capture("rtbss_focus") as heard:
            time.sleep(3)
            card.play(room.mix).wait()
            time.sleep(5)
        live.terminate()
        assert live.wait(30) == 0
        wanted = room.references[:, 0]
        out = aligned(heard(), wanted)[:, 0]
    assert si_sdr(wanted, out) - si_sdr(wanted, room.mix[:, 0]) > 8

    powers, passed, outs = (
        (one * other).reshape(-1, 800).mean(1) for one, other in [(wanted, wanted), (wanted, out), (out, out)]
    )
    loud, scale = powers > 0.1 * powers.mean(), np.dot(wanted, out) / np.dot(wanted, wanted)
    assert np.mean(passed[loud] < 0.316 * scale * powers[loud]) <= 0.03
    times = np.arange(len(powers)) / 20 % 20
    far_alone = (times < 4.4) | ((times > 8.5) & (times < 11.9)) | (times > 18.5)
    assert 10 * np.log10(outs[far_alone].mean() / outs[loud].mean() + 1e-20) < -30


def test_a_command_puts_any_talker_on_it_at_a_steady_level(card, tmp_path):
    room = scene()
    room.save(tmp_path)
    plan = Plan(file=tmp_path / "mix.wav", loop=True, settings={"array": room.mics}, buffer_ms=GENEROUS)
    with start(plan) as session:
        snapshots = until(lambda: [one for one in session.poll().snapshots if len(one.sources) == 2])
        session.focus(max(snapshots[-1].sources, key=lambda source: source.azimuth).id)
        session.focus_microphone()
        until(lambda: session.status.controls.focus_microphone and own_sources(card))
        assert list(own_sources(card)) == ["rtbss_focus"]
        advance(session, 3)
        with card.capture("rtbss_focus") as heard:
            advance(session, 3)
        session.focus_microphone(False)
        until(lambda: not own_sources(card))
    voice = heard()[: 2 * RATE, 0]
    scores = [si_sdr(aligned(np.tile(one, 2)[:, None], voice)[:, 0], voice) for one in room.references.T]
    assert scores[1] > 6 > -10 > scores[0]
    assert level(voice) == pytest.approx(TARGET_DB, abs=4)


def test_it_stays_through_unplugging_and_sleep_and_returns_with_the_server(card):
    def carries_speech():
        with card.capture("rtbss_focus") as heard:
            player = card.play(scene(1).mix, times=3)
            until(lambda: level(heard()[-RATE:]) > TARGET_DB - 10)
            player.kill()

    with start(Plan("test_mic", focus_microphone=True, buffer_ms=GENEROUS)) as session:
        session.focus(1)
        before = until(lambda: own_sources(card))
        card.pactl("set-default-source", "rtbss_focus")
        card.unplug("mic")
        until(lambda: session.status.state == "waiting")
        card.plug("mic")
        until(lambda: session.status.state == "running")
        card.suspend(session, 3)
        carries_speech()
        assert own_sources(card) == before

        card.kill()
        until(lambda: session.status.state == "waiting")
        card.start()
        until(lambda: list(own_sources(card)) == ["rtbss_focus"] and not session.status.problem)
        carries_speech()
    assert (session.error, own_sources(card)) == (None, {})


def test_what_the_computer_plays_is_cancelled_and_the_recording_replays_it(card, tmp_path):
    caller, delay = speech(1, 10), round(0.03 * RATE)
    room = simulate([Talker(caller, 90, distance=0.4)], PUCK, seconds=10, rate=RATE, rt60=0.2, snr=40, seed=0)
    card.pactl("set-default-sink", "spk")
    card.plug("room", ALSA_ORDER[:6])  # one stream feeds both cards, so that the echo's delay is known
    for port in ("FL", "FR", "RL", "RR"):
        card.link(f"room:monitor_{port}", f"mic:playback_{port}")
    card.link("room:monitor_FC", "spk:playback_FL")
    out, raw = tmp_path / "out", tmp_path / "raw"
    with start(Plan("test_mic", focus_microphone=True, folder=out, record=raw, buffer_ms=GENEROUS)) as session:
        advance(session, 2)
        card.play(np.column_stack([np.roll(room.mix, delay, 0), caller, 0 * caller]), "room").wait()
    assert session.status.format.channels == len(session.status.input_levels) == 4
    audio = recorded(raw)
    begin = lag(room.mix[:, 0], audio[:, 0])
    lead = (begin - lag(caller, audio[:, 4])) % card.quantum  # the card that drives the graph is a cycle behind
    assert 0.02 < lead / RATE < 0.03
    late = slice(begin + 5 * RATE, begin + 9 * RATE)
    passed = read_sources(out)[late].sum(1) if list(out.glob("source*.wav")) else np.zeros(1)
    assert level(passed) - level(audio[late, 0]) < -20

    assert rtbss("replay", raw, "--fast", "-o", tmp_path / "again").code == 0
    assert same_results(out, tmp_path / "again")


@pytest.mark.parametrize(("device", "default"), [("test_mic", "mic"), ("remapped", "usb")])
def test_an_output_that_carries_the_microphones_is_no_echo_reference(card, tmp_path, device, default):
    card.plug_usb("remapped", "analog-stereo")
    card.pactl("set-default-sink", default)
    with start(Plan(device, focus_microphone=True, record=tmp_path / "raw")) as session:
        advance(session, 0.3)
    assert recorded(tmp_path / "raw").shape[1] == session.status.format.channels
