"""Talkers at given places in a bare shoebox room, rendered by pyroomacoustics, over diffuse noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtbss.dsp.reader import united
from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.errors import InputError
from rtbss.offline.scenes.scene import TRUTH_STEP, Scene
from rtbss.offline.scenes.sources import Clip, Signal, Stretches, convolved, levelled, spoken, white_noise
from rtbss.spatial.directions import SPEED_OF_SOUND, DoaEstimator

ARRAY_HEIGHT, MOUTH_HEIGHT = 0.8, 1.2  # metres
WALK_STEP = 3.0  # degrees between the responses that a walk fades through
MAX_ORDER = 120  # of reflections; their number grows with its cube
_TAIL_SECONDS = 0.1  # of a response, beyond the reverberation time


@dataclass(frozen=True, eq=False)
class Talker:
    speech: Clip  # it pauses between turns, and repeats if it runs out
    azimuth: float  # degrees anticlockwise from +x
    walk: float = 0.0  # degrees that it moves through, evenly, over the scene
    turns: Sequence[tuple[float, float]] = ()  # (from, to) in seconds; none: all the time
    level: float = 0.0  # dB
    distance: float = 1.2  # metres, along the floor


def spread_seats(count: int, mics: np.ndarray, seed: int) -> list[float]:
    """Azimuths well apart. A line array hears its two sides alike, so there all stand on one."""
    rng = np.random.default_rng(seed)
    doa = DoaEstimator(mics)
    if doa.dimensions > 1:
        return (rng.uniform(0, 360) + min(110, 360 / count) * np.arange(count)).tolist()
    broadside = doa.angles(np.zeros(len(mics)))[0] or 0
    return (broadside + rng.uniform(-10, 10) + 160 * ((np.arange(count) + 0.5) / count - 0.5)).tolist()


def shoebox_scene(
    talkers: Sequence[Talker],
    mics: np.ndarray,
    seconds: float,
    rate: int,
    room: Sequence[float],
    rt60: float,
    snr: float,
    seed: int,
) -> Scene:
    """Place `talkers` around an array near the middle of the `room` (metres).

    `rt60` is the reverberation time in seconds, 0 for none. `snr` is one talker's level over the noise, in dB.
    """
    rng, samples = np.random.default_rng(seed), round(seconds * rate)
    # Off the room's planes of symmetry, where pairs of microphones would hear exactly the same.
    centre = np.array([*np.array(room[:2]) * rng.uniform(0.46, 0.49, 2), ARRAY_HEIGHT])
    places, stretches = centre + mics - mics.mean(0), Stretches(samples, rate, round((rt60 + _TAIL_SECONDS) * rate))
    turns = [list(talker.turns) or [(0.0, seconds)] for talker in talkers]

    def heard(who: int, talker: Talker) -> Signal:
        dry = spoken(talker.speech, united(turns[who]), rate)
        if not any(dry(*window).any() for window in stretches.with_margins):
            raise InputError(f"talker {who + 1} is silent for the whole of the scene's {seconds:g} s")
        steps = 1 + int(np.ceil(abs(talker.walk) / WALK_STEP))
        angles, times = np.radians(talker.azimuth + np.linspace(0, talker.walk, steps)), np.linspace(0, samples, steps)
        seats = centre + talker.distance * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        seats[:, 2] = MOUTH_HEIGHT
        responses = [_response(seat, places, room, rt60, rate) for seat in seats]

        def play(start: int, stop: int) -> np.ndarray:
            return convolved(dry(start, stop), times - start, responses.__getitem__, len(mics))

        return levelled(play, dry, lambda wet, sounding: wet[:, sounding].std(), talker.level, stretches)

    white, level = white_noise(len(mics), samples, rate, rng), np.float32(10 ** (-snr / 20))
    noises = [lambda start, stop: level * diffuse(white(start, stop), mics, rate)]
    along = np.arange(0, seconds + TRUTH_STEP / 2, TRUTH_STEP) / seconds
    azimuths = [np.round((t.azimuth + t.walk * (along if t.walk else along[:1])) % 360, 1).tolist() for t in talkers]
    return Scene(
        rate, np.array(mics), turns, azimuths, (), stretches, [heard(*own) for own in enumerate(talkers)], noises
    )


def _response(seat: np.ndarray, places: np.ndarray, room: Sequence[float], rt60: float, rate: int) -> np.ndarray:
    """The impulse response from `seat` to each microphone: (microphones, taps)."""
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
    taps = min(max(len(mic[0]) for mic in box.rir), round((rt60 + _TAIL_SECONDS) * rate))
    return np.array([np.pad(mic[0], (0, taps))[:taps] for mic in box.rir], np.float32)


def diffuse(white: np.ndarray, mics: np.ndarray, rate: int) -> np.ndarray:
    """Pink noise from all directions with a little self-noise, at unit power. Both are (microphones, samples)."""
    size = frame_size(0.064, rate)
    hertz = np.fft.rfftfreq(size, 1 / rate)[:, None, None]
    distances = np.linalg.norm(mics[:, None] - mics, axis=2)
    coherence = np.sinc(2 * hertz * distances / SPEED_OF_SOUND) + 0.01 * np.eye(len(mics))
    shaping = (np.linalg.cholesky(coherence) / np.sqrt(np.maximum(hertz, 100))).astype(np.float32)
    noise = istft((shaping @ stft(white.T, size, size // 2).T).T, size // 2, white.shape[1])
    return noise.T / noise.std()
