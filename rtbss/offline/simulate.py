"""Mixtures in a simulated room, with each talker's own image as the reference."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import oaconvolve

from rtbss.dsp.reader import resampled
from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.errors import InputError, writing
from rtbss.io.audio import open_audio
from rtbss.io.wav import write_at
from rtbss.offline.bundled import voice
from rtbss.spatial.directions import SPEED_OF_SOUND, DoaEstimator

ARRAY_HEIGHT, MOUTH_HEIGHT = 0.8, 1.2  # metres
WALK_STEP = 3.0  # degrees between the responses that a walk fades through
TRUTH_STEP = 0.5  # seconds between the azimuths in scene.json
MAX_ORDER = 120  # of reflections; their number grows with its cube
PEAK = 0.5
SCENE_FILES = ("mix.wav", "images.wav", "scene.json")


@dataclass(frozen=True, eq=False)
class Talker:
    speech: np.ndarray  # (samples,) dry; it pauses between turns, and repeats if it runs out
    azimuth: float  # degrees anticlockwise from +x
    walk: float = 0.0  # degrees that it moves through, evenly, over the scene
    turns: Sequence[tuple[float, float]] = ()  # (from, to) in seconds; none: all the time
    level: float = 0.0  # dB
    distance: float = 1.2  # metres, along the floor


@dataclass(frozen=True, eq=False)
class Scene:
    rate: int
    mix: np.ndarray  # (samples, microphones) float32
    images: np.ndarray  # (samples, talkers, microphones) float32
    mics: np.ndarray  # (microphones, 3) metres
    turns: list[list[tuple[float, float]]]
    azimuths: list[list[float]]  # each talker's, every TRUTH_STEP; a single one if it stands still
    positions: Sequence[np.ndarray] = ()  # in a drawn scene, each talker's (steps, 3) in metres from the array

    @property
    def references(self) -> np.ndarray:
        """Each talker as the first microphone hears it: (samples, talkers)."""
        return self.images[:, :, 0]

    def facts(self) -> str:
        """scene.json, which is also an array file."""
        return json.dumps({"mics": self.mics.tolist(), "turns": self.turns, "azimuths": self.azimuths}) + "\n"

    def save(self, folder: Path) -> None:
        """All three files, or none."""
        mix, images, facts = paths = [folder / name for name in SCENE_FILES]
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                write_at(mix, self.rate, 0, self.mix)
                # A file needs a channel, so with nobody there it has a silent one.
                write_at(images, self.rate, 0, self.references if self.turns else 0 * self.mix[:, :1])
                facts.write_text(self.facts())
            except BaseException:
                for path in paths:
                    path.unlink(missing_ok=True)
                raise


def dry_sound(origin: Path | int, rate: int) -> np.ndarray:
    """A file's first channel, or a bundled voice by its number."""
    if isinstance(origin, int):
        return voice(origin, rate)
    with open_audio(origin) as audio:
        first = audio.select((0,)).map(lambda block: np.nan_to_num(block, posinf=0, neginf=0))
        return resampled(first, rate).whole()[:, 0]


def spread_seats(count: int, mics: np.ndarray, seed: int) -> list[float]:
    """Azimuths well apart. A line array hears its two sides alike, so there all stand on one."""
    rng = np.random.default_rng(seed)
    compass = DoaEstimator(mics)
    if compass.dimensions > 1:
        return (rng.uniform(0, 360) + min(110, 360 / count) * np.arange(count)).tolist()
    broadside = compass.angles(np.zeros(len(mics)))[0] or 0
    return (broadside + rng.uniform(-10, 10) + 160 * ((np.arange(count) + 0.5) / count - 0.5)).tolist()


