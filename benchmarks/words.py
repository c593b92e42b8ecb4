"""Speaker-attributed word errors (cpWER) on simulated conversations: python -m benchmarks.words

Needs rtbss[transcribe] and meeteval. The bundled voices say their sentences, unless --clips names a folder with
PERSON/NAME.flac or .wav, each with its text in NAME.txt. Each SYSTEM is a method, or METHOD@FOLDER for the rtbss that
is checked out there; this one transcribes for them all.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile as sf
from meeteval.wer import combine_error_rates, cp_word_error_rate

from benchmarks.clips import audio_files
from rtbss.io.folder import OutputFolder
from rtbss.meeting.folder import read_meeting
from rtbss.meeting.transcribe import hear
from rtbss.meeting.transcript import spoken
from rtbss.meeting.whisper import RATE, Whisper
from rtbss.offline.bundled import FOLDER, VOICES
from rtbss.offline.scenes.draw import draw_scene
from rtbss.offline.simulate import dry_sound
from rtbss.results import Piece, Snapshot, SourceState
from rtbss.spatial.arrays import PRESETS

ARRAYS = ("respeaker-usb", "respeaker-hat6", "matrix-voice")
SPELLINGS = {"harbor": "harbour", "20": "twenty"}  # of the bundled script, that are no error
TRUTH_STEP, DECAY_SECONDS = 0.05, 0.1


def bundled_phrases():
    """For each person, (audio, text). The bundled sentences have digital silence between them."""
    script = json.loads((FOLDER / "script.json").read_text())
    for name in VOICES:
        audio, rate = sf.read(path := FOLDER / f"voice-{name}.flac")
        silent = np.flatnonzero(np.diff(np.r_[False, audio == 0, False])).reshape(-1, 2)
        ends = silent[np.diff(silent)[:, 0] > 0.14 * rate][:-1, 1] * RATE // rate
        yield list(zip(map(trimmed, np.split(dry_sound(path, RATE), ends)), script[name], strict=True))


def clip_phrases(folder):
    for person in sorted(path for path in folder.iterdir() if path.is_dir()):
        yield [(trimmed(dry_sound(file, RATE)), file.with_suffix(".txt").read_text()) for file in audio_files(person)]


def trimmed(audio):
    loud = np.flatnonzero(abs(audio) > 0.01 * abs(audio).max())
    return audio[loud[0] : loud[-1]] / audio.std()


def converse(people, seconds, random):
    """Each person's dry track, turns and text. Half of the turns begin before the last has ended."""
    waiting = [[own[n] for n in random.permutation(len(own))] for own in people]
    tracks, turns, texts = np.zeros((len(people), (seconds + 60) * RATE)), [[] for _ in people], [""] * len(people)
    now, who = random.uniform(0.5, 2), -1
    while now < seconds and (others := [n for n, own in enumerate(waiting) if own and n != who]):
        who = random.choice([n for n in others if not turns[n]] or others)
        audio, text = waiting[who].pop()
        start = max([now, *(stop + 0.2 for _, stop in turns[who])])
        tracks[who, round(start * RATE) :][: len(audio)] = audio * 10 ** (random.uniform(-2, 2) / 20)
        turns[who].append((start, stop := start + len(audio) / RATE))
        texts[who] += f" {text}"
        now = stop + (-random.uniform(0.5, 2.5) if random.random() < 0.5 else random.uniform(0.1, 1))
    return tracks[:, : round((max(own[-1][1] for own in turns) + 1) * RATE)], turns, texts


def gate(turns, samples):
    clock = np.arange(samples) / RATE
    return np.any([(clock >= start) & (clock < stop + DECAY_SECONDS) for start, stop in turns], axis=0)


def with_true_turns(folder, audio, turns):
    """An output folder whose sources are the columns of `audio`, cut at the `turns`."""
    snapshots = tuple(
        Snapshot(
            time, tuple(SourceState(n, n, float(any(a < time <= b for a, b in own))) for n, own in enumerate(turns, 1))
        )
        for time in np.arange(TRUTH_STEP, len(audio) / RATE, TRUTH_STEP)
    )
    audio = audio * np.column_stack([gate(own, len(audio)) for own in turns])
    with OutputFolder(folder, RATE, {}) as out:
        out.write(Piece(0, tuple(range(1, len(turns) + 1)), audio.astype(np.float32), audio[:, 0], None, snapshots))
    return folder


def separated(folder, scene, system):
    method, _, checkout = system.partition("@")
    command = [sys.executable, "-m", "rtbss", "separate", scene / "mix.wav", "--array", scene / "scene.json"]
    environment = os.environ | ({"PYTHONPATH": str(Path(checkout).resolve())} if checkout else {})
    command += ["-o", folder, "--method", *method.split()]
    subprocess.run(command, cwd=checkout or None, env=environment, check=True, stdout=subprocess.DEVNULL)
    return folder


def plain(text):
    return " ".join(SPELLINGS.get(word, word) for word in re.findall(r"[a-z0-9']+", text.lower()))


def errors(texts, folder, whisper):
    words = hear(read_meeting(folder), whisper).words
    heard = [plain(spoken(word for word in words if word.id == id)) for id in {word.id for word in words}]
    return cp_word_error_rate(list(map(plain, texts)), heard or [""], reference_sort=False, hypothesis_sort=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", default=["auto", "stream"], metavar="SYSTEM")
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--model", default="base")
    parser.add_argument("--scenes", type=int, default=6)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--snr", type=float, nargs=2, default=(15, 30), help="the range of the noise, in dB")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    whisper, people = Whisper(args.model, "en"), list(clip_phrases(args.clips) if args.clips else bundled_phrases())
    rates = {name: [] for name in ("each talker alone", "the first microphone, at the true turns", *args.systems)}
    for number in range(args.scenes):
        random = np.random.default_rng([args.seed, number])
        cast = [people[n] for n in random.permutation(len(people))[: max(2, min(len(people), 5) - number % 2)]]
        tracks, turns, texts = converse(cast, args.seconds, random)
        room = {"rt60": random.uniform(0.25, 0.7), "snr": random.uniform(*args.snr), "seed": int(random.integers(1e9))}
        mics = PRESETS[ARRAYS[number % len(ARRAYS)]].mics
        scene = draw_scene("talk", list(tracks), mics, seconds=tracks.shape[1] / RATE, turns=turns, **room)
        with tempfile.TemporaryDirectory() as name:
            scene.save(work := Path(name) / "scene")
            microphone = np.tile(scene.mix[:, :1], len(cast))
            row = [errors(texts, with_true_turns(work / "alone", scene.references, turns), whisper)]
            row.append(errors(texts, with_true_turns(work / "microphone", microphone, turns), whisper))
            row += [errors(texts, separated(work / str(n), work, each), whisper) for n, each in enumerate(args.systems)]
        for own, rate in zip(rates.values(), row, strict=True):
            own.append(rate)
        print(f"{len(cast)} people, {len(mics)} microphones:", *(f"{rate.error_rate:.1%}" for rate in row), flush=True)
    for name, own in rates.items():
        total = combine_error_rates(*own)
        print(f"| {name} | {total.error_rate:.1%} | of {total.length} words |")


if __name__ == "__main__":
    main()
