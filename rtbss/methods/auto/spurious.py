"""Outputs that hold no source of their own.

Even a quiet talker has some bands to themselves at times. An echo lies under what it echoes, and rises and falls
with it. A noise that the engine took for a voice is easier to judge once it has been separated.
"""

import numpy as np

from rtbss.dsp.stft import frame_size, stft
from rtbss.dsp.threads import in_parallel
from rtbss.dsp.tiles import to_tiles
from rtbss.speech.bands import EDGES, FRAME_SECONDS
from rtbss.speech.presence import POWER, SHARE, Presence

_BAND_EDGES = 100, 300, 500, 750, 1100, 1700, 2700, 4000, 6000  # Hz
_DOMINANT = 0.7  # of a band's power
_LEAST_SECONDS = 0.05  # of dominance, as a mean over the bands
_LEAST_SHARE, _SURE_SHARE = 0.15, 0.42  # of a source's sound in which it dominates; talkers reach 0.45 to 0.9
_FOLLOWING = 0.18  # correlation of envelopes
_STRETCH_SECONDS, _LEAD_IN_SECONDS = 4, 3  # judged at once; and before those, for the speech model to learn the floor
_NEAR_SECONDS = 0.6  # of a sighting
_RUMBLE_HERTZ = 160
_LEAST_SPEECH = 1 / 3  # of the power; a single word in loud noise has a half


def spurious(sources: np.ndarray, reference: np.ndarray, rate: int) -> np.ndarray:
    """Which of `sources` (samples, n), separated from `reference`, are only noise or an echo: (n,) booleans."""
    size = frame_size(0.064, rate)
    signals, peak = [*sources.T, reference - sum(sources.T)], np.abs(reference).max() or 1
    starts = [hertz * size // rate for hertz in _BAND_EDGES if hertz < rate / 2]

    def band_powers(signal: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.abs(stft(signal[:, None] / peak, size, size // 2)) ** 2, starts, axis=2)

    powers = np.hstack(in_parallel(band_powers, signals))  # (frames, n + 1, bands)
    mixture, powers = powers.sum(1, keepdims=True) + 1e-20, powers[:, :-1]
    loud = np.sort(mixture, 0)[-min(len(mixture), 30)]  # each band's level in its loudest second
    shares = powers / mixture
    heard = shares * np.minimum(30 * mixture / loud, 1) * (size / 2 / rate / len(starts))  # faint points count less
    own, all_heard = (heard * (shares > _DOMINANT)).sum((0, 2)), heard.sum((0, 2))

    envelopes = np.maximum(powers / loud, 1e-4) ** 0.25
    envelopes -= envelopes.mean(0)
    envelopes /= np.linalg.norm(envelopes, axis=0) + 1e-12
    correlations = np.einsum("tnb,tkb->nk", envelopes, envelopes) / len(starts)
    follows = ((correlations > _FOLLOWING) & (own > 3 * own[:, None])).any(1)
    return (own < _LEAST_SECONDS) | (own < np.where(follows, _SURE_SHARE, _LEAST_SHARE) * all_heard)


def speaks(source: np.ndarray, times: np.ndarray, rate: int) -> bool:
    """Whether `source` (samples,) is speech in any stretch of the `times`, in seconds, at which the engine heard it."""
    size, stretches = frame_size(FRAME_SECONDS, rate), times // _STRETCH_SECONDS
    for own in (times[stretches == stretch] for stretch in np.unique(stretches)):
        start = max(round((own[0] - _LEAD_IN_SECONDS) * rate), 0)
        spectra = stft(source[start : max(round((own[-1] + 2 * _NEAR_SECONDS) * rate), 0), None], size, size // 2)
        tiles = to_tiles(spectra[:, :, :-1] / (np.abs(spectra).max() or 1))
        (presence := Presence(rate, size, len(tiles), len(spectra))).process(tiles)
        clock = (start + np.arange(len(spectra)) * size // 2) / rate
        near = np.abs(clock[:, None] - own).min(1) < _NEAR_SECONDS
        bands = presence.bands.reshape(len(spectra), 2, -1)[near][:, :, EDGES[:-1] > _RUMBLE_HERTZ]
        if np.vdot(bands[:, POWER], bands[:, SHARE]) > _LEAST_SPEECH * bands[:, POWER].sum():
            return True
    return False
