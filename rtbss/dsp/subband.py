"""Long filters run on short frames.

A response is cut into overlapping partitions, STRIDE hops apart, and each band of the short-frame STFT is filtered
over time by their spectra. The first partition reaches a little way into the future at no cost, since the frame
is already there; a mask can share the frames; and overlap-add cross-fades one filter into the next.
"""

import numpy as np

from rtbss.dsp.frames import forward, scatter_bins
from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import Lanes, pair
from rtbss.dsp.simd.views import View
from rtbss.dsp.stft import hann

OVERLAP = 4  # hops in a frame
STRIDE = 2  # hops between partitions


def frame_windows(hop: int) -> np.ndarray:
    """The analysis and synthesis windows, (2, frame). Their product sums to one, with the inverse FFT's 1/N."""
    window = hann(OVERLAP * hop)
    return np.stack([window, window * hop / (window**2).sum() / len(window)]).astype(np.float32)


def partition_windows(hop: int, taps: int) -> np.ndarray:
    """The weight of each lag in each partition, (taps, frame), for lags from -frame/2 to frame/2.

    Between two windows a tap at lag n acts with the windows' correlation r(n), and leaves a ghost of r(frame - n).
    So neighbouring partitions share each lag such that sum r * weight = 1, and the outer edges taper.
    """
    window = frame_windows(hop)[0].astype(float)
    size = len(window)
    correlation = np.fft.irfft(np.abs(np.fft.rfft(window, 2 * size)) ** 2)
    correlation /= correlation[0]
    lags = np.abs(np.arange(size) - size // 2)
    own, neighbour, ghost = correlation[lags], correlation[size // 2 - lags], correlation[size - lags]
    weights = np.tile(own**3 / (own**4 + neighbour**4), (taps, 1))
    edge = own / (own**2 + ghost**2 + 0.08 * (2 * lags / size) ** 2)
    weights[0, : size // 2] = edge[: size // 2]
    weights[-1, size // 2 :] = (edge * np.cos(np.pi * lags / size) ** 2)[size // 2 :]
    return weights.astype(np.float32)


def causal_window(hop: int, lead: int, taps: int, length: int) -> np.ndarray:
    """(length,): near 1 at the lags of an impulse response that `taps` partitions can realise, else 0."""
    lags = np.fft.fftfreq(length, 1 / length) / hop
    rise, fall = lags + STRIDE * lead + 1.95, STRIDE * (taps - lead) - 0.4 - lags
    return (np.clip(rise, 0, 1) * np.clip(fall / 3.5, 0, 1)).astype(np.float32)


@inline
def partition(
    impulse: np.ndarray,
    lead: int,
    windows: np.ndarray,
    taps: np.ndarray,
    row: int,
    scratch: tuple[np.ndarray, np.ndarray],
) -> None:
    """Turn one output's `impulse` responses (M, length), whose negative lags wrap round, into its subband taps.

    `taps` is (short tiles, rows * partitions, M, 2, LANES); partition `lead` is the one at lag zero.
    `scratch` is a `frame_scratch` for short frames.
    """
    channels, length = impulse.shape
    partitions, size = windows.shape
    half, (piece, short) = size // 2, scratch
    for p in range(partitions):
        for side in range(2):  # lags before the partition's centre wrap round to the frame's second half
            first = (p - lead + side - 1) * half
            low, high = max(0, -(length // 2) - first), min(half, length // 2 - first)
            start, target = first + length * (first < 0), (1 - side) * half
            for m in range(channels):
                for n in range(half):
                    piece[m, np.uint64(target + n)] = 0
                for n in range(low, high):
                    piece[m, np.uint64(target + n)] = (
                        impulse[m, np.uint64(start + n)] * windows[p, np.uint64(side * half + n)]
                    )
        forward(piece, short)
        scatter_bins(short, taps, row * partitions + p)


@inline
def filter_band(frames: View, newest: int, taps: View, first: int, partitions: int) -> Lanes:
    """One output in one tile: `frames` (ring, M) filtered by `taps`[first : first + partitions] of (any, M)."""
    ring, channels = frames.shape
    even, odd = pair(0.0, 0.0), pair(0.0, 0.0)
    index = newest
    for p in range(first, first + partitions):
        frame, tap = frames[index], taps[p]
        for m in range(0, channels - 1, 2):
            even += frame[m] * tap[m]
            odd += frame[m + 1] * tap[m + 1]
        if channels & 1:
            even += frame[channels - 1] * tap[channels - 1]
        index -= STRIDE
        if index < 0:
            index += ring
    return even + odd
