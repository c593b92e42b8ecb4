"""The live panels, fed with snapshots in which people merge, lose their slots and return."""

from itertools import count

import numpy as np
import pytest
from rtbss_gui import theme

from rtbss.live.status import Status, Update
from rtbss.results import Detail, Snapshot, SourceState
from tests.support.window import pick, type_name

SLOTS, BANDS, FRAMES = 3, 8, 4


@pytest.fixture
def show(window):
    """Show a quarter of a second in which the first of these sources, each (id, slot), sounds alone."""
    live, times = window.live, count(0.25, 0.25)
    window.timer.stop()
    live.pages.setCurrentWidget(live.workspace.parentWidget())

    def show(*holders, merges=(), sounds=()):
        masks = np.zeros((FRAMES, SLOTS + 1, BANDS))
        masks[:, holders[0][1] - 1] = 1
        detail = Detail(
            np.linspace(0, 8000, BANDS), 1 / 16, np.zeros((FRAMES, BANDS)), masks, np.ones((SLOTS, 2, BANDS))
        )
        sources = tuple(
            SourceState(id, slot, float(id == holders[0][0]), 40.0 * id, kind="sound" if id in sounds else "speech")
            for id, slot in holders
        )
        snapshot = live.run.take(Snapshot(next(times), sources, (1, 2), detail=detail, merges=merges))
        live.workspace.show_update(Update(Status(), (snapshot,)))
        live.workspace.show_names()

    return show


def lane_names(space):
    return [text for _, text in space.activity.plot.getAxis("left")._tickLevels[0]]


def spectrogram(space):
    """The slot whose colour each of the last three snapshots has; 0 for the background's."""
    slots = {theme.slot_colour(slot).getRgb()[:3]: slot for slot in range(1, SLOTS + 1)}
    return [slots.get(tuple(colour), 0) for colour in space.masks.picture.image[-3 * FRAMES :: FRAMES, -1].tolist()]


def test_a_new_name_is_on_every_label_though_no_snapshot_follows(window, show):
    space = window.live.workspace
    show((1, 1), (2, 2))
    pick(space.talkers.strips[1].menu, "Rename")
    type_name(space.talkers.strips[1].name, "Ann")
    assert space.talkers.strips[1].name.label.text() == space.masks.alone[0].caption.toPlainText() == "Ann"
    assert lane_names(space) == ["Ann", "Talker 2"]
    assert (space.masks.shown.itemText(1), space.mixing.shown.itemText(0)) == ("Mask of Ann", "Ann, every microphone")


def test_a_merge_leaves_one_person_with_both_pasts_the_name_and_the_solo(window, show):
    space, run = window.live.workspace, window.live.run
    show((1, 1), (2, 2), (3, 3))
    show((3, 3), (1, 1), (2, 2))
    run.rename(3, "Ann")
    run.monitor.pick(3)
    run.monitor.set_gain(3, -6)
    show((2, 2), (1, 1), merges=((3, 1),))
    assert [strip.name.text for strip in space.talkers.strips.values()] == lane_names(space) == ["Ann", "Talker 2"]
    assert (run.monitor.solo, run.monitor.gains) == ({1}, {1: -6})
    assert space.activity.past.columns[-15:, 0].tolist() == 10 * [255] + 5 * [0]
    assert spectrogram(space) == [1, 1, 2]
    assert (space.activity.count.text(), space.talkers.away.text()) == ("1 talking now, 2 found", "")


def test_who_loses_a_slot_returns_on_another_with_name_and_mute(window, show):
    space, run = window.live.workspace, window.live.run
    show((1, 1), (2, 2))
    run.rename(1, "Ann")
    run.monitor.set_mute(1, True)
    show((3, 1), (2, 2), sounds=(3,))
    assert (space.talkers.strips[1].name.text, run.monitor.muted) == ("Sound 3", set())
    assert space.talkers.away.text().endswith(": Ann") and lane_names(space) == ["Ann", "Talker 2", "Sound 3"]
    assert space.activity.count.text() == "0 talking now, 2 found; 1 other sound"
    show((1, 2), (3, 1), sounds=(3,))
    assert (space.talkers.strips[2].name.text, run.monitor.muted) == ("Ann", {2})
    assert spectrogram(space) == [0, 1, 2]  # her first words are not painted as the sound's
