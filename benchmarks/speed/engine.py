"""The live engine's processor time, as a ratio to that of oobss's OnlineAuxIVA in the same run."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from oobss import OnlineAuxIVA

from benchmarks.speed import Figure
from benchmarks.speed.grid import SEED, in_turns, run_cell
from rtbss.dsp.stft import stft
from rtbss.stream.separator import Separator, warm_up
from tests.support.scenes import scene

PEER_FRAME, PEER_HOP, PEER_FRAMES, ROUNDS = 2048, 512, 60, 5
SECONDS = 30


def cost(work):
    start = time.thread_time()
    work()
    return time.thread_time() - start


def peer_frame_cost(spectra):
    """Seconds for one frame of (frames, microphones, bins); the peer's own STFT is not counted."""
    peer = OnlineAuxIVA(spectra.shape[1], spectra.shape[2], forget=0.98, inner_iter=1, cov_scale=1e-2)
    frames = np.ascontiguousarray(spectra[:PEER_FRAMES].swapaxes(1, 2), complex)
    return cost(lambda: [peer.process_frame(frame) for frame in frames]) / len(frames)


def block_costs(room, size, **options):
    separator = Separator(room.rate, room.mix.shape[1], **options)
    mix = np.array(room.mix, np.float32)
    return np.array([cost(lambda n=n: separator.feed(mix[n : n + size])) for n in range(0, len(mix), size)])


def figures() -> Iterator[Figure]:
    warm_up(dereverb=False, playback=False)
    for microphones, talkers in (2, 2), (4, 2), (4, 3), (8, 2):
        room = scene(talkers, SECONDS, microphones, seed=SEED)
        spectra = stft(room.mix, PEER_FRAME, PEER_HOP)
        # The rounds are interleaved and the quickest counts, so that a busy machine hurts both sides alike.
        rounds = [
            (peer_frame_cost(spectra), *(block_costs(room, n).sum() for n in (16000, 128))) for _ in range(ROUNDS)
        ]
        frame, file, live = np.min(rounds, 0) / [1, SECONDS, SECONDS]
        peer, most = frame * room.rate / PEER_HOP, 0.1 if microphones == 4 else None
        name = f"{microphones} microphones, {talkers} talkers:"
        yield Figure(f"{name} engine over oobss's {peer:.3f} of a core, in 8 ms blocks", live / peer, most=most)
        yield Figure(f"{name} the same in 1 s blocks", file / peer, most=most)


def large() -> Iterator[Figure]:
    cases = {
        "16 microphones at 48 kHz, 4 talkers:": (scene(4, SECONDS, 16, rate=48000, seed=SEED), {}),
        "4 microphones, 2 talkers, --latency 2000:": (scene(2, SECONDS, 4, seed=SEED), {"latency_ms": 2000}),
    }
    for name, (room, options) in cases.items():
        costs = np.min([block_costs(room, room.rate // 125, **options) for _ in range(2)], 0)  # the first may compile
        yield Figure(f"{name} share of a core", costs.sum() / SECONDS, most=0.25)
        slow = np.percentile(costs, 99.9) / 0.008
        yield Figure(f"{name} 99.9% of hops take this share of their 8 ms", slow, most=0.5)


def narrow() -> Iterator[Figure]:
    """A generic x86-64 or Arm processor has vectors of 128 bits."""
    cell = partial(run_cell, "call:Separator", SECONDS, 4, 16000, 1)
    own, generic = in_turns(cell, partial(cell, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=""))
    yield Figure("4 microphones, 2 talkers: compiled for 128 bits, over the default", generic.cpu / own.cpu, most=2)
