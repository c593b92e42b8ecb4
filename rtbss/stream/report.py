"""Turns the engine's state into the plain data of `rtbss.stream.state`."""

import numpy as np

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.tiles import from_complex_tiles, from_tiles
from rtbss.results import Detail, Mixing, SourceState
from rtbss.stream.cacgmm import Mixture
from rtbss.stream.framing import FRAMES_PER_SEGMENT, Framing
from rtbss.tracking.track import Source

_DETAIL_HERTZ = 8000
_BINS_PER_BAND = 8


def describe_source(source: Source, id: int, slot: int) -> SourceState:
    path = source.path
    delays, gains = path.delays.tolist(), path.gains.tolist()
    delay_deviations, gain_deviations = path.deviations()
    mixing = Mixing(
        tuple(gain - gains[0] for gain in gains),
        (0.0, *gain_deviations[1:].tolist()),
        tuple(delay - delays[0] for delay in delays),
        (0.0, *delay_deviations[1:].tolist()),
    )
    return SourceState(id, slot + 1, source.activity, source.azimuth, source.elevation, source.relevance, mixing)


def _bands(values: np.ndarray) -> np.ndarray:
    return values.reshape(*values.shape[:-1], -1, _BINS_PER_BAND).sum(-1)


def describe_spectra(mixture: Mixture, framing: Framing, slots: int, seats: dict[Source, tuple[int, int]]) -> Detail:
    history = mixture.history
    tiles = min(round(_DETAIL_HERTZ / history.hertz[LANES]), framing.learned_tiles)
    bins, size = tiles * LANES, history.spectra.shape[2]
    power = np.abs(from_complex_tiles(history.spectra[:tiles, history.newest, 0], bins)) ** 2 + np.float32(1e-20)
    summed = _bands(power)
    masks = np.zeros((FRAMES_PER_SEGMENT, slots + 1, bins // _BINS_PER_BAND), np.float32)
    responses = np.zeros((slots, size, masks.shape[2]), np.complex64)
    if mixture.sources:
        shares = _bands(from_tiles(mixture.masks()[:tiles], bins) * power[:, None]) / summed[:, None]
        for k, source in enumerate(mixture.sources, 1):
            if source in seats:
                slot, covariance = seats[source][1], mixture.powers[:tiles, k]
                masks[:, slot] = shares[:, k]
                # Column 0 of the packed covariance, over its first entry.
                real, imaginary = (
                    _bands(from_tiles(covariance[:, part], bins)) for part in (np.s_[:size], np.s_[::size])
                )
                responses[slot] = (real - 1j * imaginary) / (2**0.5 * real[0] + 1e-20)
                responses[slot, 0] = 1
    masks[:, slots] = np.maximum(1 - masks.sum(1), 0)
    full_scale = 1.5 * (framing.long_frame / 4) ** 2  # of a sine, over the bins of a Hann window
    frequencies = _bands(history.hertz[:bins]) / _BINS_PER_BAND
    return Detail(frequencies, framing.long_hop / framing.rate, 10 * np.log10(summed / full_scale), masks, responses)
