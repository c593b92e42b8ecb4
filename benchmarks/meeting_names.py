"""Three talkers in a meeting, ten voices enrolled from clean clips: the speaking time that carries the right name.

OMP_NUM_THREADS=1 python -m benchmarks.meeting_names CORPUS
"""

import argparse
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import soundfile as sf

import rtbss
from benchmarks.clips import timed
from benchmarks.scoring import si_sdr
from benchmarks.speech_corpus import FOLDS, RATE, kitchen, played, read, responses, speakers
from rtbss.offline.classify import predict_file, train_files
from rtbss.offline.simulate import Talker, simulate
from rtbss.recognition.naming import Namer
from rtbss.results import final_ids
from rtbss.spatial.arrays import PRESETS

SECONDS, ENROLLED, BLOCK, NOISY_SNR = 60, 10, 128, 6
TURNS = (((0, 22), (40, 60)), ((6, 14), (18, 32), (50, 60)), ((26, 44), (54, 60)))


def simulated(voices, corpus, random):
    """A four-microphone USB array in a simulated room: the mixture, and the talkers at the first microphone."""
    seats = random.uniform(0, 360) + 100 * np.arange(3)
    cast = [Talker(voice, seat, turns=turns) for voice, seat, turns in zip(voices, seats, TURNS, strict=True)]
    scene = simulate(cast, PRESETS["respeaker-usb"].mics, seconds=SECONDS, seed=int(random.integers(1000)))
    return scene.mix, scene.references


def measured(voices, corpus, random, snr=30):
    """Four microphones of the measured line array, with kitchen noise `snr` dB down."""
    room, clock = responses(corpus, "line8")[:, ::2], np.arange(SECONDS * RATE) / RATE
    gates = [np.any([(clock >= on) & (clock < off) for on, off in turns], axis=0) for turns in TURNS]
    parts = zip(voices, gates, room[[[6, 8, 4], [3, 5, 7]][random.integers(2)]], strict=True)
    images = np.array([played(np.resize(v, len(g)) * g, seat) * g.mean() ** 0.5 for v, g, seat in parts], np.float32)
    noise = kitchen(read(corpus / "noise" / "dishes.flac"), room[:3], len(clock), random)
    return 0.02 * (images.sum(0) + 10 ** (-snr / 20) * noise), 0.02 * images[:, :, 0].T


def noisy(voices, corpus, random):
    return measured(voices, corpus, random, NOISY_SNR)


def separated(mix):
    """The engine's pieces, and its processor time."""
    separator = rtbss.Separator(RATE, mix.shape[1])
    began = time.process_time()
    pieces = [piece for start in range(0, len(mix), BLOCK) for piece in separator.feed(mix[start : start + BLOCK])]
    return pieces, time.process_time() - began


def carried_names(pieces, references):
    """For each talker, at each snapshot while it speaks: the name that its output bore at that moment."""
    final = final_ids(pair for piece in pieces for snapshot in piece.snapshots for pair in snapshot.merges)
    outputs = defaultdict(lambda: np.zeros(len(references), np.float32))
    for piece in (piece.cut(0, len(references)) for piece in pieces):
        for id, audio in zip(piece.ids, piece.audio.T, strict=True):
            if id:
                outputs[final.get(id, id)][piece.start : piece.stop] += audio
    best = si_sdr(references[:, :, None], np.column_stack(list(outputs.values()))[:, None]).argmax(1)
    snapshots = [snapshot.renumbered(final) for piece in pieces for snapshot in piece.snapshots]
    for id, turns in zip(np.array(list(outputs))[best], TURNS, strict=True):
        speaking = [snapshot for snapshot in snapshots if any(on < snapshot.time <= off for on, off in turns)]
        yield [next((s.name for s in snapshot.sources if s.id == id), None) for snapshot in speaking]


def clip_files(corpus, name, fold):
    """A speaker's clips to train on, and to test."""
    files = sorted((corpus / "speakers" / name).glob("*.flac"))
    return [file for n, file in enumerate(files) if n % FOLDS != fold], files[fold::FOLDS]


