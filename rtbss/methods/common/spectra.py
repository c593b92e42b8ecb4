"""The two ends of a whole-file method: audio to tiled spectra at a standard level, and source spectra to audio."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES, abs2, splat
from rtbss.dsp.simd.views import complexes, reals
from rtbss.dsp.stft import analyse, frame_size, hann, istft
from rtbss.dsp.threads import in_parallel, over_tiles, slices
from rtbss.dsp.tiles import from_tiles, tile_count, to_tiles, zeros
from rtbss.methods.common.options import check_range
from rtbss.results import Separation

_LEAST_POWER = 1e-9  # of the mean: an empty band is not raised to the level of the others
_BLOCK = 32  # frames transformed at once; they stay in the cache


@kernel
def _scatter(spectra: np.ndarray, skipped: int, start: int, tiles: np.ndarray) -> None:
    count, channels, bins = spectra.shape
    for tile in range(len(tiles)):
        first = skipped + tile * LANES
        for t in range(count):
            for m in range(channels):
                for lane in range(min(LANES, bins - first)):
                    value = spectra[t, m, np.uint64(first + lane)]
                    tiles[tile, np.uint64(start + t), m, 0, lane] = value.real
                    tiles[tile, np.uint64(start + t), m, 1, lane] = value.imag


@kernel
def _gather(tiles: np.ndarray, scale: np.ndarray, skipped: int, start: int, spectra: np.ndarray) -> None:
    count, channels, _ = spectra.shape
    for tile in range(len(tiles)):
        for t in range(count):
            for m in range(channels):
                point = tiles[tile, np.uint64(start + t), m]
                for lane in range(min(LANES, len(scale) - tile * LANES)):
                    f = np.uint64(tile * LANES + lane)
                    value = complex(point[0, lane] * scale[f], point[1, lane] * scale[f])
                    spectra[t, m, np.uint64(skipped + tile * LANES + lane)] = value


@kernel
def _mean_power(tiles: np.ndarray, powers: np.ndarray) -> None:
    x, out = complexes(tiles), reals(powers)
    for tile in range(x.shape[0]):
        power = splat(0.0)
        for t in range(x.shape[1]):
            for m in range(x.shape[2]):
                power += abs2(x[tile, t, m])
        out[tile] = power / (x.shape[1] * x.shape[2])


@kernel
def _amplify(tiles: np.ndarray, gains: np.ndarray) -> None:
    x, gain = complexes(tiles), reals(gains)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            for m in range(x.shape[2]):
                x[tile, t, m] *= gain[tile]


@dataclass(frozen=True, eq=False)
class Spectra:
    """A recording's STFT, scaled to a mean power of 1. Digital silence and the last tile's spare lanes are zero."""

    tiles: np.ndarray  # (tiles, frames, microphones, 2, LANES)
    scale: np.ndarray  # (bins,) the factor that gives back the true level
    rate: float
    hop: int  # frame t ends at sample (t + 1) * hop
    length: int  # samples
    skipped: int = 0  # the lowest bins, which are left out

    @classmethod
    def of(
        cls,
        audio: np.ndarray,
        rate: float,
        frame_ms: float,
        *,
        overlap: int = 4,
        flatten: bool = False,
        lowest: float = 0,
    ) -> Spectra:
        """Transform `audio` (samples, channels) from `lowest` hertz up. With `flatten`, each bin has a power of 1."""
        check_range("frame_ms", frame_ms, 2, 2000)
        size = frame_size(frame_ms / 1000, rate)
        skipped = int(lowest * size / rate)
        hop, bins = size // overlap, size // 2 + 1 - skipped
        frames = -(-(len(audio) + size - hop) // hop)
        peak = max(float(audio.max(initial=0)), -float(audio.min(initial=0))) or 1.0
        tiles = zeros(tile_count(bins), frames, audio.shape[1], 2, LANES)

        def transform(part: slice) -> None:
            for start in range(part.start, part.stop, _BLOCK):
                first, last = (start + 1) * hop - size, min(start + _BLOCK, part.stop) * hop
                samples, heard = (
                    np.zeros((audio.shape[1], last - first), np.float32),
                    audio[max(first, 0) : max(last, 0)],
                )
                np.divide(heard.T, peak, out=samples[:, max(-first, 0) :][:, : len(heard)])
                _scatter(analyse(samples, hann(size), hop), skipped, start, tiles)

        in_parallel(transform, slices(frames, _BLOCK // 2))
        powers = zeros(len(tiles), LANES)
        over_tiles(_mean_power, (tiles, powers))
        power = from_tiles(powers, bins)
        mean = float(power.mean()) or 1.0
        level = np.sqrt(np.maximum(power, _LEAST_POWER * mean) if flatten else np.full(bins, mean, np.float32))
        over_tiles(_amplify, (tiles, to_tiles(1 / level)))
        return cls(tiles, level * np.float32(peak), rate, hop, len(audio), skipped)

    @property
    def bins(self) -> int:
        return len(self.scale)

    @property
    def _half_frame(self) -> int:
        return self.skipped + self.bins - 1

    @property
    def frames(self) -> int:
        return self.tiles.shape[1]

    @property
    def microphones(self) -> int:
        return self.tiles.shape[2]

    @property
    def frequencies(self) -> np.ndarray:
        """(bins,) in hertz."""
        return np.linspace(0, self.rate / 2, self._half_frame + 1)[self.skipped :]

    @property
    def times(self) -> np.ndarray:
        """(frames,) the middle of each frame, in seconds."""
        return (np.arange(1, self.frames + 1) * self.hop - self._half_frame) / self.rate

    def audio(self, tiles: np.ndarray) -> np.ndarray:
        """Spectra (tiles, frames, ..., 2, LANES) on this scale, to samples (length, ...) at the true level."""
        shape = tiles.shape[2:-2]
        flat = np.ascontiguousarray(tiles).reshape(*tiles.shape[:2], -1, 2, LANES)
        audio = np.empty((self.length, flat.shape[2]), np.float32)
        shared = 2 * self._half_frame // self.hop - 1  # frames that a hop shares with the next

        def invert(hops: slice) -> None:
            for start in range(hops.start, hops.stop, _BLOCK):
                stop = min(start + _BLOCK, hops.stop)
                spectra = np.empty((stop - start + shared, flat.shape[2], self._half_frame + 1), np.complex64)
                spectra[:, :, : self.skipped] = 0
                _gather(flat, self.scale, self.skipped, start, spectra)
                part = audio[start * self.hop : stop * self.hop]
                part[:] = istft(spectra, self.hop, len(part))

        in_parallel(invert, slices(self.frames - shared, _BLOCK // 2))
        return audio.reshape(self.length, *shape)

    def separation(self, estimates: np.ndarray, *, images: bool = False, **fields: Any) -> Separation:
        """The result for `estimates` (tiles, frames, sources, microphones, 2, LANES), with other `fields`.

        Unless `images` is asked for, the first microphone is enough: that axis may have length 1.
        """
        audio = self.audio(estimates if images else estimates[:, :, :, :1])
        return Separation(np.ascontiguousarray(audio[:, :, 0]), audio if images else None, **fields)
