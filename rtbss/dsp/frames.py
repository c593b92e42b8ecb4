"""The block-wise STFT inside kernels, between samples and tile-major spectra."""

from typing import Any

import numpy as np
from rocket_fft import c2r, r2c

from rtbss.dsp.simd.jit import inline, kernel, subroutine
from rtbss.dsp.simd.lanes import LANES

_UNSCALED: Any = np.float32(1)
_ROWS = np.ones(1, np.uint64)  # the axis that is transformed


@subroutine
def forward(frames: np.ndarray, spectrum: np.ndarray) -> None:
    """The FFT of each row of `frames`, into the first bins of `spectrum`."""
    r2c(frames, spectrum[:, : frames.shape[1] // 2 + 1], _ROWS, True, _UNSCALED, 1)


@inline
def backward(spectrum: np.ndarray, frames: np.ndarray) -> None:
    """The inverse of `forward`, times the length of a frame."""
    c2r(spectrum[:, : frames.shape[1] // 2 + 1], frames, _ROWS, False, _UNSCALED, 1)


@subroutine
def scatter_bins(spectrum: np.ndarray, tiles: np.ndarray, index: int) -> None:
    """Copy complex (rows, bins) into `tiles`[:, index], of (tiles, frames, rows, 2, LANES). Later bins are cut."""
    for row in range(spectrum.shape[0]):
        for tile in range(tiles.shape[0]):
            for lane in range(LANES):
                value = spectrum[row, np.uint64(tile * LANES + lane)]
                tiles[tile, np.uint64(index), row, 0, lane] = value.real
                tiles[tile, np.uint64(index), row, 1, lane] = value.imag


@inline
def gather_bins(tiles: np.ndarray, spectrum: np.ndarray) -> None:
    """Copy (tiles, rows, 2, LANES) into the first bins of complex (rows, bins)."""
    for row in range(spectrum.shape[0]):
        for tile in range(tiles.shape[0]):
            for lane in range(LANES):
                spectrum[row, np.uint64(tile * LANES + lane)] = complex(
                    tiles[tile, row, 0, lane], tiles[tile, row, 1, lane]
                )


@inline
def transform_frame(samples: np.ndarray, end: int, window: np.ndarray, frame: np.ndarray, spectrum: np.ndarray) -> None:
    """The `spectrum` of the frame of `samples` (channels, samples) that ends at `end`. `frame` is scratch."""
    start = end - len(window)
    for channel in range(len(frame)):
        for n in range(len(window)):
            frame[channel, n] = samples[channel, np.uint64(start + n)] * window[n]
    forward(frame, spectrum)


@kernel
def _transform_frames(
    samples: np.ndarray,
    ends: np.ndarray,
    window: np.ndarray,
    spectra: np.ndarray,
    indices: np.ndarray,
    frame: np.ndarray,
    spectrum: np.ndarray,
) -> None:
    for t in range(len(ends)):
        transform_frame(samples, ends[t], window, frame, spectrum)
        scatter_bins(spectrum, spectra, indices[t])


def frame_scratch(rows: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for frames of `size` samples, and for their spectra in whole tiles."""
    return np.empty((rows, size), np.float32), np.zeros((rows, size // 2 + LANES), np.complex64)


def transform_frames(
    samples: np.ndarray, ends: np.ndarray, window: np.ndarray, spectra: np.ndarray, indices: np.ndarray
) -> None:
    """Transform the frames of `samples` (channels, samples) that end at `ends` into `spectra`[:, indices].

    `spectra` is (tiles, frames, channels, 2, LANES). Each frame is transformed alone, so that its bits do not
    depend on how many are asked for.
    """
    _transform_frames(samples, ends, window, spectra, indices, *frame_scratch(len(samples), len(window)))
