"""One cell of the grid, in a process of its own so that its peak memory is its own.

    python -m benchmarks.speed.cell ENTRY SCENE_FOLDER THREADS

It prints wall seconds, processor seconds, those of them in user mode, and megabytes. A command is timed whole.
A call is timed after its kernels are loaded, and its memory is what it adds.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed import THREAD_SETTINGS

TALKERS = 2
_UNTOLD = "auto", "stream", "wpe"  # the other methods are told the count
# What is timed comes last; any line before it prepares.
COMMANDS = {
    "demo": ["demo --no-gui -o out"],
    "devices": ["devices"],
    "methods": ["methods"],
    "live": ["live --input - --pcm f32le --input-rate {rate} --input-channels {mics} --quiet -o out"],
    "replay": ["replay scene/mix.wav --fast --quiet -o out"],
    "simulate": ["simulate -o out --seconds {seconds} --rate {rate} --array scene/scene.json"],
    "evaluate": ["evaluate scene scene/images.wav"],
    "classify-train": ["classify train clips -o model.npz"],
    "classify-predict": ["classify train clips -o model.npz --channels 1", "classify predict model.npz scene/mix.wav"],
}


def _status(field: str) -> float:
    """A size of this process, in megabytes."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def _timed(work: Callable[[], object]) -> list[float]:
    wall, cpu, user = time.perf_counter(), time.process_time(), os.times().user
    work()
    return [time.perf_counter() - wall, time.process_time() - cpu, os.times().user - user]


def call(name: str, scene: Path) -> list[float]:
    import soundfile as sf

    import rtbss

    audio, rate = sf.read(scene / "mix.wav", dtype="float32")

    def work(audio) -> None:
        if name != "Separator":
            rtbss.separate(audio, rate, name, sources=None if name in _UNTOLD else TALKERS)
            return
        separator, block = rtbss.Separator(rate, audio.shape[1]), rate // 125
        for start in range(0, len(audio), block):
            separator.process(audio[start : start + block])

    work(audio[: 2 * rate])
    before = _status("VmRSS")
    return [*_timed(lambda: work(audio)), _status("VmHWM") - before]


def command(name: str, scene: Path) -> list[float]:
    facts = json.loads((scene / "size.json").read_text())
    method = name.removeprefix("separate-")
    told = "" if method in _UNTOLD else f"--sources {TALKERS}"
    with tempfile.TemporaryDirectory() as folder, (scene / "mix.raw").open("rb") as samples:
        Path(folder, "scene").symlink_to(scene)
        for label in "ab" if name.startswith("classify") else "":
            Path(folder, "clips", label).mkdir(parents=True)
            shutil.copy(scene / "mix.wav", Path(folder, "clips", label))
        for line in COMMANDS.get(name, [f"separate scene/mix.wav -o out --method {method} {told}"]):
            words, began = [sys.executable, "-m", "rtbss", *line.format(**facts).split()], time.perf_counter()
            process = subprocess.Popen(words, cwd=folder, stdin=samples, stdout=subprocess.DEVNULL)
            _, process.returncode, used = os.wait4(process.pid, 0)
            if process.returncode:
                sys.exit(1)
        wall = time.perf_counter() - began
    return [wall, used.ru_utime + used.ru_stime, used.ru_utime, used.ru_maxrss / 1024]


if __name__ == "__main__":
    entry, scene, threads = sys.argv[1:]
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, threads))
    kind, _, name = entry.partition(":")
    print(*{"call": call, "command": command}[kind](name, Path(scene)))
