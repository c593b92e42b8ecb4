"""A furnished room, fast enough to give a moving talker a new impulse response ten times a second.

Early sound comes from the image sources of a shoebox. Late sound comes from image sources drawn at random, with
the energy that the true ones would have. Every path has a gain in the bass, the middle and the treble.
"""

import math

import numpy as np

from rtbss.dsp.simd.jit import kernel
from rtbss.offline.scenes.sources import convolved
from rtbss.spatial.directions import SPEED_OF_SOUND

_EARLY_METRES = 18.0
_LATE_PATHS_A_METRE = 14
_CROSSOVERS = (700.0, 2800.0)  # Hz
_PULSE_SECONDS, _FRACTIONS = 0.002, 64  # of a path's band-limited pulse, and the steps of its delay within a sample
_BEHIND = np.array([0.8, 0.45, 0.18])  # the amplitude behind a mouth, in each band
_SHADED = np.array([0.12, 0.55, 0.9])  # the share of the amplitude that a body in the way can take


def _pulses(rate: int) -> np.ndarray:
    """(fractions, bands, taps): the bands of a unit pulse that comes a fraction of a sample late."""
    taps = 2 * round(_PULSE_SECONDS * rate / 2)
    times = np.arange(taps) - taps // 2 - np.arange(_FRACTIONS)[:, None, None] / _FRACTIONS
    edges = np.array([0, *_CROSSOVERS, 0.48 * rate])[:, None] * 2 / rate
    return (np.diff(edges * np.sinc(edges * times), axis=1) * np.cos(np.pi * times / (taps + 2)) ** 2).astype("f")


@kernel
def _add_paths(
    images: np.ndarray,  # (paths, 3)
    gains: np.ndarray,  # (paths, bands) at a metre
    mics: np.ndarray,
    normals: np.ndarray,  # (M, 3): away from the body that bears each microphone; zero in free air
    samples_a_metre: float,
    pulses: np.ndarray,
    out: np.ndarray,  # (M, samples)
) -> None:
    taps = pulses.shape[2]
    for m in range(len(mics)):
        for p in range(len(images)):
            x, y, z = images[p, 0] - mics[m, 0], images[p, 1] - mics[m, 1], images[p, 2] - mics[m, 2]
            metres = math.sqrt(x * x + y * y + z * z)
            facing = (x * normals[m, 0] + y * normals[m, 1] + z * normals[m, 2]) / metres
            delay = metres * samples_a_metre
            start = int(delay)
            if start + taps <= out.shape[1]:
                pulse, row = pulses[int((delay - start) * _FRACTIONS)], out[m, start:]
                low = np.float32(gains[p, 0] * (1 + _SHADED[0] * facing) / metres)
                middle = np.float32(gains[p, 1] * (1 + _SHADED[1] * facing) / metres)
                high = np.float32(gains[p, 2] * (1 + _SHADED[2] * facing) / metres)
                for n in range(taps):
                    row[n] += low * pulse[0, n] + middle * pulse[1, n] + high * pulse[2, n]


