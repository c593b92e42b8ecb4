"""Train a classifier on a folder of clips, and ask it about files."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from rtbss.dsp.reader import resampled
from rtbss.errors import InputError
from rtbss.io.audio import SUFFIXES, open_audio
from rtbss.methods.runner.channels import examine
from rtbss.recognition.classifier import (
    COMPONENTS,
    UNKNOWN,
    Classifier,
    Verdict,
    check_label,
    leniency,
    train,
)
from rtbss.recognition.clips import sounding, training_frames
from rtbss.recognition.foreground import covariances_of, foreground
from rtbss.recognition.mel import MelBank
from rtbss.recognition.propagation import Bands, Propagation
from rtbss.recognition.uncertainty import bands_of
from rtbss.settings import Settings

RATE = 16000  # clips at higher rates are brought down to it: the features end at 7.6 kHz
LONGEST_MINUTES = 30  # of one clip
_SEPARATED_AT_ONCE = 60  # seconds
_AUDIO = {*SUFFIXES, ".m4a", ".aac", ".wma", ".webm"}  # the last four get a line on how to convert them


class Listener:
    """Turns files into frames. Of `settings` only the array and the microphones matter.

    `seat` is a clean recording from where the sound comes, and `noise` one of the noise alone.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        propagation: Propagation = "taylor",
        seat: Path | None = None,
        noise: Path | None = None,
    ) -> None:
        self._settings, self._propagation = settings or Settings(), propagation
        self._paths, self._covariances, self._formats = [seat, noise], [], []
        for path in self._paths:
            audio, rate = self.read(path) if path else (np.empty((0, 0)), 0)
            if path and (audio.shape[1] < 2 or not audio.any()):
                raise InputError(f"{path} must hold sound from two or more microphones, to tell where it comes from")
            self._covariances.append(covariances_of(audio, rate) if path else None)
            self._formats.append((audio.shape[1], rate))

    def read(self, path: Path) -> tuple[np.ndarray, int]:
        """Finite samples (samples, microphones) without dead channels, copies or an offset; and their rate."""
        with open_audio(path) as file:
            if file.length > LONGEST_MINUTES * 60 * file.rate:
                raise InputError(f"{path} is longer than a clip may be, {LONGEST_MINUTES} minutes")
            try:
                reader = resampled(examine(file, self._settings, room=False, mending=False).audio, min(RATE, file.rate))
                audio = reader.whole()
            except InputError as error:
                raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
        audio = audio - np.median(audio, axis=0)
        return audio / (abs(audio).max() or 1), reader.rate

    def bands(self, audio: np.ndarray, rate: int, path: Path) -> Bands:
        """All frames of a clip's one channel, or of the sound that is separated from its several."""
        bank = MelBank(rate)
        if audio.shape[1] == 1:
            return bands_of(bank, audio[:, 0])
        for given, form in zip(self._paths, self._formats, strict=True):
            if given and form != (audio.shape[1], rate):
                raise InputError(f"{path} and {given} differ in their microphones or their rate")
        parts = (part for part in np.array_split(audio, 1 + len(audio) // (_SEPARATED_AT_ONCE * rate)) if part.any())
        return Bands.join([bands_of(bank, *foreground(p, rate, *self._covariances), self._propagation) for p in parts])


def _visible(path: Path, root: Path) -> bool:
    return not any(part.startswith(".") or part == "__MACOSX" for part in path.relative_to(root).parts)


def labelled_files(folder: Path) -> dict[str, list[Path]]:
    """Each subfolder's name, and the audio files at any depth in it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; it must hold one subfolder of clips for each label")
    labels: dict[str, list[Path]] = {}
    for subfolder in sorted(path for path in folder.iterdir() if path.is_dir() and _visible(path, folder)):
        files = [path for path in subfolder.rglob("*") if path.suffix.lower() in _AUDIO and _visible(path, folder)]
        if not files:
            raise InputError(f"{subfolder} holds no audio files; put clips in it, or remove it")
        check_label(label := unicodedata.normalize("NFC", subfolder.name))
        labels[label] = labels.get(label, []) + sorted(files)
    if not labels:
        raise InputError(f"{folder} has no subfolders; it must hold one subfolder of clips for each label")
    return labels


def train_files(
    files: dict[str, list[Path]],
    listener: Listener | None = None,
    *,
    states: int = 1,
    components: int | None = None,
    rooms: bool = True,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> Classifier:
    """With `rooms`, each one-channel clip is also learned as it would sound in a room."""
    listener, random = listener or Listener(), np.random.default_rng(seed)
    recordings: dict[str, list[list[Bands]]] = {label: [] for label in files}
    paths = [(label, path) for label, own in files.items() for path in own]
    for done, (label, path) in enumerate(paths, 1):
        audio, rate = listener.read(path)
        if not audio.any():
            raise InputError(f"{path} is silent; remove it")
        if rooms and audio.shape[1] == 1:
            recordings[label].append(training_frames(audio[:, 0], rate, random, states))
        else:
            recordings[label].append([sounding(listener.bands(audio, rate, path), states)])
        progress(0.6 * done / len(paths))
    learn = partial(train, states=states, components=components or max(1, COMPONENTS // states), seed=seed)
    clips = {label: [clip for copies in own for clip in copies] for label, own in recordings.items()}
    model = learn(clips, progress=lambda done: progress(0.6 + 0.25 * done))
    return replace(model, thresholds=model.thresholds - leniency(recordings, learn))


def predict_file(model: Classifier, path: Path, listener: Listener | None = None, closed: bool = False) -> Verdict:
    """With `closed`, any sound gets the nearest label; only silence is unknown."""
    listener = listener or Listener()
    audio, rate = listener.read(path)
    if not audio.any():
        return Verdict(UNKNOWN, 1.0)
    return model.verdict(model.evidence(sounding(listener.bands(audio, rate, path), model.states)), closed)
