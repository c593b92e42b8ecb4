"""The live engine's SI-SDR gain and count on a folder of scenes: with each part off, or at each delay.

python -m benchmarks.engine_parts SCENES ablation|latency [NAME ...]

Scenes whose names begin alike, up to a hyphen, are one family.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.scoring import gains, load_scene, scene_folders
from rtbss.stream.tuning import Tuning
from rtbss.tracking.constants import Constants
from tests.support.stream import run

ABLATIONS = {
    "whole engine": {},
    "no talker gains": {"linear": True},
    "no local Gaussian model": {"tuning": Tuning(refined_hertz=0)},
    "no causal step": {"tuning": Tuning(causal_pull=0.0)},
    "no online ICA": {"tuning": Tuning(ica=0.0)},
    "no ARD": {"tuning": Tuning(ard=False)},
    "no Gaussian process": {"tuning": Tuning(Constants(gp=False))},
    "no merging": {"tuning": Tuning(Constants(merge_odds=np.inf, final_odds=np.inf))},
}
TABLES = {
    "ablation": ABLATIONS,
    "latency": {f"{ms} ms": {"latency_ms": ms} for ms in (8, 16, 32, 128, 256, 512, 2000)},
}


def score(scene, options):
    """The mean gain in dB, and whether the count is right."""
    sources = run(scene.mix, scene.rate, array=scene.mics, **options).sources
    if not scene.references.any():
        return np.nan, sources.shape[1] == 0
    return gains(scene.mix, scene.references, sources).mean(), sources.shape[1] == scene.talkers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    families = defaultdict(list)
    for folder in scene_folders(args.scenes, args.names):
        families[folder.name.split("-")[0]].append(folder)
    for label, options in TABLES[args.table].items():
        means = {name: np.mean([score(load_scene(f), options) for f in each], 0) for name, each in families.items()}
        print(
            f"{label:24}", *(f"{name} {gain:5.1f} {right:4.0%} " for name, (gain, right) in means.items()), flush=True
        )


if __name__ == "__main__":
    main()
