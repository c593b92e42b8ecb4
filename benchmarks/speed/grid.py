"""Commands, methods and calls by length, microphones, rate and threads; and the targets that follow from those."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed import CORES, Figure
from benchmarks.speed.cell import COMMANDS, TALKERS
from rtbss.io.wav import write_at
from rtbss.methods.table import METHODS
from tests.support.scenes import scene

ENTRIES = [
    *(f"call:{name}" for name in ("Separator", *METHODS)),
    *(f"command:{name}" for name in (*COMMANDS, *(f"separate-{method}" for method in METHODS))),
]
AXES = {"seconds": [10, 600], "mics": [2, 4, 8, 16], "rates": [16000, 48000], "threads": [1]}
SEED = 5  # of the seats, the noise and the speech; no constant was tuned on it
_RENDERED_SECONDS = 20  # a longer scene repeats these
_USUAL_SECONDS = 60
_QUICK_SECONDS = 1.5  # what takes less is run twice, and the quicker counts
_SEQUENTIAL = "stream", "nb-ica", "gp-ica"  # each segment needs the result of the one before
_scratch = tempfile.TemporaryDirectory()


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float
    user: float
    megabytes: float


def _saved(seconds: int, mics: int, rate: int) -> Path:
    """A scene's folder. Only the last is kept, as the largest takes 4 GB."""
    folder = Path(_scratch.name, f"{seconds}-{mics}-{rate}")
    if not folder.exists():
        for old in Path(_scratch.name).iterdir():
            shutil.rmtree(old)
        room = scene(TALKERS, min(seconds, _RENDERED_SECONDS), mics, rate=rate, rt60=0.3, seed=SEED)
        rows = np.arange(seconds * rate) % len(room.mix)
        room.save(folder)
        write_at(folder / "images.wav", rate, 0, room.references[rows])
        write_at(folder / "mix.wav", rate, 0, mix := room.mix[rows])
        mix.astype("<f4", copy=False).tofile(folder / "mix.raw")
        (folder / "size.json").write_text(json.dumps({"seconds": seconds, "mics": mics, "rate": rate}))
    return folder


def run_cell(
    entry: str, seconds: int, mics: int, rate: int, threads: int, checkout: Path | None = None, **environment: str
) -> Cost | str:
    """What `entry` costs, here or in another `checkout` with its own .venv; or the last line of its refusal."""
    python = checkout.resolve() / ".venv/bin/python" if checkout else sys.executable
    words = [python, "-m", "benchmarks.speed.cell", entry, _saved(seconds, mics, rate), str(threads)]
    done = subprocess.run(words, capture_output=True, text=True, cwd=checkout, env=os.environ | environment)
    if done.returncode:
        return (done.stderr.splitlines() or [f"exit status {done.returncode}"])[-1]
    return Cost(*map(float, done.stdout.split()))


@cache
def measure(entry: str, seconds: int, mics: int, rate: int, threads: int) -> Cost | str:
    costs: list[Cost] = []
    while len(costs) < 2 and sum(cost.wall for cost in costs) < _QUICK_SECONDS:
        if isinstance(cost := run_cell(entry, seconds, mics, rate, threads), str):
            return cost
        costs.append(cost)
    return min(costs)


def in_turns(*cells: Callable[[], Cost | str], rounds: int = 3) -> list[Cost]:
    """The least costs of each of `cells`. They take turns, so that a busy machine hurts all alike."""
    costs = [[cell() for cell in cells] for _ in range(rounds)]
    for refusal in (cost for cost in costs[0] if isinstance(cost, str)):
        sys.exit(refusal)
    return [Cost(*least) for least in np.min(costs, 0).tolist()]


def table(entries: Sequence[str], *axes: Sequence[int]) -> Iterator[str]:
    """Kernels compile in whichever command first needs them, so run it twice after a change."""
    yield f"{'':28}{'seconds':>8}{'mics':>8}{'Hz':>8}{'threads':>8}{'wall s':>9}{'cpu s':>9}{'of a core':>10}{'MB':>7}"
    for *place, entry in product(*axes, entries):
        cost, line = measure(entry, *place), f"{entry:28}" + "".join(f"{value:8}" for value in place)
        if isinstance(cost, str):
            yield f"{line}  {cost}"
        else:
            yield f"{line}{cost.wall:9.2f}{cost.cpu:9.2f}{cost.cpu / place[0]:10.4f}{cost.megabytes:7.0f}"


def _stereo(method: str, seconds: int, threads: int) -> Cost:
    cost = measure(f"call:{method}", seconds, 2, 16000, threads)
    if isinstance(cost, str):
        sys.exit(f"{method}: {cost}")
    return cost


def cores() -> Iterator[Figure]:
    """A method counts as using every core if each further one adds at least a third of the first."""
    for method in (name for name in METHODS if name not in _SEQUENTIAL):
        alone, shared = (_stereo(method, _USUAL_SECONDS, threads).wall for threads in (1, CORES))
        name = f"{method}, {_USUAL_SECONDS} s of stereo: times as fast on {CORES} cores"
        yield Figure(name, alone / shared, least=round((CORES + 2) / 3, 2))


def growth() -> Iterator[Figure]:
    """Time is in user mode, since what fresh pages cost varies with the machine."""
    usual = {method: _stereo(method, _USUAL_SECONDS, 1) for method in METHODS}
    for method, short in usual.items():
        long = _stereo(method, 10 * _USUAL_SECONDS, 1)
        name = f"{method}, ten times {_USUAL_SECONDS} s of stereo: growth of"
        yield Figure(f"{name} time, to {long.user:.1f} s", long.user / short.user, most=10)
        yield Figure(f"{name} memory, to {long.megabytes:.0f} MB", long.megabytes / short.megabytes, most=10)
