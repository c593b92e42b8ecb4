"""The window on files."""

import json
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
from PyQt5.QtCore import QPoint, Qt
from PyQt5.QtWidgets import QLabel
from rtbss_gui import theme

from rtbss import Separator
from rtbss.live.plan import Plan
from rtbss.recognition.model_file import load_model
from tests.support.card import until
from tests.support.command import read_sources
from tests.support.live import engine_pid, is_alive, running
from tests.support.measures import gains
from tests.support.scenes import scene
from tests.support.window import drop, is_drawn, pick, said, type_name, write

pytestmark = pytest.mark.realtime
ARRAY = "respeaker-usb"
MARKUP = "<b>Zoë</b> & ../co"


def play_through(window, wait, path, start=0):
    """As `rtbss replay --fast --gui` does."""
    window.live.follow(Plan(file=path, fast=True, start=start, settings={"array": ARRAY}))
    wait(lambda: window.live.run.status.state == "finished")
    wait(lambda: is_drawn(window.live.workspace))


def name(strip, entry, text):
    pick(strip.menu, entry)
    type_name(strip.name, text)


def test_the_plotted_values_are_the_engines(window, wait, qtbot, tmp_path):
    mix = scene().mix
    pieces = Separator(16000, 4, array=ARRAY, detail=True).feed(mix)
    snapshots = [snapshot for piece in pieces for snapshot in piece.snapshots]
    last, space = snapshots[-1], window.live.workspace
    play_through(window, wait, write(tmp_path / "mix.wav", mix))
    assert len(last.sources) >= 2
    assert space.mixing.snapshot == last
    assert space.activity.count.text().endswith(f"{len(last.sources)} found")
    assert list(space.activity.relevance.opts["width"]) == [source.relevance for source in last.sources]

    for alone, source in zip(space.masks.alone, sorted(last.sources, key=lambda source: source.slot), strict=True):
        masks = np.concatenate([snapshot.detail.masks[:, source.slot - 1] for snapshot in snapshots])
        assert np.abs(alone.picture.image[-len(masks) :] / 255 - masks).max() < 0.003
        assert space.activity.past.columns[-1, source.slot - 1] == round(255 * source.activity)
        offset = space.directions.marks()[source.slot] - space.directions.place(0, 0)
        assert np.angle(complex(offset.x(), -offset.y()), deg=True) % 360 == pytest.approx(source.azimuth % 360)

        qtbot.mouseClick(space.directions, Qt.LeftButton, pos=space.directions.marks()[source.slot].toPoint())
        past = [s.mixing for snapshot in snapshots for s in snapshot.sources if s.id == source.id and s.mixing]
        for line in range(3):
            assert space.mixing.gain.curves[line].yData == pytest.approx([m.gains[line + 1] for m in past])
            assert space.mixing.delay.curves[line].yData == pytest.approx([1e6 * m.delays[line + 1] for m in past])
            edge = space.mixing.gain.bands[line].polygon()[len(past) - 1].y()
            assert edge == pytest.approx(past[-1].gains[line + 1] + 2 * past[-1].gain_deviations[line + 1])
            magnitude, phase = space.mixing.magnitude.curves[line].yData, space.mixing.phase.curves[line].yData
            response = last.detail.responses[source.slot - 1, line + 1]
            assert 10 ** (magnitude / 20) * np.exp(1j * np.radians(phase)) == pytest.approx(response, rel=1e-3)

        # Where this talker dominates, the spectrogram has their colour, at some brightness.
        dominant = np.concatenate([snapshot.detail.masks.argmax(1) for snapshot in snapshots]) == source.slot - 1
        points = space.masks.picture.image[-len(dominant) :][dominant].astype(float)
        bright, colour = points[points.max(1) > 60], np.array(theme.slot_colour(source.slot).getRgb()[:3])
        assert len(bright) > 100
        assert np.abs(bright / bright.max(1, keepdims=True) - colour / colour.max()).max() < 0.03


def test_a_typed_name_is_exported_on_its_person_whatever_the_ids(window, wait, tmp_path):
    room = scene(seconds=20, turns=(((0, 8), (15, 20)), ((7, 16),)))
    play_through(window, wait, write(tmp_path / "<i>mix.wav", room.mix), start=9)  # so the second talker is found first
    strip = min(window.live.workspace.talkers.strips.values(), key=lambda strip: abs(strip.source.azimuth - 130))
    name(strip, "Rename", MARKUP)
    assert strip.name.label.text().startswith("<b>Zo")
    showing = [label for label in window.findChildren(QLabel) if "<" in label.text()]
    assert len(showing) >= 2 and all(label.textFormat() == Qt.PlainText for label in showing)

    window.export_to(tmp_path / "out")
    wait(lambda: not window.review.jobs.queue)
    (folder,) = (tmp_path / "out").iterdir()
    assert str(folder) in said(window, "info")
    assert gains(room.mix, room.references, read_sources(window.review.meeting.folder)).min() > 12
    named = [source.azimuth for source in window.review.meeting.sources.values() if source.name == MARKUP]
    assert named == pytest.approx([130], abs=10) and len(list(folder.glob("*Zoë*"))) == 1


