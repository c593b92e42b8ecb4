"""The dashboard's speed: live on a virtual card with 8 microphones and 4 talkers, and reviewing a long meeting.

xvfb-run -a -s "-screen 0 1920x1080x24" python -m benchmarks.dashboard review
xvfb-run -a -s "-screen 0 1920x1080x24" python -m benchmarks.dashboard soak
xvfb-run -a -s "-screen 0 1920x1080x24 -dpi 96" python -m benchmarks.dashboard picture docs/dashboard.png
xvfb-run -a -s "-screen 0 1920x1080x24 -dpi 96" python -m benchmarks.dashboard review-picture docs/dashboard-review.png
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import typer
from PIL import Image, ImageOps
from PyQt5.QtCore import QEvent, QEventLoop, QObject, QTimer
from rtbss_gui.app import application
from rtbss_gui.window import Window

from benchmarks.live_card import processor_seconds
from rtbss.live.plan import Plan
from rtbss.meeting.edit import Name
from rtbss.meeting.transcript import Transcript, Word
from rtbss.offline.bundled import voice
from rtbss.offline.simulate import Talker, simulate
from tests.support.card import Card
from tests.support.live import megabytes
from tests.support.scenes import PUCK, scene
from tests.support.window import RATE, write, write_meeting

app = typer.Typer(add_completion=False)
SETTLING_SECONDS = 20  # until the charts are full
SCENE_SECONDS = 20
# The bundled voices, each with an azimuth and turns that end between its sentences.
CONVERSATION = {
    "John": (40, ((0.5, 6.1), (16, 21.7), (33, 38), (47, 51.4))),
    "Linda": (160, ((6.5, 12.2), (26.5, 31.4), (42, 47))),
    "Cori": (280, ((11.4, 15.6), (22, 25.7), (29, 33.3), (38.3, 42.4), (50.5, 54.8))),
}


class Paints(QObject):
    """The times at which a widget was painted."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Paint:
            self.times.append(time.perf_counter())
        return False


