"""Labelled classes, and a background class that stands for every sound they have not met."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from rtbss.errors import InputError
from rtbss.recognition.gaussians import Gaussians
from rtbss.recognition.markov import Markov, fit, follow, log_sum
from rtbss.recognition.mel import BANDS, HIGHEST, cosines, to_mel
from rtbss.recognition.propagation import Bands, Cepstra

UNKNOWN = "unknown"
CEPSTRA = 25
COMPONENTS = 32
# The score below which a sound is unknown, for a class learned from so many frames. Less speech gives lower scores.
_THRESHOLDS = {600: -0.2, 1300: -0.03, 2600: 0.14}
_ITERATIONS = 10
_WARPS = (0.88, 1.13)  # of the frequency axis: each turns a voice into another's
_EXAMPLES, _BACKGROUND_FRAMES = 2000, 8000
_MOST_A_FRAME = 4.0  # nats: no click may outvote the speech
_SHARPNESS = 0.33  # from the mean log ratio times the root of the frames, to log odds
_FRAMES_AT_ONCE = 4096
_FOLDS, _ENOUGH_SCORES = 3, 40
_Learned: TypeAlias = tuple[Markov, np.ndarray, float]  # a class, its examples and its threshold


def _features(clips: Sequence[Bands], states: int) -> Cepstra:
    """The level is no evidence. Its course is, for classes with states: they get it relative to the clip's peak."""
    if states == 1:
        return Bands.join(list(clips)).cepstra(1, CEPSTRA)
    return Bands.join([Bands(c.mean - c.mean.mean(1).max(), c.spread) for c in clips]).cepstra(0, CEPSTRA)


def _warping(factor: float, size: int) -> np.ndarray:
    """The linear map by which the last `size` cepstra follow a stretch of the frequency axis."""
    hertz = np.linspace(0, HIGHEST, 1000)
    places = to_mel(np.interp(np.arange(BANDS), to_mel(hertz), hertz) * factor).clip(0, BANDS - 1)
    basis = cosines(CEPSTRA)[-size:]
    return basis @ np.maximum(0, 1 - abs(places[:, None] - np.arange(BANDS))) @ basis.T


def _background(examples: np.ndarray) -> Markov:
    """One mixture for the `examples` (labels, frames, coefficients) of all classes, half of them warped."""
    size = examples.shape[2]
    frames = np.random.default_rng(0).choice(examples.reshape(-1, size), _BACKGROUND_FRAMES)
    for offset, factor in enumerate(_WARPS):
        frames[offset::4] = frames[offset::4] @ _warping(factor, size).T
    return fit(Cepstra(frames), [len(frames)], 1, COMPONENTS, _ITERATIONS, 0)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Sums over frames of each class's log likelihood ratio to the background."""

    ratios: np.ndarray  # (labels,)
    sizes: np.ndarray  # the sums of their magnitudes
    frames: float

    def after(self, earlier: "Evidence", keep: float = 1.0) -> "Evidence":
        return Evidence(
            *(new + keep * old for new, old in zip(vars(self).values(), vars(earlier).values(), strict=True))
        )

    @property
    def scores(self) -> np.ndarray:
        """From -1 to 1. Uncertainty shrinks every ratio, and leaves this as it is."""
        return self.ratios / (self.sizes + 1e-9)


@dataclass(frozen=True)
class Verdict:
    label: str  # or UNKNOWN
    confidence: float  # 0 to 1


