"""A fixed-lag smoother: what a long `--latency` buys.

The renderer's outputs wait for a second or so. Meanwhile a local Gaussian model on long frames, which starts from them,
is fitted to the last seconds and to what has come since. Its Wiener estimate v_k R_k S^-1 x then takes their place.
Above the smoothed band, and for a talker who is on the move, the outputs go out as they were.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.fft import irfft

from rtbss.dsp.frames import transform_frames
from rtbss.dsp.hermitian import multiply
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES, exp, log
from rtbss.dsp.simd.views import complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.subband import OVERLAP, frame_windows
from rtbss.dsp.tiles import from_complex_tiles, zeros
from rtbss.stream.framing import Framing
from rtbss.stream.history import scattered
from rtbss.stream.local_gaussian import DAMPING, PACES, STEP, guide_variances, refine, solve_point
from rtbss.stream.spatial_model import SpatialModel
from rtbss.stream.tuning import Tuning
from rtbss.tracking.track import Track

_AUDIBLE = 1e-3  # of a frame's power, from which an output counts as sounding
_PART_WORK = 1000  # tiles times frames, on four microphones, between two pauses
_MOVING_SHARE = 0.3  # of the learner's covariance, taken over in each frame in which a talker moves
_FIRST = np.zeros(1, np.int64)


@kernel
def _draw_towards(covariances: np.ndarray, bins: np.ndarray, learned: np.ndarray, k: int, share: float) -> None:
    """Move class `k` by `share` towards the `learned` covariances, whose frames have these `bins` (tiles, LANES)."""
    for tile in range(len(covariances)):
        for lane in range(LANES):
            source, at = learned[bins[tile, lane] // LANES, k], bins[tile, lane] % LANES
            for i in range(covariances.shape[2]):
                covariances[tile, k, i, lane] += share * (source[i, at] - covariances[tile, k, i, lane])


@kernel
def _heed_guides(
    variances: np.ndarray, guides: np.ndarray, frames: np.ndarray, classes: np.ndarray, weight: float
) -> None:
    """Draw each log variance towards the speech model's. Left free, they would explain the room as well as a talker."""
    v, guide = reals(variances), reals(guides)
    for tile in range(v.shape[0]):
        for frame in frames:
            for k in classes:
                v[tile, frame, k] *= exp(weight * log(guide[tile, frame, k] / v[tile, frame, k]))


@kernel
def _estimate(
    points: np.ndarray, variances: np.ndarray, covariances: np.ndarray, classes: np.ndarray, out: np.ndarray
) -> None:
    """The Wiener estimates of one frame's `points` (tiles, M, 2, LANES), into `out` (tiles, classes, M, 2, LANES)."""
    x, v, r, images = complexes(points), reals(variances), reals(covariances), complexes(out)
    size = x.shape[1]
    s, factor, z = real_scratch(size * size), complex_scratch((size, size)), complex_scratch(size)
    for tile in range(x.shape[0]):
        solve_point(x[tile], r[tile], v[tile], classes, s, factor, z)
        for n in range(len(classes)):
            multiply(r[tile, classes[n]], z, images[tile, n])
            for m in range(size):
                images[tile, n, m] *= v[tile, classes[n]]


