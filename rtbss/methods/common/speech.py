"""The speech model, run over one whole channel."""

import numpy as np

from rtbss.dsp.stft import frame_size, istft, stft
from rtbss.dsp.tiles import to_tiles
from rtbss.speech.bands import FRAME_SECONDS, band_of
from rtbss.speech.presence import SHARE, Presence

_SURE_NATS = 1.0  # the odds at which a frame is speech
_LEAD_IN_SECONDS = 1.0  # the model is run over so much of a clip first, to learn its floor
_FRAMES_AT_ONCE = 64


def speech_in(spectra: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The share of speech in each band of each frame, and the frames in which someone speaks.

    `spectra` (frames, 1, bins) are on the speech model's frames, which overlap by half.
    """
    size = 2 * (spectra.shape[2] - 1)
    lead_in = spectra[: round(_LEAD_IN_SECONDS * rate / (size // 2))][::-1]
    frames = np.concatenate([lead_in, spectra, np.zeros((_FRAMES_AT_ONCE, *spectra.shape[1:]), spectra.dtype)])
    presence, shares, odds = None, [], []
    for start in range(0, len(lead_in) + len(spectra), _FRAMES_AT_ONCE):
        tiles = to_tiles(frames[start : start + _FRAMES_AT_ONCE, :, :-1])
        presence = presence or Presence(rate, size, len(tiles), _FRAMES_AT_ONCE)
        presence.process(tiles)
        shares.append(presence.bands[:, SHARE].reshape(_FRAMES_AT_ONCE, -1).copy())
        odds.append(presence.odds[:, 0].copy())
    own = slice(len(lead_in), len(lead_in) + len(spectra))
    return np.concatenate(shares)[own], np.concatenate(odds)[own] > _SURE_NATS


def denoised(audio: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The speech in `audio` (samples,), and for each sample whether someone speaks."""
    size = frame_size(FRAME_SECONDS, rate)
    spectra = stft(audio[:, None], size, size // 2)
    shares, speaking = speech_in(spectra, rate)
    gains = shares[:, None, band_of(np.fft.rfftfreq(size, 1 / rate))]
    speaking = np.repeat(speaking, size // 2)[size // 4 :][: len(audio)]
    return istft(spectra * gains, size // 2, len(audio))[:, 0], speaking
