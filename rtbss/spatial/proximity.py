"""Whether each talker has a microphone of their own, as in a call, with lapels or at a podcast table.

An array's microphones hear every talker about equally. Here the level of one against another swings widely with who
speaks. The middle of that swing is the ratio of their gains, and with the gains taken out the loudest one is the
talker's own.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

FAINT_DB = 10  # below another, at which a microphone barely hears a talker; a room keeps an array's closer
_LEAST_SWING = 14  # dB; a dummy head and a pair 1 m wide reach 12
_NEAR = 0.3  # `Coherence.nearness` from which two channels are an array or a panned mix, whatever their levels
_SMOOTHING_SECONDS = 0.2
_RANGE = 20  # dB below a channel's loud passages that still count as sound
_MOST_DIFFERENCE = 30  # dB, as where a call's other side is digital silence
_LEAST_SECONDS, _LEAST_SHARE = 0.5, 0.002  # of the sound, for a talker
_MARGIN = 4  # dB by which a talker's own microphone leads the next
_LEAST_OWNED = 1 / 3  # of the sound; with less, someone has no microphone of their own


def _extreme(values: np.ndarray, count: int) -> np.ndarray:
    """The `count`th largest, along the first axis."""
    return np.partition(values, len(values) - count, axis=0)[len(values) - count]


def own_microphones(
    levels: np.ndarray, usable: np.ndarray, nearness: np.ndarray, frame_seconds: float
) -> dict[int, float]:
    """The channels that are some talker's own, with their gains; or none, if the recording was not made so.

    `levels` is (frames, channels) in dB. Only the `usable` frames count.
    """
    powers = uniform_filter1d(10 ** (levels / 10.0), round(_SMOOTHING_SECONDS / frame_seconds), axis=0)[usable]
    levels = 10 * np.log10(np.maximum(powers, 1e-30), dtype=np.float32)
    count = round(max(_LEAST_SECONDS / frame_seconds, _LEAST_SHARE * len(levels)))
    if len(levels) < 2 * count or len(levels := levels[(levels > _extreme(levels, count) - _RANGE).any(1)]) < 2 * count:
        return {}
    leads = np.array([_extreme(own[:, None] - levels, count) for own in levels.T])  # of each over each, at its best
    leads = np.clip(leads, -_MOST_DIFFERENCE, _MOST_DIFFERENCE)
    gains = (leads - leads.T).mean(1) / 2
    levels = levels - gains
    ranked = np.sort(levels, 1)
    loudest = levels.argmax(1)[ranked[:, -1] - ranked[:, -2] > _MARGIN]
    owners = np.flatnonzero(np.bincount(loudest, minlength=len(leads)) >= count)
    pairs = np.ix_(owners, owners)
    apart = ((leads + leads.T)[pairs] > _LEAST_SWING) & (nearness[pairs] < _NEAR) | np.eye(len(owners), dtype=bool)
    if len(owners) < 2 or not apart.all() or len(loudest) < _LEAST_OWNED * len(levels):
        return {}
    return {int(channel): float(10 ** (gains[channel] / 20)) for channel in owners}
