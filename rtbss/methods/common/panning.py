"""Find the sources of a panned mix, whose channels differ by gains alone. The live engine hears no difference there.

Where one source has a few neighbouring bins to itself, they all lie along its direction in the space of the channels.
A panned source has one real direction at all frequencies, so such zones heap up on a point. A delay turns the
direction with frequency, and spreads them along a line.
"""

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.dsp.stft import analyse, frame_size, hann
from rtbss.methods.common.gain_directions import truly_panned
from rtbss.spatial.coincidence import DELAYED, excerpts, imaginary_coherence

_FRAME_SECONDS, _ZONE = 0.064, 4  # a zone is this many bins of one frame
_BAND = (100, 8000)  # Hz
_PURE = 0.97  # of a zone's power lies along one direction
_MOST_ZONES, _MOST_CANDIDATES = 6000, 300  # each spread evenly over the recording
_WIDTHS = np.radians([2, 3, 5])  # of a heap: noise and reverberation widen it
_LEAST_HEAP, _LEAST_HEAPS = 0.005, 0.03  # shares of all zones: in one, and in all together
_LEAST_OCTAVES = 0.3  # over which a heap's zones spread; a held note in a room makes a heap at one frequency


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: -(-len(rows) // most) or 1]


def _zones(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The zones that one source has to itself: their unit directions (zones, channels), weights, and octaves."""
    size, channels = frame_size(_FRAME_SECONDS, rate), samples.shape[1]
    low, high = (int(min(hertz, rate / 2) * size / rate) // _ZONE for hertz in _BAND)
    x = analyse(samples.T, hann(size), size)[:, :, low * _ZONE : high * _ZONE]
    x = x.reshape(len(x), channels, -1, _ZONE).swapaxes(1, 2).reshape(-1, channels, _ZONE)
    powers = np.einsum("zcb,zcb->zc", x.view(np.float32), x.view(np.float32))
    along = np.einsum("zcb,zb->zc", x, x[np.arange(len(x)), powers.argmax(1)].conj())
    along /= np.linalg.norm(along, axis=1, keepdims=True) + np.float32(1e-30)
    explained = np.linalg.norm(np.einsum("zc,zcb->zb", along.conj(), x), axis=1) ** 2
    pure = _thinned(np.flatnonzero(explained > _PURE * powers.sum(1) + 1e-12), _MOST_ZONES)
    # Faint zones count for less: a lossy codec empties them in one channel, which looks like hard panning.
    weights = np.sqrt(np.minimum(explained[pure] / np.percentile(explained[pure], 70), 1)) if len(pure) else pure
    return along[pure], weights / weights.sum(), np.log2(low + pure % (high - low) + 0.5)


def _heaps(zones: np.ndarray, weights: np.ndarray, octaves: np.ndarray, width: float) -> list[np.ndarray]:
    """The real directions on which zones heap up, the largest heap first."""

    def nearness(centres: np.ndarray) -> np.ndarray:
        """(centres, zones): a Gaussian of twice the width. Its fourth power is one of the width itself."""
        cosines = (centres @ zones.real.T) ** 2 + (centres @ zones.imag.T) ** 2
        return np.exp(np.maximum((cosines - 1) / np.float32(8 * width**2), -15))

    centres = _thinned(zones.real, _MOST_CANDIDATES)
    for _ in range(2):
        centres = centres / np.linalg.norm(centres, axis=1, keepdims=True)
        centres = centres * 1e-9 + np.square(nearness(centres) ** 2) * weights * (centres @ zones.real.T) @ zones.real
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    wide = nearness(centres)
    narrow = np.square(wide**2)
    sizes = (2 * narrow - wide) @ weights  # nothing for a line that passes through, and less for a cloud
    mean, square = (narrow @ (weights * octaves**power) / (narrow @ weights) for power in (1, 2))
    sizes[square - mean**2 < _LEAST_OCTAVES**2] = 0
    found: list[int] = []
    for n in np.argsort(-sizes):
        if sizes[n] > _LEAST_HEAP and (np.abs(centres[found] @ centres[n]) < np.cos(3 * width)).all():
            found.append(n)
    return list(centres[found]) if sizes[found].sum() > _LEAST_HEAPS else []


def pan_positions(audio: Reader) -> np.ndarray:
    """The unit gains (sources, channels) of a panned mix of two or more sources, the plainest first. Else no rows."""
    samples, heaps = excerpts(audio), list[np.ndarray]()
    if imaginary_coherence(samples, audio.rate) < DELAYED and len((zones := _zones(samples, audio.rate))[0]):
        heaps = max((_heaps(*zones, width) for width in _WIDTHS), key=len)
    return np.array(heaps) if len(heaps) > 1 and truly_panned(audio, np.array(heaps)) else np.empty((0, audio.channels))
