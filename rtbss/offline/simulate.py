"""Mixtures in a simulated room, with each talker's own image as the reference."""

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from rtbss.dsp.reader import Reader, resampled
from rtbss.errors import InputError
from rtbss.io.audio import open_audio
from rtbss.io.scenes import checked_turns
from rtbss.limits import check_rate
from rtbss.offline.bundled import voice
from rtbss.offline.scenes.draw import SceneKind, draw_scene
from rtbss.offline.scenes.noises import MADE_UP
from rtbss.offline.scenes.scene import TRUTH_STEP, Scene
from rtbss.offline.scenes.shoebox import Talker, shoebox_scene, spread_seats
from rtbss.spatial.arrays import ArraySpec, load_array
from rtbss.text import counted

__all__ = ["MOST_TALKERS", "TRUTH_STEP", "Scene", "Talker", "dry_sound", "simulate"]

Dry = str | PathLike[str] | np.ndarray | int  # a file; samples at the scene's rate; or a bundled voice, by its number
MOST_TALKERS = 12
_RANGES = {"seconds": (0.5, 7200), "rt60": (0, 5), "snr": (-30, 200), "distance": (0.1, 100), "seed": (0, 2**63)}
_RANGES |= {"room": (0.1, 720), "azimuths": (-720, 720), "walk": (-720, 720)}


def simulate(
    talkers: int | Sequence[Dry | Talker] | None = None,
    array: ArraySpec = "respeaker-usb",
    *,
    kind: SceneKind | None = None,
    seconds: float = 20,
    rate: int = 16000,
    room: Sequence[float] = (),
    rt60: float | None = None,
    snr: float | None = None,
    distance: float | None = None,
    azimuths: Sequence[float] = (),
    walk: Sequence[float] = (),
    turns: Sequence[Sequence[tuple[float, float]]] = (),
    noises: Sequence[Dry] = (),
    seed: int = 0,
) -> Scene:
    """What `rtbss simulate` does, and the keywords are its options. Use the scene's `mix` and `references`, or `save`.

    `talkers` is a number of bundled voices, or each one's dry sound: a file, or samples at `rate`.
    """
    check_rate(rate)
    _check_ranges(seconds=[seconds], rt60=[rt60], snr=[snr], distance=[distance], seed=[seed])
    _check_ranges(room=room, azimuths=azimuths, walk=walk)
    if not isinstance(rate, Integral) or not isinstance(seed, Integral):
        raise InputError("the rate and the seed must be whole numbers")
    if kind not in (None, *get_args(SceneKind)):
        raise InputError(f"there is no kind {kind!r}; choose from {', '.join(get_args(SceneKind))}")
    if kind and (distance or any(map(len, (room, azimuths, walk, turns)))):
        raise InputError("--kind draws the room, the seats and the turns; leave out the options that set them")
    if not kind and len(noises):
        raise InputError("--noise needs --kind")
    if len(room) not in (0, 3):
        raise InputError("--room takes three lengths, such as 6,5,2.8")
    talkers = len(azimuths) or max(2, len(turns)) if talkers is None else talkers
    cast: Sequence[Any] = range(talkers) if isinstance(talkers, int | np.integer) else _listed(talkers, "talkers")
    count = talkers if isinstance(talkers, int) else len(cast)
    if not (least := int(kind != "noise")) <= count <= MOST_TALKERS:
        raise InputError(f"there can be {least} to {MOST_TALKERS} talkers, not {count}")
    if max(len(walk), len(turns)) > count or len(azimuths) not in (0, count):
        raise InputError(f"the files, --azimuths, --walk or --turns do not fit {counted(count, 'talker')}")
    mics = load_array(array).mics
    with ExitStack() as files:
        voices = [_opened(one.speech if isinstance(one, Talker) else one, rate, files) for one in cast]
        if kind:
            sounds = [_opened(one, rate, files) for one in _listed(noises, "noises")] or MADE_UP
            scene = draw_scene(
                kind, voices, mics, seconds=seconds, rate=rate, sounds=sounds, rt60=rt60, snr=snr, seed=seed
            )
        else:
            seats = azimuths if len(azimuths) else spread_seats(count, mics, seed)
            walks, spans = [*walk, *[0] * count], [*map(checked_turns, turns), *[()] * count]
            placed = [
                replace(one, speech=own[0])
                if isinstance(one, Talker)
                else Talker(*own, distance=distance or Talker.distance)
                for one, own in zip(cast, zip(voices, seats, walks, spans, strict=False), strict=True)
            ]
            size, rt60, snr = (
                room if len(room) else (6, 5, 2.8),
                0.3 if rt60 is None else rt60,
                30 if snr is None else snr,
            )
            scene = shoebox_scene(placed, mics, seconds, rate, size, rt60, snr, seed)
        weakref.finalize(scene, files.pop_all().close)  # the scene reads them as it is computed
    return scene


def dry_sound(origin: Dry, rate: int) -> np.ndarray:
    """All of it: (samples,)."""
    with ExitStack() as files:
        return _opened(origin, rate, files).whole()[:, 0]


def _opened(origin: Dry, rate: int, files: ExitStack) -> Reader:
    """Its first channel."""
    if isinstance(origin, str | PathLike):
        audio, name = files.enter_context(open_audio(Path(origin))), str(origin)
    else:
        samples, name = np.asarray(voice(origin, rate) if isinstance(origin, int) else origin), "a dry sound"
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi" or not samples.size:
            raise InputError(f"a dry sound is a file or real samples, not {samples.dtype} of shape {samples.shape}")
        audio = Reader.of(np.array(samples.reshape(len(samples), -1)[:, :1], np.float32), rate)
    first = audio.select((0,)).map(lambda block: np.nan_to_num(block, posinf=0, neginf=0))
    if not any(block.any() for block in first.blocks(audio.rate)):
        raise InputError(f"{name} is silent in its first channel")
    return resampled(first, rate)


def _listed(sounds: Any, name: str) -> list[Any]:
    if not isinstance(sounds, list | tuple | range):
        raise InputError(f"{name} takes a list, with a file or samples for each; not a {type(sounds).__name__}")
    return list(sounds)


def _check_ranges(**given: Sequence[float | None]) -> None:
    for name, values in given.items():
        least, most = _RANGES[name]
        if not isinstance(values, list | tuple | range | np.ndarray):
            raise InputError(f"{name} takes a list of numbers, not {values!r}")
        for value in values:
            if value is not None and not (isinstance(value, Real) and least <= value <= most):  # type: ignore[operator]
                raise InputError(f"--{name} takes numbers from {least:g} to {most:g}, not {value!r}")
