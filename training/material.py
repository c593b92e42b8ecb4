"""The voices and sounds that scenes are drawn from, and the ways in which they are varied."""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import oaconvolve

from rtbss.dsp.stft import istft, stft
from rtbss.offline.scenes.draw import SceneKind, draw_scene
from rtbss.offline.scenes.noises import Sound, clatter, coloured, looped, machine
from rtbss.offline.scenes.scene import Scene
from training import music

RATE = 16000
SOUND_FONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")
SAMPLES = Path("/usr/share/sonic-pi/samples")
# Sounds that people make are not taught as noise; and some of the samples serve to measure the methods for music.
_LEFT_OUT = ("*baby*", "*sneeze*", "*burp*", "*voxy*", "ambi_choir", "ambi_piano", "drum_*", "guit_*")
_LEFT_OUT += ("loop_breakbeat", "loop_compus", "loop_perc*", "loop_safari", "loop_tabla")
_TUNES, _TUNE_SECONDS = 160, 12
_KINDS: dict[SceneKind, tuple[float, list[int]]] = {  # how often each is drawn, and with how many talkers
    "talk": (0.17, [2, 3, 3, 4, 5]),
    "roam": (0.13, [1, 2, 2, 3]),
    "cross": (0.3, [2, 2, 2, 3, 3, 4]),
    "noise": (0.3, [0, 0, 1, 1, 1, 1, 2, 2, 3]),
    "desk": (0.1, [2]),
}


def read(file: Path) -> np.ndarray:
    audio, rate = sf.read(file, dtype="float32", always_2d=True)
    return soxr.resample(audio[:, 0], rate, RATE)


