"""How often the true MFCCs lie within the 95% intervals that `separate --features` states.

python -m benchmarks.intervals SCENES [FAMILY ...]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import rtbss
from benchmarks.scoring import load_scene, scene_folders, si_sdr
from tests.support.features import feature_errors

SECONDS = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("families", nargs="*", help="names of scenes, or their beginnings")
    parser.add_argument("--methods", nargs="+", default=["stream", "auto"])
    args = parser.parse_args()
    shares = defaultdict(list)
    for scene in map(load_scene, scene_folders(args.scenes, args.families)):
        mix, references = scene.mix[: SECONDS * scene.rate], scene.references[: SECONDS * scene.rate]
        references = references[:, references.any(0)]
        for method in args.methods:
            result = rtbss.separate(mix, scene.rate, method, array=scene.mics)
            pairs = linear_sum_assignment(si_sdr(references[:, :, None], result.sources[:, None]), maximize=True)
            for talker, output in zip(*pairs, strict=True):
                _, within = feature_errors(references[:, talker], mix[:, 0], scene.rate, result, output)
                shares[scene.name.split("-")[0], method].append(within)
    for (family, method), own in shares.items():
        print(f"{family:8}{method:8}{np.mean(own):.0%}; of {len(own)} talkers, {min(own):.0%} to {max(own):.0%}")


if __name__ == "__main__":
    main()
