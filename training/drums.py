"""Fit the network by which `bgs-nmf` tells drums from notes, on made-up music: python -m training.drums WORK."""

import argparse
from pathlib import Path

import mido
import numpy as np
import torch
from scipy.signal import oaconvolve
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from rtbss.methods.common.drums import WEIGHTS, heard, surroundings
from rtbss.offline.scenes.noises import coloured
from training.material import RATE, SAMPLES, SOUND_FONT, at_speed, read
from training.music import play, score_of
from training.network import fit, save

_STEP, _STEPS = RATE // 8, 48  # samples in a sixteenth note at MIDI's default tempo, and how many make a line
_LINES, _MIXTURES, _POINTS, _BATCH = 420, 1500, 1200, 2048
_BASSES, _PITCHED = (
    np.arange(32, 40),
    np.setdiff1d(np.arange(112), [47, 55]),
)  # programs; less timpani and orchestra hit
_KITS = (0, 8, 16, 24, 25, 32, 40)
_PIECES = {  # General MIDI's keys, and the Sonic Pi samples, none of which the benchmark uses
    "kick": ((35, 36), ("bd_*", "elec_*kick")),
    "snare": ((37, 38, 39, 40), ("sn_*", "elec_*snare", "perc_snap*")),
    "tom": ((41, 45, 48, 50), ("elec_*tom",)),
    "metal": ((42, 44, 46, 49, 51), ("elec_cymbal",)),
    "hand": ((54, 60, 61, 62, 63, 64, 65, 69), ("tabla_[dgk]*", "tabla_t[ae]*", "glitch_perc*")),
}


def _played(parts: list[list[tuple[int, mido.Message]]], steps: int) -> np.ndarray:
    """(parts, samples), each `steps` long. Times are in twelfths of a step."""
    rest = [(12 * steps, mido.Message("control_change", channel=n, control=120)) for n in (0, 9)]
    events = [(12 * (steps + 8) * n + time, message) for n, part in enumerate(parts) for time, message in part + rest]
    audio = play(score_of(events, 48), SOUND_FONT, RATE)
    return np.array([audio[(steps + 8) * n * _STEP :][: steps * _STEP] for n in range(len(parts))])


def _line(bass: bool, rng: np.random.Generator) -> list[tuple[int, mido.Message]]:
    """One instrument: a melody, chords or repeated notes, short or held."""
    program = rng.choice(_BASSES if bass and rng.random() < 0.7 else _PITCHED[:32] if rng.random() < 0.5 else _PITCHED)
    program = 0 if rng.random() < 0.1 else int(program)
    events = [(0, mido.Message("program_change", program=program))]
    events += [(0, mido.Message("control_change", control=n, value=int(rng.choice([0, 0, 60])))) for n in (1, 91, 93)]
    root, voices = (rng.integers(28, 44), 1) if bass else (rng.integers(43, 80), rng.choice([1, 1, 2, 3, 4]))
    pace, held, time, pitch = rng.choice([1, 2, 2, 2, 4, 4, 8]), rng.uniform(0.4, 1.3), 0, root
    while time < _STEPS:
        steps, pitch = pace * rng.choice([1, 1, 1, 2]), pitch if rng.random() < 0.35 else root + rng.integers(-3, 10)
        for interval in [0, 7, rng.choice([3, 4]), 12][: voices * (rng.random() < 0.85)]:
            note = mido.Message("note_on", note=int(pitch + interval), velocity=int(rng.integers(65, 127)))
            end = min(12 * time + int(12 * steps * min(held, 1)), 12 * _STEPS)
            events += [(12 * time, note), (end, note.copy(velocity=0))]
        time += steps
    return events


def _strikes() -> dict[str, list[np.ndarray]]:
    strikes = {}
    for name, (keys, patterns) in _PIECES.items():
        kits = [mido.Message("program_change", channel=9, program=kit) for kit in _KITS]
        notes = [mido.Message("note_on", channel=9, note=key, velocity=110) for key in keys]
        sounds = [*_played([[(0, kit), (0, note)] for kit in kits for note in notes], 12)]
        sounds += [read(file)[: 2 * RATE] for pattern in patterns for file in sorted(SAMPLES.glob(f"{pattern}.flac"))]
        strikes[name] = [sound / np.linalg.norm(sound) for sound in sounds if sound.any()]
    return strikes


