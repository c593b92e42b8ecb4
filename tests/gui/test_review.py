"""The review, on a folder whose every sample is known, and on one that the window separates."""

import json
import shutil

import numpy as np
import pytest
import soundfile as sf
from hypothesis import given
from hypothesis import strategies as st
from PyQt5.QtCore import QEvent, QPoint, QPointF, Qt
from PyQt5.QtGui import QMouseEvent, QTextCursor, QWheelEvent
from PyQt5.QtWidgets import QApplication, QFileDialog
from rtbss_gui import theme
from rtbss_gui.review import worker
from rtbss_gui.review.lane import covered

from rtbss.meeting.edit import LONGEST_NAME
from rtbss.meeting.folder import RESIDUAL, read_meeting
from rtbss.meeting.transcript import Transcript, Word
from tests.support.command import read_sources
from tests.support.live import is_alive
from tests.support.measures import gains
from tests.support.meeting import add_transcript, make_folder
from tests.support.scenes import scene
from tests.support.window import RATE, choose, drop, likeness, pick, said, type_name, write, write_meeting

pytestmark = pytest.mark.realtime
SECONDS = 20
TURNS = {1: [(0, 12)], 2: [(2, 14)], 3: [(15, 18)]}
WORDS = (Word(0.5, 2.5, 1, " Good morning.", 1), Word(2, 3, 2, " <i>Hello</i>.", 1), Word(15.5, 16, 3, " Goodbye.", 1))
MARKUP = "<b>Zoë</b> & co"


@pytest.fixture
def tracks():
    audio = 0.02 * np.random.default_rng(0).standard_normal((SECONDS * RATE, 3)).astype(np.float32)
    time = np.arange(len(audio)) / RATE
    return audio * np.transpose([(start <= time) & (time < stop) for ((start, stop),) in TURNS.values()])


@pytest.fixture
def folder(tmp_path, tracks):
    return write_meeting(tmp_path / "meeting", [tracks], TURNS, Transcript(WORDS))


@pytest.fixture
def review(window, folder, wait):
    drop(window, folder / "source2.wav")
    wait(lambda: not window.review.waveforms.unread and window.review.page.lanes.by_id[1].wave.width() > 500, 20)
    return window.review


@pytest.fixture
def finish(window, wait):
    def finish():
        wait(lambda: not window.review.jobs.queue and window.review.page.lanes.can_change_audio)
        assert not said(window, "error")

    return finish


