"""Draw one scene of a given kind."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.signal import butter, sosfilt

from rtbss.offline.scenes import motion
from rtbss.offline.scenes.noises import MADE_UP, Sound, coloured, impact
from rtbss.offline.scenes.room import Room
from rtbss.offline.scenes.turns import Turns, conversation, monologue, spoken
from rtbss.offline.simulate import PEAK, TRUTH_STEP, Scene

SceneKind = Literal["talk", "roam", "cross", "noise", "desk"]
_LEAST_ANGLE = np.radians(22)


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
    kind: SceneKind, who: int, room: Room, azimuth: float, turns: Turns, seconds: float, rng: np.random.Generator
) -> np.ndarray:
    reach = {"cross": (0.7, 2.8), "desk": (1.4, 3) if who else (0.3, 0.65)}.get(kind, (0.5, 2))
    metres, sway = rng.uniform(*reach), rng.uniform(-0.008, 0.035)

    def seat(angle: float) -> np.ndarray:
        position, facing = room.position(angle, metres, rng.uniform(1.05, 1.4)), angle + np.pi + rng.normal(0, 0.45)
        return motion.seated(position, facing, sway, seconds, rng) if sway > 0 else motion.fixed(position, facing)

    if kind == "roam" and who == 0:
        stops = [room.position(azimuth + rng.uniform(-1, 1), rng.uniform(1, 2.5), 1.6) for _ in range(int(seconds))]
        return motion.walking(np.array(stops), room.centre, seconds, rng)
    if kind == "roam" and who == 1 and len(turns) > 1:
        sway = max(sway, 0.005)
        moved = seat(azimuth + rng.choice([-1, 1]) * rng.uniform(0.3, 0.7))
        return motion.changing_seats(seat(azimuth), moved, turns[len(turns) // 2][0] - 0.1)
    return seat(azimuth)


def _without_rumble(sound: np.ndarray, rate: int) -> np.ndarray:
    return sosfilt(butter(1, 50, "high", fs=rate, output="sos").astype(np.float32), sound)


def _draw_noise(room: Room, dry: np.ndarray, azimuth: float | None, rng: np.random.Generator) -> np.ndarray:
    """At unit power: from one place, or with no `azimuth` from all round."""
    if azimuth is None:
        places = [room.position(turn + rng.random(), 9, rng.uniform(0.3, 2.4)) for turn in range(7)]
    else:
        places = [room.position(azimuth, rng.uniform(0.6, 3), rng.uniform(0.4, 1.6))]
    wet = np.sum([room.play(np.roll(dry, rng.integers(len(dry))), motion.fixed(place)) for place in places], 0)
    return wet / (_without_rumble(wet[0], room.rate).std() + 1e-12)


def _add_knocks(mix: np.ndarray, room: Room, sounds: Sequence[Sound], rng: np.random.Generator) -> None:
    """Short sounds from anywhere, up to as loud as a talker."""
    rate, samples = room.rate, mix.shape[1]
    for _ in range(rng.poisson(samples / rate * rng.exponential(0.08))):
        length = int(rng.uniform(0.2, 1.5) * rate)
        dry = impact(rate, rng) if rng.random() < 0.4 else sounds[int(rng.integers(len(sounds)))](length, rate, rng)
        place = room.position(rng.uniform(0, 2 * np.pi), rng.uniform(0.3, 2.5), 0.9)
        wet = room.play(np.pad(dry * np.linspace(1, 0, len(dry)), (0, rate // 2)), motion.fixed(place))
        span = mix[:, rng.integers(samples) :][:, : wet.shape[1]]
        span += wet[:, : span.shape[1]] * (10 ** (rng.uniform(-15, 2) / 20) / (wet[:, : len(dry)].std() + 1e-12))


def draw_scene(
    kind: SceneKind,
    voices: Sequence[np.ndarray],
    mics: np.ndarray,
    *,
    seconds: float,
    rate: int = 16000,
    sounds: Sequence[Sound] = MADE_UP,
    rt60: float | None = None,
    snr: float | None = None,
    turns: list[Turns] | None = None,
    seed: int = 0,
) -> Scene:
    """A talker for each of `voices`, which are dry speech. `rt60` and `snr` are drawn unless they are given.

    talk: a conversation. roam: the same, while the first talker walks and the second changes seats. cross: all speak
    at once. noise: they speak with pauses, over a loud noise. desk: the first is close, and the others far and softer.
    If `turns` are given, the voices are already laid out in time, and are played as they are.
    """
    rng, samples = np.random.default_rng(seed), round(seconds * rate)
    room, azimuths = _draw_room(mics, rate, rt60, rng), _draw_azimuths(len(voices) + 1, mics, rng)
    laid_out = turns is not None
    if turns is None and kind in ("talk", "roam") and voices:
        turns = conversation(len(voices), seconds, rng)
    elif turns is None:
        turns = [monologue(seconds, 0.5 if kind == "cross" else 3, rng) for _ in voices]
    images, paths = np.zeros((len(voices), len(mics), samples), np.float32), []
    for who, voice in enumerate(voices):
        poses = _draw_poses(kind, who, room, azimuths[who], turns[who], seconds, rng)
        dry = np.pad(voice, (0, samples))[:samples] if laid_out else spoken(voice, turns[who], samples, rate, rng)
        if dry.any():
            wet = room.play(dry, poses, blocked=rng.random() * (rng.random() < 0.15))
            decibels = rng.uniform(-12, -2) if kind == "desk" and who else rng.normal(0, 2.5)
            images[who] = wet * (10 ** (decibels / 20) / wet[0, dry != 0].std())
        clock = np.arange(0, seconds + TRUTH_STEP / 2, TRUTH_STEP)
        paths.append(np.column_stack([np.interp(clock, poses[:, 0], axis) for axis in poses[:, 1:4].T]) - room.centre)

    if snr is None:
        snr = rng.uniform(-3, 12) if kind == "noise" else rng.uniform(12, 40)
    mix = images.sum(0)
    for decibels, azimuth in ((snr, azimuths[-1]), (snr + rng.uniform(5, 30), None))[:: rng.choice([1, 1, 2])]:
        around = azimuth is None or rng.random() < 0.3
        dry = sounds[int(rng.integers(len(sounds)))](samples, rate, rng)
        mix += _draw_noise(room, dry, None if around else azimuth, rng) * 10 ** (-decibels / 20)
    _add_knocks(mix, room, sounds, rng)
    mix += rng.standard_normal(mix.shape, np.float32) * 10 ** (-max(snr + 10, rng.uniform(30, 55)) / 20)

    # Microphones pass no rumble, and all but the first differ a little from it.
    both = _without_rumble(np.vstack([mix[None], images]), rate)
    for m in range(1, len(mics)):
        both[:, m] = coloured(both[:, m], rate, 0.4, rng) * 10 ** (rng.normal(0, 0.8) / 20)
    both *= PEAK / np.abs(both[0]).max()
    bearings = [np.round(np.degrees(np.arctan2(path[:, 1], path[:, 0])) % 360, 1).tolist() for path in paths]
    return Scene(rate, both[0].T.copy(), both[1:].transpose(2, 0, 1), np.array(mics), turns, bearings, paths)
