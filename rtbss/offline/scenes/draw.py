"""Draw one scene of a given kind."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Literal

import numpy as np
from scipy.signal import butter, sosfilt

from rtbss.dsp.reader import Reader
from rtbss.io.scenes import TurnTimes
from rtbss.offline.scenes import motion
from rtbss.offline.scenes.noises import MADE_UP, Sound, draw_equaliser, equalised, impact, looped
from rtbss.offline.scenes.room import Room
from rtbss.offline.scenes.scene import TRUTH_STEP, Scene
from rtbss.offline.scenes.sources import (
    Clip,
    Signal,
    Stretches,
    length_of,
    levelled,
    repeated,
    spoken,
    white_noise,
)
from rtbss.offline.scenes.turns import conversation, monologue

SceneKind = Literal["talk", "roam", "cross", "noise", "desk"]
_LEAST_ANGLE = np.radians(22)
_LOOP_SECONDS = 60  # after which a made-up noise repeats
_LONGEST_KNOCK = 1.5  # seconds


def draw_array(rng: np.random.Generator) -> np.ndarray:
    """(M, 3): a pair, a line, a ring or a cloud, from 4 to 30 cm across."""
    shape, radius = rng.choice(4, p=[0.27, 0.2, 0.45, 0.08]), np.exp(rng.uniform(np.log(0.022), np.log(0.14)))
    count = rng.choice([3, 4, 4, 4, 4, 6, 6, 8])
    if shape == 0:
        return np.outer([-radius, radius], [1, 0, 0])
    if shape == 1:
        steps = np.cumsum(rng.uniform(1, rng.choice([1, 4]), count))
        return np.outer((steps - steps.mean()) / np.ptp(steps) * (2 * radius + 0.05), [1, 0, 0])
    if shape == 2:
        angles = np.arange(count) * 2 * np.pi / count
        return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return radius * rng.uniform(-1, 1, (count, 3))


def _draw_room(mics: np.ndarray, rate: int, rt60: float | None, rng: np.random.Generator) -> Room:
    size = rng.uniform([3.5, 3.2, 2.4], [9, 7, 3.4])
    centre = np.r_[size[:2] * rng.uniform(0.35, 0.65, 2), rng.uniform(0.75, 1.0)]
    placed = centre + mics - mics.mean(0) + rng.normal(0, 6e-4, mics.shape)
    body = rng.uniform(0.3, 1) * (rng.random() < 0.25)
    return Room(size, rng.uniform(0.12, 0.75) if rt60 is None else max(rt60, 0.02), placed, body, rate, rng)


def _draw_azimuths(count: int, mics: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Well apart. A line array hears its two sides alike, so there all are on one."""
    first, span = (rng.uniform(0, 2 * np.pi), 2 * np.pi) if np.ptp(mics[:, 1]) else (0.1, np.pi - 0.2)
    least = min(_LEAST_ANGLE, span / (count + 1))
    gaps = least + (span - least * (count + 1)) * rng.dirichlet(np.ones(count + 1))
    return rng.permutation(first + np.cumsum(gaps)[:count] - least / 2)


