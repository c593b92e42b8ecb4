"""The live engine's SI-SDR gain on a folder of scenes: as it is, with each part off, and at each delay.

python -m benchmarks.engine_parts SCENES quality|ablation|latency [NAME ...]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.scoring import gains, load_scene, scene_folders
from rtbss.stream.tuning import Tuning
from tests.support.stream import run

ABLATIONS = {
    "whole engine": {},
    "no ARD": {"ard": False},
    "no GP": {"gp": False},
    "no ICA": {"ica_step": 0.0},
    "no alignment": {"alignment_margin": np.inf},
}
# Each engine, the whole one too, gets the same search over the constants that could stand in for a part.
SEARCH = [
    [{"memory_seconds": seconds, "replay_seconds": seconds} for seconds in (2.0, 6.0)],
    [{"leak": leak} for leak in (0.2, 0.6)],
    [{"balance": balance} for balance in (0.0, 0.8)],
    [{"prior_frames": frames} for frames in (2.0, 12.0)],
]
LATENCIES = (8, 16, 32, 64, 128, 256, 512)


def family_gains(scenes, **options):
    families = defaultdict(list)
    for scene in scenes:
        sources = run(scene.mix, scene.rate, array=scene.mics, **options).sources
        families[scene.name.split("-")[0]].append(gains(scene.mix, scene.references, sources).mean())
    return {family: np.mean(values) for family, values in families.items()}


def tuned(scenes, constants):
    """The gains at the best mean that one pass through SEARCH finds."""
    best = family_gains(scenes, tuning=Tuning(**constants))
    for candidates in SEARCH:
        for candidate in [constants | change for change in candidates]:
            row = family_gains(scenes, tuning=Tuning(**candidate))
            if sum(row.values()) > sum(best.values()):
                best, constants = row, candidate
    return best


def show(label, row):
    print(f"{label:24}", *(f"{family} {gain:5.1f} " for family, gain in row.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("table", choices=["quality", "ablation", "latency"])
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    scenes = [load_scene(folder) for folder in scene_folders(args.scenes, args.names)]
    if args.table == "quality":
        for scene in scenes:
            sources = run(scene.mix, scene.rate, array=scene.mics).sources
            parts = {
                "whole": slice(None),
                "first 5 s": slice(5 * scene.rate),
                "from 10 s": slice(10 * scene.rate, None),
            }
            row = {name: gains(scene.mix, scene.references, sources, part).mean() for name, part in parts.items()}
            show(f"{scene.name}: {sources.shape[1]}", row)
        return
    if args.table == "latency":
        for latency in LATENCIES:
            show(f"{latency} ms", family_gains(scenes, latency_ms=latency))
        show("32 ms, linear", family_gains(scenes, linear=True))
        return
    for label, constants in ABLATIONS.items():
        show(label, tuned(scenes, constants))


if __name__ == "__main__":
    main()
