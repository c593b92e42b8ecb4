"""What `evaluate` compares: references or outputs, from a file, a folder or memory."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtbss.dsp.reader import Reader, side_by_side
from rtbss.errors import InputError
from rtbss.io import tracks
from rtbss.io.audio import SUFFIXES, open_audio
from rtbss.io.scenes import MIX, REFERENCES, TurnTimes, is_scene, read_facts, talking
from rtbss.io.staging import RUN
from rtbss.offline.measures import energies
from rtbss.results import Separation
from rtbss.text import by_number

if TYPE_CHECKING:  # it loads numba, which scoring files does not need
    from rtbss.offline.scenes.scene import Scene


@dataclass(frozen=True, eq=False)
class Signals:
    origin: str  # names them in errors
    names: list[str]
    audio: Reader | None  # None if there are no signals
    energies: np.ndarray
    turns: list[TurnTimes] | None = None

    @classmethod
    def of(
        cls, origin: str, audio: Reader, names: list[str] | None = None, turns: list[TurnTimes] | None = None
    ) -> Signals:
        if not np.isfinite(energy := energies(audio)).all():
            raise InputError(f"{origin} holds NaN or infinite samples")
        return cls(origin, names or [f"channel{n + 1}" for n in range(audio.channels)], audio, energy, turns)

    def select(self, channels: tuple[int, ...]) -> Signals:
        audio = self.audio.select(channels) if self.audio and channels else None
        return replace(
            self, names=[self.names[n] for n in channels], audio=audio, energies=self.energies[list(channels)]
        )


def open_references(
    given: str | PathLike[str] | np.ndarray | Scene, rate: int | None, files: ExitStack
) -> tuple[Signals, Any]:
    """Those in which someone speaks; and a scene's mixture, else None."""
    mix: Path | np.ndarray | None
    if isinstance(given, str | PathLike) and is_scene(path := Path(given)):
        turns, mix = read_facts(path).get("turns"), path / MIX if (path / MIX).is_file() else None
        references = open_signals(path / REFERENCES, rate, files, "")
    elif not isinstance(given, str | PathLike | np.ndarray) and hasattr(given, "references"):
        path, turns, mix = Path(), given.turns, given.mix
        references = open_signals(given.references if turns else 0 * given.mix[:, :1], given.rate, files, "the scene")
    else:
        return open_signals(given, rate, files, "the references"), None
    if turns == [] and references.energies.any():
        turns = None  # they are unknown, for someone does speak
    return replace(references.select(talking(turns, len(references.names), path)), turns=turns), mix


def open_signals(given: Any, rate: int | None, files: ExitStack, role: str) -> Signals:
    """A file's channels, the sources in a folder or a `Separation`, or (samples, signals) at `rate`."""
    if isinstance(given, str | PathLike):
        path = Path(given)
        if path.is_dir() and ((path / RUN).exists() or not (path / REFERENCES).is_file()):
            return _open_folder(path, files)
        path = path / REFERENCES if path.is_dir() else path
        return Signals.of(str(path), files.enter_context(open_audio(path)))
    samples = np.asarray(given.sources if isinstance(given, Separation) else given)
    is_audio = samples.ndim in (1, 2) and samples.dtype.kind in "fi"
    if not (is_audio and len(samples) >= max(samples.shape[-1], 1)):
        raise InputError(
            f"{role} must be real numbers, (samples, signals); not {samples.dtype} of shape {samples.shape}"
        )
    if rate is None:
        raise InputError(f"give the rate of {role}")
    audio = Reader.of(np.asarray(samples.reshape(len(samples), samples.size // len(samples)), np.float32), rate)
    if not isinstance(given, Separation):
        return Signals.of(role, audio)
    spoken, ids = tracks.Turns(given.tracks).finish(), range(1, audio.channels + 1)
    turns = [[(start, stop) for start, stop, who in spoken if who == id] for id in ids]
    return Signals.of(role, audio, [f"source{id}" for id in ids], turns if given.tracks or not ids else None)


def _open_folder(folder: Path, files: ExitStack) -> Signals:
    """The first channel of each of an output folder's sources, or of each audio file in any other."""
    is_output = (folder / RUN).exists()
    pattern = r"source\d+\.wav" if is_output else rf"[^.].*({'|'.join(map(re.escape, SUFFIXES))})"
    paths = sorted(
        (path for path in folder.iterdir() if re.fullmatch(pattern, path.name, re.IGNORECASE)), key=by_number
    )
    turns = tracks.read_rttm(folder / tracks.TURNS) if (folder / tracks.TURNS).is_file() else None
    if not paths and is_output:
        return Signals(str(folder), [], None, np.empty(0), turns)
    if not paths:
        raise InputError(
            f"{folder} holds no audio files. For a folder of results, first give the folder of their scenes"
        )
    parts = [files.enter_context(open_audio(path)).select((0,)) for path in paths]
    if len({(part.length, part.rate) for part in parts}) > 1:
        raise InputError(f"the files in {folder} differ in length or in rate")
    return Signals.of(str(folder), side_by_side(parts), [path.stem for path in paths], turns)
