"""Outputs that hold no source of their own.

Even a quiet talker has some bands to themselves at times. An echo lies under what it echoes, and rises and falls
with it.
"""

import numpy as np

from rtbss.dsp.stft import frame_size, stft
from rtbss.dsp.threads import in_parallel

_BAND_EDGES = 100, 300, 500, 750, 1100, 1700, 2700, 4000, 6000  # Hz
_DOMINANT = 0.7  # of a band's power
_LEAST_SECONDS = 0.05  # of dominance, as a mean over the bands
_LEAST_SHARE, _SURE_SHARE = 0.15, 0.42  # of a source's sound in which it dominates; talkers reach 0.45 to 0.9
_FOLLOWING = 0.18  # correlation of envelopes


def ghosts(sources: np.ndarray, reference: np.ndarray, rate: int) -> np.ndarray:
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
