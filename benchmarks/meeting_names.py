"""Three talkers in a meeting, ten voices enrolled from clean clips: the speaking time that carries the right name.

OMP_NUM_THREADS=1 python -m benchmarks.meeting_names CORPUS
"""

import argparse
import time
from pathlib import Path

import numpy as np

import rtbss
from benchmarks.scoring import si_sdr
from benchmarks.speech_corpus import FOLDS, RATE, kitchen, played, read, responses, speakers
from rtbss.methods.common.pieces import collect
from rtbss.offline.simulate import Talker, simulate
from rtbss.recognition.classifier import train
from rtbss.recognition.clips import training_frames
from rtbss.recognition.naming import Namer
from rtbss.spatial.arrays import PRESETS

SECONDS, ENROLLED, BLOCK = 60, 10, 128
TURNS = (((0, 22), (40, 60)), ((6, 14), (18, 32), (50, 60)), ((26, 44), (54, 60)))


def simulated(voices, corpus, random):
    """A four-microphone USB array in a simulated room: the mixture, and the talkers at the first microphone."""
    seats = random.uniform(0, 360) + 100 * np.arange(3)
    cast = [Talker(voice, seat, turns=turns) for voice, seat, turns in zip(voices, seats, TURNS, strict=True)]
    scene = simulate(cast, PRESETS["respeaker-usb"].mics, seconds=SECONDS, seed=int(random.integers(1000)))
    return scene.mix, scene.references


def measured(voices, corpus, random):
    """Four microphones of the measured line array, with kitchen noise 30 dB down."""
    room, clock = responses(corpus, "line8")[:, ::2], np.arange(SECONDS * RATE) / RATE
    gates = [np.any([(clock >= on) & (clock < off) for on, off in turns], axis=0) for turns in TURNS]
    parts = zip(voices, gates, room[[[6, 8, 4], [3, 5, 7]][random.integers(2)]], strict=True)
    images = np.array([played(np.resize(v, len(g)) * g, seat) * g.mean() ** 0.5 for v, g, seat in parts], np.float32)
    noise = kitchen(read(corpus / "noise" / "dishes.flac"), room[:3], len(clock), random)
    return 0.02 * (images.sum(0) + 0.03 * noise), 0.02 * images[:, :, 0].T


def separated(mix):
    """The engine's pieces, and its processor time."""
    separator = rtbss.Separator(RATE, mix.shape[1])
    began = time.process_time()
    pieces = [piece for start in range(0, len(mix), BLOCK) for piece in separator.feed(mix[start : start + BLOCK])]
    return pieces, time.process_time() - began


def carried_names(pieces, references):
    """For each talker, at each snapshot while it speaks: the name that its output bore at that moment."""
    result = collect((piece.cut(0, len(references)) for piece in pieces), len(references))
    ids = si_sdr(references[:, :, None], result.sources[:, None]).argmax(1) + 1
    for id, turns in zip(ids, TURNS, strict=True):
        speaking = [snapshot for snapshot in result.tracks if any(on < snapshot.time <= off for on, off in turns)]
        yield [next((s.name for s in snapshot.sources if s.id == id), None) for snapshot in speaking]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--meetings", type=int, default=6, help="in each room")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| Room | Right name | No name yet | Wrong name | A stranger named | Naming over the engine's time |")
    for room in (simulated, measured):
        shares, strangers, naming, engine = [], [], 0.0, 0.0
        for meeting in range(args.meetings):
            random = np.random.default_rng([args.seed, meeting, room is measured])
            training, test = speakers(args.corpus, meeting % FOLDS)
            names = random.permutation(list(training)).tolist()
            mix, references = room([np.concatenate(test[name]) for name in names[:3]], args.corpus, random)
            pieces, seconds = separated(mix)
            frames = {
                name: [bands for clip in training[name] for bands in training_frames(clip, RATE, random)]
                for name in names[: ENROLLED + 3]
            }
            namer = Namer(RATE, train({name: frames[name] for name in names[:ENROLLED]}))
            began = time.process_time()
            named = [namer.feed(piece) for piece in pieces]
            naming, engine = naming + time.process_time() - began, engine + seconds
            for truth, carried in zip(names, carried_names(named, references), strict=False):
                shares += [(name == truth, name is None, name not in (truth, None)) for name in carried]
            namer = Namer(RATE, train({name: frames[name] for name in names[3 : ENROLLED + 3]}))
            for carried in carried_names([namer.feed(piece) for piece in pieces], references):
                strangers += [name is not None for name in carried]
        figures = [*np.mean(shares, 0), np.mean(strangers), naming / engine]
        print(f"| {room.__name__} |", " | ".join(f"{figure:.1%}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
