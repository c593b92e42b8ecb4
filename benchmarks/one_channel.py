"""One-channel separation beside librosa's HPSS, and NMF's speed beside scikit-learn's.

OMP_NUM_THREADS=1 python -m benchmarks.one_channel SPEECH_FOLDER MUSIC_FOLDER [--stems FOLDER]

Music clips named loop* are drums, and guit* and ambi* are pitched. `music_stems` makes the stems.
"""

import argparse
import time
import warnings
from itertools import product
from pathlib import Path

import librosa
import numpy as np
import soundfile as sf
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from benchmarks.clips import audio_files, clip, clips, timed
from rtbss.dsp.stft import stft
from rtbss.inference.nmf_fitting import least_squares, multiplicative, start
from rtbss.methods import bgs_nmf, nmf
from rtbss.methods.common.drums import FRAME_SECONDS, drum_share
from rtbss.methods.common.monaural import wiener
from rtbss.methods.common.spectra import Spectra
from tests.support.measures import amari, gains, itakura_saito, match, si_sdr

RATE, SECONDS, COMPONENTS = 44100, 8, 24
OBJECTIVES = {  # ours by name: scikit-learn's solver and loss, and the divergence
    "ls": ("cd", "frobenius", lambda x, v: (x - v) ** 2),
    "kl": ("mu", "kullback-leibler", lambda x, v: amari(x, v, 1)),
    "is": ("mu", "itakura-saito", itakura_saito),
}


def excerpts(music, stems, random):
    """(family, references (samples, 2: drums, pitched))"""
    for pair in product(audio_files(music, "loop*"), audio_files(music, "guit*", "ambi*")):
        yield "clips", np.column_stack([clip(file, SECONDS, RATE, random) for file in pair])
    for file in audio_files(stems) if stems else ():
        yield file.stem.rpartition("-")[0], sf.read(file)[0]


def by_the_prior(mix):
    spectra = Spectra.of(mix, RATE, 1000 * FRAME_SECONDS)
    share = drum_share(mix, RATE, spectra.times, spectra.frequencies)
    return wiener(spectra, (share, 1 - share), images=False).sources


def drums_and_pitched(music, stems, random):
    methods = {
        "HPSS": lambda mix, _: np.column_stack(librosa.effects.hpss(mix[:, 0])[::-1]),
        "bgs-nmf": lambda mix, _: bgs_nmf.separate(mix, RATE).sources,
        "its prior alone": lambda mix, _: by_the_prior(mix),
        "nmf, in its best order": lambda mix, references: match(references, nmf.separate(mix, RATE).sources),
    }
    families, rows = [], []
    for family, references in excerpts(music, stems, random):
        mix = references.sum(1, keepdims=True).astype(np.float32)
        runs = [timed(method, mix, references) for method in methods.values()]
        rows.append([(np.mean(si_sdr(references, out) - si_sdr(references, mix)), seconds) for out, seconds in runs])
        families.append(family)
    print("SI-SDR gain in dB:", *dict.fromkeys(families), "then the mean and the worst of all; times real time")
    for name, (scores, seconds) in zip(methods, np.transpose(rows, (1, 2, 0)), strict=True):
        means = [scores[np.array(families) == family].mean() for family in dict.fromkeys(families)]
        figures = *means, scores.mean(), scores.min(), SECONDS / np.median(seconds)
        print(f"  {name:24}", *(f"{figure:6.1f}" for figure in figures), flush=True)


def two_voices(speech, random):
    scores = []
    for _ in range(10):
        references, examples = np.split(clips(audio_files(speech), 2, 24, 16000, random), [8 * 16000])
        mix = references.sum(1, keepdims=True).astype(np.float32)
        outputs = (nmf.separate(mix, 16000, examples=given).sources for given in (None, list(examples.T)))
        scores.append([gains(mix, references, out).mean() for out in outputs])
    print("two voices, SI-SDR gain in dB of nmf: blind {:.1f}, from 16 s examples {:.1f}".format(*np.mean(scores, 0)))


def race(data, name, random):
    """Our time to reach the objective at which scikit-learn's defaults stop, over its time, from the same start."""
    solver, loss, divergence = OBJECTIVES[name]
    activations, bases = start(data, COMPONENTS, random)
    peer = NMF(COMPONENTS, init="custom", solver=solver, beta_loss=loss)
    theirs, allowed = timed(peer.fit_transform, data, W=activations.copy(), H=bases.copy())
    goal, spent = divergence(data, theirs @ peer.components_).sum(dtype=float), 0.0
    rounds = (
        least_squares(data, activations, bases) if name == "ls" else multiplicative(data, activations, bases, name, 1)
    )
    while spent < allowed:
        began = time.process_time()
        for _ in range(5):
            next(rounds)
        spent += time.process_time() - began
        if (excess := divergence(data, activations @ bases).sum(dtype=float) / goal - 1) <= 0:
            return f"{spent / allowed:.2f}"
    return f"stayed {excess:.1%} above"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("music", type=Path)
    parser.add_argument("--stems", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    random = np.random.default_rng(1)
    drums_and_pitched(args.music, args.stems, random)
    two_voices(args.speech, random)
    nmf.separate(random.random((RATE, 1), np.float32), RATE, divergence="ls")
    files = audio_files(args.speech) + audio_files(args.music, "loop*", "guit*")
    spectra = [stft(clips(files, 3, 20, 16000, random).sum(1, keepdims=True), 1536, 384)[:, 0] for _ in range(6)]
    for name in OBJECTIVES:
        matrices = [np.abs(spectrum) ** (2 if name == "is" else 1) for spectrum in spectra]
        print(name, "time over scikit-learn's:", *(race(data / data.mean() + 1e-6, name, random) for data in matrices))


if __name__ == "__main__":
    main()
