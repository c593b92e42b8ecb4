"""The bands that the speech model works in. They are fixed in hertz, whatever the rate and the frame."""

import numpy as np

from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import LANES

BANDS = 64
BAND_TILES = BANDS // LANES
STEP_SECONDS = 0.016  # between the model's frames
FRAME_SECONDS = 0.032
# Even steps resolve a voice's harmonics up to 1.1 kHz; above that each band is 6% wider than the last.
EDGES = np.r_[31.25 * (1.5 + np.arange(34)), np.geomspace(31.25 * 35.5, 8000, BANDS - 33)]


def band_of(hertz: np.ndarray) -> np.ndarray:
    """The band that each frequency belongs to. The first and the last take all that lies beyond them."""
    return np.clip(np.searchsorted(EDGES, hertz) - 1, 0, BANDS - 1)


def band_spans(rate: int, frame: int) -> np.ndarray:
    """(BANDS, 2): each band's first bin and the one after its last.

    A band narrower than a bin gets the nearest one, and a band above half the rate gets none.
    """
    edges = EDGES * frame / rate
    first, stop = np.ceil(edges[:-1]), np.ceil(edges[1:])
    nearest = np.round((edges[:-1] + edges[1:]) / 2)
    spans = np.where(first < stop, [first, stop], [nearest, nearest + 1]).T
    return np.ascontiguousarray(np.minimum(spans, frame // 2), np.int64)


def band_matrix(rate: int, frame: int) -> np.ndarray:
    """(bins, BANDS), which takes a whole spectrum to its mean in each band."""
    bins, (first, stop) = np.arange(frame // 2 + 1)[:, None], band_spans(rate, frame).T
    return (((bins >= first) & (bins < stop)) / np.maximum(stop - first, 1)).astype(np.float32)


@inline
def pool(bins: np.ndarray, spans: np.ndarray, bands: np.ndarray) -> None:
    """Add the mean of `bins` (any,) over each band to `bands` (BANDS,)."""
    for band in range(BANDS):
        first, stop = spans[band, 0], spans[band, 1]
        summed = np.float32(0)
        for n in range(first, stop):
            summed += bins[np.uint64(n)]
        bands[band] += summed / np.float32(max(stop - first, 1))
