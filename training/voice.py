"""Fit the voice embedding by telling speakers apart, and calibrate its odds on speakers that it has not met."""

from pathlib import Path

import numpy as np
import torch
from scipy.signal import oaconvolve
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, interpolate, normalize, one_hot

from rtbss.dsp.stft import stft
from rtbss.offline.scenes.room import Room
from rtbss.speech.bands import BANDS, STEP_SECONDS, band_matrix
from rtbss.speech.voice import LAYERS, OFFSETS, RANGE, sureness
from training.material import RATE, Material, at_speed
from training.network import fit, save

_SPEEDS = (1.0, 0.9, 1.1)  # a voice at another speed counts as another speaker
_CLIPS, _FRAMES = 18, 180  # for each speaker, each in another room
_HELD_OUT = 12  # one speaker in so many
_BATCH, _WINDOWS = 128, 28


class Embedder(nn.Module):
    def __init__(self, speakers: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(len(OFFSETS) * BANDS, 160), nn.Linear(160, 160)
        self.third, self.embedding = nn.Linear(160, 256), nn.Linear(256, 64)
        self.speakers = nn.Parameter(0.1 * torch.randn(speakers, 64))

    def forward(self, windows: Tensor) -> Tensor:
        """Band powers (clips, windows, offsets * BANDS) to (clips, 64)."""
        hidden = 0.4 * (windows / (windows.mean(2, keepdim=True) + 1e-30) + RANGE).log() + 1.4
        for layer in LAYERS:
            hidden = getattr(self, layer)(hidden).relu_()
        return self.embedding(hidden.mean(1))


def _clips(material: Material, rng: np.random.Generator) -> np.ndarray:
    """Band amplitudes, (speakers, speeds, clips, frames, BANDS)."""
    responses = []
    for _ in range(500):
        size = rng.uniform([3.5, 3.2, 2.4], [9, 7, 3.4])
        room = Room(size, rng.uniform(0.1, 0.7), np.r_[size[:2] * 0.45, 0.8][None], 0, RATE, rng)
        place = room.position(rng.uniform(0, 7), rng.uniform(0.3, 2.5), 1.2)
        responses.append(room.response(place, rng.uniform(0, 7))[0])
    clips = np.empty((len(material.speakers), len(_SPEEDS), _CLIPS, _FRAMES, BANDS), np.float16)
    for speaker, speech in enumerate(material.speakers):
        for number, speed in enumerate(_SPEEDS):
            dry = np.resize(at_speed(np.roll(speech, -number * 50 * RATE)[: 60 * RATE], speed), (_CLIPS, _FRAMES * 256))
            wet = np.column_stack([oaconvolve(clip, responses[rng.integers(500)])[: len(clip)] for clip in dry])
            powers = np.abs(stft(wet / (wet.std(0) + 1e-9), 512, 256)[:_FRAMES]) ** 2 @ band_matrix(RATE, 512)
            clips[speaker, number] = np.sqrt(powers).swapaxes(0, 1)
    return clips


def _windows(clips: np.ndarray, labels: np.ndarray, count: int, rng: np.random.Generator) -> Tensor:
    """`count` windows of speech from a clip of each of `labels`, as a separator might leave them."""
    powers = torch.from_numpy(clips[labels, rng.integers(_CLIPS, size=len(labels))]).float() ** 2

    def smooth(knots: int, deviation: float) -> Tensor:
        curves = torch.from_numpy(rng.normal(0, deviation, (len(labels), 1, knots))).float()
        return interpolate(curves, BANDS, mode="linear").exp()

    def levels(low: float, high: float) -> Tensor:
        return torch.from_numpy(10 ** (rng.uniform(low, high, (len(labels), 1, 1)) / 10)).float()

    loudness = powers[:, 3:-3].sum(2)
    speaking = (loudness > 0.05 * loudness.mean(1, keepdim=True)).numpy()
    starts = np.array([rng.choice(np.flatnonzero(row), count) for row in speaking])
    others = powers.roll(1, 0) * levels(-35, -2) + powers.mean((0, 1)) * smooth(8, 1.5) * levels(-35, -2)
    rows = (torch.arange(len(labels))[:, None, None], torch.from_numpy(starts[:, :, None] + OFFSETS))
    own, others = powers[rows], others[rows]
    masked = (own + others) * (own / (own + others + 1e-12)) ** levels(-3, 3.5)[..., None]
    return (masked * (smooth(7, 0.7) * smooth(32, 0.4))[:, None]).flatten(2)


@torch.no_grad()
def _calibration(model: Embedder, clips: np.ndarray, rng: np.random.Generator) -> Tensor:
    """The slope and offset of `Voice.odds`, by logistic regression over all pairs of some trials."""
    labels, lengths = np.repeat(np.arange(len(clips)), 12), np.tile([1, 1, 2, 4], 3 * len(clips))
    parts = [model(_windows(clips, labels, 70, rng)) * torch.from_numpy(lengths > n)[:, None] for n in range(4)]
    embeddings, seconds = normalize(sum(parts)), lengths * 70 * 2 * STEP_SECONDS
    sure = torch.from_numpy(sureness(seconds[:, None], seconds)).float()
    cosines, same = embeddings @ embeddings.T, torch.from_numpy(labels[:, None] == labels).float()
    weights = (same * len(clips) + 1 - same) * (1 - torch.eye(len(same)))
    values = torch.tensor([10.0, 5.0], requires_grad=True)
    optimiser = torch.optim.LBFGS([values], max_iter=50, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimiser.zero_grad()
        value = binary_cross_entropy_with_logits(sure * (values[0] * cosines - values[1] * sure), same, weights)
        value.backward()
        return value

    optimiser.step(cost)
    wrong = ((values[0] * cosines > values[1] * sure) != same) * weights
    print(f"voice: {100 * wrong.sum() / weights.sum():.1f}% of held-out trials are wrong", flush=True)
    return values


def train(material: Material, work: Path, out: Path, seed: int, steps: int) -> None:
    torch.manual_seed(seed)
    if not (file := work / "voice-clips.npy").exists():
        np.save(work / "voice-draft.npy", _clips(material, np.random.default_rng([seed, 3])))
        (work / "voice-draft.npy").replace(file)
    clips = np.load(file)
    held = np.arange(len(clips)) % _HELD_OUT == _HELD_OUT - 1
    unmet, clips = clips[held, 0], clips[~held].reshape(-1, *clips.shape[2:])
    model = Embedder(len(clips))

    def loss(rng: np.random.Generator) -> Tensor:
        labels = rng.integers(len(clips), size=_BATCH)
        cosines = normalize(model(_windows(clips, labels, _WINDOWS, rng))) @ normalize(model.speakers).T
        return cross_entropy(20 * (cosines - 0.1 * one_hot(torch.tensor(labels), len(clips))), torch.tensor(labels))

    fit(model, loss, steps, work / "voice.npz", seed)
    arrays = {"calibration": _calibration(model, unmet, np.random.default_rng([seed, 4]))}
    for name in (*LAYERS, "embedding"):
        arrays |= {name: getattr(model, name).weight, f"{name}_bias": getattr(model, name).bias}
    save(arrays, out / "voice.npz")
