"""Running the live commands as a user does, and finding played audio in what was captured."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.signal import correlate

from rtbss import Separator
from rtbss.io.recording import open_recording
from rtbss.live.session import Session
from tests.support.card import until

COMMAND = (sys.executable, "-m", "rtbss")


@contextmanager
def running(*words, **options):
    """The command as a subprocess. Its `said()` is standard error so far."""
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as file:
        process = subprocess.Popen([*COMMAND, *map(str, words)], stderr=file, **options)
        process.said = log.read_text
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            print(text := log.read_text())
            process.said = lambda: text


def megabytes(pid):
    """A process's resident memory."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def recorded(folder):
    with open_recording(folder) as recording:
        return recording.audio.whole()


def start(plan):
    session = Session(plan)
    until(lambda: session.status.time or session.error, 120)
    assert session.error is None, session.error
    return session


def advance(session, seconds):
    goal = session.status.time + seconds
    until(lambda: session.status.time >= goal)


def engine_pid(process):
    (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return int(child)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


def separated(audio, rate=16000, **settings):
    """What the engine makes of `audio`, aligned with it: (samples, slots)."""
    separator = Separator(rate, audio.shape[1], **settings)
    return separator.process(np.pad(audio, [(0, separator.latency), (0, 0)]))[separator.latency :]


def lag(signal, within):
    """The index in `within` at which `signal` begins."""
    return int(np.argmax(correlate(within, signal, method="fft"))) - len(signal) + 1


def aligned(captured, signal):
    """The stretch of `captured` (samples, channels) whose channels add up to something like `signal`."""
    start = lag(signal, captured.sum(1))
    padded = np.pad(captured, [(len(signal), len(signal)), (0, 0)])
    return padded[len(signal) + start :][: len(signal)]


def events(recording):
    return [json.loads(line) for line in (recording / "events.jsonl").read_text().splitlines()]


def same_results(one, other):
    """Whether two output folders hold the same audio and tracks, byte for byte."""

    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix in (".wav", ".jsonl")}

    return contents(one) == contents(other)
