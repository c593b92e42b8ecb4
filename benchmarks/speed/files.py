"""What a user waits for with files: `auto`, a transcript, and the first demo."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rtbss
from benchmarks.speed import CORES, THREAD_SETTINGS, Figure
from benchmarks.speed.grid import SEED, Cost, in_turns, run_cell

_AUTO = partial(run_cell, "call:auto", 60, 4, 48000)
_AUTO_NAME = "auto, a minute of 4 microphones at 48 kHz:"


def auto() -> Iterator[Figure]:
    alone, shared = in_turns(partial(_AUTO, 1), partial(_AUTO, CORES))
    yield Figure(f"{_AUTO_NAME} share of a core", alone.cpu / 60)
    yield Figure(f"{_AUTO_NAME} times as fast on {CORES} cores", alone.wall / shared.wall, least=1.7)


def transcript() -> Iterator[Figure]:
    """It needs the `transcribe` extra, and the default model already fetched; or RTBSS_WHISPER naming its folder."""
    with tempfile.TemporaryDirectory() as work:
        rtbss.simulate(3, "respeaker-usb", kind="talk", seconds=600, seed=SEED).save(Path(work, "scene"))
        words = [sys.executable, "-m", "rtbss", "transcribe", "scene/mix.wav", "-o", "out"]
        words += ["--model", model] if (model := os.environ.get("RTBSS_WHISPER")) else []
        environment, began = os.environ | dict.fromkeys(THREAD_SETTINGS, str(CORES)), time.perf_counter()
        subprocess.run(words, cwd=work, env=environment, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - began
    yield Figure(f"rtbss transcribe, ten minutes of conversation at 4 microphones, {CORES} cores, s", seconds, most=180)


def _first_demo(checkout: Path | None) -> Cost | str:
    with tempfile.TemporaryDirectory() as empty:
        return run_cell("command:demo", 1, 2, 16000, CORES, checkout, NUMBA_CACHE_DIR=empty)


def beside(checkout: Path) -> Iterator[Figure]:
    """Against an earlier version. The targets are for 0.2.0."""
    now, then = in_turns(partial(_AUTO, 1), partial(_AUTO, 1, checkout), rounds=2)
    yield Figure(f"{_AUTO_NAME} processor time over its {then.cpu:.1f} s", now.cpu / then.cpu, most=0.5)
    now, then = in_turns(partial(_first_demo, None), partial(_first_demo, checkout), rounds=2)
    yield Figure(f"rtbss demo with nothing compiled: wait over its {then.wall:.1f} s", now.wall / then.wall, most=1)
    yield Figure(f"  processor time over its {then.cpu:.1f} s", now.cpu / then.cpu)
