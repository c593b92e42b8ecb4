"""The window on a virtual sound card."""

import time

import numpy as np
import pytest
from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QToolButton

from rtbss.io.recording import open_recording
from tests.support.live import is_alive
from tests.support.scenes import scene
from tests.support.window import RATE, choose, likeness, said

pytestmark = pytest.mark.realtime


def test_the_diagnosis_comes_by_itself_and_stays_until_it_is_cured(window, card, wait):
    reasons = window.live.workspace.inputs.reasons
    choose(window.live.choices.input, "card:mic.monitor")
    window.commands.start.trigger()
    wait(lambda: "digital silence" in said(window, "warning") and "digital silence" in reasons.text())
    assert reasons.isVisible() and "choose a microphone with the Input list" in reasons.text()
    player = card.play(scene().mix, times=20)
    wait(lambda: "silence" not in reasons.text(), 90)
    player.terminate()


def test_steering_a_live_array(window, card, wait, qtbot):
    room, commands, talkers = scene(), window.commands, window.live.workspace.talkers
    choose(window.live.choices.input, "card:mic.monitor")
    choose(window.live.choices.array, '"respeaker-usb"')
    choose(window.live.choices.output, "spk")
    qtbot.mouseClick(window.live.welcome.buttons[0], Qt.LeftButton)
    wait(lambda: window.live.run.status.state == "running")
    pid, player = window.live.run.session.pid, card.play(room.mix, times=20)

    with card.capture() as heard:

        def listen(seconds):
            start = len(heard()) + RATE  # what is queued for the output still has the old mix
            wait(lambda: len(heard()) > start + seconds * RATE, 30)
            return heard()[start:, 0]

        # With the window frozen for five seconds, the recording misses nothing.
        qtbot.keyClick(window, Qt.Key_R, Qt.ControlModifier)
        wait(lambda: window.live.run.status.recording)
        before = window.live.run.status
        time.sleep(5)
        wait(lambda: window.live.run.status.time > before.time + 4.5, 1)
        assert window.live.run.status.lost_frames == before.lost_frames
        assert not window.live.choices.isEnabled()
        qtbot.keyClick(window, Qt.Key_R, Qt.ControlModifier)
        wait(lambda: len(talkers.strips) >= 2 and not window.live.run.status.recording, 30)
        assert np.abs(heard()).max() < 1e-4  # nothing may feed back before the user asks to listen

        strip = min(talkers.strips.values(), key=lambda strip: abs(strip.source.azimuth - 30))
        qtbot.mouseClick(strip, Qt.LeftButton)
        wait(lambda: window.live.run.status.controls.solo == (strip.source.slot,), 20)
        alone = listen(2.5)
        wanted, other = (likeness(alone, reference) for reference in room.references.T)
        assert wanted > other + 7  # in the mix they are level

        qtbot.keyClick(window, Qt.Key_R)
        wait(lambda: window.live.run.status.controls.raw, 20)
        assert likeness(listen(1.5), room.mix[:, 0]) > 15

    # One click makes the other talker the focus, and one more offers them to other programs.
    second = min(talkers.strips.values(), key=lambda strip: abs(strip.source.azimuth - 130))
    qtbot.mouseClick(second.focus, Qt.LeftButton)
    qtbot.mouseClick(talkers.findChild(QToolButton, "focus-microphone"), Qt.LeftButton)
    wait(lambda: talkers.carried.text() == f"carries Talker {second.source.id}", 20)
    assert window.live.run.session.pid == pid and second.focus.isChecked() and not strip.focus.isChecked()
    with card.capture("rtbss_focus") as heard:
        called = listen(2.5)
    other, wanted = (likeness(called, reference) for reference in room.references.T)
    assert wanted > other + 7
    window.commands.scan.trigger()
    assert window.live.choices.input.findData("card:rtbss_focus") < 0
    qtbot.keyClick(window, Qt.Key_V)
    wait(lambda: "rtbss_focus" not in card.pactl("list", "short", "sources"), 20)

    strip.gain.setValue(-12)
    qtbot.mouseClick(strip.mute, Qt.LeftButton)
    qtbot.keyClick(window, Qt.Key_0)
    qtbot.keyClick(window, Qt.Key_F)
    wait(lambda: commands.freeze.isChecked() and window.live.run.status.controls.frozen, 20)
    controls = window.live.run.status.controls
    assert (controls.raw, controls.solo, controls.mute) == (False, (), (strip.source.slot,))
    assert controls.gains[strip.source.slot - 1] == -12
    commands.reset.trigger()
    wait(lambda: not talkers.strips and not window.live.run.status.controls.mute, 20)

    with open_recording(window.live.run.last_written) as recording:
        recorded = recording.audio.whole()
    assert len(recorded) > 4.5 * RATE
    assert likeness(recorded[RATE:, 0], room.mix[:, 0]) > 40

    player.terminate()
    card.unplug("mic")
    wait(lambda: "Waiting" in window.live.status.state.text(), 20)
    assert "mic.monitor" in window.live.status.source.text()
    card.plug("mic")
    wait(lambda: "Running" in window.live.status.state.text(), 20)
    window.close()
    assert not is_alive(pid)
