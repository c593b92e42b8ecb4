"""`auto` on a long recording.

    python -m benchmarks.auto_endurance SCENE [--minutes 60]

The scene is repeated to make the length. Each repeat is scored with the outputs that the first one gave to
the talkers, so a swap would show in the worst gain.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.scoring import Scene, load_scene, si_sdr
from rtbss.methods import auto


def endurance(scene: Scene, minutes: float) -> None:
    period = len(scene.mix)
    length = round(minutes * 60 / scene.seconds) * period
    before = si_sdr(scene.references, scene.mix[:, :1])
    outputs, order, scores, ids = np.zeros((period, 64), np.float32, order="F"), None, [], set()

    def read(start: int, stop: int) -> np.ndarray:
        return scene.mix[np.arange(start, stop) % period]

    began = time.process_time()
    for piece in auto.separate_blocks(read, scene.rate, scene.mix.shape[1], length, mics=scene.mics):
        ids |= set(piece.ids)
        places = (piece.start + np.arange(len(piece.audio))) % period
        for rows in np.split(np.arange(len(places)), np.flatnonzero(places[:-1] == period - 1) + 1):
            outputs[np.ix_(places[rows], np.array(piece.ids, int) - 1)] = piece.audio[rows]
            if places[rows[-1]] == period - 1:
                table = si_sdr(scene.references[:, :, None], outputs[:, None, : max(*ids, scene.talkers)])
                order = order or linear_sum_assignment(table, maximize=True)
                scores.append(table[order] - before)
                outputs[:, : max(ids)] = 0
    cost = (time.process_time() - began) * scene.rate / length
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"auto, {minutes:g} min: {len(ids)} outputs for {scene.talkers} talkers, gain {np.mean(scores):.1f} dB", end=""
    )
    print(f" (worst talker and repeat {np.min(scores):.1f}), {cost:.3f} of a core, peak memory {memory:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    args = parser.parse_args()
    endurance(load_scene(args.scene), args.minutes)


if __name__ == "__main__":
    main()
