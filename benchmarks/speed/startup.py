"""How long a user waits: for help, for the first audio, and for the first compilation."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rtbss
from benchmarks.speed import Figure
from tests.support.card import PROGRAMS, Card
from tests.support.live import COMMAND

_RUNS = 5
_WARM_UP = """
import time
from rtbss.stream.separator import warm_up
times = [time.perf_counter()]
warm_up(lambda done: times.append(time.perf_counter()), dereverb=False, playback=False, latency_ms=32)
print(times[-1] - times[0], max(b - a for a, b in zip(times, times[1:])))
"""


def _first_byte(*words: str) -> float:
    """The median of the seconds until a command writes to standard output."""
    times = []
    for _ in range(_RUNS + 1):  # the first may compile
        began = time.perf_counter()
        with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE) as process:
            if not process.stdout.read(1):
                sys.exit(f"rtbss {words[0]} wrote nothing")
            times.append(time.perf_counter() - began)
            if words[0] == "live":
                process.terminate()
            process.stdout.read()
    return float(np.median(times[1:]))


def _compilation() -> Iterator[Figure]:
    """In a copy of the package that can hold no cache: a file stands in the way of each, as modes do not stop root."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "rtbss")
        shutil.copytree(Path(rtbss.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
        for package in copy.rglob("__init__.py"):
            package.with_name("__pycache__").touch()
        environment = os.environ | {"PYTHONPATH": folder, "XDG_CACHE_HOME": f"{folder}/cache", "NUMBA_CACHE_DIR": ""}
        (cold, pause), (warm, _) = (
            map(float, subprocess.check_output([sys.executable, "-c", _WARM_UP], cwd=folder, env=environment).split())
            for _ in range(2)
        )
    yield Figure("the engine's first compilation, s", cold, most=30)
    yield Figure("  its longest wait for a step of progress, s", pause)
    yield Figure("  the next start, though the package is read-only, s", warm, most=2)


def figures() -> Iterator[Figure]:
    yield Figure("rtbss --help, s", _first_byte("--help"), most=0.3)
    if all(map(shutil.which, PROGRAMS)):
        with Card(4, 16000, 256):
            seconds = _first_byte("live", "--input", "test_mic", "--output", "test_spk", "--stdout", "--quiet")
        yield Figure("from rtbss live to the first audio, on a virtual card, s", seconds, most=2)
    else:
        print("The wait for the first audio is left out: it needs PipeWire.", file=sys.stderr)
    yield from _compilation()
