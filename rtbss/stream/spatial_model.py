"""The sequential variational update: one segment's posterior, faded, is the next one's prior."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from rtbss.dsp.frames import transform_frames
from rtbss.dsp.hermitian import pack
from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.stft import hann
from rtbss.dsp.tiles import to_tiles, zeros
from rtbss.speech.bands import BAND_TILES, BANDS, STEP_SECONDS, band_of
from rtbss.speech.model import SpeechModel
from rtbss.stream.ard import infer_gains
from rtbss.stream.cacgmm import FADE, MOTION_FADE, RATES, accumulate, class_priors, likelihoods
from rtbss.stream.framing import FRAMES_PER_SEGMENT, Framing
from rtbss.stream.history import History
from rtbss.stream.ica import weigh_frames
from rtbss.stream.local_gaussian import (
    DAMPING,
    PACES,
    STEP,
    adopt_masks,
    follow_paths,
    guide_variances,
    heed_masks,
    refine,
    sum_variances,
)
from rtbss.stream.tuning import Tuning
from rtbss.tracking.track import Track

_VOTING_HERTZ = (60, 2400)  # the bins that decide who sounds; with the treble, a bright voice outvotes a muffled one
STALE_SECONDS = 6e-6  # of motion in the delays, after which a frame is not replayed
_AIR_HERTZ = 8000  # above it lies two thirds of the work at 48 kHz, and little speech
_HOLLOW_AGE, _NEWBORN_SECONDS = 0.3, 1.0  # seconds of sound; and of life, in which a talker would have had them
_USUAL_SECONDS = 2.4
_UNSHADOWED = 1.2  # the most by which a source's bass differs from all sources', as a factor
_RINGING_STEPS = round(0.1 / STEP_SECONDS)  # for which a room is taken to ring after speech
_LARGE = 8  # microphones, beyond which only half as many bins are refined, and the air gets fewer updates
_NO_BOUNDS, _NO_FRAMES = np.zeros(0), np.zeros(0, np.int64)
_NEWEST = np.arange(FRAMES_PER_SEGMENT)


def _shaped(storage: np.ndarray, *shape: int) -> np.ndarray:
    return storage[: math.prod(shape)].reshape(shape)


def _cut(start: int, stop: int, width: float) -> list[slice]:
    count = max(round((stop - start) / (width or 1)), 1)
    edges = np.unique(np.linspace(start, stop, count + 1).astype(int)).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


class SpatialModel:
    """The covariances of the background, which is class 0, and of the track in each column c, which is class c + 1."""

    def __init__(self, framing: Framing, size: int, speech: SpeechModel, tuning: Tuning) -> None:
        self.history = history = History(framing, size, tuning)
        self._framing, self._speech, self._tuning, self._size = framing, speech, tuning, size
        self._seconds = framing.seconds
        tiles, frames = history.spectra.shape[:2]
        classes, tile_hertz = len(speech.talkers.awake) + 1, history.hertz[LANES]
        self._strength = tuning.prior_frames * (size / 4) ** tuning.prior_growth
        self._voting = slice(*(round(hertz / tile_hertz) for hertz in _VOTING_HERTZ))
        self.refined_tiles = refined = min(round(tuning.refined_hertz / (1 + (size > _LARGE)) / tile_hertz), tiles)
        air, width = min(round(_AIR_HERTZ / tile_hertz), tiles), (tiles - refined) / framing.parts
        # The bass, the treble and the air above it, each cut into bands. One class in one band is a step of work.
        self._registers = [
            _cut(0, refined, refined / framing.parts),
            _cut(refined, air, width),
            _cut(air, tiles, width),
        ]
        self._learned_at = [0, 0, 0]  # the update in which each last learned
        self.bands = self.bands_since(-1)
        self._ends = np.ascontiguousarray(band_of(history.hertz.reshape(-1, LANES)[:, [0, -1]]))
        self._ramp = to_tiles(np.linspace(0, 1, LANES))
        self._window = hann(round(framing.long_frame / framing.step))[1:] ** 2  # of a long frame, over the short ones

        self._diffuse = zeros(tiles, size**2, LANES)
        self.scatters, self.covariances = zeros(2, tiles, classes, size**2, LANES)
        self.powers, self.counts = zeros(tiles, classes, LANES), zeros(classes)  # sums, and the segments in them
        self.variances = zeros(refined, frames, classes + 1, LANES)
        self.weighted = zeros(refined if tuning.ica else 0, classes, size**2 + 1, LANES)
        self.ages = np.zeros(classes)  # seconds for which each class has sounded
        self._usual_shares = np.zeros(classes)  # of the talkers' bins, while each sounds
        self.relevances = np.zeros(classes)  # the ARD gains
        self._paths, self._shifts = zeros(classes, 3, size), zeros(classes, size)
        self._rates, self._paces, self._voiced = zeros(classes, RATES), zeros(classes, PACES), np.zeros(classes, bool)
        self._sounded = zeros(frames, classes)  # how surely each class sounded in each frame
        self._storage = zeros(tiles * 2 * FRAMES_PER_SEGMENT * classes * LANES)
        self._outputs = zeros(refined * FRAMES_PER_SEGMENT * classes * 2 * LANES)
        self._scratch = zeros(2, classes, size**2, LANES)
        self.classes, self._evidence = np.zeros(1, np.int64), zeros(tiles, 2, FRAMES_PER_SEGMENT, 1, LANES)
        self._weights, self._bands_in_hand = np.ones((FRAMES_PER_SEGMENT, 1), np.float32), self.bands
        self._speed, self._settled, self.updates, self._depth = 0.0, False, 0, 3
        self._learned, self._tdoas = self.classes, zeros(classes, size)  # the classes, and TDOAs, when last learned
        self.assume_field(np.zeros((size, 3)), 1.0)

    def assume_field(self, points: np.ndarray, doubt: float) -> None:
        """Set the diffuse field for microphones at `points` (M, 3 or fewer), give or take `doubt`, in seconds of sound.

        Its coherence is a sinc, which is positive definite only for distances in three dimensions. With any others,
        the covariances become indefinite, and their Cholesky factors grow without bound.
        """
        spans = np.linalg.norm(points[:, None] - points, axis=2)
        amplitudes, hertz = self.history.sensitivities, self.history.hertz.astype(np.float32)
        # The coherence is real, so its packed form is its upper triangle, scaled.
        scales = pack(np.outer(amplitudes, amplitudes)).astype(np.float32)
        upper = np.flatnonzero(scales)
        coherence = scales[upper, None] * np.sinc(2 * spans.ravel()[upper, None].astype(np.float32) * hertz)
        coherence[upper % (self._size + 1) > 0] *= np.exp(-np.minimum((2 * np.pi * doubt * hertz) ** 2 / 6, 20))
        self._diffuse[:, upper] = to_tiles(coherence)
        self._diffuse[:, :: self._size + 1] *= 1 + self._tuning.prior_white
        if not self.counts[0]:
            self.covariances[:, 0] = self._diffuse

    def start(self, k: int, track: Track) -> None:
        """Give class `k` to a new track, which is then what its direct path makes it."""
        for sums in self.scatters, self.powers, self.weighted:
            sums[:, k] = 0
        self.counts[k] = self.ages[k] = self._rates[k] = self._sounded[:, k] = 0
        # It may have sounded before it was found.
        self.variances[:, :, k] = self._tuning.unseen_share * self.variances[:, :, self._learned].sum(2)
        self._voiced[k] = track.kind == "speech"
        self._usual_shares[k] = 0.5
        if track.kind == "sound":  # until now it was the background
            self.scatters[:, 0] = self.powers[:, 0] = self.weighted[:, 0] = self.counts[0] = self.ages[0] = 0
            self.covariances[:, 0] = self._diffuse
        self._read_path(k, track)
        self._tdoas[k] = track.trajectory.tdoa
        self._adopt(slice(None), _NO_FRAMES, np.array([k]))

    def stop(self, k: int) -> None:
        """Class `k` has lost its track. What it explained in past frames is left to the others."""
        self._sounded[:, k] = 0

    def inherit(self, other: SpatialModel, rows: list[int], k: int) -> None:
        """Take class `k` from `other`, whose microphones include these: they are its `rows`."""
        entries = (np.array(rows)[:, None] * other._size + rows).ravel()
        self.scatters[:, k], self.covariances[:, k] = other.scatters[:, k, entries], other.covariances[:, k, entries]
        self.powers[:, k], self.counts[k], self.ages[k] = other.powers[:, k], other.counts[k], other.ages[k]

    def _read_path(self, k: int, track: Track) -> None:
        path, common = self._paths[k], self.history.sensitivities
        path[0], path[1] = track.trajectory.tdoa, 10 ** (track.trajectory.gains / 20)
        # Gains are measured mainly in the treble, where a body may shadow a microphone. The bass is more even.
        path[2] = np.minimum(np.maximum(path[1], common / _UNSHADOWED), common * _UNSHADOWED)

    def is_settled(self, tracks: Mapping[int, Track], now: float) -> bool:
        """Whether the background and these `tracks`, by class, are well known talkers who keep still.

        A track that has claimed next to nothing since its birth, as a reflection's does, has nothing to learn.
        """
        least = self._tuning.settled_seconds
        return self.ages[0] > least and all(
            self.ages[k] > least and track.kind == "speech" and not track.trajectory.speed_at(now)
            for k, track in tracks.items()
            if self.ages[k] > _HOLLOW_AGE or now - track.born < _NEWBORN_SECONDS
        )

    def infer(self, tracks: Mapping[int, Track], now: float, settled: bool, every_bin: bool) -> Iterator[None]:
        """The masks and ARD gains of the newest frames, among the background and the sounding `tracks`, by class.

        Once these are `settled`, the treble is looked at in every other update, unless `every_bin` is wanted.
        A large array looks at the air half as often as at the treble, while nobody walks.
        """
        history, tuning, log = self.history, self._tuning, self._speech.log
        self.classes = classes = np.array([0, *tracks])
        speeds = [0.0, *(track.trajectory.speed_at(now) for track in tracks.values())]
        for k, track in tracks.items():
            self._read_path(k, track)
        self._rates[classes, MOTION_FADE] = np.multiply(speeds, tuning.motion_forgetting * self._seconds)
        self._speed, self._settled = max(speeds), settled
        treble = 2 if settled else 1
        air = 2 * treble if self._size > _LARGE and self._speed < tuning.walking_speed else treble
        self._depth = 1 + (self.updates % treble == 0) + (self.updates % air == 0)  # of registers
        self._bands_in_hand = [band for bands in self._registers[: self._depth] for band in bands]
        priors = zeros(FRAMES_PER_SEGMENT, len(classes) + 1, BAND_TILES, LANES)
        steps, doubt = history.steps[history.newest], tuning.presence_doubt
        class_priors(log.presence, log.odds, steps, self._window, classes, self._voiced, doubt, priors)
        self._priors = priors.reshape(FRAMES_PER_SEGMENT, -1, BANDS)
        self._evidence = _shaped(self._storage, len(self._diffuse), 2, FRAMES_PER_SEGMENT, len(classes), LANES)
        tiled = (history.spectra, history.angular, self._ends, self._diffuse, self.scatters, self._evidence)
        for band in self.bands if every_bin else self._bands_in_hand:
            yield from [None] * len(classes)
            likelihoods(
                *(a[band] for a in tiled), self._ramp, history.newest, classes, self._priors, self._paths,
                tuning.prior_blur, self._strength,
            )  # fmt: skip
        self._weights, self._shares = np.zeros((2, FRAMES_PER_SEGMENT, len(classes)), np.float32)
        gains = np.zeros(len(classes))
        settings = (tuning.ard_rounds if tuning.ard else 1, tuning.ard_bins, tuning.ard_shape)
        infer_gains(self._evidence[self._voting], *settings, self._weights, self._shares, gains, _NO_BOUNDS)
        if not tuning.ard:
            self._weights[:] = 1
        self.relevances[:] = 0
        self.relevances[classes] = gains / gains.sum()

    def bands_since(self, update: int) -> list[slice]:
        """Those that have learned anything after so many `updates`."""
        return [
            band for bands, at in zip(self._registers, self._learned_at, strict=True) if at > update for band in bands
        ]

    def masks(self, tiles: int, learned: bool) -> np.ndarray:
        """The posteriors of the newest frames: (tiles, frames, `classes`, LANES)."""
        found = self._evidence[:tiles, 0].copy()
        found[self._bands_in_hand[-1].stop if learned else 0 :] *= self._weights[:, :, None]
        return found / (found.sum(2, keepdims=True) + 1e-30)

    def learn(self, outputs: np.ndarray, end: int) -> Iterator[None]:
        """Update the covariances from what `infer` found, and from each column's row of `outputs`.

        In those rows, the segment ends at `end`.
        """
        history, tuning, classes, frames = self.history, self._tuning, self.classes, self.history.newest
        self._learned, self.updates = classes, self.updates + 1
        self._learned_at[: self._depth] = [self.updates] * self._depth
        self._shifts[classes] = self._paths[classes, 0] - self._tdoas[classes]
        self._tdoas[classes] = self._paths[classes, 0]
        self._age()
        self._favour_the_soft()
        # ARD decides among the talkers. Between them and the background, speech presence knows better.
        self._weights[:, 0] = tuning.background_weight * self._weights.max(1)
        heard = _shaped(self._outputs, self.refined_tiles, FRAMES_PER_SEGMENT, len(classes) - 1, 2, LANES)
        if len(classes) > 1:
            yield
            window = hann(self._framing.long_frame)
            transform_frames(outputs[classes[1:] - 1], end + history.ends, window, heard, _NEWEST)
        batch, present = self._choose_replays()
        weights, motion = history.limits[frames] / FRAMES_PER_SEGMENT, (self._rates, self._shifts)
        pauses = self._speech.pauses(classes[1:] - 1, history.steps[frames], len(self._window) + _RINGING_STEPS)
        pauses *= self._voiced[classes[1:]].all()  # a sound with a track of its own is no background
        for band in self._bands_in_hand:
            yield from [None] * len(classes)
            spectra, angular, evidence = history.spectra[band], history.angular[band], self._evidence[band]
            accumulate(
                spectra, angular, self._ends[band], self.scatters[band], evidence, self._ramp, frames, classes,
                self._priors, self._weights, *motion,
            )  # fmt: skip
            if band.start >= self.refined_tiles:
                self._adopt(band, frames, classes)
                continue
            variances, covariances = self.variances[band], self.covariances[band]
            guide_variances(spectra, variances, heard[band], frames, classes)
            heed_masks(spectra, variances, evidence, frames, classes, tuning.mask_weight)
            prior = (tuning.prior_blur, tuning.shrink)
            follow_paths(angular, self._diffuse[band], covariances, classes, self._paths, *motion, *prior)
            refine(spectra, variances, covariances, self._scratch, batch, present, self._paces)
            sum_variances(variances, self.powers[band], frames, weights, classes, self._rates)
            if tuning.ica:
                weigh_frames(
                    spectra,
                    variances,
                    self.weighted[band],
                    frames,
                    weights,
                    pauses,
                    classes,
                    self._rates,
                    tuning.ica_floor,
                )

    def _age(self) -> None:
        """A class ages and forgets only while it sounds, so its model outlives any silence."""
        tuning, seconds, full = self._tuning, self._seconds, 2 * self._tuning.active_share
        sounded = np.zeros((FRAMES_PER_SEGMENT, len(self.counts)), np.float32)
        sounded[:, self.classes], sounded[:, 0] = np.minimum(self._shares / full, 1), 1
        self._sounded[self.history.newest], self._soundings = sounded, sounded.sum(0)[self.classes] / FRAMES_PER_SEGMENT
        for k, sounding in zip(self.classes.tolist(), self._soundings.tolist(), strict=True):
            self.ages[k] += sounding * seconds
            longest = tuning.memory_seconds if k else tuning.noise_seconds
            memory = min(longest, tuning.memory_growth * self.ages[k] + 0.3)
            self._rates[k, FADE] = fade = sounding * seconds / memory
            self.counts[k] = self.counts[k] * math.exp(-fade) + sounding
            self._paces[k, DAMPING] = tuning.damping + tuning.damping_growth * memory

    def _choose_replays(self) -> tuple[np.ndarray, np.ndarray]:
        """The frames for the local Gaussian model's step, and the classes that sound in any of them."""
        history, tuning = self.history, self._tuning
        count = tuning.settled_replays if self._settled else tuning.replays
        batch = np.concatenate([history.newest, history.replays(count, STALE_SECONDS / (self._speed + 1e-9))])
        soundings = self._sounded[batch].sum(0) / len(batch)
        self._paces[:, STEP] = tuning.step * (soundings > tuning.least_sounding)
        soundings[self.classes] = 1
        return batch, np.flatnonzero(soundings > 0.01)

    def _favour_the_soft(self) -> None:
        """A loud talker's class would otherwise grow until it covered a soft one's bins as well."""
        talkers, shares = self.classes[1:], self._shares
        if len(talkers) > 1:
            dominance = (shares[:, 1:] / (1.1 - shares[:, :1])).sum(0) / FRAMES_PER_SEGMENT
            usual = self._usual_shares[talkers]
            usual += self._seconds / _USUAL_SECONDS * (dominance - self._soundings[1:] * usual)
            self._usual_shares[talkers] = usual
            self._weights[:, 1:] *= ((usual.max() + 0.1) / (usual + 0.1)) ** (self._tuning.balance * min(len(usual), 4))

    def forget_young(self) -> None:
        """Forget most of each young class: it may hold some of a talker who has only now been found."""
        trust = (self.ages / (self.ages + self._tuning.birth_doubt_seconds + 1e-9)) ** 2
        for k in np.flatnonzero(self.ages[1:]) + 1:
            for sums in self.scatters[:, k], self.powers[:, k], self.counts[k : k + 1], self.ages[k : k + 1]:
                sums *= float(trust[k])

    def _adopt(self, band: slice, frames: np.ndarray, classes: np.ndarray) -> None:
        history = self.history
        tiled = (history.spectra, history.angular, self._diffuse, self._evidence)
        adopt_masks(
            *(a[band] for a in (*tiled, self.covariances, self.scatters, self.powers)), frames,
            history.limits[frames] / FRAMES_PER_SEGMENT, classes, self._paths, self._rates, self._tuning.prior_blur,
            self._strength,
        )  # fmt: skip
