"""Whole-file methods against the same algorithms in pyroomacoustics, ssspy and nara_wpe.

Both sides get the same frames, iterations and source count, and one thread. Our time runs from samples to samples;
a peer's covers only its work on the spectra. ssspy's ICA needs as many microphones as sources, so where there are
more it gets the principal components, as ours takes them, and the same scaling to the first microphone.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyroomacoustics as pra
from nara_wpe.wpe import OnlineWPE, wpe_v8
from ssspy.bss.cacgmm import CACGMM
from ssspy.bss.fdica import NaturalGradLaplaceFDICA
from ssspy.bss.ilrma import GaussILRMA
from ssspy.bss.iva import AuxLaplaceIVA
from ssspy.bss.mnmf import FastGaussMNMF, GaussMNMF

from benchmarks.clips import timed
from benchmarks.scoring import Scene, gains
from benchmarks.speed import Figure
from benchmarks.speed.grid import SEED
from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.methods.table import load_method
from rtbss.stream.dereverb import Dereverberator
from tests.support.scenes import scene

BASES = 8  # of each source, in multichannel NMF
WPE_TAPS, WPE_DELAY = 10, 7  # frames
Peer = Callable[[np.ndarray, int, int], np.ndarray]  # spectra (frames, channels, bins), sources, iterations


def reduced(separate: Callable[[np.ndarray, int], np.ndarray]) -> Peer:
    """A peer from a function of square problems, laid out (channels, bins, frames)."""

    def peer(spectra: np.ndarray, sources: int, iterations: int) -> np.ndarray:
        x = spectra.transpose(2, 1, 0)
        values, vectors = np.linalg.eigh(x @ x.conj().swapaxes(1, 2) / x.shape[2])
        white = (vectors / np.sqrt(np.abs(values[:, None]) + 1e-12))[:, :, : -sources - 1 : -1].conj().swapaxes(
            1, 2
        ) @ x
        y = separate(white.swapaxes(0, 1), iterations).swapaxes(0, 1)
        return (y * (x[:, :1] @ np.linalg.pinv(y)).swapaxes(1, 2)).transpose(2, 1, 0)

    return peer


def ssspy_ica(kind: type, **options: Any) -> Peer:
    return reduced(lambda x, iterations: kind(record_loss=False, **options)(x, n_iter=iterations))


def pra_auxiva(model: str) -> Peer:
    def peer(spectra: np.ndarray, sources: int, iterations: int) -> np.ndarray:
        return pra.bss.auxiva(spectra.swapaxes(1, 2), sources, iterations, model=model).swapaxes(1, 2)

    return peer


def pra_ilrma(x: np.ndarray, iterations: int) -> np.ndarray:
    return pra.bss.ilrma(x.T, n_iter=iterations, n_components=2).T


def ssspy_cacgmm(spectra: np.ndarray, sources: int, iterations: int) -> np.ndarray:
    method = CACGMM(sources, record_loss=False, rng=np.random.default_rng(0))
    return method(spectra.transpose(1, 2, 0), n_iter=iterations).transpose(2, 0, 1)


def pra_mnmf(function: Callable[..., np.ndarray], spectra: np.ndarray, sources: int, iterations: int) -> np.ndarray:
    return function(spectra.swapaxes(1, 2), sources, iterations, BASES).swapaxes(1, 2)


def ssspy_mnmf(kind: type, spectra: np.ndarray, sources: int, iterations: int) -> np.ndarray:
    pooled = kind is GaussMNMF
    bases = BASES * sources if pooled else BASES
    model = kind(bases, sources, partitioning=pooled, record_loss=False, rng=np.random.default_rng(0))
    return model(spectra.transpose(1, 2, 0), n_iter=iterations).transpose(2, 0, 1)


def nara(spectra: np.ndarray, sources: int, iterations: int) -> np.ndarray:
    return wpe_v8(np.ascontiguousarray(spectra.T), WPE_TAPS, WPE_DELAY, iterations).T


def nara_online(spectra: np.ndarray) -> np.ndarray:
    state = OnlineWPE(WPE_TAPS, WPE_DELAY - 1, 0.9999, channel=spectra.shape[1])
    return np.array([state.step_frame(frame.T).T for frame in spectra])


def ours_online(mix: np.ndarray, rate: int = 16000, hop: int = 128) -> np.ndarray:
    state = Dereverberator(rate, mix.shape[1], hop)
    return np.hstack([state.process(mix[start : start + hop].T) for start in range(0, len(mix), hop)]).T


class Pair(NamedTuple):
    peer: Peer
    method: str
    options: dict[str, Any]
    iterations: int = 50
    frame_ms: int = 256
    least: int = 10  # times as fast


ILRMA = {"model": "low-rank", "bases": 2, "background": False}
SECOND = {"bases": BASES, "background": False}
FIRST = SECOND | {"shared_gains": False}
PAIRS = {
    "AuxIVA, Laplace; pyroomacoustics": Pair(pra_auxiva("laplace"), "auxiva", {"model": "laplace"}),
    "AuxIVA, Gaussian; pyroomacoustics": Pair(pra_auxiva("gauss"), "auxiva", {"model": "gauss"}),
    "AuxIVA, Laplace; ssspy": Pair(ssspy_ica(AuxLaplaceIVA), "auxiva", {"model": "laplace", "background": False}),
    "ILRMA; pyroomacoustics": Pair(reduced(pra_ilrma), "auxiva", ILRMA),
    "ILRMA; ssspy": Pair(ssspy_ica(GaussILRMA, n_basis=2, rng=np.random.default_rng(0)), "auxiva", ILRMA),
    "FDICA; ssspy": Pair(
        ssspy_ica(NaturalGradLaplaceFDICA, is_holonomic=True), "fdica", {"gradient": "plain", "step": 0.1}
    ),
    "cACGMM; ssspy": Pair(ssspy_cacgmm, "clustering", {"context": 0}),
    "FastMNMF2; pyroomacoustics": Pair(partial(pra_mnmf, pra.bss.fastmnmf2), "fastmnmf", SECOND, 30),
    "FastMNMF1; pyroomacoustics": Pair(partial(pra_mnmf, pra.bss.fastmnmf), "fastmnmf", FIRST, 30),
    "FastMNMF1; ssspy": Pair(partial(ssspy_mnmf, FastGaussMNMF), "fastmnmf", FIRST, 30),
    "Full-rank MNMF; ssspy": Pair(partial(ssspy_mnmf, GaussMNMF), "mnmf", {"bases": BASES}, 30),
    "WPE; nara_wpe": Pair(nara, "wpe", {"taps": WPE_TAPS, "delay_ms": 8 * WPE_DELAY}, 3, 32, 3),
}


def compare(pair: Pair, mix: np.ndarray, rate: int, sources: int) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Our outputs, the peer's, our processor seconds, and the peer's. Each side runs twice, unless it is slow."""

    def quickest(function: Callable[..., Any], *args: Any, **keywords: Any) -> tuple[Any, float]:
        np.random.seed(0)  # noqa: NPY002 - pyroomacoustics draws from the global generator
        result, seconds = timed(function, *args, **keywords)
        return result, seconds if seconds > 3 else min(seconds, timed(function, *args, **keywords)[1])

    options = pair.options | {"frame_ms": pair.frame_ms} | ({} if pair.method == "wpe" else {"sources": sources})
    separate = partial(load_method(pair.method).separate, rate=rate, **options)
    separate(mix[:rate], iterations=2)  # loads the kernels
    ours, our_time = quickest(separate, mix, iterations=pair.iterations)
    size = frame_size(pair.frame_ms / 1000, rate)
    spectra = stft(mix, size, size // 4).astype(complex)
    level = spectra.std()
    theirs, their_time = quickest(pair.peer, spectra / level, sources, pair.iterations)
    return ours.sources, istft((theirs * level).astype(np.complex64), size // 4, len(mix)), our_time, their_time


def figures() -> Iterator[Figure]:
    for microphones in 2, 4:
        room = scene(2, 10, microphones, rt60=0.3, seed=SEED)
        for name, pair in PAIRS.items():
            *_, ours, theirs = compare(pair, room.mix, room.rate, 2)
            yield Figure(f"{name}, 10 s on {microphones} microphones: times as fast", theirs / ours, least=pair.least)
        ours = min(timed(ours_online, np.array(room.mix))[1] for _ in range(2))
        theirs = timed(nara_online, stft(room.mix, 512, 128).astype(complex))[1]
        yield Figure(f"Live WPE (another algorithm); nara_wpe, {microphones} microphones: times as fast", theirs / ours)


def table(scenes: Sequence[Scene], words: Sequence[str], seconds: int) -> Iterator[str]:
    """Mean SI-SDR gains and processor seconds, for the separating pairs whose names hold one of `words`."""
    yield f"{'':36}{'scenes':>9}{'our dB':>9}{'peer dB':>9}{'our s':>9}{'peer s':>9}{'ratio':>9}"
    for name, pair in PAIRS.items():
        rows = []
        for room in scenes if pair.method != "wpe" and any(word in name for word in words) else ():
            mix, references = room.mix[: seconds * room.rate], room.references[: seconds * room.rate]
            if pair.method not in ("auxiva", "fdica") or room.talkers <= mix.shape[1]:
                results = compare(pair, mix, room.rate, room.talkers)
                rows.append([*(gains(mix, references, y).mean() for y in results[:2]), *results[2:]])
        if rows:
            means = np.mean(rows, 0)
            yield f"{name:36}{len(rows):9}" + "".join(f"{value:9.2f}" for value in (*means, means[3] / means[2]))
