"""Directions from delays, for a known geometry."""

import math

import numpy as np

SPEED_OF_SOUND = 343.0  # m/s
_FLAT = 0.1  # an axis shorter than this share of the longest does not count


class DoaEstimator:
    """Turns the delay at each microphone into a direction, assuming a distant source.

    A planar array cannot tell its two sides apart, so the source is put on the upper one. A line array
    gives only the angle to its axis: the source is put in the horizontal plane, on the side of +x (or +y).
    """

    def __init__(self, positions: np.ndarray) -> None:
        self._lags = -(positions - positions.mean(0)) / SPEED_OF_SOUND  # delays = lags @ direction
        _, extents, axes = np.linalg.svd(self._lags)
        self.dimensions = int(np.sum(extents > _FLAT * extents[0]))
        spanned = axes[: self.dimensions]
        self._inverse = spanned.T @ np.linalg.pinv(self._lags @ spanned.T)
        self._unseen = np.zeros(3)
        for preferred in np.eye(3)[[2, 0, 1] if self.dimensions == 2 else [0, 1]]:
            rest = preferred - spanned.T @ (spanned @ preferred)
            if np.linalg.norm(rest) > 0.5:
                self._unseen = rest / np.linalg.norm(rest)
                break
        self._upright_line = self.dimensions == 1 and abs(axes[0, 2]) > 0.9

    def vector(self, delays: np.ndarray) -> np.ndarray:
        """The unit vector towards the source, from `delays` (microphones,) in seconds."""
        seen = self._inverse @ delays
        length = math.sqrt(seen @ seen)
        if length >= 1 or self.dimensions == 3:
            return seen / max(length, 1e-9)
        return seen + math.sqrt(1 - length**2) * self._unseen

    def angles(self, delays: np.ndarray) -> tuple[float | None, float | None]:
        """Azimuth from 0 to 360 and elevation, in degrees; None for one that the geometry cannot give."""
        x, y, z = self.vector(delays).tolist()
        azimuth, elevation = math.degrees(math.atan2(y, x)) % 360, math.degrees(math.atan2(z, math.hypot(x, y)))
        if self._upright_line:
            return None, elevation
        return azimuth, elevation if self.dimensions > 1 else None

    def misfit(self, delays: np.ndarray) -> float:
        """How far `delays` are from those of any direction, as a share of the array's own spread."""
        error = delays - self._lags @ self.vector(delays)
        return math.sqrt(error @ error / np.sum(self._lags**2) * self.dimensions)
