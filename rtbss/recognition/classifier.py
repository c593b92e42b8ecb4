"""Labelled classes, and a background class that stands for every sound they have not met.

A model of voices has two more witnesses. People in general, as a second background, keep a model of few voices from
taking every stranger for one of them. And each voice's embedding errs in other ways than its mixture does.
"""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from rtbss.errors import InputError
from rtbss.recognition.gaussians import Gaussians
from rtbss.recognition.markov import Markov, fit, follow, log_sum
from rtbss.recognition.mel import BANDS, HIGHEST, cosines, to_mel
from rtbss.recognition.propagation import Bands, Cepstra
from rtbss.recognition.speech import Speech
from rtbss.speech.network import FOLDER
from rtbss.speech.voice import Voice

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
EMBEDDING = 64  # numbers in a voice's
# A voice's score adds these multiples of its mean log ratio, of its threshold, and of its embedding's cosine.
_RATIO_WEIGHT, _THRESHOLD_WEIGHT, _EMBEDDING_WEIGHT = 0.5, -1.25, 0.9
_EMBEDDING_SECONDS = 1.0  # of speech, at which half of an embedding is chance
_NO_EMBEDDING = 0.5  # the cosine that stands in for it
_OTHER_VOICE, _VETO_SLOPE = 0.25, 5.0  # a lower cosine rules a label out, whatever the mixtures say
# The score to pass. It rises with the logarithm of the number of labels, since a stranger has more to be mistaken for,
# and with the part of a short stretch's score that is chance.
_CAUTION, _CAUTION_FOR_LABELS, _CAUTION_FOR_CHANCE = 0.24, 0.25, 0.3
_VOICE_SHARPNESS = 1.0  # from a margin times the root of the frames, to log odds
type _Learned = tuple[Markov, np.ndarray, float, np.ndarray]  # a class, its examples, threshold and embedding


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


