"""Online WPE with no delay.

A frame's late reverberation is predicted from frames that ended before it began. So the prediction is already
sound when the frame's first sample arrives, and is subtracted from the samples themselves. The tiles take turns
to add the latest frames to their fading statistics and solve afresh, which cannot diverge as a recursive
inverse can.
"""

import numpy as np
from scipy import fft

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.stft import frame_size, hann
from rtbss.dsp.tiles import from_complex_tiles, to_tiles, zeros
from rtbss.inference.wpe import accumulate, fit, predict, weigh

_FRAME_SECONDS = 0.032  # frames overlap by half
_DELAY = 4  # frame steps; windows overlap, so the prediction takes hold about 50 ms after the direct sound
_TOP_HERTZ = 8000  # air and walls absorb what lies above
_MEMORY_SECONDS = 15.0
_TURN = 16  # frames between the updates of one tile
_PRIOR = 300.0  # precision of the newest tap's prior; without it the first seconds gain noise
_PRIOR_GROWTH = 1.4  # for each tap further back, as a room's response decays
_LOADING = 1e-5
_FLOOR = 1e-3


class Dereverberator:
    """Removes late reverberation from every microphone. The filters stand still while `learning` is false."""

    def __init__(self, rate: float, channels: int, hop: int) -> None:
        size = frame_size(_FRAME_SECONDS, rate)
        tiles = min(size // 2, round(_TOP_HERTZ * size / rate)) // LANES
        self._channels, self._hop, self._step = channels, hop, size // 2
        self._window = np.sqrt(hann(size))
        self._taps = min(10, max(4, 48 // channels))  # more microphones need fewer frames
        self._span = _DELAY + self._taps - 1 + _TURN
        self._fade = float(np.exp(-_TURN * self._step / rate / _MEMORY_SECONDS))
        unknowns = self._taps * channels

        self._input = zeros(channels, size)
        self._late = zeros(channels, _DELAY * self._step)  # starts where the present step starts
        self._history = zeros(tiles, 2, self._span, channels, 2, LANES)  # a doubled ring of frames
        self._filters, self._cross = zeros(2, tiles, channels, unknowns, 2, LANES)
        self._prior = np.repeat(_PRIOR * _PRIOR_GROWTH ** np.arange(self._taps)[::-1], channels)[:, None]
        self._covariance = zeros(tiles, unknowns**2, LANES)
        self._covariance[:, :: unknowns + 1] = self._prior
        self._factor = zeros(unknowns, unknowns, 2, LANES)
        self._ahead = zeros(tiles, 1, channels, 2, LANES)
        self._past, self._weights = zeros(1, _TURN, channels, 2, LANES), zeros(1, _TURN, LANES)
        self._frames = self._filled = 0

    def process(self, samples: np.ndarray, learning: bool = True) -> np.ndarray:
        """(channels, hop) in and out."""
        step, out, done = self._step, np.empty_like(samples), 0
        while done < self._hop:
            start = self._filled
            stop = self._filled = min(step, start + self._hop - done)
            part = slice(done, done + stop - start)
            self._input[:, step + start : step + stop] = samples[:, part]
            np.subtract(samples[:, part], self._late[:, start:stop], out=out[:, part])
            done = part.stop
            # A frame's three jobs fall on different calls when the hop is short.
            if start < step // 3 <= stop:
                self._predict()
            if start < 2 * step // 3 <= stop and learning:
                self._learn()
            if stop == step:
                self._analyse()
        out[~samples.any(axis=1)] = 0  # a muted microphone has no reverberation to take away
        return out

    def _analyse(self) -> None:
        step = self._step
        spectrum = fft.rfft(self._input * self._window)[:, : len(self._history) * LANES]
        self._frames += 1
        self._history[:, :, self._frames % self._span] = to_tiles(spectrum)[:, None]
        self._input[:, :step] = self._input[:, step:]
        self._late[:, :-step] = self._late[:, step:]
        self._late[:, -step:] = 0
        self._filled = 0

    def _spectra(self) -> tuple[np.ndarray, int]:
        """The history as the kernels take it, and the frame at which it ends."""
        return self._history.reshape(len(self._history), -1, 2, LANES), self._frames % self._span + self._span + 1

    def _predict(self) -> None:
        spectra, end = self._spectra()
        predict(spectra, self._filters, end - self._taps, self._ahead)
        size = len(self._window)
        spectrum = from_complex_tiles(self._ahead, len(spectra) * LANES)[0]
        self._late[:, -size:] += fft.irfft(spectrum, size) * self._window

    def _learn(self) -> None:
        spectra, end = self._spectra()
        lead = self._span - _TURN
        for tile in range(self._frames % _TURN, len(spectra), _TURN):
            own = slice(tile, tile + 1)
            recent = spectra[own, (end - self._span) * self._channels : end * self._channels]
            filters, covariance, cross = self._filters[own], self._covariance[own], self._cross[own]
            predict(recent, filters, 0, self._past)
            weigh(recent, self._past, lead, _FLOOR, self._weights)
            if not self._weights.any():
                continue  # the room is remembered through digital silence
            cross *= self._fade
            covariance *= self._fade
            covariance[:, :: len(self._prior) + 1] += (1 - self._fade) * self._prior
            accumulate(recent, self._weights, lead, covariance, cross)
            fit(covariance, cross, _LOADING, self._factor, filters)