def at(wave, seconds):
    return QPoint(round(wave.x_at(seconds)), wave.height() // 2)


def read(text):
    return " ".join(text.toPlainText().split())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@given(st.lists(st.integers(0, 400), unique=True), st.integers(-20, 300), st.integers(1, 30))
def test_a_column_is_marked_if_any_turn_touches_it(times, first, step):
    turns, edges = np.reshape(sorted(times)[: len(times) // 2 * 2], (-1, 2)), first + step * np.arange(21)
    expected = [any(start < left + step and left < stop for start, stop in turns) for left in edges[:-1]]
    assert covered(turns, edges).tolist() == expected


def test_the_lanes_show_the_files_at_any_zoom(window, review, tracks, qtbot):
    lanes, span = review.page.lanes, review.span
    assert [lane.head.name.text for lane in lanes.by_id.values()][:3] == ["Talker 1", "Talker 2", "Talker 3"]
    assert (span.start, span.seconds, lanes.count.text()) == (0, SECONDS, "3 talkers")
    for step in (0.01, 0.5):
        peaks = np.abs(tracks[:, 1]).reshape(-1, round(step * RATE)).max(1)
        assert review.waveforms.by_id[2].between(step * np.arange(len(peaks) + 1) + 1e-6) == pytest.approx(peaks)

    def lit(wave, y):
        picture = wave.grab().toImage()
        row = np.flatnonzero([picture.pixelColor(x, y) == theme.slot_colour(3) for x in range(picture.width())])
        return wave.time_at(row[0]), wave.time_at(row[-1])

    wave = lanes.by_id[3].wave
    assert lit(wave, wave.height() - 1) == lit(wave, wave.height() // 3) == pytest.approx((15, 18), abs=0.06)
    place = QPointF(at(wave, 15))
    turn = QWheelEvent(place, place, QPoint(), QPoint(0, 480), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False)
    QApplication.sendEvent(wave, turn)
    assert span.seconds == pytest.approx(SECONDS / 1.4**4) and wave.time_at(place.x()) == pytest.approx(15, abs=0.03)
    assert lit(wave, wave.height() - 1) == pytest.approx((15, span.start + span.seconds), abs=0.02)
    qtbot.mouseClick(lanes.overview, Qt.LeftButton, pos=at(lanes.overview, 5))
    assert span.time_at(0.5) == pytest.approx(5, abs=0.05)
    qtbot.waitUntil(window.commands.zoom_all.isEnabled)
    qtbot.keyClick(window, Qt.Key_Home)
    assert (span.start, span.seconds) == (0, SECONDS)


def test_a_click_plays_from_there_and_solo_leaves_one_talker(window, review, tracks, card, wait, qtbot):
    lanes, text = review.page.lanes, review.page.transcript
    qtbot.mouseClick(lanes.by_id[1].wave, Qt.LeftButton, pos=at(lanes.by_id[1].wave, 4))
    assert "Output is None" in said(window, "error")
    choose(review.page.output, "spk")
    with card.capture() as heard:

        def listen():
            start = len(heard()) + 3 * RATE // 2
            wait(lambda: len(heard()) > start + RATE * 3 // 2, 30)
            return heard()[start:, 0]

        qtbot.mouseClick(lanes.by_id[1].wave, Qt.LeftButton, pos=at(lanes.by_id[1].wave, 4))
        both = listen()
        assert likeness(both, tracks.sum(1)[4 * RATE : 10 * RATE]) > 40
        assert 0.3 < np.abs(both).max() <= 1  # raised from 0.1
        assert 5.5 < review.span.playhead < 10
        qtbot.mouseClick(lanes.by_id[2].head.solo, Qt.LeftButton)
        cursor = text.cursorRect(QTextCursor(text.document().findBlockByNumber(1)))
        qtbot.mouseClick(text.viewport(), Qt.LeftButton, pos=cursor.center())
        wait(lambda: text.marked == [0, 1], 5)
        assert likeness(listen(), tracks[2 * RATE : 8 * RATE, 1]) > 40
    qtbot.mouseClick(lanes.ruler, Qt.LeftButton, pos=at(lanes.ruler, SECONDS - 0.3))
    wait(lambda: review.player is None, 10)
    assert review.span.playhead == SECONDS


def test_edits_reach_the_files_every_label_and_the_export_and_are_undone(
    window, review, folder, tracks, finish, qtbot, tmp_path, monkeypatch
):
    lanes, text, before = review.page.lanes, review.page.transcript, contents(folder)
    qtbot.mouseDClick(lanes.by_id[1].head, Qt.LeftButton)
    type_name(lanes.by_id[1].head.name, MARKUP)
    assert read(text).startswith(f"0:00 {MARKUP} Good morning. 0:02 Talker 2 <i>Hello</i>.")
    finish()
    assert read_meeting(folder).sources[1].name == lanes.by_id[1].head.name.text == MARKUP

    pick(lanes.menu(3), "Merge into", "<b>Zoë</b> && co")
    finish()
    assert set(lanes.by_id) == {1, 2, RESIDUAL} and read(text).endswith(f"{MARKUP} Goodbye.")
    assert lanes.by_id[1].wave.turns.tolist() == [[0, 12], [15, 18]]
    qtbot.waitUntil(lambda: not review.waveforms.unread)
    assert review.waveforms.by_id[1].between(np.array([16.0, 17.0]))[0] > 0.05

    wave = lanes.by_id[2].wave
    qtbot.mousePress(wave, Qt.LeftButton, pos=at(wave, 12.5))
    QApplication.sendEvent(wave, QMouseEvent(QEvent.MouseMove, at(wave, 14), Qt.NoButton, Qt.LeftButton, Qt.NoModifier))
    qtbot.mouseRelease(wave, Qt.LeftButton, pos=at(wave, 14))
    pick(lanes.menu(2), "Move 0:12", "<b>")
    finish()
    moved = slice(round(12.6 * RATE), round(13.9 * RATE))
    assert np.array_equal(read_sources(folder)[moved, 0], tracks[moved, 1])

    qtbot.mouseClick(wave, Qt.RightButton, pos=at(wave, 5))
    assert review.span.selection[:2] == (2, 2)  # the turn under the pointer
    menu = QApplication.activePopupWidget()
    pick(menu, "Drop")
    menu.close()
    window.activateWindow()  # with no window manager, the keys do not come back by themselves
    finish()
    assert set(lanes.by_id) == {1, RESIDUAL} and "Hello" not in read(text)

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    choose(review.page.format, "wav")
    qtbot.keyClick(window, Qt.Key_E, Qt.ControlModifier)
    finish()
    (out,) = (tmp_path / "out").iterdir()
    (track,) = out.glob("*Zoë*.wav")
    assert len(list(out.glob("*.wav"))) == 2 and str(out) in said(window, "info")  # with the mixdown
    assert likeness(sf.read(track)[0][15 * RATE : 18 * RATE], tracks[:, 2]) > 30

    for _ in range(4):
        qtbot.waitUntil(window.commands.undo.isEnabled)
        qtbot.keyClick(window, Qt.Key_Z, Qt.ControlModifier)
        finish()
    assert contents(folder) == before and lanes.by_id[1].head.name.text == "Talker 1"
    assert not window.commands.undo.isEnabled() and len(lanes.by_id) == 4


def test_closing_the_window_finishes_the_edits(window, review, folder):
    for id, name in ((1, "Ann"), (2, "Bo")):
        review.page.lanes.by_id[id].head.rename()
        type_name(review.page.lanes.by_id[id].head.name, name)
    window.close()
    assert [source.name for source in read_meeting(folder).sources.values()] == ["Ann", "Bo", None]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("run.json", "{", "run.json is not valid JSON"),
        ("run.json", None, "neither an output folder"),
        ("source2.wav", None, "source2.wav: No such file"),
        ("source3.wav", "", "source3.wav: the file is empty"),
    ],
)
def test_a_damaged_folder_is_named_and_the_open_one_stays(window, review, folder, tmp_path, name, content, cause):
    bad = shutil.copytree(folder, tmp_path / "bad")
    (bad / name).unlink()
    if content is not None:
        (bad / name).write_text(content)
    drop(window, bad)
    assert cause in said(window, "error")
    assert review.meeting.folder == folder and review.waveforms.by_id.keys() == review.page.lanes.by_id.keys()


def test_a_file_is_separated_by_auto_or_cancelled_without_a_trace(window, wait, qtbot, finish, tmp_path, monkeypatch):
    room, review = scene(), window.review
    path = write(tmp_path / "long.wav", np.tile(room.mix, (20, 1)))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    qtbot.mouseClick(window.live.welcome.buttons[1], Qt.LeftButton)
    wait(lambda: review.page.separating.progress.value() > 0)
    pid = review.jobs.process.processId()
    qtbot.mouseClick(review.page.separating.cancel, Qt.LeftButton)
    wait(lambda: window.tabs.count() == 1, 60)
    assert "cancelled" in said(window, "info") and not is_alive(pid) and not (tmp_path / "recordings").exists()

    path = write(tmp_path / "short.wav", room.mix)
    qtbot.mouseClick(window.live.welcome.buttons[1], Qt.LeftButton)
    finish()
    assert json.loads((review.meeting.folder / "run.json").read_text())["method"] == "auto"
    assert gains(room.mix, room.references, read_sources(review.meeting.folder)).min() > 10
    assert len(review.page.lanes.by_id) == 3 and window.windowTitle() == "short.wav - rtbss"


def test_a_long_name_can_be_typed_whole(window, review, folder):
    name = "A" * LONGEST_NAME
    review.page.lanes.by_id[1].head.rename()
    type_name(review.page.lanes.by_id[1].head.name, name)
    window.close()
    assert read_meeting(folder).sources[1].name == name


def test_transcribing_again_says_where_the_corrections_are(tmp_path, monkeypatch):
    folder = add_transcript(make_folder(tmp_path / "meeting", rate=8000))
    (folder / "transcript.txt").write_text("my own words")
    monkeypatch.setattr("rtbss.meeting.whisper.Whisper", lambda *_: None)
    monkeypatch.setattr("rtbss.meeting.transcribe.hear", lambda meeting, *_: meeting.transcript)
    (note,) = worker.transcribe(folder, lambda done: None, "tiny", None)
    assert note.endswith("transcript-yours-1.txt")
