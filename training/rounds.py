"""The talker network shapes the filters that it then sees, so it is fitted in rounds.

In each, the engine hears new scenes with the last round's weights. The network learns from these and the round before.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rtbss.offline.scenes.draw import draw_array
from rtbss.offline.scenes.scene import Scene
from training import talker
from training.material import Material

ROUNDS = [(160, 1400), (540, 1600), (530, 3600), (420, 1300), (800, 2600), (1150, 5600)]  # (scenes, steps)
_SECONDS = (8, 24)  # short scenes bring more rooms and births for their time, and long ones settled filters
_IDEAL = 0.06  # the share of scenes with next to no room or noise, and an array of any size


def training_scene(material: Material, rng: np.random.Generator) -> Scene:
    ideal = rng.random() < _IDEAL
    mics = draw_array(rng) * (np.exp(rng.uniform(-2, 0.7)) if ideal else 1)
    return material.scene(mics, int(rng.choice(_SECONDS)), rng, ideal)


def train(material: Material, work: Path, out: Path, seed: int, rounds: Sequence[tuple[int, int]] = ROUNDS) -> None:
    weights = [work / f"weights{number}.npz" for number in range(len(rounds))] + [out / "talker.npz"]
    talker.credulous(weights[0])
    for number, (scenes, steps) in enumerate(rounds, 1):
        (work / f"records{number}").mkdir(exist_ok=True)
        for scene in range(scenes):
            if not (file := work / f"records{number}" / f"{scene}.npz").exists():
                rng = np.random.default_rng([seed, 5, number, scene])
                np.savez(work / "draft.npz", *talker.listen(training_scene(material, rng), weights[number - 1], rng))
                (work / "draft.npz").replace(file)
        files = [file for n in (number - 1, number) for file in sorted(work.glob(f"records{n}/*.npz"))]
        records = [record for file in files for record in np.load(file).values()]
        start = weights[number - 1] if number > 1 else None
        talker.train(records, start, work / f"talker{number}.npz", weights[number], seed + number, steps)
