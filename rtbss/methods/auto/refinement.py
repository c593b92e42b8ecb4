"""From rough guesses at the sources of a stretch to the best estimates that the whole stretch allows.

guesses -> (if quiet and still: bin-wise clustering, alignment) -> local Gaussian model -> Wiener filter
"""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.ndimage import maximum_filter1d

from rtbss.dsp.blur import blur_bins
from rtbss.dsp.threads import WIDE, over_tiles, together
from rtbss.dsp.tiles import to_tiles
from rtbss.inference.cacgmm import Cacgmm
from rtbss.inference.permutation import best_order
from rtbss.inference.time_varying_scm import PosedGaussian
from rtbss.inference.whitening import (
    MOST_COMPONENTS,
    by_bin,
    by_tile,
    channel_powers,
    to_matrices,
    total_powers,
    transform,
    weighted_covariances,
    whiten,
)
from rtbss.methods.auto.background import background
from rtbss.methods.auto.first_pass import FirstPass
from rtbss.methods.common.masks import put_in_order
from rtbss.methods.common.options import Progress, no_progress
from rtbss.methods.common.spectra import Spectra
from rtbss.methods.common.speech import denoised

_QUIET = 0.1  # of the guesses' power: the most that they may leave over, for a stretch to count as free of noise
_CLUSTERING_FRAME_MS = 384.0
_STILL_FRAME_MS, _MOVING_FRAME_MS = 768.0, 384.0  # of the final model: as long as a room's response, if data allow
_FEWEST_FRAMES, _SHORTEST_FRAME_MS = 20, 64  # a short recording gets shorter frames, to have this many end to end
_AMPLE_SECONDS = 25  # from which clustering has enough frames at half the overlap
_FIRST_BLUR, _LAST_BLUR, _NARROWING = 9, 5, 0.78  # in bins; a wide blur first holds neighbouring bins in one order
_PULL = 0.1  # of the variances towards the guesses' in each round, if anyone moves: a pose has few frames of its own
_LOSS_SECONDS, _SURE_SPEECH = 3, 0.5  # a stretch in which the guesses have this share of the power is speech
_WORD_SECONDS = 0.6  # around a moment of speech
_ABSENT = 0.05  # the gain on a guess where the engine did not hear its source
_LEAST_SHARE = 1e-4  # from which the model can still bring back speech that the engine missed


class _Stage:
    """A stretch, transformed and whitened on frames of one length."""

    def __init__(self, audio: np.ndarray, rate: int, frame_ms: float, overlap: int) -> None:
        self._transform = partial(Spectra.of, rate=rate, frame_ms=frame_ms, overlap=overlap)
        spectra = self._transform(audio, flatten=True)
        self.white, self.colour = whiten(spectra.tiles, MOST_COMPONENTS)
        self.spectra = replace(spectra, tiles=self.white)
        self.background = cache(partial(background, total_powers(spectra.tiles)))

    def powers(self, signals: np.ndarray) -> np.ndarray:
        """(tiles, frames, signals, LANES), on the scale of the mixture's."""

        def rescale(powers: np.ndarray, gains: np.ndarray) -> None:
            powers *= gains[:, None, None]
            powers += 1e-12

        own = self._transform(signals)
        powers = channel_powers(own.tiles)
        over_tiles(rescale, (powers, to_tiles((own.scale / self.spectra.scale) ** 2)), least=WIDE)
        return powers


class Stretch:
    """`audio` (samples, microphones), and its spectra on each length of frame that has been asked for."""

    def __init__(self, audio: np.ndarray, rate: int) -> None:
        self.audio, self.rate = audio, rate
        self._stage = cache(partial(_Stage, audio, rate))

    def stage(self, frame_ms: float, rough: bool = False) -> _Stage:
        """A `rough` one may have half the frames."""
        return self._stage(frame_ms, 2 if rough and len(self.audio) >= _AMPLE_SECONDS * self.rate else 4)

    def prepare(self) -> None:
        """Make what `refine` usually needs. It is work for a core that would otherwise wait for the first pass."""
        if len(self.audio) >= _FEWEST_FRAMES * _STILL_FRAME_MS / 1000 * self.rate:
            self.stage(_STILL_FRAME_MS)
            for frame_ms in _CLUSTERING_FRAME_MS, _CLUSTERING_FRAME_MS / 2:
                self.stage(frame_ms, rough=True).background()