def run_for(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def run_until(window: Window, condition: Callable[[], object]) -> None:
    while not condition():
        assert window.live.run.session, [message.notice.text for message in window.banner.messages]
        run_for(0.05)


@contextmanager
def opened(width: int, height: int) -> Iterator[Window]:
    qt = application()
    with tempfile.TemporaryDirectory() as folder:
        window = Window(Path(folder, "dashboard.json"))
        window.preferences.voices = str(Path(folder, "voices.npz"))
        window.setGeometry(0, 0, width, height)
        window.show()
        try:
            yield window
        finally:
            window.close()
            qt.processEvents()


@app.command()
def soak(seconds: float = 600, rate: int = 16000, buffer: float = 400, picture: Path | None = None) -> None:
    room = scene(4, SCENE_SECONDS, 8, rate=rate)
    with Card(8, rate) as card, opened(1920, 1080) as window:
        window.live.follow(Plan("test_mic", settings={"array": room.mics}, monitor="test_spk", buffer_ms=buffer))
        run_until(window, lambda: window.live.run.status.state == "running")
        card.play(room.mix, times=int(seconds + SETTLING_SECONDS) // SCENE_SECONDS + 2)
        run_for(SETTLING_SECONDS)
        paints = Paints()
        window.live.workspace.masks.plot.getViewWidget().viewport().installEventFilter(paints)
        pids = {"window": os.getpid(), "engine": window.live.run.session.pid}
        used = {name: processor_seconds(pid) for name, pid in pids.items()}
        began, before, memory, strips = time.perf_counter(), window.live.run.status, [], []
        for _ in range(10):
            run_for(seconds / 10)
            memory.append([megabytes(pid) for pid in pids.values()])
            strips.append(len(window.live.workspace.talkers.strips))
        elapsed, after, gaps = time.perf_counter() - began, window.live.run.status, 1000 * np.diff(paints.times)
        print(f"{len(paints.times) / elapsed:.1f} frames a second; 99% within {np.quantile(gaps, 0.99):.0f} ms")
        for (name, pid), sizes in zip(pids.items(), np.transpose(memory), strict=True):
            share = (processor_seconds(pid) - used[name]) / elapsed
            print(f"{name}: {share:.1%} of a core; MB at each tenth: {' '.join(f'{size:.1f}' for size in sizes)}")
        print(
            f"{after.dropouts - before.dropouts} dropouts, {after.lost_frames - before.lost_frames} input frames lost"
        )
        print(f"talkers shown at each tenth: {strips}; the machine's load average: {os.getloadavg()[1]:.1f}")
        if picture:
            window.grab().save(str(picture))


def long_meeting(folder: Path, minutes: int, talkers: int) -> Path:
    """Turns of 2 to 8 s that overlap a little, with noise for speech and 150 words a minute."""
    rng, turns, words, start = np.random.default_rng(0), {id: [] for id in range(1, talkers + 1)}, [], 0.0
    for id in cycle(turns):
        if (stop := start + rng.uniform(2, 8)) > 60 * minutes:
            break
        turns[id].append((start, stop))
        words += [Word(at, at + 0.3, id, " word", 1) for at in np.arange(start, stop, 0.4).tolist()]
        start = stop - 0.3
    noise = 0.02 * rng.standard_normal((60 * RATE, talkers), np.float32)
    clocks = (60 * minute + np.arange(60 * RATE) / RATE for minute in range(minutes))
    speaking = (np.transpose([np.searchsorted(np.ravel(own), at) % 2 == 1 for own in turns.values()]) for at in clocks)
    return write_meeting(folder, (noise * on for on in speaking), turns, Transcript(tuple(words)))


@app.command()
def review(minutes: int = 60, talkers: int = 6, folder: Path | None = None) -> None:
    """Open a long meeting, made up unless a folder is given, and scroll through it at three zooms."""
    with tempfile.TemporaryDirectory() as place, Card(2, RATE), opened(1920, 1080) as window:
        folder = folder or long_meeting(Path(place, "meeting"), minutes, talkers)
        run_for(0.5)
        began, used, view = time.perf_counter(), time.process_time(), window.review
        window.open(folder)
        for reached in ("open, with turns and transcript", "every waveform read"):
            window.grab()
            print(f"{reached}: {time.perf_counter() - began:.2f} s, {time.process_time() - used:.2f} s of processor")
            while view.waveforms.unread:
                run_for(0.05)
        for seconds in (view.span.duration / 2, 120, 10):
            view.span.zoom(view.span.seconds / seconds)
            costs = []
            for step in range(100):
                used = time.thread_time()
                view.span.scroll_to(step * seconds / 100)
                view.repaint()
                costs.append(1000 * (time.thread_time() - used))
            print(f"{seconds:.0f} s in view: {np.median(costs):.1f} ms of processor a frame, at most {max(costs):.1f}")


def save_picture(window: Window, path: Path) -> None:
    window.banner.clear()
    window.grab().save(str(path))
    ImageOps.posterize(Image.open(path).convert("RGB"), 6).save(path, optimize=True)  # a third smaller


@app.command()
def picture(path: Path, at: float = 21) -> None:
    """The live view: the bundled demo, `at` seconds in, with the first talker picked."""
    with Card(2, RATE, quantum=256), opened(1366, 768) as window:
        live = window.live
        window.commands.demo.trigger()
        run_until(window, lambda: live.run.status.position > at - 1)
        live.workspace.pick(1)
        run_until(window, lambda: live.run.status.position > at)
        save_picture(window, path)


@app.command()
def review_picture(path: Path, at: float = 29.5, model: str = "base") -> None:
    """The review: a simulated conversation of the bundled voices, separated, named and transcribed in the window."""
    cast = [Talker(voice(n, RATE), azimuth, turns=turns) for n, (azimuth, turns) in enumerate(CONVERSATION.values())]
    with tempfile.TemporaryDirectory() as place, Card(2, RATE), opened(1366, 768) as window:
        view, saved, file = window.review, window.preferences, Path(place, "conversation.wav")
        saved.recordings, saved.model, saved.language = place, model, "en"
        window.live.choices.choose_file(write(file, simulate(cast, PUCK, seconds=55).mix))
        window.live.choices.choose_array("respeaker-usb")
        for command in (window.commands.review, window.commands.transcribe):
            run_for(0.2)
            command.trigger()
            while view.jobs.queue:
                run_for(0.2)
        for name, (azimuth, _) in CONVERSATION.items():
            view.edit(Name(min(view.meeting.sources.values(), key=lambda one: abs(one.azimuth - azimuth)).id, name))
        view.play(at - 8)
        while view.jobs.queue or view.span.playhead < at:
            run_for(0.05)
        save_picture(window, path)


if __name__ == "__main__":
    app()
