"""Speech presence: the share of each band of one microphone that is somebody's voice."""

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
        floor, now = track_floor(state[tile], power, STEP_SECONDS, 0.07), log(power)
        features[0, tile] = 0.25 * (now - log(usual + least)) + 0.7
        features[1, tile] = 0.4 * (now - log(floor + least)) - 0.5
        features[2, tile] = 0.4 * (now - log(state[tile, _USUAL] + least)) + 0.5
        features[3, tile] = 0.6 * (now - log(state[tile, _RECENT] + least))
        state[tile, _RECENT] += (power - state[tile, _RECENT]) * _RECENT_STEP


@kernel
def _listen(
    spectra: np.ndarray,  # (tiles, frames, M, 2, LANES)
    spans: np.ndarray,
    network: Network,
    statistics: np.ndarray,
    state: np.ndarray,
    bins: np.ndarray,  # (tiles, LANES) scratch
    features: np.ndarray,  # (frames, FEATURES + context, BAND_TILES, LANES) out
    bands: np.ndarray,  # (frames, 2, BAND_TILES, LANES) out
    odds: np.ndarray,  # (frames, 1) out
) -> None:
    frames, out, logits = complexes(spectra), reals(bands), real_scratch((1, BAND_TILES))
    squares = reals(bins)
    for t in range(frames.shape[1]):
        for tile in range(frames.shape[0]):
            squares[tile] = abs2(frames[tile, t, 0])
        for tile in range(BAND_TILES):
            out[t, POWER, tile] = 0.0
        pool(bins.reshape(-1), spans, bands[t, POWER].reshape(-1))
        if total(out[t, POWER, 0]) == 0:  # digital silence: what was known before it still holds after it
            for tile in range(BAND_TILES):
                out[t, SHARE, tile] = 0.0
            odds[t, 0] = -10
            continue
        _describe(out[t, POWER], reals(statistics), reals(features)[t])
        advance(network, features[t], state, logits, odds[t])
        for tile in range(BAND_TILES):
            out[t, SHARE, tile] = sigmoid(logits[0, tile])


class Presence:
    """Takes `frames` frames at a time, of `size` samples and about STEP_SECONDS apart."""

    def __init__(self, rate: int, size: int, tiles: int, frames: int, network: Network | None = None) -> None:
        self._network = network = network or load_network(FOLDER / "presence.npz")
        self._spans = np.minimum(band_spans(rate, size), tiles * LANES)
        self._statistics, self._state = zeros(BAND_TILES, _STATE, LANES), zeros(2, network.hidden // LANES, LANES)
        self._bins = zeros(tiles, LANES)
        self.features = zeros(frames, network.first.shape[1], BAND_TILES, LANES)
        self.bands = zeros(frames, 2, BAND_TILES, LANES)
        self.odds = zeros(frames, 1)  # that anyone speaks in each frame, in nats

    def process(self, spectra: np.ndarray) -> None:
        """Set `bands` and `odds` from the first microphone of `spectra` (tiles, frames, M, 2, LANES)."""
        memory = (self._statistics, self._state, self._bins)
        _listen(spectra, self._spans, self._network, *memory, self.features, self.bands, self.odds)
