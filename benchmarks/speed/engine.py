"""The live engine's processor time, as a ratio to that of oobss's OnlineAuxIVA in the same run."""

import time
from collections.abc import Iterator

import numpy as np
from oobss import OnlineAuxIVA

from benchmarks.speed import Figure
from benchmarks.speed.grid import SEED
from rtbss.dsp.hermitian import pack
from rtbss.dsp.stft import stft
from rtbss.dsp.tiles import to_tiles, zeros
from rtbss.stream.demixer import steer_filters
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


def ica_frame_cost(spectra):
    """Seconds for one frame of the engine's ICA on the same bins, with as many sources as microphones."""
    size, bins = spectra.shape[1:]
    tiles, angular = to_tiles(spectra[:PEER_FRAMES]), to_tiles(np.zeros(bins))
    weighted = to_tiles(np.tile(pack(np.eye(size))[:, None], (size, 1, bins)))
    filters = zeros(len(tiles), 1, size, size, 2, 16)
    filters[:, 0, :, :, 0] = np.eye(size)[:, :, None]
    places = np.arange(PEER_FRAMES)[:, None]
    arguments = (tiles, angular, weighted, filters)
    return cost(lambda: [steer_filters(*arguments, t, 0.02, 0.0, 0.01, 0.9) for t in places]) / len(places)


def block_costs(room, size):
    separator = Separator(room.rate, room.mix.shape[1])
    mix = np.array(room.mix, np.float32)
    return np.array([cost(lambda n=n: separator.feed(mix[n : n + size])) for n in range(0, len(mix), size)])


def figures() -> Iterator[Figure]:
    warm_up(dereverb=False, playback=False)
    for microphones, talkers in (2, 2), (4, 2), (4, 3), (8, 2):
        room = scene(talkers, SECONDS, microphones, seed=SEED)
        spectra = stft(room.mix, PEER_FRAME, PEER_HOP)
        # The rounds are interleaved and the quickest counts, so that a busy machine hurts both sides alike.
        rounds = [
            (peer_frame_cost(spectra), ica_frame_cost(spectra), *(block_costs(room, n).sum() for n in (16000, 128)))
            for _ in range(ROUNDS)
        ]
        frame, ica, file, live = np.min(rounds, 0) / [1, 1, SECONDS, SECONDS]
        peer, most = frame * room.rate / PEER_HOP, 0.1 if microphones == 4 else None
        name = f"{microphones} microphones, {talkers} talkers:"
        yield Figure(f"{name} engine over oobss's {peer:.3f} of a core, in 8 ms blocks", live / peer, most=most)
        yield Figure(f"{name} the same in 1 s blocks", file / peer, most=most)
        if talkers == 2:
            yield Figure(f"{name} ICA step alone (a lighter algorithm), times as fast", frame / ica, least=20)
    room = scene(4, SECONDS, 16, rate=48000, seed=SEED)
    costs, name = block_costs(room, 384), "16 microphones at 48 kHz, 4 talkers:"
    yield Figure(f"{name} share of a core", costs.sum() / SECONDS, most=0.5)
    yield Figure(f"{name} 99.9% of hops take this share of their 8 ms", np.percentile(costs, 99.9) / 0.008, most=0.5)
