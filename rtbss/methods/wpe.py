"""Dereverberation of a whole file by weighted prediction error. The equations are in `inference.wpe`."""

from typing import Annotated

import numpy as np

from rtbss.dsp.reader import Reader, in_chunks
from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.threads import over_tiles
from rtbss.dsp.tiles import zeros
from rtbss.inference.wpe import accumulate, fit, predict, weigh
from rtbss.methods.common.options import FrameMs, Progress, check_range, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.results import Separation

_STRETCH_SECONDS = 60  # the longest that one set of filters serves; it also bounds the memory
_MARGIN_SECONDS = 1.0  # read on each side of a stretch
_FADE_SECONDS = 0.25
_MOST_UNKNOWNS = 512
_PRIOR = 300.0  # precision of each filter coefficient; it keeps a short clip from predicting itself away
_LOADING = 1e-6
_FLOOR = 1e-3
_LEAST_GAIN = 0.25  # of the suppression
_TAIL = 1.5  # the power of the tail that one microphone leaves, over that of the tail that it predicts


def _subtract_late(tiles: np.ndarray, taps: int, delay: int, iterations: int, suppress: bool) -> None:
    """Dereverberate `tiles` (tiles, frames, microphones, 2, LANES) in place, one tile at a time."""
    _, frames, channels = tiles.shape[:3]
    lead, unknowns = delay + taps - 1, taps * channels
    spectra = zeros(1, (lead + frames) * channels, 2, LANES)
    late, weights = zeros(1, frames, channels, 2, LANES), zeros(1, frames, LANES)
    filters, cross = zeros(2, 1, channels, unknowns, 2, LANES)
    covariance, factor = zeros(1, unknowns**2, LANES), zeros(unknowns, unknowns, 2, LANES)
    for tile in tiles:
        spectra[0, lead * channels :] = tile.reshape(-1, 2, LANES)
        late[:] = 0
        for _ in range(iterations):
            weigh(spectra, late, lead, _FLOOR, weights)
            covariance[:] = cross[:] = 0
            covariance[:, :: unknowns + 1] = _PRIOR
            accumulate(spectra, weights, lead, covariance, cross)
            fit(covariance, cross, _LOADING, factor, filters)
            predict(spectra, filters, 0, late)
        tile -= late[0]
        if suppress:
            tile *= _tail_gain(tile, late[0])[:, None, None]


def _tail_gain(early: np.ndarray, late: np.ndarray) -> np.ndarray:
    """(frames, LANES): a Wiener gain against what prediction leaves of the tail."""
    from scipy.signal import lfilter  # slow to import

    kept, removed = (lfilter([0.5], [1, -0.5], np.einsum("tmcl,tmcl->tl", x, x), axis=0) for x in (early, late))
    return np.maximum(kept / (kept + _TAIL / early.shape[1] * removed + 1e-30), _LEAST_GAIN).astype(np.float32)


def dereverberate(
    audio: np.ndarray,
    rate: float,
    *,
    taps: int = 0,
    delay_ms: float = 56.0,
    iterations: int = 3,
    frame_ms: float = 32.0,
    suppress: bool = False,
    progress: Progress = no_progress,
) -> np.ndarray:
    """`audio` (samples, microphones) without its late reverberation, in the same shape. Options are `separate`'s."""
    length, channels = audio.shape
    check_range("taps", taps, 0, _MOST_UNKNOWNS // channels)
    check_range("delay_ms", delay_ms, 1, 1000)
    check_range("iterations", iterations, 1, 100)
    taps = taps or min(30, max(4, 80 // channels))

    def dry(start: int, stop: int) -> np.ndarray:
        spectra = Spectra.of(audio[start:stop], rate, frame_ms)
        delay = max(1, round(delay_ms / 1000 * rate / spectra.hop))
        over_tiles(_subtract_late, (spectra.tiles,), taps, delay, iterations, suppress)
        progress(stop / length)
        return spectra.audio(spectra.tiles)

    return in_chunks(Reader.of(audio, round(rate)), dry, _STRETCH_SECONDS, _MARGIN_SECONDS, _FADE_SECONDS).whole()


def separate(
    audio: np.ndarray,
    rate: float,
    *,
    images: bool = False,
    progress: Progress = no_progress,
    taps: Annotated[int, "Past frames that predict the reverberation; 0 suits it to the number of microphones"] = 0,
    delay_ms: Annotated[float, "How long after the direct sound the prediction starts"] = 56.0,
    iterations: Annotated[int, "Rounds of weighting and solving"] = 3,
    frame_ms: FrameMs = 32.0,
    suppress: Annotated[bool, "Also turn down the tail that prediction leaves, which is not a linear filter"] = False,
) -> Separation:
    """One source: all that the first microphone hears, less the late reverberation."""
    dry = dereverberate(
        audio,
        rate,
        taps=taps,
        delay_ms=delay_ms,
        iterations=iterations,
        frame_ms=frame_ms,
        suppress=suppress,
        progress=progress,
    )
    note = "wpe removes late reverberation and separates no talkers; for both, give --dereverb to another method"
    return Separation(np.ascontiguousarray(dry[:, :1]), dry[:, None] if images else None, notes=(note,))