@dataclass(frozen=True, eq=False)
class Classifier:
    labels: tuple[str, ...]
    classes: tuple[Markov, ...]  # all of one shape
    examples: np.ndarray  # (labels, frames, coefficients) shuffled: with them the background can take in a new label
    thresholds: np.ndarray  # (labels,) a lower score is UNKNOWN
    background: Markov

    @property
    def states(self) -> int:
        return len(self.classes[0].transitions)

    def label_like(self, name: str) -> str:
        """The label that someone means by `name`, whatever its case and the form of its accents."""
        forms = {unicodedata.normalize("NFC", label).casefold(): label for label in self.labels}
        if label := name if name in self.labels else forms.get(unicodedata.normalize("NFC", name).casefold()):
            return label
        raise InputError(f"no voice called {name!r} is enrolled; the model has {', '.join(self.labels)}")

    @cached_property
    def _mixtures(self) -> tuple[Gaussians, np.ndarray]:
        """The Gaussians of all classes and then the background's, and their log weights."""
        models, size = (*self.classes, self.background), self.background.means.shape[-1]
        means = np.concatenate([one.means.reshape(-1, size) for one in models])
        variances = np.concatenate([one.variances.reshape(-1, size) for one in models])
        weights = np.concatenate([one.weights.ravel() for one in models])
        return Gaussians(means, variances), np.log(weights).astype(np.float32)

    def evidence(self, clip: Bands) -> Evidence:
        """Uncertainty decoding of one clip."""
        if len(clip) > _FRAMES_AT_ONCE:
            return self.evidence(clip[: len(clip) // 2]).after(self.evidence(clip[len(clip) // 2 :]))
        gaussians, log_weights = self._mixtures
        joint = gaussians.log_densities(_features([clip], self.states)) + log_weights
        own, background = joint[:, : -self.background.weights.size], joint[:, -self.background.weights.size :]
        logs = log_sum(own.reshape(len(clip), len(self.classes), self.states, -1))
        if self.states == 1:
            ratios = np.clip(logs[:, :, 0].T - log_sum(background), -_MOST_A_FRAME, _MOST_A_FRAME)
        else:  # not clipped: a wrong course shows in a few frames only
            courses = [follow(logs[:, n], one.transitions)[0] for n, one in enumerate(self.classes)]
            ratios = courses - log_sum(background)
        return Evidence(ratios.sum(1), abs(ratios).sum(1), len(clip))

    def verdict(self, evidence: Evidence, closed: bool = False) -> Verdict:
        """The best label or, unless the set of labels is `closed`, UNKNOWN."""
        stranger = (self.thresholds * evidence.sizes)[evidence.ratios.argmax()]
        sums = evidence.ratios if closed else np.append(evidence.ratios, stranger)
        odds = sums * _SHARPNESS / evidence.frames**0.5
        return Verdict((*self.labels, UNKNOWN)[sums.argmax()], float(np.exp(odds.max() - log_sum(odds))))


def check_label(label: str) -> None:
    if label.strip().casefold() == UNKNOWN:
        raise InputError(f"{label!r} cannot be a label: it is the answer for a sound that has none")
    if not label.strip() or len(label) > 255 or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
        raise InputError(f"a label must be one line of text, of 1 to 255 characters; not {label[:40]!r}")


def _learn(clips: Sequence[Bands], states: int, components: int, seed: int) -> _Learned:
    features = _features(clips, states)
    model = fit(features, [len(clip) for clip in clips], states, components, _ITERATIONS, seed)
    order = np.resize(np.random.default_rng(seed).permutation(len(features.mean)), _EXAMPLES)
    return model, features.mean[order], np.interp(len(features.mean), list(_THRESHOLDS), list(_THRESHOLDS.values()))


def _assemble(learned: Mapping[str, _Learned]) -> Classifier:
    classes, frames, thresholds = zip(*learned.values(), strict=True)
    examples = np.array(frames)
    return Classifier(tuple(learned), classes, examples, np.array(thresholds), _background(examples))


def train(
    clips: Mapping[str, Sequence[Bands]],
    *,
    states: int = 1,
    components: int = COMPONENTS,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> Classifier:
    """Uncertainty training of a class for each label. `components` is the size of each state's mixture."""
    learned = {}
    for label, own in clips.items():
        learned[label] = _learn(own, states, components, seed)
        progress(len(learned) / len(clips))
    return _assemble(learned)


def enrol(model: Classifier | None, label: str, clips: Sequence[Bands]) -> Classifier:
    """`model` with one more class, or with a new one for a label that it has."""
    check_label(label)
    if model is None:
        return train({label: clips})
    learned = dict(zip(model.labels, zip(model.classes, model.examples, model.thresholds, strict=True), strict=True))
    learned[label] = _learn(clips, model.states, model.classes[0].weights.shape[1], 0)
    return _assemble(learned)


def leniency(
    recordings: Mapping[str, Sequence[Sequence[Bands]]], learn: Callable[[Mapping[str, Sequence[Bands]]], Classifier]
) -> float:
    """How far the thresholds must fall for nine recordings in ten to be known to a model trained without them.

    Each recording is a list of clips: itself, then its altered copies. Sound events vary more than a voice does.
    """
    scores: list[float] = []
    for fold in range(_FOLDS):
        held = {label: range(fold, len(own), _FOLDS) if len(own) > 1 else () for label, own in recordings.items()}
        if not any(held.values()) or len(scores) >= _ENOUGH_SCORES:
            break
        model = learn(
            {
                label: [clip for n, clips in enumerate(own) if n not in held[label] for clip in clips]
                for label, own in recordings.items()
            }
        )
        for index, (label, own) in enumerate(recordings.items()):
            scores += [model.evidence(own[n][0]).scores[index] - model.thresholds[index] for n in held[label]]
    return max(0.0, -float(np.percentile(scores, 10))) if scores else 0.0
