"""Speech presence: the share of each band of one microphone that is somebody's voice."""

from typing import NamedTuple

import numpy as np

from rtbss.dsp.floor import FLOOR_STATE, track_floor
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, abs2, log, splat, total
from rtbss.dsp.simd.views import View, complexes, real_scratch, reals
from rtbss.dsp.tiles import zeros
from rtbss.speech.bands import BAND_TILES, BANDS, STEP_SECONDS, band_spans, pool
from rtbss.speech.network import FOLDER, Network, advance, load_network, sigmoid

FEATURES = 4
POWER, SHARE = 0, 1  # what is given for each band: its power, and the share of that which is speech
_RECENT, _USUAL, _AGE, _STATE = range(FLOOR_STATE, FLOOR_STATE + 4)
_RECENT_STEP, _USUAL_STEP = STEP_SECONDS / 0.06, STEP_SECONDS / 2.0
_RANGE = 1e-6  # of the usual power: what lies below it is all alike


class Listener(NamedTuple):
    spans: np.ndarray  # (BANDS, 2)
    bins: np.ndarray  # (tiles, LANES): the last frame's powers
    pooled: np.ndarray  # (BAND_TILES, LANES): the same by band
    statistics: np.ndarray  # (BAND_TILES, _STATE, LANES)
    features: np.ndarray  # (frames, FEATURES + context, BAND_TILES, LANES)
    state: np.ndarray  # (2, hidden / LANES, LANES)
    odds: np.ndarray  # (1,)


@inline
def _describe(powers: View, state: View, features: View) -> None:
    """Each band's power over the usual level, and over its own floor, usual power and recent power, as logarithms."""
    level = splat(0.0)
    for tile in range(BAND_TILES):
        state[tile, _AGE] += (1.0 - state[tile, _AGE]) * _USUAL_STEP
        state[tile, _USUAL] += (powers[tile] - state[tile, _USUAL]) * (_USUAL_STEP / state[tile, _AGE]) + 1e-25
        level += state[tile, _USUAL]
    usual = splat(total(level) / BANDS)
    least = usual * _RANGE + 1e-20
    for tile in range(BAND_TILES):
        power = powers[tile] + least
        floor, now = track_floor(state[tile], power, STEP_SECONDS), log(power)
        features[0, tile] = 0.25 * (now - log(usual + least)) + 0.7
        features[1, tile] = 0.4 * (now - log(floor + least)) - 0.5
        features[2, tile] = 0.4 * (now - log(state[tile, _USUAL] + least)) + 0.5
        features[3, tile] = 0.6 * (now - log(state[tile, _RECENT] + least))
        state[tile, _RECENT] += (power - state[tile, _RECENT]) * _RECENT_STEP


@inline
def listen(network: Network, listener: Listener, spectra: View, t: int, bands: View) -> float:
    """Write the `bands` (2, BAND_TILES) of frame `t` of `spectra` (tiles, frames, M), at its first microphone.

    Returns the log odds that anyone speaks in it.
    """
    squares, pooled, logits = reals(listener.bins), reals(listener.pooled), real_scratch((1, BAND_TILES))
    for tile in range(spectra.shape[0]):
        squares[tile] = abs2(spectra[tile, t, 0])
    for tile in range(BAND_TILES):
        pooled[tile] = bands[SHARE, tile] = 0.0
    pool(listener.bins.reshape(-1), listener.spans, listener.pooled.reshape(-1))
    for tile in range(BAND_TILES):
        bands[POWER, tile] = pooled[tile]
    if total(pooled[0]) == 0:  # digital silence: what was known before it still holds after it
        return -10.0
    _describe(pooled, reals(listener.statistics), reals(listener.features)[t])
    advance(network, listener.features[t], listener.state, logits, listener.odds)
    for tile in range(BAND_TILES):
        bands[SHARE, tile] = sigmoid(logits[0, tile])
    return float(listener.odds[0])


@kernel
def _listen(spectra: np.ndarray, network: Network, listener: Listener, bands: np.ndarray, odds: np.ndarray) -> None:
    for t in range(len(odds)):
        odds[t, 0] = listen(network, listener, complexes(spectra), t, reals(bands)[t])


class Presence:
    """Takes `frames` frames at a time, of `size` samples and about STEP_SECONDS apart."""

    def __init__(self, rate: int, size: int, tiles: int, frames: int, network: Network | None = None) -> None:
        self.network = network = network or load_network(FOLDER / "presence.npz")
        self.listener = Listener(
            np.minimum(band_spans(rate, size), tiles * LANES),
            zeros(tiles, LANES),
            zeros(BAND_TILES, LANES),
            zeros(BAND_TILES, _STATE, LANES),
            zeros(frames, network.first.shape[1], BAND_TILES, LANES),
            zeros(2, network.hidden // LANES, LANES),
            zeros(1),
        )
        self.bands = zeros(frames, 2, BAND_TILES, LANES)
        self.odds = zeros(frames, 1)  # that anyone speaks in each frame, in nats

    def process(self, spectra: np.ndarray) -> None:
        """Set `bands` and `odds` from the first microphone of `spectra` (tiles, frames, M, 2, LANES)."""
        _listen(spectra, self.network, self.listener, self.bands, self.odds)
