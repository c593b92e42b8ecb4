"""The parts that need no engine."""

import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rtbss_gui.live.charts import Scroll
from rtbss_gui.preferences import Preferences

from tests.support.command import rtbss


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
