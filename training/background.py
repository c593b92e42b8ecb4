"""Fit the universal background model: one Gaussian mixture for the cepstra of people in general."""

from pathlib import Path

import numpy as np

from rtbss.offline.scenes.noises import coloured
from rtbss.recognition.classifier import CEPSTRA
from rtbss.recognition.clips import in_a_room, sounding
from rtbss.recognition.markov import fit
from rtbss.recognition.mel import FRAME_SECONDS, MelBank
from rtbss.recognition.propagation import Cepstra, propagate
from training.material import RATE, Material

_COMPONENTS, _ITERATIONS, _FRAMES = 128, 20, 60000
_SECONDS = 3  # of each speaker, in each of the conditions
_CONDITIONS = ("dry", "room", "separated", "separated")


def _frames(material: Material, speech: np.ndarray, condition: str, rng: np.random.Generator) -> np.ndarray:
    """(frames, coefficients). "separated" is what a Wiener filter leaves of it among another voice and noise."""
    bank, samples = MelBank(RATE, FRAME_SECONDS), _SECONDS * RATE

    def spectra(sound: np.ndarray, decibels: float = 0) -> np.ndarray:
        return bank.spectra(sound * np.float32(10 ** (decibels / 20) / (sound.std() + 1e-9)))

    def part(sound: np.ndarray) -> np.ndarray:
        return np.resize(np.roll(sound, -rng.integers(len(sound))), samples)

    clip = coloured(part(speech), RATE, 3, rng)
    own = spectra(clip if condition == "dry" else in_a_room(clip, RATE, rng))
    if condition == "separated":
        rest = spectra(part(material.speakers[rng.integers(len(material.speakers))]), rng.uniform(-25, -5))
        rest += spectra(material.sounds[rng.integers(len(material.sounds))](samples, RATE, rng), rng.uniform(-30, -5))
        own = (own + rest) * (abs(own) ** 2 / (abs(own) ** 2 + abs(rest) ** 2 + 1e-12)) ** rng.uniform(0, 1.2)
    bands = sounding(propagate(bank, own.astype(np.complex64)))
    return bands[bands.levels > bands.levels.max() - 30].cepstra(1, CEPSTRA).mean


def train(material: Material, out: Path, seed: int) -> None:
    rng = np.random.default_rng([seed, 6])
    parts = [_frames(material, speech, condition, rng) for speech in material.speakers for condition in _CONDITIONS]
    frames = rng.permutation(np.concatenate(parts))[:_FRAMES]
    model = fit(Cepstra(frames), [len(frames)], 1, _COMPONENTS, _ITERATIONS, seed)
    arrays = {name: getattr(model, name).astype(np.float32) for name in ("weights", "means", "variances")}
    np.savez(out / "background.npz", allow_pickle=False, **arrays)