@cache
def _people() -> Markov:
    """One mixture for the voices of several hundred people, in many rooms. training/background.py makes it."""
    with np.load(FOLDER / "background.npz", allow_pickle=False) as stored:
        return Markov(np.ones((1, 1)), *(stored[name].astype(float) for name in ("weights", "means", "variances")))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Sums over frames of each class's log likelihood ratio to the background."""

    ratios: np.ndarray  # (labels,)
    sizes: np.ndarray  # the sums of their magnitudes
    frames: float
    voice: Voice = field(default_factory=Voice)

    def after(self, earlier: Evidence, keep: float = 1.0) -> Evidence:
        voice = self.voice + Voice(keep * earlier.voice.summed, keep * earlier.voice.seconds)
        ratios, sizes = self.ratios + keep * earlier.ratios, self.sizes + keep * earlier.sizes
        return Evidence(ratios, sizes, self.frames + keep * earlier.frames, voice)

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
    voices: np.ndarray | None = None  # (labels, EMBEDDING) of unit length, or 0 where unknown; None for other sounds

    def as_voices(self) -> Classifier:
        """For labels that are taken to be people, though they were not learned as such."""
        if self.voices is not None or self.states > 1:
            return self
        return replace(self, voices=np.zeros((len(self.labels), EMBEDDING)))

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
        backgrounds = [self.background] if self.voices is None else [self.background, _people()]
        models, size = (*self.classes, *backgrounds), self.background.means.shape[-1]
        means = np.concatenate([one.means.reshape(-1, size) for one in models])
        variances = np.concatenate([one.variances.reshape(-1, size) for one in models])
        weights = np.concatenate([one.weights.ravel() for one in models])
        weights[len(self.classes) * self.classes[0].weights.size :] /= len(backgrounds)
        return Gaussians(means, variances), np.log(weights).astype(np.float32)

    def evidence(self, clip: Bands) -> Evidence:
        """Uncertainty decoding of one clip."""
        voice = clip.voice if isinstance(clip, Speech) else Voice()
        if len(clip) > _FRAMES_AT_ONCE:
            halves = self.evidence(clip[: len(clip) // 2]).after(self.evidence(clip[len(clip) // 2 :]))
            return replace(halves, voice=voice)
        gaussians, log_weights = self._mixtures
        joint = gaussians.log_densities(_features([clip], self.states)) + log_weights
        own, background = np.split(joint, [len(self.classes) * self.classes[0].weights.size], axis=1)
        logs = log_sum(own.reshape(len(clip), len(self.classes), self.states, -1))
        if self.states == 1:
            ratios = np.clip(logs[:, :, 0].T - log_sum(background), -_MOST_A_FRAME, _MOST_A_FRAME)
        else:  # not clipped: a wrong course shows in a few frames only
            courses = [follow(logs[:, n], one.transitions)[0] for n, one in enumerate(self.classes)]
            ratios = courses - log_sum(background)
        return Evidence(ratios.sum(1), abs(ratios).sum(1), len(clip), voice)

    def margins(self, evidence: Evidence) -> np.ndarray:
        """(labels,) by how much each score passes its threshold."""
        if self.voices is None:
            return evidence.scores - self.thresholds
        # Chance adds to the length of a short stretch's embedding, and so shrinks every cosine.
        voice = evidence.voice
        cosines = self.voices @ (voice.summed + np.zeros(EMBEDDING)) / (np.linalg.norm(voice.summed) + 1e-30)
        cosines *= np.sqrt(1 + _EMBEDDING_SECONDS / (voice.seconds + _EMBEDDING_SECONDS / 3))
        cosines = np.where(self.voices.any(1), cosines, _NO_EMBEDDING)
        # Here the ratios are not scaled by their sizes, or a stranger would gain from being heard badly.
        scores = _RATIO_WEIGHT * evidence.ratios / max(evidence.frames, 1) + _EMBEDDING_WEIGHT * cosines
        scores += _THRESHOLD_WEIGHT * self.thresholds.clip(min(_THRESHOLDS.values()))
        caution = _CAUTION + _CAUTION_FOR_LABELS * np.log(len(self.labels))
        caution += _CAUTION_FOR_CHANCE / np.sqrt(1 + voice.seconds / _EMBEDDING_SECONDS)
        return np.minimum(scores - caution, _VETO_SLOPE * (cosines - _OTHER_VOICE))

    def verdict(self, evidence: Evidence, closed: bool = False) -> Verdict:
        """The best label or, unless the set of labels is `closed`, UNKNOWN."""
        if self.voices is None:
            stranger = (self.thresholds * evidence.sizes)[evidence.ratios.argmax()]
            odds = np.append(evidence.ratios, stranger) * _SHARPNESS / evidence.frames**0.5
        else:
            odds = np.append(self.margins(evidence), 0) * _VOICE_SHARPNESS * evidence.frames**0.5
        odds = odds[:-1] if closed else odds
        return Verdict((*self.labels, UNKNOWN)[odds.argmax()], float(np.exp(odds.max() - log_sum(odds))))


def check_label(label: str) -> None:
    if label.strip().casefold() == UNKNOWN:
        raise InputError(f"{label!r} cannot be a label: it is the answer for a sound that has none")
    if not label.strip() or len(label) > 255 or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
        raise InputError(f"a label must be one line of text, of 1 to 255 characters; not {label[:40]!r}")


def _learn(clips: Sequence[Bands], states: int, components: int, seed: int) -> _Learned:
    features = _features(clips, states)
    model = fit(features, [len(clip) for clip in clips], states, components, _ITERATIONS, seed)
    order = np.resize(np.random.default_rng(seed).permutation(len(features.mean)), _EXAMPLES)
    threshold = np.interp(len(features.mean), list(_THRESHOLDS), list(_THRESHOLDS.values()))
    voice = sum((clip.voice.summed for clip in clips if isinstance(clip, Speech) and states == 1), np.zeros(EMBEDDING))
    return model, features.mean[order], float(threshold), np.divide(voice, np.linalg.norm(voice) or 1)


def _assemble(learned: Mapping[str, _Learned]) -> Classifier:
    classes, frames, thresholds, voices = zip(*learned.values(), strict=True)
    examples = np.array(frames)
    embeddings = np.array(voices) if np.any(voices) else None
    return Classifier(tuple(learned), classes, examples, np.array(thresholds), _background(examples), embeddings)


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
    voices = np.zeros((len(model.labels), EMBEDDING)) if model.voices is None else model.voices
    parts = zip(model.classes, model.examples, model.thresholds, voices, strict=True)
    learned = dict(zip(model.labels, parts, strict=True))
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
            scores += [model.margins(model.evidence(own[n][0]))[index] for n in held[label]]
    return max(0.0, -float(np.percentile(scores, 10))) if scores else 0.0