def test_names_given_before_and_after_a_recording_begun_in_mid_session_are_kept(window, wait, tmp_path):
    room, live = scene(seconds=20, turns=(((0, 4), (13, 20)), ((4, 13),))), window.live
    live.follow(Plan(file=write(tmp_path / "mix.wav", room.mix), fast=True, settings={"array": ARRAY}))
    wait(lambda: live.run.status.state == "finished" and is_drawn(live.workspace))
    first, second = sorted(live.workspace.talkers.strips.values(), key=lambda strip: strip.source.azimuth)
    name(first, "Rename", "Ann")
    window.commands.record.trigger()
    live.run.session.seek(5)  # in the recording the second talker speaks first
    live.run.session.pause(False)
    wait(lambda: live.run.status.state == "finished" and live.run.status.recorded > 14)
    window.commands.record.trigger()
    wait(lambda: "The recording is in" in said(window, "info"))
    name(second, "Rename", "Bo")
    window.banner.messages[-1].accept.click()
    wait(lambda: not window.review.jobs.queue)
    named = {source.name: source.azimuth for source in window.review.meeting.sources.values()}
    assert named == pytest.approx({"Ann": 30, "Bo": 130}, abs=10)


def test_voices_are_enrolled_and_recognised(window, wait, tmp_path):
    room = scene(seconds=20)
    play_through(window, wait, write(tmp_path / "mix.wav", room.mix))
    strips = window.live.workspace.talkers.strips
    azimuths = {name: strips[slot].source.azimuth for slot, name in ((1, "Ada"), (2, "Bo"))}
    for slot, person in enumerate(azimuths, 1):
        name(strips[slot], "Enrol", person)
        wait(lambda person=person: f"{person} is enrolled" in said(window, "info") or said(window, "error"))
    assert not said(window, "error")
    assert set(load_model(tmp_path / "data" / "voices.npz").labels) == {"Ada", "Bo"}

    window.live.run.stop()
    wait(lambda: window.live.run.session is None)
    play_through(window, wait, write(tmp_path / "second.wav", room.mix[48000:]))
    named = {strip.name.text: strip.source.azimuth for strip in strips.values() if strip.source.name}
    assert named == pytest.approx(azimuths, abs=10)


def test_errors_show_in_the_window_which_then_plays_seeks_and_loops(window, wait, qtbot, tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    drop(window, tmp_path / "notes.wav")
    wait(lambda: said(window, "error"))
    assert "notes.wav" in said(window, "error") and window.live.pages.currentWidget() is window.live.welcome

    window.preferences.output = "no such card"
    drop(window, write(tmp_path / "long.wav", np.tile(scene().mix, (10, 1))))
    wait(lambda: window.live.run.status.position > 0)
    assert not said(window, "error") and "no such card" in said(window, "warning")
    qtbot.keyClick(window, Qt.Key_Space)
    wait(lambda: window.live.run.status.state == "paused")
    slider = window.live.transport.position
    qtbot.mouseClick(slider, Qt.LeftButton, pos=QPoint(slider.width() // 2, slider.height() // 2))
    wait(lambda: abs(window.live.run.status.position - 40) < 1, 20)
    assert window.live.transport.time.text() in ("0:39 / 1:20", "0:40 / 1:20")
    qtbot.keyClick(window, Qt.Key_L)
    qtbot.mouseClick(slider, Qt.LeftButton, pos=QPoint(slider.width() - 8, slider.height() // 2))
    qtbot.keyClick(window, Qt.Key_Space)
    wait(lambda: window.live.run.status.state == "running" and window.live.run.status.position < 30, 20)

    pid = window.live.run.session.pid
    window.close()
    assert not is_alive(pid)


def test_clipping_and_a_dead_channel_are_shown(window, wait, tmp_path):
    mix = scene().mix / np.abs(scene().mix).max() * [1, 1, 0, 1] * 0.9
    mix[:, 1] = np.clip(8 * mix[:, 1], -1, 1)
    window.live.follow(Plan(file=write(tmp_path / "faulty.wav", mix), fast=True, loop=True))
    inputs = window.live.workspace.inputs
    wait(lambda: [channel.reading.text() for channel in inputs.channels][1:3] == ["CLIPPING", "left out"], 120)
    wait(lambda: "Channel 3 is left out: it is dead" in inputs.reasons.text(), 20)
    assert inputs.channels[0].reading.text().endswith("dB")


def test_choices_and_layout_are_remembered(open_window, wait, qtbot, tmp_path):
    first, path = open_window(), write(tmp_path / "mix.wav", scene().mix)
    drop(first, path)
    for box, text in ((first.live.choices.array, "respeaker-hat4"), (first.live.choices.delay, "64 ms")):
        box.setCurrentText(text)
        box.activated.emit(box.currentIndex())
    wait(lambda: first.live.run.status.format and first.live.run.status.format.array == "respeaker-hat4")
    assert 512 < first.live.run.status.format.latency <= 1024
    first.live.workspace.docks[first.live.workspace.mixing].close()
    plan = first.live.choices.plan()
    first.close()

    second = open_window()
    assert second.live.choices.plan() == plan
    qtbot.mouseClick(second.live.welcome.buttons[0], Qt.LeftButton)
    wait(second.live.workspace.masks.isVisible)
    assert not second.live.workspace.mixing.isVisible()
    second.live.choices.choose_file(tmp_path / "other.wav")  # an array belongs to its input
    assert second.live.choices.plan() == replace(plan, file=tmp_path / "other.wav", settings={"latency_ms": 64})


def test_the_command_runs_its_plan_and_leaves_no_process(card, tmp_path):
    path, folder = write(tmp_path / "mix.wav", scene(seconds=8).mix[:32000]), tmp_path / "out"
    home = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    with running("replay", path, "--loop", "-o", folder, "--gui", env=home) as process:
        until(lambda: list(folder.rglob("*residual*")) or process.poll() is not None, 240)
        engine = engine_pid(process)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
        assert not is_alive(engine) and "Traceback" not in process.said()
    assert json.loads((tmp_path / "rtbss" / "dashboard.json").read_text())["input"] == f"file:{path}"
