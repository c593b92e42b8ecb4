"""Find talkers by how loud each channel hears them: for coincident microphones, and lossy stereo.

At an onset the direct sound is alone, so the vector of the channels points the talker's way. For coincident
microphones that vector is real, and the same at every frequency. A codec keeps the ratio of the levels in the treble.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from rtbss.dsp.reader import Reader
from rtbss.dsp.stft import frame_size, stft
from rtbss.dsp.threads import in_batches

_FRAME_SECONDS = 0.032
_BAND, _TREBLE = (300, 6000), 1200  # Hz
_RISE, _OVER_FLOOR = 6, 30  # of a point's power, over the last 0.1 s and over its bin's floor
_EXCERPT_SECONDS, _MOST_EXCERPTS = 2, 100
_MOST_ONSETS, _FEWEST_ONSETS, _CANDIDATES = 12000, 300, 200
_WIDTH = np.radians(4)  # of a peak in a pair's histogram; it grows with the channels
_LEAST_PEAK, _LEAST_PEAKS = 0.015, 0.15  # shares of the onsets: near one peak, and near any
_PROMINENCE = 1.6  # of a peak, over the valley towards any higher one
_WAYPOINTS = np.linspace(0.15, 0.85, 5, dtype=np.float32)  # on the way from one peak to another
_PANNED_WIDTH = np.radians(3)
_LEAST_TAILS, _LEAST_BASS = 0.2, 0.4  # their shares on the pan positions, over that of all onsets
_REAL = 0.95  # the median of |v^T v| in the treble, for unit vectors v that have no phase to speak of


class Onsets(NamedTuple):
    frames: np.ndarray
    bins: np.ndarray
    vectors: np.ndarray  # (onsets, channels) complex, of unit length
    treble: np.ndarray  # booleans


def spectra_of(audio: np.ndarray, rate: int) -> np.ndarray:
    """(frames, channels, bins), at the resolution of `onsets`."""
    size = frame_size(_FRAME_SECONDS, rate)
    return stft(audio / (np.abs(audio).max(initial=0) or 1), size, size // 4)[:, :, : _BAND[1] * size // rate]


def onsets(audio: np.ndarray, rate: int, tails: bool = False) -> Onsets:
    """The points at which a sound begins; or, for its `tails`, those at which it dies away."""
    x = spectra_of(audio, rate)
    hertz = np.arange(x.shape[2]) * rate / frame_size(_FRAME_SECONDS, rate)
    powers = (x.real**2 + x.imag**2).sum(1)
    smooth = uniform_filter1d(powers, 3, axis=1)
    past = np.roll(maximum_filter1d(smooth, 12, axis=0, origin=5), 3, 0)  # the frames that this one does not overlap
    floor = np.maximum(np.percentile(powers, 10, axis=0), 1e-9)
    changing = (
        (smooth < past / _RISE) & (smooth > past / 100) if tails else (smooth > _RISE * past) & (powers > smooth / 2)
    )
    frames, bins = np.nonzero(changing & (powers > _OVER_FLOOR * floor) & (hertz > _BAND[0]))
    return Onsets(frames, bins, x[frames, :, bins] / np.sqrt(powers[frames, bins])[:, None], hertz[bins] > _TREBLE)


class GainDirections(NamedTuple):
    gains: np.ndarray  # (talkers, channels), of unit length
    coincident: bool  # else they are only the magnitudes in the treble

    def nearness(self, found: Onsets) -> np.ndarray:
        """(talkers, onsets), from 0 to 1."""
        if self.coincident:
            return _nearness(self.gains, found.vectors)
        return _nearness(self.gains, np.abs(found.vectors)) * found.treble


def _nearness(centres: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    cosines = (centres @ vectors.real.T) ** 2 + (centres @ vectors.imag.T) ** 2
    return np.exp(np.maximum((cosines - 1) / np.float32(2 * _WIDTH**2 * min(centres.shape[1] - 1, 3) ** 2), -30))


def _peaks(vectors: np.ndarray) -> np.ndarray:
    """The real directions at which the density of `vectors` peaks, by mean shift; the highest first."""
    if len(vectors) < _FEWEST_ONSETS:
        return np.empty((0, vectors.shape[1]))
    vectors = vectors[:: -(-len(vectors) // _MOST_ONSETS)]
    turned = (vectors * np.exp(-0.5j * np.angle((vectors * vectors).sum(1)))[:, None]).real  # as real as it gets
    centres = turned[:: -(-len(turned) // _CANDIDATES)]
    for _ in range(6):
        centres = centres / np.linalg.norm(centres, axis=1, keepdims=True)
        centres = (_nearness(centres, vectors) * (centres @ turned.T)) @ turned
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    heights, found = _nearness(centres, vectors).mean(1), list[int]()
    for n in np.argsort(-heights)[: np.count_nonzero(heights > _LEAST_PEAK)]:
        ends = centres[found] * np.sign(centres[found] @ centres[n] + 1e-9)[:, None]
        paths = (centres[n] + _WAYPOINTS[:, None, None] * (ends - centres[n])).reshape(-1, centres.shape[1])
        densities = _nearness(paths / np.linalg.norm(paths, axis=1, keepdims=True), vectors[::4]).mean(1)
        if (heights[n] > _PROMINENCE * densities.reshape(len(_WAYPOINTS), -1).min(0)).all():
            found.append(n)
    return centres[found] if heights[found].sum() > _LEAST_PEAKS else centres[:0]


def _sampled(audio: Reader, tails: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The `vectors` and `treble` of `onsets`, from all over the recording."""
    size = _EXCERPT_SECONDS * audio.rate
    starts = range(0, audio.length, size * -(-audio.length // (size * _MOST_EXCERPTS)))
    excerpts = (audio.read(start, min(start + size, audio.length)) for start in starts)
    parts = list(in_batches(partial(onsets, rate=audio.rate, tails=tails), excerpts))
    return np.vstack([part.vectors for part in parts]), np.hstack([part.treble for part in parts])


def truly_panned(audio: Reader, gains: np.ndarray) -> bool:
    """Whether the `gains` (sources, channels) also hold in the bass, and as sounds die away.

    A codec makes only the treble of a room recording look panned, and coincident microphones only the direct sound.
    """
    (vectors, treble), tails = _sampled(audio), _sampled(audio, tails=True)[0]

    def share(chosen: np.ndarray) -> float:
        """1 where there are too few to tell, as with steady sources."""
        on = np.abs(chosen @ gains.T).max(1, initial=0) > np.cos(_PANNED_WIDTH)
        return float(on.mean()) if len(on) >= _FEWEST_ONSETS else 1.0

    whole = share(vectors) if len(vectors) >= _FEWEST_ONSETS else 0
    return share(tails) >= _LEAST_TAILS * whole and share(vectors[~treble]) >= _LEAST_BASS * whole


def gain_directions(audio: Reader) -> GainDirections:
    """Those of two or more talkers; or none, if the gains do not tell talkers apart."""
    vectors, treble = _sampled(audio)
    if len(gains := _peaks(vectors)) > 1:
        near = _nearness(gains, vectors)
        # A delay also gives real vectors, but only at the frequencies at which it turns the phase by a half or a whole.
        shares = np.array([near[:, band].sum(1) / max(band.sum(), 1) for band in (treble, ~treble)])
        broad = shares.min(0) > np.maximum(shares.max(0) / 10, _LEAST_PEAK / 2)
        if broad.sum() > 1 and shares[:, broad].sum(1).min() > _LEAST_PEAKS:
            return GainDirections(gains[broad], True)
    phaseless = audio.channels == 2 and treble.any() and np.median(np.abs((vectors[treble] ** 2).sum(1))) > _REAL
    if phaseless and len(gains := _peaks(np.abs(vectors[treble]))) > 1:
        return GainDirections(np.abs(gains), False)
    return GainDirections(np.empty((0, audio.channels)), False)