class Room:
    """`size` (3,) and `mics` (M, 3) are in metres. `body`, from 0 to 1, is how much the array shadows itself."""

    def __init__(
        self, size: np.ndarray, rt60: float, mics: np.ndarray, body: float, rate: int, rng: np.random.Generator
    ) -> None:
        self.size, self.mics, self.rate, self.centre = size, mics, rate, mics.mean(0)
        outwards = mics - self.centre
        self._normals = body * outwards / (np.linalg.norm(outwards, axis=1, keepdims=True) + 1e-3)
        self._pulses = _pulses(rate)
        farthest = max(0.8 * rt60 * SPEED_OF_SOUND, _EARLY_METRES + 1)
        self.taps = int(farthest / SPEED_OF_SOUND * rate) + self._pulses.shape[2]
        # Nepers of amplitude that each band loses in a metre.
        losses = 3 * np.log(10) / SPEED_OF_SOUND / (rt60 * rng.uniform([0.8, 0.9, 0.55], [1.3, 1.1, 0.95]))
        early, late = self._early(losses, rng), self._late(losses, farthest, rng)
        self._origins, self._flips, self._gains = map(np.concatenate, zip(early, late, strict=True))

    def _early(self, losses: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        reach = (_EARLY_METRES / self.size).astype(int) + 1
        cells = np.indices(2 * reach + 1).reshape(3, -1).T - reach
        cells = cells[np.linalg.norm(cells * self.size, axis=1) < _EARLY_METRES]
        cells = cells[np.abs(cells).sum(1).argsort()]  # the direct path first
        hits = np.hstack([(np.abs(cells) + (cells > 0)) // 2, (np.abs(cells) + (cells < 0)) // 2])  # on each wall
        free_path = 2 / (1 / self.size).sum()
        gains = np.exp(-(hits @ (6 * rng.dirichlet(np.full(6, 2.0))))[:, None] * free_path * losses)
        rough = np.maximum(hits.sum(1, keepdims=True) - 1, 0)  # furniture scatters what has bounced more than once
        gains *= np.where(rng.random(rough.shape) < 0.15 * np.minimum(rough, 3), -1, 1)
        origins = (cells + cells % 2) * self.size + 0.04 * rough * rng.normal(size=cells.shape)
        # A table top, a little under the array.
        table = [0, 0, 2 * (self.centre[2] - rng.uniform(0.02, 0.2))], [1, 1, -1], rng.uniform(-0.5, 0.8, 1).clip(0)
        flips = np.vstack([1 - 2 * (cells % 2), table[1]])
        return np.vstack([origins, table[0]]), flips, np.vstack([gains, table[2] * [0.4, 0.9, 1]])

    def _late(self, losses: np.ndarray, farthest: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        count = int((farthest - _EARLY_METRES) * _LATE_PATHS_A_METRE)
        metres = rng.uniform(_EARLY_METRES, farthest, (count, 1))
        ways = rng.normal(size=(count, 3)) * rng.uniform([0.7, 0.7, 0.3], 1)
        flips = rng.choice([-1, 1], (count, 3))
        origins = self.centre + ways / np.linalg.norm(ways, axis=1, keepdims=True) * metres - flips * self.centre
        # Image sources fill space at one for each room's volume, so a metre of path brings 4 pi / V of energy.
        amplitude = np.sqrt(4 * np.pi / self.size.prod() / _LATE_PATHS_A_METRE)
        return origins, flips, rng.choice([-1, 1], (count, 1)) * amplitude * metres * np.exp(-metres * losses)

    def response(self, position: np.ndarray, facing: float | None = None, blocked: float = 0) -> np.ndarray:
        """(M, samples). A source has a front if `facing` is an azimuth in radians.

        `blocked`, from 0 to 1, is how far a body stands in the direct path.
        """
        images, gains = self._origins + self._flips * position, self._gains.copy()
        gains[0] *= 1 - blocked * _SHADED
        if facing is not None:
            leaving = (self.centre - images) * self._flips
            cosines = leaving[:, :2] @ [np.cos(facing), np.sin(facing)] / np.sqrt((leaving**2).sum(1))
            gains *= _BEHIND ** ((1 - cosines[:, None]) / 2)
        out = np.zeros((len(self.mics), self.taps), np.float32)
        _add_paths(images, gains, self.mics, self._normals, self.rate / SPEED_OF_SOUND, self._pulses, out)
        return out

    def play(self, dry: np.ndarray, poses: np.ndarray, blocked: float = 0, start: int = 0) -> np.ndarray:
        """(M, samples) from `dry` (samples,), which begins at sample `start` of the scene.

        `poses` has rows of (seconds, x, y, z, facing) to fade between.
        """

        def response(n: int) -> np.ndarray:
            return self.response(poses[n, 1:4], None if np.isnan(poses[n, 4]) else poses[n, 4], blocked)

        return convolved(dry, poses[:, 0] * self.rate - start, response, len(self.mics))

    def position(self, azimuth: float, metres: float, height: float) -> np.ndarray:
        """A point so far from the array, or as far as the walls allow."""
        way = np.array([np.cos(azimuth), np.sin(azimuth)])
        walls = (np.where(way > 0, self.size[:2] - 0.25, 0.25) - self.centre[:2]) / (way + 1e-12)
        return np.r_[self.centre[:2] + way * min(metres, np.abs(walls).min()), min(height, self.size[2] - 0.2)]
