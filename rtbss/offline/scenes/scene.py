"""A simulated scene: its sources, and the truth about them."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from rtbss.errors import InputError, OutputError, writing
from rtbss.io.scenes import SCENE_FILES, TurnTimes
from rtbss.io.wav import WavFile, amplify
from rtbss.limits import MAX_WHOLE_SAMPLES
from rtbss.offline.scenes.sources import Signal, Stretches
from rtbss.rewriting import replacing

TRUTH_STEP = 0.5  # seconds between the azimuths in scene.json
PEAK = 0.5


@dataclass(frozen=True, eq=False)
class Scene:
    """Its audio is computed when it is first asked for. `save` needs no more memory for hours than for a minute."""

    rate: int
    mics: np.ndarray  # (microphones, 3) metres
    turns: list[TurnTimes]
    azimuths: list[list[float]]  # each talker's, every TRUTH_STEP; a single one if it stands still
    positions: Sequence[np.ndarray]  # in a drawn scene, each talker's (steps, 3) in metres from the array
    _stretches: Stretches = field(repr=False)
    _talkers: Sequence[Signal] = field(repr=False)
    _noises: Sequence[Signal] = field(repr=False)
    # What the microphones do to (microphones, samples), or to its first rows.
    _capture: Callable[[np.ndarray], np.ndarray] = field(default=lambda sound: sound, repr=False)

    @property
    def mix(self) -> np.ndarray:
        """(samples, microphones) float32"""
        return self._whole[0]

    @property
    def references(self) -> np.ndarray:
        """Each talker as the first microphone hears it: (samples, talkers)."""
        return self._whole[1]

    @cached_property
    def images(self) -> np.ndarray:
        """(samples, talkers, microphones)"""
        images = self._empty(len(self._talkers), len(self.mics))
        for place, window, kept in self._windows():
            for who, talker in enumerate(self._talkers):
                images[place, who] = self._capture(talker(*window))[:, kept].T * self._whole[2]
        return images

    def facts(self) -> str:
        """scene.json, which is also an array file."""
        return json.dumps({"mics": self.mics.tolist(), "turns": self.turns, "azimuths": self.azimuths}) + "\n"

    def save(self, folder: str | PathLike[str], progress: Callable[[float], None] = lambda done: None) -> None:
        """Write mix.wav, images.wav and scene.json: all three, or none. It overwrites nothing."""
        folder = Path(folder)
        with writing(folder), ExitStack() as stack:
            if taken := [folder / name for name in SCENE_FILES if (folder / name).exists()]:
                raise OutputError(f"{taken[0]} exists, and is not overwritten; choose another folder")
            folder.mkdir(parents=True, exist_ok=True)
            *drafts, facts = (stack.enter_context(replacing(folder / name)) for name in SCENE_FILES)
            peak = 0.0
            with closing(WavFile(drafts[0], self.rate)) as mixes, closing(WavFile(drafts[1], self.rate)) as images:
                for place, mix, references in self._parts():
                    mixes.write_at(place.start, mix)
                    # A file needs a channel, so with nobody there it has a silent one.
                    images.write_at(place.start, references if self._talkers else np.zeros((len(mix), 1)))
                    peak = max(peak, np.abs(mix).max())
                    progress(place.stop / self._stretches.length)
            for draft in drafts:
                amplify(draft, np.float32(PEAK / peak))
            facts.write_text(self.facts())

    @cached_property
    def _whole(self) -> tuple[np.ndarray, np.ndarray, np.float32]:
        """The mixture, the references, and the gain that brought them to `PEAK`."""
        mix, references = self._empty(len(self.mics)), self._empty(len(self._talkers))
        for place, *parts in self._parts():
            mix[place], references[place] = parts
        gain = np.float32(PEAK / np.abs(mix).max())
        mix *= gain
        references *= gain
        return mix, references, gain

    def _empty(self, *shape: int) -> np.ndarray:
        if self._stretches.length * np.prod(shape) > 4 * MAX_WHOLE_SAMPLES:
            raise InputError("this scene is too long to hold in memory; save it, and read its files")
        return np.empty((self._stretches.length, *shape), np.float32)

    def _windows(self) -> Iterator[tuple[slice, tuple[int, int], slice]]:
        """Each stretch's place in the scene, its span with margins, and its place in that."""
        edges = self._stretches.edges
        for start, stop, window in zip(edges, edges[1:], self._stretches.with_margins, strict=False):
            yield slice(start, stop), window, slice(start - window[0], stop - window[0])

    def _parts(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Each stretch's place, mixture and references, before the gain."""
        for place, (start, stop), kept in self._windows():
            mix = np.zeros((len(self.mics), stop - start), np.float32)
            references = np.empty((len(self._talkers), stop - start), np.float32)
            for who, talker in enumerate(self._talkers):
                mix += (image := talker(start, stop))
                references[who] = self._capture(image[:1])[0]
            for noise in self._noises:
                mix += noise(start, stop)
            yield place, self._capture(mix)[:, kept].T, references[:, kept].T
