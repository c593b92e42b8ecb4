"""SI-SDR gain of the array methods, by family of scenes.

    python -m benchmarks.array_methods SCENES [SCENES ...] [--methods NAME ...] [--families NAME ...]

A scene's family is the first word of its name. `auto` and `stream` find the count; the others are told it, and skip
a scene with more talkers than they can take. `counted` is how many scenes got the right number of outputs.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import rtbss
from benchmarks.scoring import gains, load_scene, scene_folders
from rtbss.errors import InputError

VARIANTS: dict[str, dict[str, Any]] = {
    "auto": {"sources": None},
    "auto linear": {"sources": None, "linear": True},
    "stream": {"sources": None},
    "fdica": {},
    "fdica plain": {"gradient": "plain"},
    "fastica": {},
    "fastica kurtosis": {"contrast": "kurtosis"},
    "auxiva": {},
    "auxiva gauss": {"model": "gauss"},
    "auxiva low-rank": {"model": "low-rank"},
    "clustering": {},
    "clustering binary": {"mask": "binary"},
    "clustering line": {"model": "line"},
    "clustering anechoic": {"model": "anechoic"},
    "doa-gmm": {},
    "doa-gmm counting": {"sources": None},
    "sca": {},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--methods", nargs="*", default=VARIANTS, choices=VARIANTS)
    parser.add_argument("--families", nargs="*", default=[], help="scene names or their beginnings; default: all")
    args = parser.parse_args()
    folders = [folder for root in args.scenes for folder in scene_folders(root, args.families)]
    families: dict[str, Any] = dict.fromkeys(folder.name.split("-")[0] for folder in folders)
    print(f"{'':20}" + "".join(f"{name:>9}" for name in [*families, "counted"]))
    for variant in args.methods:
        scores: dict[str, list[float]] = {family: [] for family in families}
        right = []
        for folder in folders:
            scene = load_scene(folder)
            options = {"sources": scene.talkers, "array": scene.mics} | VARIANTS[variant]
            try:
                sources = rtbss.separate(scene.mix, scene.rate, variant.split()[0], **options).sources
            except InputError:
                continue
            right.append(sources.shape[1] == scene.talkers)
            scores[scene.name.split("-")[0]].append(gains(scene.mix, scene.references, sources).mean())
        cells = [f"{np.mean(values):.1f}" if values else "" for values in scores.values()]
        cells += [f"{sum(right)}/{len(right)}"]
        print(f"{variant:20}" + "".join(f"{cell:>9}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
