"""WPE beside nara_wpe's, whole-file and online, against the direct sound and its first 50 ms.

python -m benchmarks.dereverberation SPEECH_FOLDER ROOM.npz

The room holds `rirs` (seat, microphone, sample) at 16 kHz, for eight microphones.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.signal import oaconvolve

from benchmarks.clips import audio_files, clips
from benchmarks.scoring import si_sdr
from benchmarks.speed.peers import WPE_DELAY, WPE_TAPS, nara, nara_online, ours_online
from rtbss.dsp.stft import istft, stft
from rtbss.methods.wpe import dereverberate

RATE, SECONDS, HOP = 16000, 20, 128
# A delay of 56 ms suits this reference; nara_wpe's default of 24 ms scores several dB less.
TAPS, DELAY, ITERATIONS = WPE_TAPS, WPE_DELAY, 3


def reverberant(dry, rirs, random):
    """The microphones, with noise 30 dB down, and the early sound at the first."""
    mix = oaconvolve(dry[:, None], rirs.T, axes=0)[: len(dry)]
    early = oaconvolve(dry, rirs[0, : np.abs(rirs[0]).argmax() + RATE // 20])[: len(dry)]
    mix += random.normal(size=mix.shape) * mix.std() * 10 ** (-30 / 20)
    return (mix / mix.std() * 0.05).astype(np.float32), early


def through_stft(peer, mix):
    return istft(peer(stft(mix, 512, HOP).astype(complex)).astype(np.complex64), HOP, len(mix))


def nara_whole(mix):
    return through_stft(lambda spectra: nara(spectra, 1, ITERATIONS), mix)


def ours_whole(mix):
    return dereverberate(mix, RATE, taps=TAPS, delay_ms=DELAY * HOP / RATE * 1000, iterations=ITERATIONS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("room", type=Path)
    args = parser.parse_args()
    random, rirs, voices = np.random.default_rng(1), np.load(args.room)["rirs"], audio_files(args.speech)
    methods = {
        "nara_wpe": nara_whole,
        "wpe, same settings": ours_whole,
        "wpe": lambda mix: dereverberate(mix, RATE),
        "nara_wpe online": lambda mix: through_stft(nara_online, mix),
        "online": ours_online,
    }
    print("SI-SDR in dB: the whole clip, and its second half")
    for count in 2, 4, 8:
        mix, early = reverberant(clips(voices, 1, SECONDS, RATE, random)[:, 0], rirs[1, :: 8 // count], random)
        half = slice(len(mix) // 2, None)
        print(f"{count} microphones, untouched: {si_sdr(early, mix[:, 0]):.1f}")
        for name, method in methods.items():
            out = method(mix)
            scores = si_sdr(early, out[:, 0]), si_sdr(early[half], out[half, 0])
            print(f"  {name:20}{scores[0]:6.1f}{scores[1]:6.1f}", flush=True)

    mix, early = reverberant(np.tile(clips(voices, 1, 60, RATE, random)[:, 0], 10), rirs[1, ::2], random)
    minutes = si_sdr(early.reshape(10, -1).T, ours_online(mix)[:, 0].reshape(10, -1).T)
    print("online, 4 microphones, one minute ten times over:", minutes.round(1))


if __name__ == "__main__":
    main()
