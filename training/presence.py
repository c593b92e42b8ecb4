"""Fit speech presence, on one microphone of many short scenes."""

from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import interpolate

from rtbss.dsp.stft import stft
from rtbss.dsp.tiles import to_tiles
from rtbss.offline.scenes.draw import draw_scene
from rtbss.speech.bands import BANDS, band_matrix
from rtbss.speech.network import Network, load_network
from rtbss.speech.presence import FEATURES, Presence
from training.material import RATE, Material
from training.network import BandNetwork, fit, save, warped

_SIZE, _FRAMES, _SKIPPED = 512, 375, 150  # samples in a frame; frames in an example, and before some
_BATCH, _CROP = 48, 125


def untrained() -> BandNetwork:
    return BandNetwork(FEATURES, 2, 128, 3, (16, 8), (1, 1))


def _example(material: Material, network: Network, rng: np.random.Generator) -> np.ndarray:
    """(frames, FEATURES + 2, BANDS): the features, the speech's share, and in the last row whether anyone speaks."""
    skipped = _SKIPPED * (rng.random() < 0.35)  # people are often talking already when listening begins
    seconds = (_FRAMES + skipped) * _SIZE / 2 / RATE
    voices = [material.voice(seconds, rng) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
    kind, snr = rng.choice(["noise", "noise", "talk", "cross"]), rng.uniform(-5, 12)
    snr += rng.uniform(0, 35) * (rng.random() < (0.15 if kind == "noise" else 0.7))
    seed = int(rng.integers(2**63))
    scene = draw_scene(kind, voices, np.zeros((1, 3)), seconds=seconds, sounds=material.sounds, snr=snr, seed=seed)
    speech = scene.references.sum(1)
    spectra = stft(np.column_stack([speech, scene.mix[:, 0] - speech]), _SIZE, _SIZE // 2)
    spectra = spectra[skipped : skipped + _FRAMES, :, :-1]
    spectra[:, :, rng.choice([256, rng.integers(110, 256), 128], p=[0.85, 0.08, 0.07]) :] = 0  # narrower channels
    presence = Presence(RATE, _SIZE, _SIZE // 32, _FRAMES, network)
    presence.process(to_tiles(spectra.sum(1, keepdims=True)))
    voiced, noise = (np.abs(spectra) ** 2 @ band_matrix(RATE, _SIZE)[:-1]).transpose(1, 0, 2)
    shares, power = voiced / (voiced + noise + 1e-12), voiced.sum(1)
    speaking = maximum_filter1d((power > 0.01 * power.mean()) & (shares.mean(1) > 0.03), 3, origin=1)
    rows = [presence.listener.features[:, :FEATURES].reshape(_FRAMES, -1, BANDS), shares[:, None]]
    return np.concatenate([*rows, np.broadcast_to(speaking[:, None, None], rows[1].shape)], 1)


def train(material: Material, work: Path, out: Path, seed: int, scenes: int, steps: int) -> None:
    torch.manual_seed(seed)
    model, file = untrained(), work / "presence-examples.npy"
    if not file.exists():
        save(model.arrays(), work / "presence-untrained.npz")  # the features do not depend on the weights
        network = load_network(work / "presence-untrained.npz")
        examples = np.empty((scenes, _FRAMES, FEATURES + 2, BANDS), np.float16)
        for number in range(scenes):
            examples[number] = _example(material, network, np.random.default_rng([seed, 1, number]))
        np.save(work / "draft.npy", examples)
        (work / "draft.npy").replace(file)
    examples = np.load(file, mmap_mode="r")

    def loss(rng: np.random.Generator) -> torch.Tensor:
        starts = rng.integers(-50, _FRAMES - _CROP, _BATCH).clip(0)
        crops = [examples[rng.integers(len(examples)), start : start + _CROP] for start in starts]
        batch = torch.from_numpy(np.stack([warped(crop, rng) for crop in crops], 1)).float()
        batch[:, :, 0] += interpolate(0.25 * torch.randn(1, _BATCH, 6), BANDS, mode="linear")  # another colour
        kept = slice(rng.integers(3), None, 3)
        bands, frames = model(batch[:, :, :FEATURES], kept)
        weights = (0.8 * batch[kept, :, 0]).exp().clamp(max=4)  # louder bands count for more
        per_band = cross_entropy(bands[..., 0], batch[kept, :, FEATURES], weights / weights.mean())
        return per_band + 0.3 * cross_entropy(frames[..., 0], batch[:, :, -1, 0])

    fit(model, loss, steps, work / "presence.npz", seed)
    save(model.arrays(), out / "presence.npz")