def _matches(masks: np.ndarray, model: np.ndarray) -> np.ndarray:
    """(classes, classes): how far each class of `masks` rises and falls with each of `model`."""
    return np.einsum("itjl,itkl->jk", masks, model - model.mean(1, keepdims=True))


def _first_masks(powers: np.ndarray) -> None:
    """Turn the powers of the sources and of the rest, which is last, into shares."""
    powers[:, :, -1] += 1e-3 * powers.sum(2)
    powers += np.float32(_LEAST_SHARE) * powers.sum(2, keepdims=True)
    powers /= powers.sum(2, keepdims=True)


def _pull(variances: np.ndarray, guessed: np.ndarray) -> None:
    variances *= np.exp(np.log(guessed / variances) * np.float32(_PULL))


def _hold_back_rest(variances: np.ndarray, covariances: np.ndarray, guessed: np.ndarray) -> None:
    """Cap the power of the last class at twice what was guessed."""
    scale = covariances[:, variances.shape[2] - 1, :: math.isqrt(covariances.shape[2]) + 1].mean(1, keepdims=True)
    np.minimum(variances[:, :, -1], 2 * guessed[:, :, -1] / scale, out=variances[:, :, -1])


def _loses_speech(reference: np.ndarray, heard: np.ndarray, kept: np.ndarray, rate: int) -> bool:
    """Whether, in some stretch that is mostly what the engine `heard`, under two thirds of that is `kept`."""
    starts = np.arange(0, max(len(reference) - _LOSS_SECONDS * rate, 0) + 1, _LOSS_SECONDS * rate)
    whole, before, after = (np.add.reduceat(reference * x.astype(float), starts) for x in (reference, heard, kept))
    return bool(((before > _SURE_SPEECH * whole) & (after < before * 2 / 3)).any())


def _recluster(stretch: Stretch, first: FirstPass, frame_ms: float) -> np.ndarray:
    """Better guesses at sources that hold still. Each bin is clustered afresh, so the guesses' swapped bands go."""
    stage, guesses = stretch.stage(frame_ms, rough=True), first.guesses
    # Clustering has no class for noise, so it is kept from the pauses.
    speech = first.presence(stage.spectra.times).max(1)[:, None, None]
    guessed = stage.powers(guesses)
    loudness = np.einsum("itnl->tn", guessed)
    guessed /= guessed.sum(2, keepdims=True)
    # A source is expected only within a few seconds of where the guesses have it.
    reach = round(2 * stretch.rate / stage.spectra.hop)
    presence = maximum_filter1d(loudness / loudness.sum(1, keepdims=True), reach, axis=0)
    tiles = stage.white[:, :, : max(guesses.shape[1], 2)] * speech[..., None]  # see `masks.principal`
    masks = guessed + np.float32(0.01)
    Cacgmm(tiles, masks).fit_bins(15, gates=np.clip(presence / 0.3, 0.01, 1) ** 2)
    put_in_order(masks, stage.spectra)
    mixture = Cacgmm(tiles, masks)
    for _ in range(6):
        mixture.fit_frames()
    put_in_order(masks, stage.spectra)
    order = best_order(np.sum(over_tiles(_matches, (masks, guessed), least=WIDE), 0))
    masks *= (1 - stage.background()[:, :, None]) * (speech**2 / stage.spectra.frames)
    # The mixture is white, so a source's share of its covariance is that source's Wiener filter.
    filters = by_bin(stage.colour)[:, None, :1] @ to_matrices(weighted_covariances(stage.white, masks))
    return stage.spectra.audio(transform(stage.white, by_tile(filters[:, order, 0])))