def simulate(
    talkers: Sequence[Talker],
    mics: np.ndarray,
    *,
    seconds: float,
    rate: int = 16000,
    room: Sequence[float] = (6.0, 5.0, 2.8),
    rt60: float = 0.3,
    snr: float = 30.0,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> Scene:
    """Place `talkers` around an array near the middle of a shoebox `room` (metres).

    `rt60` is the reverberation time in seconds, 0 for none. `snr` is one talker's level over the diffuse noise, in dB.
    """
    rng = np.random.default_rng(seed)
    # Off the room's planes of symmetry, where pairs of microphones would hear exactly the same.
    centre = np.array([*np.array(room[:2]) * rng.uniform(0.46, 0.49, 2), ARRAY_HEIGHT])
    places = centre + mics - mics.mean(0)
    clock = np.arange(round(seconds * rate)) / rate
    images = np.empty((len(clock), len(talkers), len(mics)), np.float32)
    turns = [list(talker.turns) or [(0.0, seconds)] for talker in talkers]
    for index, talker in enumerate(talkers):
        angles = np.radians(
            talker.azimuth + np.linspace(0, talker.walk, 1 + int(np.ceil(abs(talker.walk) / WALK_STEP)))
        )
        seats = centre + talker.distance * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        seats[:, 2] = MOUTH_HEIGHT
        gate = np.max([np.clip(np.minimum(clock - on, off - clock) / 0.02, 0, 1) for on, off in turns[index]], axis=0)
        dry, speaking = np.zeros(len(clock), np.float32), gate > 0
        dry[speaking] = np.resize(talker.speech, speaking.sum()) * gate[speaking]
        if not dry.any():
            raise InputError(f"talker {index + 1} is silent for the whole of the scene's {seconds:g} s")
        wet = _play(dry, [_response(seat, places, room, rt60, rate) for seat in seats])
        images[:, index] = wet * 10 ** (talker.level / 20) / wet[speaking].std()
        progress((index + 1) / len(talkers))
    mix = images.sum(1) + diffuse_noise(mics, len(clock), rate, rng) * 10 ** (-snr / 20)
    gain = np.float32(PEAK / np.abs(mix).max())
    along = np.arange(0, seconds + TRUTH_STEP / 2, TRUTH_STEP) / seconds
    azimuths = [np.round((t.azimuth + t.walk * (along if t.walk else along[:1])) % 360, 1).tolist() for t in talkers]
    return Scene(rate, mix * gain, images * gain, np.array(mics), turns, azimuths)


def _response(seat: np.ndarray, places: np.ndarray, room: Sequence[float], rt60: float, rate: int) -> np.ndarray:
    """The impulse response from `seat` to each microphone: (taps, microphones)."""
    import pyroomacoustics as pra  # it starts PortAudio

    if not all(np.all((points > 0) & (points < room)) for points in (seat, places)):
        raise InputError("the talkers and the array do not fit in the room; make it larger, or the distance smaller")
    try:
        absorption, order = pra.inverse_sabine(rt60, room) if rt60 else (1.0, 0)
    except ValueError:
        raise InputError(f"no walls can make a room of this size as dry as {rt60:g} s; use 0 for no echo") from None
    if order > MAX_ORDER:
        raise InputError(f"{rt60:g} s of reverberation needs too many reflections in so small a room")
    box = pra.ShoeBox(room, fs=rate, materials=pra.Material(absorption), max_order=order)
    box.add_microphone_array(places.T)
    box.add_source(seat)
    box.compute_rir()
    taps = min(max(len(mic[0]) for mic in box.rir), round((rt60 + 0.1) * rate))
    return np.array([np.pad(mic[0], (0, taps))[:taps] for mic in box.rir], np.float32).T


def _play(dry: np.ndarray, responses: list[np.ndarray]) -> np.ndarray:
    """Convolve, fading evenly from each response to the next."""
    if len(responses) == 1:
        return oaconvolve(dry[:, None], responses[0], axes=0)[: len(dry)]
    wet = np.zeros((len(dry), responses[0].shape[1]), np.float32)
    spacing = len(dry) / (len(responses) - 1)
    for index, response in enumerate(responses):
        start, stop = max(0, round((index - 1) * spacing)), min(len(dry), round((index + 1) * spacing))
        fade = np.maximum(0, 1 - np.abs(np.arange(start, stop) / spacing - index))
        part = oaconvolve((dry[start:stop] * fade)[:, None], response, axes=0)[: len(dry) - start]
        wet[start : start + len(part)] += part
    return wet


def diffuse_noise(mics: np.ndarray, samples: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Pink noise from all directions, with a little self-noise: (samples, microphones) at unit power."""
    size = frame_size(0.064, rate)
    hertz = np.fft.rfftfreq(size, 1 / rate)[:, None, None]
    distances = np.linalg.norm(mics[:, None] - mics, axis=2)
    coherence = np.sinc(2 * hertz * distances / SPEED_OF_SOUND) + 0.01 * np.eye(len(mics))
    shaping = (np.linalg.cholesky(coherence) / np.sqrt(np.maximum(hertz, 100))).astype(np.float32)
    white = stft(rng.standard_normal((samples, len(mics)), np.float32), size, size // 2)
    noise = istft((shaping @ white.T).T, size // 2, samples)
    return noise / noise.std()