def _draw_poses(
    kind: SceneKind, who: int, room: Room, azimuth: float, turns: TurnTimes, seconds: float, rng: np.random.Generator
) -> np.ndarray:
    reach = {"cross": (0.7, 2.8), "desk": (1.4, 3) if who else (0.3, 0.65)}.get(kind, (0.5, 2))
    metres, sway = rng.uniform(*reach), rng.uniform(-0.008, 0.035)

    def seat(angle: float) -> np.ndarray:
        position, facing = room.position(angle, metres, rng.uniform(1.05, 1.4)), angle + np.pi + rng.normal(0, 0.45)
        return motion.seated(position, facing, sway, seconds, rng) if sway > 0 else motion.fixed(position, facing)

    if kind == "roam" and who == 0:
        count = max(int(seconds), 1)
        stops = [room.position(azimuth + rng.uniform(-1, 1), rng.uniform(1, 2.5), 1.6) for _ in range(count)]
        return motion.walking(np.array(stops), room.centre, seconds, rng)
    if kind == "roam" and who == 1 and len(turns) > 1:
        sway = max(sway, 0.005)
        moved = seat(azimuth + rng.choice([-1, 1]) * rng.uniform(0.3, 0.7))
        return motion.changing_seats(seat(azimuth), moved, turns[len(turns) // 2][0] - 0.1)
    return seat(azimuth)


def _without_rumble(sound: np.ndarray, rate: int) -> np.ndarray:
    return sosfilt(butter(1, 50, "high", fs=rate, output="sos").astype(np.float32), sound)


def _draw_talker(
    kind: SceneKind,
    who: int,
    room: Room,
    dry: Signal,
    poses: np.ndarray,
    stretches: Stretches,
    rng: np.random.Generator,
) -> Signal:
    blocked = rng.random() * (rng.random() < 0.15)
    decibels = rng.uniform(-12, -2) if kind == "desk" and who else rng.normal(0, 2.5)

    def play(start: int, stop: int) -> np.ndarray:
        return room.play(dry(start, stop), poses, blocked, start)

    return levelled(play, dry, lambda wet, sounding: wet[0, sounding].std(), decibels, stretches)


def _draw_noise(
    room: Room,
    sound: Sound | Reader,
    azimuth: float | None,
    decibels: float,
    stretches: Stretches,
    rng: np.random.Generator,
) -> Signal:
    """From one place, or with no `azimuth` from all round."""
    samples = min(stretches.length, _LOOP_SECONDS * room.rate)
    clip = sound if isinstance(sound, Reader) else sound(samples, room.rate, rng)
    if azimuth is None:
        places = [room.position(turn + rng.random(), 9, rng.uniform(0.3, 2.4)) for turn in range(7)]
    else:
        places = [room.position(azimuth, rng.uniform(0.6, 3), rng.uniform(0.4, 1.6))]
    delays = [int(rng.integers(length_of(clip))) for _ in places]

    def dry(start: int, stop: int, number: int = 0) -> np.ndarray:
        return repeated(clip, start - delays[number], stop - start)

    def play(start: int, stop: int) -> np.ndarray:
        wets = (room.play(dry(start, stop, number), motion.fixed(place)) for number, place in enumerate(places))
        return reduce(np.add, wets)

    return levelled(
        play, dry, lambda wet, _: _without_rumble(wet[0], room.rate).std(), decibels, stretches, pauses=True
    )


def _draw_knocks(room: Room, sounds: Sequence[Sound | Reader], samples: int, rng: np.random.Generator) -> Signal:
    """Short sounds from anywhere, up to as loud as a talker. Each is made only when it is due, from its own seed."""
    rate, count = room.rate, rng.poisson(samples / room.rate * rng.exponential(0.08))
    times, seeds = rng.integers(samples, size=count), rng.integers(2**63, size=count)

    def knock(own: np.random.Generator) -> np.ndarray:
        sound, length = sounds[int(own.integers(len(sounds)))], int(own.uniform(0.2, _LONGEST_KNOCK) * rate)
        sound = looped(sound) if isinstance(sound, Reader) else sound
        dry = impact(rate, own) if own.random() < 0.4 else sound(length, rate, own)
        place = room.position(own.uniform(0, 2 * np.pi), own.uniform(0.3, 2.5), 0.9)
        wet = room.play(np.pad(dry * np.linspace(1, 0, len(dry)), (0, rate // 2)), motion.fixed(place))
        return wet * (10 ** (own.uniform(-15, 2) / 20) / (wet[:, : len(dry)].std() + 1e-12))

    def play(start: int, stop: int) -> np.ndarray:
        heard = np.zeros((len(room.mics), stop - start), np.float32)
        due = (start - (_LONGEST_KNOCK + 0.5) * rate < times) & (times < stop)
        for time, seed in zip(times[due] - start, seeds[due], strict=True):
            wet = knock(np.random.default_rng(seed))[:, max(-time, 0) : stop - start - time]
            heard[:, max(time, 0) :][:, : wet.shape[1]] += wet
        return heard

    return play


def _draw_microphones(count: int, rate: int, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """They pass no rumble, and all but the first differ a little from it."""
    equalisers = [draw_equaliser(rate, 0.4, rng) * 10 ** (rng.normal(0, 0.8) / 20) for _ in range(1, count)]

    def capture(sound: np.ndarray) -> np.ndarray:
        sound = _without_rumble(sound, rate)
        for row, gains in zip(sound[1:], equalisers, strict=False):
            row[:] = equalised(row, gains)
        return sound

    return capture


def draw_scene(
    kind: SceneKind,
    voices: Sequence[Clip],
    mics: np.ndarray,
    *,
    seconds: float,
    rate: int = 16000,
    sounds: Sequence[Sound | Reader] = MADE_UP,
    rt60: float | None = None,
    snr: float | None = None,
    turns: list[TurnTimes] | None = None,
    seed: int = 0,
) -> Scene:
    """A talker for each of `voices`, which are dry speech. `rt60` and `snr` are drawn unless they are given.

    talk: a conversation. roam: the same, while the first talker walks and the second changes seats. cross: all speak
    at once. noise: they speak with pauses, over a loud noise. desk: the first is close, and the others far and softer.
    If `turns` are given, the voices are already laid out in time, and are played as they are.
    """
    rng, samples = np.random.default_rng(seed), round(seconds * rate)
    room, azimuths = _draw_room(mics, rate, rt60, rng), _draw_azimuths(len(voices) + 1, mics, rng)
    stretches, laid_out = Stretches(samples, rate, room.taps), turns is not None
    if turns is None and kind in ("talk", "roam") and voices:
        turns = conversation(len(voices), seconds, rng)
    elif turns is None:
        turns = [monologue(seconds, 0.5 if kind == "cross" else 3, rng) for _ in voices]
    talkers, paths, clock = [], [], np.arange(0, seconds + TRUTH_STEP / 2, TRUTH_STEP)
    for who, voice in enumerate(voices):
        poses = _draw_poses(kind, who, room, azimuths[who], turns[who], seconds, rng)
        if laid_out:
            dry = spoken(voice, [(0, length_of(voice) / rate)], rate, ramp=0)
        else:
            first = int(rng.integers(length_of(voice)))
            dry = spoken(voice, turns[who], rate, first=first, decibels=rng.normal(0, 1.5, len(turns[who])))
        talkers.append(_draw_talker(kind, who, room, dry, poses, stretches, rng))
        paths.append(np.column_stack([np.interp(clock, poses[:, 0], axis) for axis in poses[:, 1:4].T]) - room.centre)

    if snr is None:
        snr = rng.uniform(-3, 12) if kind == "noise" else rng.uniform(12, 40)
    noises = []
    for below, azimuth in ((snr, azimuths[-1]), (snr + rng.uniform(5, 30), None))[:: rng.choice([1, 1, 2])]:
        around = azimuth is None or rng.random() < 0.3
        sound = sounds[int(rng.integers(len(sounds)))]
        noises.append(_draw_noise(room, sound, None if around else azimuth, -below, stretches, rng))
    noises.append(_draw_knocks(room, sounds, samples, rng))
    hiss, capture = (
        np.float32(10 ** (-max(snr + 10, rng.uniform(30, 55)) / 20)),
        _draw_microphones(len(mics), rate, rng),
    )
    white = white_noise(len(mics), samples, rate, rng)
    noises.append(lambda start, stop: hiss * white(start, stop))
    bearings = [np.round(np.degrees(np.arctan2(path[:, 1], path[:, 0])) % 360, 1).tolist() for path in paths]
    return Scene(rate, np.array(mics), turns, bearings, paths, stretches, talkers, noises, capture)
