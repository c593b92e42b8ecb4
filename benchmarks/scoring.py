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
from scipy.optimize import linear_sum_assignment
from scipy.special import boxcox

WORST, BEST = -30.0, 120.0  # dB; a missing output scores the worst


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


def si_sdr(reference: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """Scale-invariant SDR in dB along the first axis; the other axes broadcast."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("t...,t...->...", a, b, dtype=float)

    wanted = dot(reference, estimate) ** 2 / np.maximum(dot(reference, reference), 1e-200)
    unwanted = np.maximum(dot(estimate, estimate) - wanted, 1e-200)
    return np.clip(10 * np.log10(np.maximum(wanted / unwanted, 1e-200)), WORST, BEST)


def match(references: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The outputs in the talkers' order, one each for the whole signal: (samples, talkers). Missing ones are silent."""
    talkers, columns = linear_sum_assignment(si_sdr(references[:, :, None], outputs[:, None]), maximize=True)
    ordered = np.zeros(references.shape, outputs.dtype)
    ordered[:, talkers] = outputs[:, columns]
    return ordered


def gains(mix: np.ndarray, references: np.ndarray, outputs: np.ndarray, part: slice = slice(None)) -> np.ndarray:
    """Each talker's SI-SDR gain in dB over the first microphone, within `part`. All are (samples, channels)."""
    return si_sdr(references[part], match(references, outputs)[part]) - si_sdr(references[part], mix[part, :1])


def amari(x: np.ndarray, v: np.ndarray, alpha: float) -> np.ndarray:
    """The alpha divergence of a model v from data x. Alpha 1 is Kullback-Leibler, and 0 its reverse."""
    if alpha < 0.5:
        return amari(v, x, 1 - alpha)
    return (x * boxcox(x / v, alpha - 1) - x + v) / alpha


def itakura_saito(x: np.ndarray, v: np.ndarray) -> np.ndarray:
    return x / v - np.log(x / v) - 1
