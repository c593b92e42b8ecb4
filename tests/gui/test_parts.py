"""The window's parts that need no engine."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PyQt5.QtCore import QByteArray
from PyQt5.QtWidgets import QFileDialog, QWidget
from rtbss_gui.live.charts import Scroll
from rtbss_gui.live.options import OptionsForm
from rtbss_gui.preferences import Preferences
from rtbss_gui.wording import sentence

from rtbss.live.plan import Plan
from rtbss.live.status import Notice
from rtbss.offline.bundled import DEMO
from rtbss.settings import LATENCY_RANGE_MS, Settings
from tests.support.command import rtbss
from tests.support.window import choose


@given(st.lists(st.integers(0, 90), min_size=1, max_size=40))
def test_a_scroll_puts_each_column_at_its_time_whatever_was_lost(gaps):
    scroll, written, frames = Scroll(0.08, ()), {}, 0
    for value, gap in enumerate(gaps, 1):
        frames += 3 * (gap + 1)
        scroll.add(np.full(3, value), 0.08 * frames)
        written |= dict.fromkeys(range(frames - 3, frames), value)
    assert scroll.columns.tolist() == [written.get(frame, 0) for frame in range(frames - len(scroll.columns), frames)]


def test_preferences_of_version_1_open_and_damage_costs_only_that_value(tmp_path):
    path = tmp_path / "dashboard.json"
    path.write_text('{"version": 1, "input": "card:Zoë", "latency_ms": 64, "recent": [3], "loop": "yes"}', "utf-8")
    assert Preferences.load(path) == Preferences(input="card:Zoë", latency_ms=64)
    path.write_text('{"version": 1, "inp')
    assert Preferences.load(path) == Preferences()


def test_preferences_of_a_later_version_are_not_overwritten(tmp_path):
    path = tmp_path / "dashboard.json"
    path.write_text(text := json.dumps({"version": 2, "novelty": 1}))
    Preferences().save(path)
    assert path.read_text() == text


def test_the_command_names_what_is_in_its_way(monkeypatch, tmp_path):
    assert "nothing.wav does not exist" in rtbss("gui", tmp_path / "nothing.wav").complaint
    monkeypatch.setenv("QT_QPA_PLATFORM", "none-such")
    assert "Qt cannot use the screen" in rtbss("gui").complaint


def test_settings_that_version_0_2_0_stored_open_whole(open_window, tmp_path):
    stored = json.loads(Path(__file__).with_name("dashboard-0.2.0.json").read_text())
    (tmp_path / "dashboard.json").write_text(json.dumps(stored))
    window = open_window()
    plan, space = window.live.choices.plan(), window.live.workspace
    assert (plan.device, plan.monitor, plan.buffer_ms) == ("mic.monitor", "spk", 128)
    assert plan.settings.given() == {"array": "respeaker-usb", "microphones": (1, 2, 3, 4), "latency_ms": 64}
    assert space.restoreState(QByteArray.fromBase64(stored["layout"].encode()))
    assert [panel for panel, dock in space.docks.items() if dock.isHidden()] == [space.directions]
    window.close()
    saved = json.loads((tmp_path / "dashboard.json").read_text())
    assert {key: saved[key] for key in stored} == stored | {"geometry": saved["geometry"]}


def test_every_setting_of_the_engine_has_a_control_and_belongs_to_its_input(open_window, tmp_path):
    window = open_window()
    choices = window.live.choices
    choose(choices.array, '"respeaker-usb"')
    choose(choices.delay, float(LATENCY_RANGE_MS[1]))
    window.commands.options.trigger()
    form = window.findChild(OptionsForm)
    assert {*form.fields, "array", "latency_ms"} >= Settings().keywords().keys()
    for name, text in {"focus": "90", "sources": "99", "ignore": "350-10", "playback": "none", "rate": "16000"}.items():
        form.fields[name].setText(text)
    form.fields["sounds"].setChecked(True)
    form.accept()
    assert form.isVisible() and "from 1 to 16" in form.complaint.text() and not choices.options()
    form.fields["sources"].setText("3")
    form.accept()
    window.close()

    choices = open_window().live.choices
    wanted = Settings(
        "respeaker-usb", None, 3, latency_ms=2000, playback=(), ignore=((350, 10),), sounds=True, focus=90
    )
    assert (choices.plan().settings, choices.plan().rate) == (wanted, 16000)
    assert choices.plan(tmp_path / "other.wav").settings == Settings(latency_ms=2000)
    choices.adopt(Plan(settings={"sources": 2}), exactly=False)
    assert choices.plan().settings == replace(wanted, sources=2)
    choices.adopt(Plan(settings={"linear": True}), exactly=True)
    assert choices.plan().settings.given() == {"linear": True}


@pytest.mark.parametrize("stored", ["[", "[1]", '{"sources": 99}', '{"ignore": 3}', '{"rate": "fast"}'])
def test_damaged_options_take_their_defaults(window, stored):
    window.preferences.options["card:"] = stored
    assert window.live.choices.plan().settings == Settings()


def test_banners_move_nothing(window, qtbot):
    def places():
        return [widget.mapTo(window, widget.rect().bottomRight()) for widget in window.live.findChildren(QWidget)]

    before = places()
    for level in ("info", "warning", "error"):
        window.banner.tell(Notice(level, "a long line " * 30))
    qtbot.wait(50)
    assert places() == before
    assert window.banner.isVisible() and window.centralWidget().rect().contains(window.banner.geometry())
    assert all(m.text.height() >= m.text.heightForWidth(m.text.width()) for m in window.banner.messages)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("the geometry is unknown; give --array", "The geometry is unknown; use the Array list"),
        ("it cannot play so quickly; leave out --fast", "It cannot play so quickly"),
        ("hw:1 skips; --buffer 48 helps", "hw:1 skips; a longer Engine > Sound card buffer helps"),
        ("it is a bar; give --array respeaker-linear4", "It is a bar; use the Array list (respeaker-linear4)"),
        ("no model; give --model a folder", "No model; give File > Transcription a folder"),
        ("no model; run `converter --model M --to D`", "No model; run `converter --model M --to D`"),
        ("cannot read my --array.wav; a--rate is a name", "Cannot read my --array.wav; a--rate is a name"),
    ],
)
def test_banners_name_controls_and_not_flags(line, shown):
    assert sentence(line) == shown


def test_open_starts_in_the_users_own_folder_even_after_the_demo(window, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *arguments: asked.append(arguments[2]) or ("", ""))
    (tmp_path / "calls").mkdir()
    for file in (DEMO, tmp_path / "calls" / "monday.wav", DEMO):
        window.live.choices.choose_file(file)
        window.commands.open_file.trigger()
    assert asked == [str(tmp_path), *2 * [str(tmp_path / "calls")]]


def test_the_window_fits_a_1080p_screen_at_150_percent(card, tmp_path):
    script = (
        "import pathlib, sys; from rtbss_gui import app; qt = app.application()\n"
        "window = app.Window(pathlib.Path(sys.argv[1])); window.show(); least = window.minimumSizeHint()\n"
        "print(*(round(size * window.devicePixelRatioF()) for size in (100, least.width(), least.height())))"
    )
    command = [sys.executable, "-c", script, tmp_path / "dashboard.json"]
    output = subprocess.run(command, env=os.environ | {"QT_FONT_DPI": "144"}, capture_output=True, check=True).stdout
    percent, width, height = map(int, output.split())
    assert percent == 150 and width < 1800 and height < 960