def _beat(strikes: dict[str, list[np.ndarray]], rng: np.random.Generator) -> np.ndarray:
    audio = np.zeros(_STEPS * _STEP, np.float32)
    kit = ["kick", "snare", "metal"] * (rng.random() < 0.8) + list(rng.choice(list(strikes), rng.integers(1, 4)))
    for name in kit:
        sound = at_speed(strikes[name][rng.integers(len(strikes[name]))], np.exp(rng.normal(0, 0.17)))
        sound *= np.exp(-np.arange(len(sound)) / RATE * rng.choice([0, 0, 3, 10]) + rng.normal(-(name == "metal"), 0.5))
        bar = rng.random(16) < rng.uniform(0.1, 0.7 if name == "metal" else 0.4) * np.tile([1.6, 0.4, 1, 0.4], 4)
        for step in np.flatnonzero(np.resize(bar, _STEPS) ^ (rng.random(_STEPS) < 0.03)):
            part = audio[max(step * _STEP + round(rng.normal(0, 0.005 * RATE)), 0) :][: len(sound)]
            part += rng.uniform(0.5, 1) * sound[: len(part)]
    return audio


def _produced(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At a power of 1, with another tone, and perhaps a room or saturation."""
    if rng.random() < 0.4:
        tail = rng.normal(size=RATE) * 10 ** (-3 * np.arange(RATE) / RATE / rng.uniform(0.2, 1.5))
        audio = audio + rng.uniform(0.1, 0.7) * oaconvolve(audio, tail / np.linalg.norm(tail))[: len(audio)]
    if rng.random() < 0.2:
        audio = np.tanh(audio / (audio.std() + 1e-9) * rng.uniform(0.2, 1))
    audio = coloured(audio.astype(np.float32), RATE, 4, rng, rng.normal(0, 1))
    return audio / (audio.std() + 1e-9)


def _examples(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The network's inputs at points drawn by their loudness, and the real gain that best leaves the drums there."""
    basses, lines = (_played([_line(n == 0, rng) for _ in range(_LINES // 3 * (n + 1))], _STEPS) for n in (0, 1))
    strikes, rows = _strikes(), []
    for _ in range(_MIXTURES):
        chosen = [*rng.choice(basses, int(rng.random() < 0.6)), *rng.choice(lines, rng.integers(1, 4))]
        notes = np.sum([line / (line.std() + 1e-9) * np.exp(rng.normal(0, 0.5)) for line in chosen], 0)
        notes = np.roll(notes, rng.integers(RATE) * (rng.random() < 0.2))  # most notes begin with a drum
        stems = np.column_stack(
            [_produced(_beat(strikes, rng), rng) * np.exp(rng.normal(0, 0.7)), _produced(notes, rng)]
        )
        spectra, hertz = heard(at_speed(stems.astype(np.float32), np.exp(rng.normal(0, 0.13))), RATE)
        spectra[..., hertz > (4000 if rng.random() < 0.05 else RATE)] = 0
        mix = spectra.sum(1)
        points, frames, knots = surroundings(mix[:, None], hertz)
        weights = np.cumsum(abs(mix) ** 1.3, dtype=float)
        t, f = np.divmod(np.searchsorted(weights, rng.uniform(0, weights[-1], _POINTS)), len(hertz))
        gains = (spectra[t, 0, f] / mix[t, f]).real.clip(0, 1)
        row = np.column_stack([values[t, f] for values in points]), frames[t], knots[f], gains
        rows.append([values.astype(np.float16) for values in row])
    return dict(zip(("points", "frames", "bins", "gains"), map(np.concatenate, zip(*rows, strict=True)), strict=True))


class Network(nn.Module):
    def __init__(self, points: int, frames: int, bins: int, units: tuple[int, int] = (64, 32)) -> None:
        super().__init__()
        self.points, self.frames = nn.Linear(points, units[0]), nn.Linear(frames, units[0], False)
        self.bins, self.second, self.last = nn.Linear(bins, units[0], False), nn.Linear(*units), nn.Linear(units[1], 1)

    def forward(self, points: Tensor, frames: Tensor, bins: Tensor) -> Tensor:
        hidden = (self.points(points) + self.frames(frames) + self.bins(bins)).relu_()
        return self.last(self.second(hidden).relu_())[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="for the examples and the checkpoint")
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if not (file := args.work / "drum-examples.npz").exists():
        np.savez(args.work / "draft.npz", **_examples(np.random.default_rng(args.seed)))
        (args.work / "draft.npz").replace(file)
    *inputs, gains = map(torch.from_numpy, np.load(file).values())
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    model = Network(*(values.shape[1] for values in inputs))

    def loss(rng: np.random.Generator) -> Tensor:
        rows = torch.from_numpy(rng.integers(len(gains), size=_BATCH))
        return binary_cross_entropy_with_logits(
            model(*(values[rows].float() for values in inputs)), gains[rows].float()
        )

    fit(model, loss, args.steps, args.work / "drums.npz", args.seed, rate=6e-3)
    arrays = {name: getattr(model, name).weight for name in ("points", "frames", "bins", "second", "last")}
    save(
        arrays | {"first_bias": model.points.bias, "second_bias": model.second.bias, "last_bias": model.last.bias},
        WEIGHTS,
    )


if __name__ == "__main__":
    main()
