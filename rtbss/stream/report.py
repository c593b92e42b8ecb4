"""Turns the engine's state into the plain data of `rtbss.results`."""

import numpy as np

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.tiles import from_complex_tiles, from_tiles
from rtbss.results import Detail, Mixing, SourceState
from rtbss.stream.framing import FRAMES_PER_SEGMENT, Framing
from rtbss.stream.learner import Learner
from rtbss.tracking.track import Person, Track

_DETAIL_HERTZ = 8000
_BINS_PER_BAND = 8


def describe_source(
    person: Person, tracks: list[Track | None], relevances: np.ndarray, microphone: int | None
) -> SourceState:
    """`tracks` are by column, and `relevances` by class."""
    track, own = person.track, [(k, track) for k, track in enumerate(tracks, 1) if track and track.person is person]
    delays, gains = track.trajectory.tdoa.tolist(), track.trajectory.gains.tolist()
    delay_deviations, gain_deviations = track.trajectory.deviations()
    mixing = Mixing(
        tuple(gain - gains[0] for gain in gains),
        (0.0, *gain_deviations[1:].tolist()),
        tuple(delay - delays[0] for delay in delays),
        (0.0, *delay_deviations[1:].tolist()),
    )
    activity, relevance = max((t.activity for _, t in own), default=0.0), sum(float(relevances[k]) for k, _ in own)
    facts = (activity, track.azimuth, track.elevation, relevance, mixing)
    return SourceState(
        person.id, person.slot + 1, *facts, kind=track.kind, closeness=track.closeness, microphone=microphone
    )


def _bands(values: np.ndarray) -> np.ndarray:
    return values.reshape(*values.shape[:-1], -1, _BINS_PER_BAND).sum(-1)


def describe_spectra(learner: Learner, framing: Framing, slots: int) -> Detail:
    model, history = learner.model, learner.model.history
    tiles = min(round(_DETAIL_HERTZ / history.hertz[LANES]), framing.learned_tiles)
    bins, size = tiles * LANES, history.spectra.shape[2]
    power = np.abs(from_complex_tiles(history.spectra[:tiles, history.newest, 0], bins)) ** 2 + np.float32(1e-20)
    summed = _bands(power)
    masks = np.zeros((FRAMES_PER_SEGMENT, slots + 1, bins // _BINS_PER_BAND), np.float32)
    responses = np.zeros((slots, size, masks.shape[2]), np.complex64)
    shares = _bands(from_tiles(model.masks(tiles, learner.learned), bins) * power[:, None]) / summed[:, None]
    for k, track in enumerate(learner.tracks, 1):
        if not (track and track.person and track.person.slot >= 0):
            continue
        slot, covariance = track.person.slot, model.covariances[:tiles, k]
        masks[:, slot] += shares[:, model.classes == k].sum(1)
        if track is track.person.track:
            # Column 0 of the packed covariance, over its first entry.
            real, imaginary = (_bands(from_tiles(covariance[:, part], bins)) for part in (np.s_[:size], np.s_[::size]))
            responses[slot] = (real - 1j * imaginary) / (2**0.5 * real[0] + 1e-20)
            responses[slot, 0] = 1
    masks[:, slots] = np.maximum(1 - masks.sum(1), 0)
    full_scale = 1.5 * (framing.long_frame / 4) ** 2  # of a sine, over the bins of a Hann window
    frequencies = _bands(history.hertz[:bins]) / _BINS_PER_BAND
    return Detail(frequencies, framing.long_hop / framing.rate, 10 * np.log10(summed / full_scale), masks, responses)
