"""The sequential variational update: one segment's posterior, faded, is the next one's prior."""

import math

import numpy as np

from rtbss.dsp.hermitian import pack
from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.tiles import to_tiles, zeros
from rtbss.stream import cacgmm_kernels
from rtbss.stream.alignment import align
from rtbss.stream.ard import infer_gains
from rtbss.stream.framing import FRAMES_PER_SEGMENT, Framing
from rtbss.stream.history import History
from rtbss.stream.tuning import Tuning
from rtbss.tracking.track import Source
from rtbss.tracking.trajectory import DELAY_UNIT

_VOTING_HERTZ = (60, 2400)  # the bins that decide who sounds; with the treble, a bright voice outvotes a muffled one
_STALE_DISTANCE = 0.1  # DELAY_UNITs of motion after which a frame is not replayed
_USUAL_SECONDS = 2.4
_UNSHADOWED = 1.2  # the most by which a source's bass differs from all sources', as a factor
_NO_BOUNDS = np.zeros(0)


class Mixture:
    """The spatial model of the background and of each source. Call `begin`, `expect`, `weigh`, then `update`."""

    def __init__(self, framing: Framing, history: History, tuning: Tuning) -> None:
        self.history, self._seconds, self._tuning = history, framing.seconds, tuning
        tiles, _, self._size = history.spectra.shape[:3]
        self._strength = tuning.prior_frames * (self._size / 4) ** tuning.prior_growth
        self._voting = slice(*(round(hertz / history.hertz[LANES]) for hertz in _VOTING_HERTZ))
        self.sources: list[Source] = []
        self.diffuse = zeros(tiles, self._size**2, LANES)
        self.scatters, self.powers = zeros(2, tiles, 1, self._size**2, LANES)
        self.counts = zeros(tiles, 1, LANES)
        self._ages = np.zeros(1)  # seconds for which each class has sounded
        self._normalised = True
        self.seat([])

    def seat(self, sources: list[Source]) -> list[int | None]:
        """Model `sources` from now on, once each band has been through `move`. Returns the class that each was."""
        origins = [0, *(self.sources.index(source) + 1 if source in self.sources else None for source in sources)]
        self.sources, self._origins = list(sources), origins
        self._former = [self.scatters, self.powers, self.counts]  # until the last band has moved
        self.scatters, self.powers, self.counts = (zeros(len(a), len(origins), *a.shape[2:]) for a in self._former)
        self._ages = np.array([0.0 if origin is None else self._ages[origin] for origin in origins])
        doubt = self._tuning.birth_doubt_seconds if None in origins else 1e-9
        self._trust = ((self._ages / (self._ages + doubt)) ** 2).astype(np.float32)
        self._ages *= self._trust
        tiles, classes, segments = len(self.counts), len(origins), 1 + self._tuning.replays
        self.evidence = zeros(tiles, 2, segments * FRAMES_PER_SEGMENT, classes, LANES)
        self.weights, self.shares = np.zeros((2, segments * FRAMES_PER_SEGMENT, classes), np.float32)
        self.gains = np.zeros((segments, classes))
        self._agreements = zeros(tiles, classes, classes, LANES)
        self._usual_shares = np.full(classes, 0.5)  # of the sources' bins, while each sounds
        self._segments = 0
        self.paths = self._read_paths()
        self.fades = np.zeros((classes, 3), np.float32)
        return origins

    def move(self, band: slice) -> None:
        """Carry a band's sums over to the new classes."""
        for former, present in zip(self._former, (self.scatters, self.powers, self.counts), strict=True):
            for k, origin in enumerate(self._origins):
                present[band, k] = 0 if origin is None else former[band, origin] * self._trust[k]
        if band.stop == len(self.counts):
            self._former = []

    def assume_field(self, spans: np.ndarray, band: slice) -> None:
        """Set the diffuse field from the travel times `spans` (M, M) between microphones."""
        hertz = self.history.hertz.reshape(-1, LANES)[band].ravel().astype(np.float32)
        amplitudes = self.history.sensitivities
        # The coherence is real, so its packed form is its upper triangle, scaled.
        scales = pack(np.outer(amplitudes, amplitudes)).astype(np.float32)
        upper = np.flatnonzero(scales)
        coherence = scales[upper, None] * np.sinc(2 * spans.ravel()[upper, None].astype(np.float32) * hertz)
        self.diffuse[band, upper] = to_tiles(coherence)
        self.diffuse[band, :: self._size + 1] *= 1 + self._tuning.prior_white

    def _read_paths(self) -> np.ndarray:
        paths = np.zeros((len(self.sources) + 1, 3, self._size), np.float32)
        for k, source in enumerate(self.sources, 1):
            paths[k, 0], paths[k, 1] = source.path.delays, source.path.amplitudes
        # Gains are measured mainly in the treble, where a body may shadow a microphone. The bass is more even.
        common = self.history.sensitivities
        paths[1:, 2] = np.minimum(np.maximum(paths[1:, 1], common / _UNSHADOWED), common * _UNSHADOWED)
        return paths

    def begin(self, now: float, replay: bool) -> None:
        """Take the predicted paths as the prior, and choose the frames to look at."""
        before, self.paths = self.paths, self._read_paths()
        self._shifts = self.paths[:, 0] - before[:, 0]
        self._speeds = [0.0, *(source.path.speed_at(now) for source in self.sources)]
        self.places = (
            self.history.choose(_STALE_DISTANCE / (max(self._speeds) + 1e-3)) if replay else self.history.newest
        )

    def expect(self, band: slice) -> None:
        history, tuning = self.history, self._tuning
        tiled = (history.spectra, history.priors, history.angular, self.diffuse, self.scatters, self.evidence)
        cacgmm_kernels.likelihoods(
            *(a[band] for a in tiled), self.places, self.paths, tuning.prior_blur, self._strength
        )

    def weigh(self, learning: bool) -> None:
        """Infer each class's gain from all bands together, and from it how fast the class forgets."""
        tuning, seconds = self._tuning, self._seconds
        gains = self.gains[: len(self.places) // FRAMES_PER_SEGMENT]
        rounds = tuning.ard_rounds if tuning.ard else 1
        outputs = (self.weights, self.shares, gains, _NO_BOUNDS)
        infer_gains(
            self.evidence[self._voting], FRAMES_PER_SEGMENT, rounds, tuning.ard_bins, tuning.ard_shape, *outputs
        )
        if not tuning.ard:
            self.weights[:] = 1
        self._normalised = learning
        if not learning:
            return
        # A class ages only while it sounds, so its model outlives any silence.
        sounding = np.minimum(self.shares, 2 * tuning.active_share).sum(0) / (
            2 * tuning.active_share * len(self.shares)
        )
        self._ages += sounding * seconds
        self.fades[:, 0] = (
            sounding * seconds / np.minimum(tuning.memory_seconds, tuning.memory_growth * self._ages + 0.3)
        )
        self.fades[:, 1] = [tuning.motion_forgetting * speed * DELAY_UNIT * seconds for speed in self._speeds]
        self.fades[:, 2] = sounding
        # A loud talker's class would otherwise grow until it covered a soft one's bins as well.
        self._segments += 1
        step = max(seconds / _USUAL_SECONDS, 1 / self._segments)
        dominance = (self.shares / (1.1 - self.shares[:, :1])).sum(0) / len(self.shares)
        self._usual_shares += step * (dominance - sounding * self._usual_shares)
        usual = self._usual_shares[1:] + 0.1
        self.weights[:, 1:] *= (usual.max() / usual) ** (tuning.balance * min(len(usual), 4))

    def masks(self) -> np.ndarray:
        """The posteriors of the newest frames, once a segment is done: (tiles, frames, classes, LANES)."""
        found = self.evidence[:, 0, :FRAMES_PER_SEGMENT]
        if self._normalised:
            return found
        weighted = found * self.weights[:FRAMES_PER_SEGMENT, :, None]
        return weighted / weighted.sum(2, keepdims=True)

    def update(self, band: slice) -> None:
        history, evidence, scatters, powers = self.history, self.evidence[band], self.scatters[band], self.powers[band]
        tiled = (history.spectra[band], history.angular[band], evidence, scatters, powers, self.counts[band])
        cacgmm_kernels.accumulate(
            *tiled, self.places, self.weights, 1 / len(self.gains), history.limits, self.fades, self._shifts
        )
        if len(self.sources) > 1:
            tuning = self._tuning
            reach = round(tuning.alignment_hertz / history.hertz[LANES])
            fade = math.exp(-self._seconds / tuning.alignment_seconds)
            settings = (reach, tuning.alignment_local, fade, tuning.alignment_margin)
            align(evidence, self._agreements[band], scatters, powers, self.shares, *settings)
