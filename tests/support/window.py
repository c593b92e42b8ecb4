"""What a user does to the dashboard, and reads in it."""

import numpy as np
import soundfile as sf
from PyQt5.QtCore import QMimeData, QPoint, Qt, QUrl
from PyQt5.QtGui import QDropEvent
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QMenu
from scipy.signal import correlate

from rtbss.io.folder import OutputFolder
from rtbss.results import Piece, Snapshot, SourceState
from tests.support.measures import si_sdr

RATE = 16000


def is_drawn(workspace):
    """Whether every visible panel shows the latest snapshot."""
    return not any(panel.isVisible() for panel in workspace._stale)


def write(path, audio):
    sf.write(path, audio, RATE, subtype="FLOAT")
    return path


def write_meeting(folder, blocks, turns, transcript=None):
    """An output folder of `blocks`, each (samples, sources). `turns` has each id's (start, stop), in seconds."""
    ids, start = tuple(turns), 0
    with OutputFolder(folder, RATE, {"method": "auto"}) as out:
        for block in blocks:
            times = np.arange(start + RATE // 4, start + len(block) + 1, RATE // 4) / RATE
            active = [np.searchsorted(np.ravel(turns[id]), times) % 2 for id in ids]
            snapshots = tuple(
                Snapshot(time, tuple(SourceState(id, id, on, 50.0 * id) for id, on in zip(ids, now, strict=True)))
                for time, *now in zip(times, *active, strict=True)
            )
            out.write(Piece(start, ids, block, block.sum(1), snapshots=snapshots))
            start += len(block)
        for name, text in (transcript.files("source{}".format) if transcript else {}).items():
            out.extra(name).write_bytes(text.encode())
    return folder


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    window.dropEvent(QDropEvent(QPoint(), Qt.CopyAction, data, Qt.LeftButton, Qt.NoModifier))


def choose(box, data):
    box.setCurrentIndex(box.findData(data))
    box.activated.emit(box.currentIndex())


def said(window, level):
    return " ".join(message.text.text() for message in window.banner.messages if message.notice.level == level)


def pick(menu: QMenu, *entries):
    """Go through a menu and its submenus, by the beginnings of their texts."""
    for entry in entries:
        action = next(action for action in menu.actions() if action.text().startswith(entry))
        assert action.isEnabled()
        menu = action.menu()
    action.trigger()


def type_name(name_widget, text):
    name_widget.editor.setText(text)
    QTest.keyClick(name_widget.editor, Qt.Key_Return)


def likeness(heard, signal):
    """The median SI-SDR of short stretches, each aligned alone: on a loaded machine the output may skip."""
    looped = np.concatenate([signal, signal[:RATE]])
    energy = np.convolve(looped**2, np.ones(RATE // 2), "valid")
    scores = []
    for stretch in heard[: len(heard) // (RATE // 2) * (RATE // 2)].reshape(-1, RATE // 2):
        start = int(np.argmax(correlate(looped, stretch, "valid") / np.sqrt(energy + 1e-9)))
        scores.append(si_sdr(looped[start : start + len(stretch)], stretch) if stretch.any() else -99)
    return np.median(scores)