def _missed_speech(rest: np.ndarray, first: FirstPass, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Split what the engine left over: each talker's first words (samples, sources), and what is not speech at all.

    Where there is little noise, missed speech would be most of what the model's last class starts from. That class
    would learn a talker's place, and take some of their voice throughout.
    """
    speech, speaking = denoised(rest, rate)
    words, other, ones = np.zeros_like(first.guesses), rest - speech, np.ones(len(first.ids), np.float32)
    noise = np.median([part @ part / len(part) for part in np.array_split(other, -(-len(other) // rate))])
    for n, seen in enumerate(first.sightings):
        span = slice(*(max(round(time * rate), 0) for time in seen.arrival))
        if len(own := rest[span]):
            near = maximum_filter1d(speaking[span], round(_WORD_SECONDS * rate))
            words[span, n] = near * max(1 - noise / (own @ own / len(own) + 1e-30), 0)
    taken = words @ ones
    return words * (rest / np.maximum(taken, 1))[:, None], other * np.maximum(1 - taken, 0)


def refine(
    stretch: Stretch, first: FirstPass, iterations: int, images: bool, linear: bool, progress: Progress
) -> np.ndarray:
    """(samples, sources, microphones), or with the first microphone alone unless `images` is asked for."""
    audio, rate, count = stretch.audio, stretch.rate, len(first.ids)
    if not count:
        return np.zeros((len(audio), 0, audio.shape[1] if images else 1), np.float32)
    step = rate // 100
    presence = first.presence(np.arange(0, len(audio), step) / rate)
    seconds = np.count_nonzero(audio[::step, 0] * presence.max(1)) * step / rate
    affordable = max(1000 * seconds / _FEWEST_FRAMES, _SHORTEST_FRAME_MS)
    ones, gates = np.ones(count, np.float32), np.maximum(presence, _ABSENT).repeat(step, 0)[: len(audio)]
    heard, guesses = first.guesses @ ones, first.guesses * gates
    rest = other = audio[:, 0] - guesses @ ones
    if count > 1 and (audio[:, 0] - heard).var() < _QUIET * heard.var():
        longer = min(affordable, _CLUSTERING_FRAME_MS)
        clusterings = [] if first.moving else [partial(_recluster, stretch, first, ms) for ms in (longer, longer / 2)]
        *clustered, (first_words, other) = together(*clusterings, partial(_missed_speech, rest, first, rate))
        # The engine and each frame length swap a few bands. In the mean, the model can tell which was right.
        guesses = (guesses + first_words + gates * sum(clustered)) / (1 + len(clustered))
    stage = stretch.stage(min(affordable, _MOVING_FRAME_MS if first.moving else _STILL_FRAME_MS))

    def fit(held: bool, progress: Progress) -> np.ndarray:
        masks = stage.powers(np.vstack([guesses.T, rest if held else other]).T)
        over_tiles(_first_masks, (masks,))
        model, moving = PosedGaussian(stage.white, masks, first.poses(stage.spectra.times)), first.moving
        guessed = blur_bins(model.variances, _LAST_BLUR) if moving or held else masks[:0]
        for iteration in range(iterations):
            model.update(max(_FIRST_BLUR * _NARROWING**iteration, _LAST_BLUR))
            if held:
                over_tiles(_hold_back_rest, (model.variances, model.covariances, guessed))
            if moving:
                over_tiles(_pull, (model.variances, guessed))
            progress((iteration + 1) / iterations)
        if linear:
            model.variances[:] = model.variances.mean(1, keepdims=True)
        return stage.spectra.audio(model.images(stage.colour[:, : None if images else 1], count))

    estimates = fit(False, progress)
    # The rest can take speech that the talkers' covariances fit badly, as where a dead microphone was rebuilt.
    return fit(True, no_progress) if _loses_speech(audio[:, 0], heard, estimates[:, :, 0] @ ones, rate) else estimates