def _without_pauses(speech: np.ndarray) -> np.ndarray:
    frames = speech[: len(speech) // 160 * 160].reshape(-1, 160)
    power = (frames**2).mean(1)
    return frames[maximum_filter1d(power, 19) > 0.01 * np.percentile(power, 90)].ravel()


def at_speed(sound: np.ndarray, speed: float) -> np.ndarray:
    return soxr.resample(sound, RATE * speed, RATE, "LQ" if speed > 1.5 else "MQ")


def _stretch(sound: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    return looped(sound)(samples, RATE, rng)


def _whispered(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise under the speech's spectral envelope, with little bass."""
    envelope = np.sqrt(gaussian_filter1d(np.abs(stft(speech[:, None], 512, 128)) ** 2, 4, axis=2))
    envelope *= np.minimum(np.arange(257) / 30, 1) ** 2
    return istft((envelope * np.exp(2j * np.pi * rng.random(envelope.shape))).astype("F"), 128, len(speech))[:, 0]


def _laughing(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With bouts of one breathy vowel, raised in pitch, that repeats five times a second and dies away."""
    speech, blocks = speech.copy(), len(speech) // 2400
    vowels = np.square(speech[: blocks * 2400]).reshape(blocks, -1).sum(1).argsort()[-blocks // 5 :]
    for at in rng.integers(len(speech), size=len(speech) // (5 * RATE) + 1):
        vowel, bout = speech[rng.choice(vowels) * 2400 :][:2400], []
        for n in range(rng.integers(3, 9)):
            call = at_speed(
                vowel + _whispered(vowel, rng) * rng.uniform(0.3, 1.5), 1.5 - 0.04 * n + rng.normal(0, 0.04)
            )
            bout.append(np.pad(call * np.hanning(len(call)) ** 0.5 * 0.9**n, (0, rng.integers(800, 1800))))
        laugh = np.concatenate(bout)[: len(speech) - at]
        speech[at : at + len(laugh)] = laugh
    return speech


def _ringing(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a faint, long and uneven tail, as a room's modes or an open door give, and a shoebox does not."""
    seconds = rng.uniform(0.05, 0.25)  # in which the amplitude falls by 1/e
    clock = np.arange(int(5 * seconds * RATE), dtype=np.float32) / RATE
    tail = coloured(rng.standard_normal(len(clock), np.float32), RATE, 5, rng, rng.uniform(-5, 0))
    tail *= np.exp(-clock / seconds)
    tail *= 10 ** (rng.uniform(-25, -5) / 20) / np.linalg.norm(tail)
    return speech + oaconvolve(speech, tail)[: len(speech)]


class Material:
    """`folder` holds speakers/ (a person a file), mixed-speakers/ and sounds/. `work` keeps the rendered music."""

    def __init__(self, folder: Path, work: Path) -> None:
        cache = work / "material.npz"
        if not cache.exists():
            np.savez(work / "material.new.npz", **self._gather(folder))
            (work / "material.new.npz").replace(cache)
        with np.load(cache) as stored:
            groups = ("speakers", "mixed-speakers", "sounds", "samples", "tunes")
            self.speakers, mixed, *sounds = ([stored[n] for n in stored if n.split()[0] == group] for group in groups)
        self._speech = self.speakers + mixed
        weights = np.array([min(len(speech), 150 * RATE) for speech in self._speech]) ** 0.5
        self._weights = weights / weights.sum()
        recorded, samples, tunes = (self._player(group) for group in sounds)
        self.sounds: list[Sound] = [recorded] * 5 + [tunes] * 5 + [samples, self._babble] * 2 + [machine, clatter] * 3

    @staticmethod
    def _gather(folder: Path) -> dict[str, np.ndarray]:
        clips = {f"tunes {n}": music.render(SOUND_FONT, _TUNE_SECONDS, RATE, n) for n in range(_TUNES)}
        for file in sorted([*folder.glob("*/*.opus"), *SAMPLES.glob("*.flac")]):
            if not any(fnmatch(file.stem, pattern) for pattern in _LEFT_OUT):
                clip = read(file)
                clips[f"{file.parent.name} {file.stem}"] = (
                    _without_pauses(clip) if "speakers" in file.parent.name else clip
                )
        return {name: clip / clip.std() for name, clip in clips.items() if clip.any()}

    @staticmethod
    def _player(clips: list[np.ndarray]) -> Sound:
        def play(samples: int, rate: int, rng: np.random.Generator) -> np.ndarray:
            parts: list[np.ndarray] = []
            while sum(map(len, parts)) < samples:
                clip, speed = clips[rng.integers(len(clips))], np.exp(rng.normal(0, 0.25))
                clip = np.pad(clip, (0, rng.integers(RATE // 2) * (len(clip) < 2 * RATE)))
                part = at_speed(_stretch(clip, int(min(samples, rng.uniform(8, 40) * RATE) * speed) + 9, rng), speed)
                parts.append(part / (part.std() + 1e-3))
            return coloured(np.concatenate(parts)[:samples], rate, 4, rng, rng.normal(-0.5, 1.5))

        return play

    def _babble(self, samples: int, rate: int, rng: np.random.Generator) -> np.ndarray:
        """A crowd, in which no one can be followed."""
        chosen = rng.integers(len(self._speech), size=rng.integers(8, 30))
        crowd = np.sum([_stretch(self._speech[n], samples, rng) for n in chosen], 0)
        return coloured(crowd, rate, 3, rng, rng.uniform(-2, 1))

    def voice(self, seconds: float, rng: np.random.Generator) -> np.ndarray:
        speech = self._speech[rng.choice(len(self._speech), p=self._weights)]
        speech = at_speed(_stretch(speech, int(seconds * RATE), rng), np.exp(rng.normal(-0.02, 0.09)))
        manner = rng.random()
        speech = _whispered(speech, rng) if manner < 0.03 else _laughing(speech, rng) if manner < 0.1 else speech
        speech = _ringing(speech, rng) if rng.random() < 0.3 else speech
        return coloured(speech, RATE, rng.uniform(1.5, 6), rng, rng.normal(0, 1.5))

    def scene(self, mics: np.ndarray, seconds: float, rng: np.random.Generator, ideal: bool = False) -> Scene:
        """An `ideal` one has hardly any room or noise, as people's own simulations often have."""
        kind = list(_KINDS)[rng.choice(len(_KINDS), p=[share for share, _ in _KINDS.values()])]
        voices = [self.voice(seconds, rng) for _ in range(min(rng.choice(_KINDS[kind][1]), len(mics) + 2))]
        seed = int(rng.integers(2**63))
        rt60, snr = (rng.uniform(-0.2, 0.25), rng.uniform(30, 100)) if ideal else (None, None)
        return draw_scene(kind, voices, mics, seconds=seconds, sounds=self.sounds, rt60=rt60, snr=snr, seed=seed)
