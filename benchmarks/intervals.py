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
from rtbss.recognition.export import COEFFICIENTS
from rtbss.recognition.mel import MelBank
from rtbss.recognition.uncertainty import Posterior, bands_of

RANGE_DB, SECONDS = 40, 20


def feature_errors(truth, microphone, rate, result, output, propagation="taylor"):
    """While the talker sounds: the RMS error of the MFCCs in dB, and the share of them within the stated interval."""
    bank = MelBank(rate)
    true = bands_of(bank, truth)
    sounding = true.levels > np.percentile(true.levels, 95) - RANGE_DB
    bands = bands_of(bank, result.sources[:, output], microphone, Posterior.among(result.extras, output), propagation)
    stated = bands[sounding].cepstra(0, COEFFICIENTS)
    errors = stated.mean - true[sounding].cepstra(0, COEFFICIENTS).mean
    within = errors**2 < 1.96**2 * np.einsum("tkk->tk", stated.covariance)
    return 10 / np.log(10) * np.sqrt(np.mean(errors**2)), within.mean()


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
