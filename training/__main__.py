"""Make the speech model's weights: python -m training MATERIAL WORK. Run it again to go on after a stop."""

import argparse
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from rtbss.speech.network import FOLDER
from training import background, presence, talker, voice
from training.material import Material
from training.scenes import scene_file

# The talker network shapes the filters that it then sees, so it is fitted in rounds. In each, the engine hears some
# scenes with the last round's weights: (the scenes, the rounds whose records are learned from, steps).
ROUNDS = [(range(160), [1], 1400), (range(160, 700), [1, 2], 1600), (range(700, 1230), [1, 2, 3], 3600)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path, help="holds speakers/, mixed-speakers/ and sounds/")
    parser.add_argument("work", type=Path, help="for scenes, records and checkpoints: about 20 GB")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    work, seed = args.work, args.seed
    work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # the networks are too small to share out, and the result then repeats
    threadpool_limits(1)
    material = Material(args.material, work)
    presence.train(material, work, FOLDER, seed, scenes=3200, steps=2600)
    voice.train(material, work, FOLDER, seed, steps=6000)
    background.train(material, FOLDER, seed)
    talker.credulous(work / "weights0.npz")
    for number, (scenes, rounds, steps) in enumerate(ROUNDS, 1):
        (folder := work / f"records{number}").mkdir(exist_ok=True)
        for scene in (scene for scene in scenes if not (folder / f"{scene}.npz").exists()):
            rng = np.random.default_rng([seed, 5, number, scene])
            heard = talker.listen(scene_file(material, work, seed, scene), work / f"weights{number - 1}.npz", rng)
            np.savez(work / "draft.npz", *heard)
            (work / "draft.npz").replace(folder / f"{scene}.npz")
        files = [file for n in rounds for file in sorted((work / f"records{n}").glob("*.npz"))]
        records = [record for file in files for record in np.load(file).values()]
        start = work / f"talker{number - 1}.npz" if number > 1 else None
        out = FOLDER / "talker.npz" if number == len(ROUNDS) else work / f"weights{number}.npz"
        talker.train(records, start, work / f"talker{number}.npz", out, seed + number, steps)


if __name__ == "__main__":
    main()
