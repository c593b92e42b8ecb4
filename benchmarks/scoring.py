"""Scenes and scores that all benchmarks share.

A scene is a folder as `rtbss simulate` writes it: mix.wav, images.wav (each talker at the first microphone) and
scene.json.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile as sf

from tests.support.measures import gains, match, si_sdr

__all__ = ["Scene", "gains", "load_scene", "match", "scene_folders", "si_sdr"]


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    rate: int
    mix: np.ndarray  # (samples, microphones) float32
    references: np.ndarray  # (samples, talkers) float32
    mics: np.ndarray | None  # (microphones, 3) metres
    facts: dict  # all of scene.json

    @property
    def talkers(self) -> int:
        return self.references.shape[1]

    @property
    def seconds(self) -> float:
        return len(self.mix) / self.rate


def load_scene(folder: Path) -> Scene:
    mix, rate = sf.read(folder / "mix.wav", dtype="float32", always_2d=True)
    references, _ = sf.read(folder / "images.wav", dtype="float32", always_2d=True)
    facts = json.loads((folder / "scene.json").read_text())
    return Scene(folder.name, rate, mix, references, np.array(facts["mics"]) if facts.get("mics") else None, facts)


def scene_folders(root: Path, prefixes: Sequence[str] = ()) -> list[Path]:
    """The scenes under `root` whose names begin with one of `prefixes`; all, if there are none."""
    folders = sorted(file.parent for file in root.glob("*/scene.json"))
    return [folder for folder in folders if not prefixes or folder.name.startswith(tuple(prefixes))]
