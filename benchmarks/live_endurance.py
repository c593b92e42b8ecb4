"""Memory and separation over two hours: python -m benchmarks.live_endurance SCENE

The scene is piped over and over into `rtbss live`, which writes files and records. It needs some 4 GB of disk.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile as sf
import typer

from benchmarks.scoring import gains, load_scene
from tests.support.live import engine_pid, megabytes, running

EARLY_SECONDS = 600


def main(folder: Path, hours: float = 2) -> None:
    scene = load_scene(folder)
    passes, early = round(3600 * hours / scene.seconds), round(EARLY_SECONDS / scene.seconds)
    form = "--input-rate", scene.rate, "--input-channels", scene.mix.shape[1], "--pcm", "f32le"
    with tempfile.TemporaryDirectory() as place:
        out, memory = Path(place, "out"), []
        outputs = "-o", out, "--record", Path(place, "raw"), "--quiet"
        with running("live", "--input", "-", *form, *outputs, stdin=subprocess.PIPE) as live:
            for number in range(1, passes + 1):
                live.stdin.write(scene.mix.tobytes())
                if number in (early, passes):
                    memory.append((megabytes(engine_pid(live)), megabytes(live.pid)))
            live.stdin.close()
            assert live.wait() == 0
        files = sorted(out.glob("source*.wav"))
        print(f"{scene.name}, {passes} times over: {len(files)} sources")
        for name, number in ("the second pass", 1), ("after ten minutes", early), ("the last pass", passes - 1):
            outputs = np.column_stack([sf.read(file, len(scene.mix), number * len(scene.mix))[0] for file in files])
            print(f"  gain, {name}: {gains(scene.mix, scene.references, outputs).mean():.2f} dB")
    for name, (engine, command) in zip(("ten minutes", f"{hours:g} hours"), memory, strict=True):
        print(f"  memory after {name}: {engine + command:.0f} MB, of which the engine has {engine:.0f}")


if __name__ == "__main__":
    typer.run(main)
