"""The eight configurations of `fasst` in Tables 1 and 2 of Vincent's paper: image SDR, and MFCC error.

OMP_NUM_THREADS=1 python -m benchmarks.fasst_tables CORPUS --cache DIR
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import rtbss
from benchmarks.intervals import feature_errors
from benchmarks.speech_corpus import RATE, played, read, responses

SECONDS = 10
PAIRS = {"3 cm": [3, 4], "21 cm": [0, 7]}  # microphones of the line array
SEATS = {3: [6, 8, 4], 4: [3, 5, 7, 2]}  # by the number of talkers
KINDS, PROPAGATIONS = ("wiener", "variational"), ("taylor", "moments")


def mixtures(corpus):
    """(group, name, images (samples, talkers, 2))"""
    files = sorted((corpus / "recorded" / "sisec-3").glob("image*.flac"))
    yield "SiSEC", "sisec-3", np.stack([read(file) for file in files], 1)
    room, voices = responses(corpus, "line8"), sorted((corpus / "speech").glob("*.flac"))
    for (group, pair), (talkers, seats) in product(PAIRS.items(), SEATS.items()):
        cast = zip(voices[:3] if talkers == 3 else voices[-4:], room[seats][:, pair], strict=True)
        images = [0.02 * played(read(voice)[: SECONDS * RATE], seat) for voice, seat in cast]
        yield group, f"line-{pair[0]}-{pair[1]}-{talkers}", np.stack(images, 1)


def image_sdr(truth, estimates):
    """(talkers, outputs): the image over all its errors, in dB, at both microphones. It is BSS Eval's SDR of images."""
    errors = ((truth[:, :, None] - estimates[:, None]) ** 2).sum((0, 3))
    return 10 * np.log10((truth**2).sum((0, 2))[:, None] / errors)


def measure(images, options):
    figures = {}
    for kind in KINDS:
        result = rtbss.separate(
            images.sum(1), RATE, "fasst", sources=images.shape[1], images=True, uncertainty=kind, **options
        )
        sdr = image_sdr(images, result.images)
        talkers, outputs = linear_sum_assignment(sdr, maximize=True)
        figures[f"{kind} sdr"] = float(sdr[talkers, outputs].mean())
        for propagation in PROPAGATIONS:
            errors = [
                feature_errors(images[:, n, 0], images[:, :, 0].sum(1), RATE, result, k, propagation)
                for n, k in zip(talkers, outputs, strict=True)
            ]
            figures[f"{kind} {propagation}"] = np.mean(errors, 0).tolist()
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="keeps the figures; empty it after a change")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    scenes, first, second = list(mixtures(args.corpus)), [], []
    for temporal, spectral, rank in product(("free", "decay"), ("free", "harmonic"), ("1", "full")):
        options, rows = {"rank": rank, "spectral": spectral, "temporal": temporal}, []
        for group, name, images in scenes:
            file = args.cache / f"{name}-{rank}-{spectral}-{temporal}.json"
            if not file.exists():
                file.write_text(json.dumps(measure(images, options)))
            rows.append(json.loads(file.read_text()) | {"group": group})
        title = f"| {rank} | {spectral} | {temporal} |"
        sdr = [np.mean([row["wiener sdr"] for row in rows if row["group"] == group]) for group in ("SiSEC", *PAIRS)]
        first.append(title + "".join(f" {value:.1f} |" for value in sdr))
        means = [np.mean([row[f"{kind} {way}"] for row in rows], 0) for way in PROPAGATIONS for kind in KINDS]
        second.append(title + "".join(f" {error:.2f} ({within:.0%}) |" for error, within in means))
    columns = " | ".join(f"{kind}, {way}" for way in PROPAGATIONS for kind in KINDS)
    print(f"| Rank | Spectral | Temporal | SiSEC | {' | '.join(PAIRS)} |", *first, sep="\n")
    print(f"\n| Rank | Spectral | Temporal | {columns} |", *second, sep="\n")


if __name__ == "__main__":
    main()
