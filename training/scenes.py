"""The array scenes that the talker network learns from, kept on disk so that the engine can hear them again."""

from pathlib import Path

import numpy as np

from rtbss.offline.scenes.draw import draw_array
from training.material import Material

SECONDS = 24
IDEAL_FROM = 1150  # scenes from this number on have next to no room or noise, and arrays of any size


def scene_file(material: Material, work: Path, seed: int, number: int) -> Path:
    file = work / "scenes" / f"{number}.npz"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        rng = np.random.default_rng([seed, 2, number])
        ideal = number >= IDEAL_FROM
        scene = material.scene(draw_array(rng) * (np.exp(rng.uniform(-2, 0.7)) if ideal else 1), SECONDS, rng, ideal)
        audio = {"mix": scene.mix.astype(np.float16), "references": scene.references.astype(np.float16)}
        np.savez(file.with_suffix(".new.npz"), mics=scene.mics, positions=np.array(scene.positions), **audio)
        file.with_suffix(".new.npz").replace(file)
    return file
