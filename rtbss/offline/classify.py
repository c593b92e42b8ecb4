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
from rtbss.recognition.speech import Speech, SpokenClip
from rtbss.recognition.uncertainty import Posterior, bands_of
from rtbss.settings import Settings

RATE = 16000  # clips at higher rates are brought down to it: the features end at 7.6 kHz
LONGEST_MINUTES = 30  # of one clip
_SEPARATED_AT_ONCE = 60  # seconds
_Sound = tuple[np.ndarray, np.ndarray | None, Posterior | None]  # (samples,); if separated, its microphone and doubt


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

    def sounds(self, audio: np.ndarray, rate: int, path: Path, voice: bool) -> list[_Sound]:
        """A clip's one channel; or, part by part, the sound that is separated from its several."""
        if audio.shape[1] == 1:
            return [(audio[:, 0], None, None)]
        for given, form in zip(self._paths, self._formats, strict=True):
            if given and form != (audio.shape[1], rate):
                raise InputError(f"{path} and {given} differ in their microphones or their rate")
        parts = (part for part in np.array_split(audio, 1 + len(audio) // (_SEPARATED_AT_ONCE * rate)) if part.any())
        seat, noise = self._covariances
        return [foreground(part, rate, seat, noise, voice) for part in parts]

    def bands(self, sounds: list[_Sound], rate: int, states: int) -> Bands:
        """Their frames, without the silences."""
        return sounding(Bands.join([bands_of(MelBank(rate), *sound, self._propagation) for sound in sounds]), states)

    def speech(self, sounds: list[_Sound], clips: list[SpokenClip]) -> Speech | None:
        """The frames in which someone speaks, if anyone does. `clips` are the same sounds."""
        pairs = zip(sounds, clips, strict=True)
        parts = [clip.speech(*sound[1:], self._propagation) for sound, clip in pairs if clip.has_speech]
        return Speech.of(parts) if parts else None


def _visible(path: Path, root: Path) -> bool:
    return not any(part.startswith(".") or part == "__MACOSX" for part in path.relative_to(root).parts)


def labelled_files(folder: Path) -> dict[str, list[Path]]:
    """Each subfolder's name, and the audio files at any depth in it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; it must hold one subfolder of clips for each label")
    labels: dict[str, list[Path]] = {}
    for subfolder in sorted(path for path in folder.iterdir() if path.is_dir() and _visible(path, folder)):
        files = [path for path in subfolder.rglob("*") if path.suffix.lower() in SUFFIXES and _visible(path, folder)]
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
    """With `rooms`, each one-channel clip is also learned as it would sound in a room.

    If most clips of every label are speech, and there are no states, the labels are taken for people's voices.
    """
    listener, random = listener or Listener(), np.random.default_rng(seed)
    recordings: dict[str, list[list[Bands]]] = {label: [] for label in files}
    spoken: dict[str, list[list[Bands]]] = {label: [] for label in files}
    paths = [(label, path) for label, own in files.items() for path in own]
    for done, (label, path) in enumerate(paths, 1):
        audio, rate = listener.read(path)
        if not audio.any():
            raise InputError(f"{path} is silent; remove it")
        sounds, in_rooms = listener.sounds(audio, rate, path, states == 1), rooms and audio.shape[1] == 1
        recordings[label].append(
            training_frames(audio[:, 0], rate, random, states) if in_rooms else [listener.bands(sounds, rate, states)]
        )
        heard = [SpokenClip.of(sound, rate) for sound, *_ in sounds if states == 1]
        if any(clip.is_speech for clip in heard) and (speech := listener.speech(sounds, heard)):
            spoken[label].append([speech, heard[0].in_a_room(random)] if in_rooms else [speech])
        progress(0.6 * done / len(paths))
    if all(2 * len(spoken[label]) > len(own) for label, own in recordings.items()):
        recordings = spoken
    learn = partial(train, states=states, components=components or max(1, COMPONENTS // states), seed=seed)
    clips = {label: [clip for copies in own for clip in copies] for label, own in recordings.items()}
    model = learn(clips, progress=lambda done: progress(0.6 + 0.25 * done))
    return model if recordings is spoken else replace(model, thresholds=model.thresholds - leniency(recordings, learn))


def predict_file(model: Classifier, path: Path, listener: Listener | None = None, closed: bool = False) -> Verdict:
    """With `closed`, any sound gets the nearest label; only silence is unknown."""
    listener = listener or Listener()
    audio, rate = listener.read(path)
    if not audio.any():
        return Verdict(UNKNOWN, 1.0)
    sounds = listener.sounds(audio, rate, path, model.voices is not None)
    if model.voices is not None:
        if speech := listener.speech(sounds, [SpokenClip.of(sound, rate) for sound, *_ in sounds]):
            return model.verdict(model.evidence(speech), closed)
        if not closed:
            return Verdict(UNKNOWN, 1.0)
    return model.verdict(model.evidence(listener.bands(sounds, rate, model.states)), closed)
