"""Fit the talker network, on what the engine's own linear filters make of the scenes.

The output is a y + b r + c o with a, b and c constant in a band, so its error there is a quadratic form in them. Only
the form's ten coefficients are kept, and no audio.
"""

from itertools import combinations
from pathlib import Path

import numpy as np
import soxr
import torch
from scipy.ndimage import binary_closing
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from rtbss.dsp.stft import analyse, hann
from rtbss.dsp.subband import OVERLAP
from rtbss.dsp.tiles import from_complex_tiles
from rtbss.offline.scenes.scene import TRUTH_STEP, Scene
from rtbss.spatial.directions import SPEED_OF_SOUND
from rtbss.speech.bands import BANDS, band_of
from rtbss.speech.talker import CANCELLING, CLOSE, CUES, FEATURES, GAINS, GENUINE, MOST_GAINS, SPEAKING, VERDICTS, WIDE
from rtbss.stream.separator import Separator
from rtbss.stream.tuning import Tuning
from rtbss.tracking.constants import Constants
from rtbss.tracking.detections import tdoa_distances
from training.material import RATE
from training.network import BandNetwork, fit, load, save, warped

_OWNED = 1.7  # widths within which a track may be a talker's
_FOOLED = 0.15  # the share of scenes in which speech presence is biased, as unfamiliar noises and rooms make it
_CLIPPED = 0.03
_NEAR, _FAR = 0.85, 1.25  # metres
_BATCH, _CROP = 40, 128
_WAKE_UNITS, _WAKE_MARGIN = 4, 1.5
# A step's record: the features; the form as amplitudes and cosines, in the order of `_form`; and the labels.
_FORM, _LABELS = slice(FEATURES, FEATURES + 10), FEATURES + 10
_PAIRS = list(combinations(range(4), 2))


class TalkerNetwork(BandNetwork):
    def __init__(self) -> None:
        super().__init__(FEATURES, WIDE, 128, 4, (32, 16), (GAINS, VERDICTS))
        self.wake, self.wake_sum = nn.Linear(FEATURES, _WAKE_UNITS), nn.Linear(_WAKE_UNITS, 1)

    def stirring(self, features: Tensor) -> Tensor:
        return self.wake_sum(self.wake(features.transpose(2, 3)).relu().mean(2))[..., 0]

    def arrays(self) -> dict[str, Tensor]:
        shares = ((self.wake_sum.bias + _WAKE_MARGIN) / _WAKE_UNITS).expand(_WAKE_UNITS)
        wake = torch.column_stack([self.wake.weight, self.wake.bias, self.wake_sum.weight[0], shares])
        return super().arrays() | {"wake_weights": wake}

    @torch.no_grad()
    def adopt(self, arrays: dict[str, Tensor]) -> None:
        """The inverse of `arrays`."""
        for name, weights in super().arrays().items():
            weights[:] = arrays[name]
        wake = arrays["wake_weights"]
        self.wake.weight[:], self.wake.bias[:], self.wake_sum.weight[0] = wake[:, :-3], wake[:, -3], wake[:, -2]
        self.wake_sum.bias[:] = wake[:, -1].sum() - _WAKE_MARGIN


def credulous(file: Path) -> None:
    """Weights that take every track for a talker and pass its linear output: what the first round listens with."""
    model = TalkerNetwork().requires_grad_(False)
    for parameter in model.parameters():
        parameter.zero_()
    model.frame.bias += 3
    model.last.bias += torch.tensor([0.5, -8, -2])
    save(model.arrays(), file)


def _owners(tracks: list, tdoas: np.ndarray) -> dict[int, int]:
    """{column: talker}. Each talker has the nearest track, or an older one that is nearly as near."""
    columns = [column for column, track in enumerate(tracks) if track]
    if not (columns and len(tdoas)):
        return {}
    distances = tdoa_distances(np.array([tracks[column].trajectory.tdoa for column in columns]), tdoas)
    costs = distances + 0.15 * np.argsort([tracks[column].born for column in columns]).argsort()[:, None]
    owners: dict[int, int] = {}
    for row, talker in zip(*np.unravel_index(costs.argsort(None), costs.shape), strict=True):
        if distances[row, talker] < _OWNED and columns[row] not in owners and talker not in owners.values():
            owners[columns[row]] = talker
    return owners


def _form(spectra: list[np.ndarray], bands: np.ndarray, hops: int) -> np.ndarray:
    """From y, r, o and the talker s, each (frames, bins): their amplitudes and cosines, (steps, 10, BANDS)."""

    def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a.real * b.real + a.imag * b.imag).reshape(-1, hops, a.shape[1]).sum(1) @ bands

    norms = [np.sqrt(product(a, a)) + 1e-9 for a in spectra]
    cosines = [product(spectra[i], spectra[j]) / (norms[i] * norms[j]) for i, j in _PAIRS]
    return np.stack([*norms, *cosines], 1)