class Smoother:
    """Call `advance` every `framing.smoothing_hop` samples, and finish its work before the next call."""

    def __init__(self, framing: Framing, model: SpatialModel, references: int, linear: bool, tuning: Tuning) -> None:
        self._framing, self._model, self._references, self._linear = framing, model, references, linear
        self._tuning, hop = tuning, framing.smoothing_hop
        classes, size = len(model.counts), model.history.spectra.shape[2]
        self._windows, self._seconds = frame_windows(hop), hop / framing.rate
        self._ahead = framing.delay // hop - OVERLAP - 1  # frames that are heard before one goes out
        # A frame's cost grows about as this, so larger arrays get fewer rounds, and then a narrower band and batch.
        cost, tile_hertz = max((size / 4) ** 2.3, 0.5), LANES * framing.rate / (OVERLAP * hop)
        rounds, thinning = max(round(tuning.smoothing_rounds / cost**0.5), 1), max(cost / 4, 1) ** 0.5
        tiles = int(min(tuning.smoothed_hertz / thinning, 0.48 * framing.rate) / tile_hertz)
        self._replays = round(tuning.smoothing_replays / thinning)
        # Only the first round takes in the treble.
        stops = [tiles] + [min(int(tuning.refined_hertz / tile_hertz), tiles)] * (rounds - 1)
        part = math.ceil(_PART_WORK / cost / tuning.smoothing_replays)
        self._rounds = [[slice(at, min(at + part, stop)) for at in range(0, stop, part)] for stop in stops]
        self.steps = sum(map(len, self._rounds)) + 3  # how often the work pauses
        frames = round(tuning.smoothing_seconds / self._seconds)
        bins = np.arange(tiles * LANES).reshape(tiles, LANES) * framing.long_frame / (OVERLAP * hop)
        self._bins = bins.round().astype(np.int64)
        self._spectra = zeros(tiles, frames, size, 2, LANES)
        self._variances, self._guides = zeros(2, tiles, frames, classes + 1, LANES)
        self._covariances, self._room = zeros(tiles, classes, size**2, LANES), zeros(2, classes, size**2, LANES)
        self._sounded, self._moved = np.zeros((2, frames, classes), bool)
        self._paces, self._ages = zeros(classes, PACES), np.zeros(classes)
        self._tails = zeros(classes - 1, references, OVERLAP * hop)  # the overlap-add of what the outputs must gain
        self._count = 0

    def start(self, column: int) -> None:
        """`column` has a new track, or none."""
        k = column + 1
        self._sounded[:, k] = self._moved[:, k] = self._ages[k] = self._tails[column] = 0
        self._variances[:, :, k] = self._tuning.unseen_share * self._variances[:, :, 0] + 1e-20
        self._guides[:, :, k] = self._variances[:, :, k]

    def advance(
        self, samples: np.ndarray, out: np.ndarray, end: int, tracks: list[Track | None], now: float, learning: bool
    ) -> Iterator[None]:
        """Improve the stretch of `out` that is due next. `samples` and `out` have just been filled up to `end`."""
        hop, rows = self._framing.smoothing_hop, out.reshape(len(tracks) + 1, self._references, -1)[:-1]
        rows[:, :, end - self._framing.delay :][:, :, :hop] += self._tails[:, :, :hop]
        self._tails[:, :, :-hop], self._tails[:, :, -hop:] = self._tails[:, :, hop:], 0
        self._count += 1
        newest = self._count % len(self._sounded)
        self._sounded[newest] = False
        self._moved[newest, 1:] = [bool(t and t.trajectory.speed_at(now) > self._tuning.walking_speed) for t in tracks]
        classes = np.array([0, *(column + 1 for column, track in enumerate(tracks) if track)])
        return self._smooth(samples, rows, end, classes) if learning else iter(())

    def _transform(self, rows: np.ndarray, end: int) -> np.ndarray:
        spectra = zeros(len(self._bins), 1, len(rows), 2, LANES)
        transform_frames(np.ascontiguousarray(rows), np.array([end]), self._windows[0], spectra, _FIRST)
        return spectra

    def _smooth(self, samples: np.ndarray, rows: np.ndarray, end: int, classes: np.ndarray) -> Iterator[None]:
        length, newest = self._windows.shape[1], np.array([self._count % len(self._sounded)])
        heard = samples[:, : end - self._framing.first_latency][:, -length:]
        outputs = rows[classes[1:] - 1, 0, end - length : end]
        if power := float(heard[0] @ heard[0]):
            self._spectra[:, newest] = self._transform(heard, length)
            guide_variances(self._spectra, self._variances, self._transform(outputs, length), newest, classes)
            self._guides[:, newest] = self._variances[:, newest]
            self._sounded[newest, classes] = True, *(np.square(outputs).sum(1) > _AUDIBLE * power)
        yield
        self._anchor(classes)
        for draw, parts in enumerate(self._rounds, self._count * len(self._rounds)):
            batch, present = self._choose(classes, draw)
            for band in parts:
                yield
                tiled = (self._spectra[band], self._variances[band], self._covariances[band])
                _heed_guides(self._variances[band], self._guides[band], batch, present, self._tuning.guide_weight)
                refine(*tiled, self._room, batch, present, self._paces)
        yield
        self._emit(rows, end - self._ahead * self._framing.smoothing_hop, classes)

    def _anchor(self, classes: np.ndarray) -> None:
        """A class starts from what the learner knows, and is drawn to it: that keeps each bin with the right talker."""
        tuning, newest = self._tuning, self._count % len(self._sounded)
        for k in classes[self._sounded[newest, classes] | (self._ages[classes] == 0)].tolist():
            share = self._seconds / (self._seconds + self._ages[k] * tuning.smoothing_freedom)
            share = max(share, _MOVING_SHARE * self._moved[newest, k])
            _draw_towards(self._covariances, self._bins, self._model.covariances, k, share)
            self._ages[k] = min(self._ages[k] + self._seconds, tuning.smoothing_seconds)
            self._paces[k, DAMPING] = tuning.damping + tuning.smoothing_damping * self._ages[k]

    def _choose(self, classes: np.ndarray, draw: int) -> tuple[np.ndarray, np.ndarray]:
        """The frames of a round, which are those still to go out and some earlier ones, and the classes in them."""
        depth, waiting = len(self._sounded), self._ahead + 1
        order = (self._count - np.arange(depth)) % depth
        moved = np.flatnonzero(self._moved[order[waiting:]].any(1))
        past = order[waiting:][: moved[0] + self._ahead if len(moved) else depth]
        past = past[self._sounded[past, 0]]
        batch = np.concatenate([order[:waiting], past[scattered(self._replays, len(past), draw)]])
        batch = batch[self._sounded[batch, 0]]
        soundings = self._sounded[batch].sum(0)
        self._paces[:, STEP] = self._tuning.step * (soundings > self._tuning.least_sounding * len(batch))
        return batch, classes[(soundings[classes] > 0) | (classes == 0)]

    def _emit(self, rows: np.ndarray, end: int, classes: np.ndarray) -> None:
        """Add to the tails what turns the frame of `rows` that ends at `end` into the model's estimates."""
        frame, length = (self._count - self._ahead) % len(self._sounded), self._windows.shape[1]
        present = classes[self._sounded[frame, classes]]
        if len(present) < 2:
            return
        variances = self._variances[:, self._sounded[:, 0]].mean(1) if self._linear else self._variances[:, frame]
        images = zeros(len(self._bins), len(present), *self._spectra.shape[2:])
        _estimate(self._spectra[:, frame].copy(), np.ascontiguousarray(variances), self._covariances, present, images)
        still = 1 + np.flatnonzero(~self._moved[frame, present[1:]])
        before = self._transform(rows[present[still] - 1, :, end - length : end].reshape(-1, length), length)
        after = images[:, still, : self._references]
        change = from_complex_tiles(after - before.reshape(after.shape), self._bins.size) * self._tuning.smoothed_share
        self._tails[present[still] - 1] += irfft(change, length, norm="forward") * self._windows[1]