@cache
def two_models(corpus, fold, seed):
    """Of different voices, as `rtbss classify train` makes them."""
    names = np.random.default_rng([seed, fold]).permutation(list(speakers(corpus)[0])).tolist()
    groups = names[:ENROLLED], names[ENROLLED : 2 * ENROLLED]
    return [train_files({name: clip_files(corpus, name, fold)[0] for name in group}) for group in groups]


def meetings(corpus, count, seed):
    print("| Room | Right name | No name | Wrong name | A stranger named | Right in the end | Time over the engine's |")
    for number, room in enumerate((simulated, measured, noisy)):
        shares, strangers, ends, naming, engine = [], [], [], 0.0, 0.0
        for meeting in range(count):
            random, test = np.random.default_rng([seed, meeting, number]), speakers(corpus, meeting % FOLDS)[1]
            own, other = two_models(corpus, meeting % FOLDS, seed)[:: (-1) ** meeting]
            names = random.permutation(own.labels)[: len(TURNS)]
            mix, references = room([np.concatenate(test[name]) for name in names], corpus, random)
            pieces, seconds = separated(mix)
            named, spent = timed(list, map(Namer(RATE, own).feed, pieces))
            naming, engine = naming + spent, engine + seconds
            for truth, carried in zip(names, carried_names(named, references), strict=True):
                shares += [(name == truth, name is None, name not in (truth, None)) for name in carried]
                ends.append(carried[-1] == truth)
            for carried in carried_names(list(map(Namer(RATE, other).feed, pieces)), references):
                strangers += [name is not None for name in carried]
        figures = [*np.mean(shares, 0), np.mean(strangers), np.mean(ends), naming / engine]
        print(f"| {room.__name__} |", " | ".join(f"{figure:.1%}" for figure in figures), "|", flush=True)


def one_voice(corpus, count, seed):
    """One person is enrolled, and `classify predict` judges clips of about 6 s: the share that get their name."""
    random, seat = np.random.default_rng(seed), responses(corpus, "line8")[:, :1]
    dishes, (training, test) = np.array_split(read(corpus / "noise" / "dishes.flac"), 2), speakers(corpus)

    def heard(clips, half=None):
        """As they are; or at one microphone in the measured room, beside that `half` of the kitchen."""
        audio = np.concatenate(clips)
        if half is not None:
            noise = kitchen(dishes[half], seat[:3], len(audio), random)
            audio = 0.05 * (played(audio, seat[6]) + noise * 10 ** (-NOISY_SNR / 20)) if audio.any() else 0.05 * noise
        sf.write(path := Path(folder, f"{random.integers(1 << 62)}.wav"), audio, RATE, "FLOAT")
        return path

    print("| Enrolled | Theirs, clean | In the kitchen | Others', clean | In the kitchen | The kitchen alone |")
    with tempfile.TemporaryDirectory() as folder:
        names = random.permutation(list(test))[:count].tolist()
        clips = {
            half: {name: [heard(test[name][n : n + 2], half) for n in (0, 2)] for name in names} for half in (None, 1)
        }
        alone = [heard([np.zeros(6 * RATE)], 1) for _ in range(3)]
        for title, half in ("clean", None), ("in the kitchen", 0):
            rows = []
            for name in names:
                model = train_files({name: [heard(training[name], half)]})
                others = [[own[0] for other, own in each.items() if other != name] for each in clips.values()]
                groups = [*(each[name] for each in clips.values()), *others, alone]
                rows.append([np.mean([predict_file(model, file).label == name for file in files]) for files in groups])
            print(f"| {title} |", " | ".join(f"{share:.0%}" for share in np.mean(rows, 0)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("parts", nargs="*", default=["meetings", "one_voice"])
    parser.add_argument("--count", type=int, default=9, help="of meetings in each room, and of single voices")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for part in args.parts:
        {"meetings": meetings, "one_voice": one_voice}[part](args.corpus, args.count, args.seed)


if __name__ == "__main__":
    main()