def listen(scene: Scene, weights: Path, rng: np.random.Generator) -> list[np.ndarray]:
    """Run the engine on a scene. Returns the records of each track's life, (steps, rows, BANDS)."""
    mix, references, mics, positions = scene.mix, scene.references, scene.mics, np.array(scene.positions)
    rate = rng.choice([RATE, 8000], p=[0.96, 0.04])
    if rate != RATE:
        both = soxr.resample(np.hstack([mix, references]), RATE, rate)
        mix, references = both[:, : len(mics)], both[:, len(mics) :]
    if rng.random() < _CLIPPED:
        ceiling = rng.uniform(0.03, 0.3)
        mix = mix.clip(-ceiling, ceiling)
    latency = rng.choice([32, 8, 16, 64, 128], p=[0.76, 0.04, 0.05, 0.05, 0.1])
    geometry, size = mics if rng.random() < 0.6 else None, len(mics)
    # Whose track is whose does not matter here; and births are varied, so that it learns what a false one is like.
    tracking = Constants(merge_odds=np.inf, birth_evidence=Constants.birth_evidence * rng.choice([0.7, 1, 1.5]))
    tuning = Tuning(tracking, weights=weights, kept_steps=5)
    engine = Separator(rate, size, array=geometry, microphones=range(1, size + 1), latency_ms=latency, tuning=tuning)
    framing, chain = engine._framing, engine._chain
    if rng.random() < _FOOLED:
        presence = chain.learner.renderer.presence
        last = presence.network.last.copy()
        last[:, -1] += rng.uniform(-1.5, 3)
        presence.network = presence.network._replace(last=last)
    hop, hops, steps = framing.hop, framing.step // framing.hop, framing.long_hop // framing.step
    frame, lead, signals = OVERLAP * hop, framing.lag // hop, chain.learner.renderer.signals
    # Frame n of these ends where the renderer's frame of hop n does.
    talkers = analyse(np.pad(references.T, [(0, 0), (frame + framing.lag, 0)]), hann(frame), hop)[..., : frame // 2]
    powers = (np.abs(talkers[::hops]) ** 2).sum(2)
    loud = (powers**2).sum(0) / (powers.sum(0) + 1e-9)
    speaking = binary_closing(powers > 0.004 * loud, np.ones((8, 1), bool)) if len(loud) else powers > 0

    lives: dict[object, list] = {}
    for start in range(0, len(mix) - 2 * framing.long_hop, framing.long_hop):
        tracks, running = list(chain.learner.tracks), signals.modes.astype(bool)
        engine.feed(mix[start : start + framing.long_hop])
        places = positions.reshape(-1, int(len(mix) / rate / TRUTH_STEP) + 1, 3)[:, round(start / rate / TRUTH_STEP)]
        delays = np.linalg.norm(places[:, None] - (mics - mics.mean(0)), axis=2) / SPEED_OF_SOUND
        owners = _owners(tracks, delays - delays.mean(1, keepdims=True))
        numbers = start // hop + 1 + np.arange(steps * hops)
        linear = signals.linear[numbers % len(signals.linear)]
        features = chain.speech.talkers.features[(numbers[hops - 1 :: hops] - lead) // hops % steps, :, :FEATURES]
        for column, track in enumerate(tracks):
            if track and running[column]:
                talker = owners.get(column, -1)
                metres = np.linalg.norm(places[talker]) if talker >= 0 else np.nan
                lives.setdefault(track, []).append(
                    (numbers, features[:, column], linear[:, [column, -2, -1]], talker, metres)
                )

    records, bands = [], (band_of(np.arange(frame // 2) * rate / frame)[:, None] == np.arange(BANDS)).astype("f")
    scale = np.float32(np.sqrt(loud.mean() * hops / BANDS) if len(loud) and loud.any() else 10 * mix.std())
    for life in lives.values():
        # A step's gains act from its own frame up to the next step's.
        numbers, features, linear = (np.concatenate([part[n] for part in life]) for n in range(3))
        numbers, linear, features = numbers[hops - 1 : -1], linear[hops - 1 : -1], features[:-1]
        owner, metres = (np.repeat([part[n] for part in life], steps)[:-1] for n in (3, 4))
        y, x, r = from_complex_tiles(np.moveaxis(linear, 2, 0), frame // 2).swapaxes(0, 1)
        own, labels = np.zeros_like(x), np.zeros((len(owner), 1, BANDS), np.float32)
        if len(loud):
            own = talkers[numbers, owner.repeat(hops)] * (owner.repeat(hops) >= 0)[:, None]
            labels[:, 0, SPEAKING] = speaking[numbers[::hops] // hops, owner] & (owner >= 0)
        labels[:, 0, GENUINE] = np.maximum.accumulate(labels[:, 0, SPEAKING]) * (owner >= 0)
        labels[:, 0, CLOSE] = np.clip((_FAR - np.nan_to_num(metres, nan=9)) / (_FAR - _NEAR), 0, 1)
        form = _form([part / scale for part in (y, r, x - y - r, own)], bands, hops)
        records.append(np.concatenate([features.reshape(-1, FEATURES, BANDS), form, labels], 1).astype(np.float16))
    return records


def _loss(model: TalkerNetwork, batch: Tensor, valid: Tensor, young: Tensor, kept: slice) -> Tensor:
    """`batch` is (steps, crops, rows, BANDS). `valid` marks the steps that exist, and `young` a track's first."""
    features, labels = batch[:, :, :FEATURES].float(), batch[:, :, _LABELS, :VERDICTS].float()
    # The spectrum's colour is varied, and so is what the tracker says, which would otherwise name the scene.
    features[:, :, 0] += nn.functional.interpolate(0.25 * torch.randn(1, _BATCH, 6), BANDS, mode="linear")
    features[:, :, CUES] += 0.12 * torch.randn(_BATCH, 4).repeat_interleave(BANDS // 4, 1)
    logits, verdicts = model(features, kept)
    y, r, o, s, yr, yo, ys, ro, rs, os = batch[kept, :, _FORM].float().unbind(2)
    a, b, c = (logits.sigmoid() * torch.tensor(MOST_GAINS)).unbind(3)
    a, b, c = a * y, b * r, (c - CANCELLING * a) * o
    power = (a * (a + 2 * (b * yr + c * yo)) + b * (b + 2 * c * ro) + c * c).clamp(min=0)
    error = (power + s * s - 2 * s * (a * ys + b * rs + c * os)).clamp(min=0)
    # The error's logarithm is what SI-SDR measures; compressed amplitudes are nearer to what is heard.
    waveform = (error.mean((0, 2)) + 1e-3 * (s * s).mean((0, 2)) + 8e-3).log().mean()
    short = (power + 1e-5) ** 0.2 - (s * s + 1e-5) ** 0.2
    heard = (short * short * (1 + 0.5 * (short < 0))).mean()

    closeness = (0.5 + 3 * young) * labels[..., SPEAKING]  # it is wanted at once
    weights = torch.stack([valid, young * (6 - 4 * labels[..., GENUINE]), closeness], 2)
    judged = cross_entropy(verdicts, labels, weights)
    waking = cross_entropy(model.stirring(features[kept]), labels[kept, :, SPEAKING], valid[kept])
    return waveform + 8 * heard + 1.5 * judged + 0.2 * waking


def train(records: list[np.ndarray], start: Path | None, checkpoint: Path, out: Path, seed: int, steps: int) -> None:
    """Begin from the weights `start`, if there are any."""
    torch.manual_seed(seed)
    model = TalkerNetwork()
    if start:
        model.adopt(load(start))
    spoken = np.array([record[:, _LABELS, SPEAKING].sum(dtype=float) + 0.15 * len(record) for record in records])

    def loss(rng: np.random.Generator) -> Tensor:
        batch = np.zeros((_CROP, _BATCH, _LABELS + 1, BANDS), np.float16)
        valid, young = np.zeros((2, _CROP, _BATCH), np.float32)
        for crop, number in enumerate(rng.choice(len(records), _BATCH, p=spoken / spoken.sum())):
            born = crop < _BATCH // 4  # these begin at a birth, true or false
            record = records[rng.integers(len(records)) if born else number]
            starts = rng.integers(max(len(record) - _CROP, 0) + 1, size=2) * (not born)
            # Of two draws, the one with more speech is usually taken.
            first = max(starts, key=lambda at: record[at : at + _CROP : 8, _LABELS, SPEAKING].any())
            part = record[first : first + _CROP]
            batch[: len(part), crop], valid[: len(part), crop] = warped(part, rng), 1
            batch[: len(part), crop, [CUES, _LABELS]] = part[:, [CUES, _LABELS]]
            young[: len(part), crop] = 1 if born else 0.03
        return _loss(model, *map(torch.from_numpy, (batch, valid, young)), slice(rng.integers(2), None, 2))

    fit(model, loss, steps, checkpoint, seed, rate=2e-3 if start else 3e-3)
    save(model.arrays(), out)
