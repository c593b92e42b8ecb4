"""Onsets: the bins of a short frame that rise above their recent past, and how well a TDOA explains them.

The first milliseconds of a syllable reach the array before the room answers, so these bins point at their talker.
Only phases are used. With c the agreement of a bin's M phases once a TDOA is undone, the complex angular
Gaussian gives that TDOA the likelihood blur / (1 - (1 - blur) c)^M, against phases drawn at random.
"""

import numpy as np

from rtbss.dsp.floor import FLOOR_STATE, track_floor
from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import Lanes, abs2, exp, maximum, minimum, pair, splat, sqrt, where_above
from rtbss.dsp.simd.views import View

TINY = 1e-30
# What a bin keeps from frame to frame, after its noise floor.
_ECHO, _LAST, _SPREAD, _SPREAD_FRAMES, ONSET_STATE = range(FLOOR_STATE, FLOOR_STATE + 5)
# What is known of a bin: its weight, the share of it that is speech, a source's blur, and the room's likelihood.
WEIGHT, VOICED, BLUR, ROOM, CUES = range(5)
SPEECH_ONSETS, ALL_ONSETS, ALL_SOUNDS = range(3)  # what is of interest

_ECHO_SECONDS = 0.032  # in which the room's answer to a sound is taken to fall by 1/e
_SPREAD_SECONDS = 1.6
_LOWEST = 2 * np.pi * 150  # rad/s
_STEADY = 0.2  # the weight of a bin that has not risen and is not speech, when sounds are wanted
_SOURCE_BLUR = 0.1  # where the room's phases are random


@inline
def likelihood(agreement: Lanes, size: int, blur: Lanes) -> Lanes:
    factor, ratio = 1.0 / (1.0 - (1.0 - blur) * agreement), blur
    for _ in range(size):
        ratio *= factor
    return ratio


@inline
def weigh_onsets(frame: View, angular: Lanes, state: View, hop: float, interest: int, phases: View, cues: View) -> None:
    """Write the `phases` and `cues` of one tile of a `frame` (M,) that comes `hop` seconds after the last.

    `cues`[VOICED] comes filled in. `interest` is what has weight.
    """
    size = frame.shape[0]
    power, mean = splat(TINY), pair(0.0, 0.0)
    for m in range(size):
        power += abs2(frame[m])
        phases[m] = frame[m] / sqrt(abs2(frame[m]) + TINY)
        mean += phases[m] * (1 / size)
    floor = track_floor(state, power, hop)
    risen = maximum(1.0 - (1.5 * state[_ECHO] + 4.0 * floor) / power, 0.0)
    steady = where_above(power, 1e-20, _STEADY * (1.0 - cues[VOICED]), 0.0)
    weight = risen * minimum(2.0 * cues[VOICED], 1.0) if interest == SPEECH_ONSETS else risen
    weight = maximum(weight, steady) if interest == ALL_SOUNDS else weight
    cues[WEIGHT] = where_above(angular, _LOWEST, weight, 0.0)
    state[_ECHO] = maximum(state[_ECHO] * exp(splat(-hop / _ECHO_SECONDS)), 0.5 * (power + state[_LAST]))
    state[_LAST] = power

    # On a small array even reverberation is nearly in phase at low frequencies. The other bins tell how nearly.
    other, kept = where_above(power, 1e-20, 1.0 - risen, 0.0), 1 - hop / _SPREAD_SECONDS
    state[_SPREAD] = state[_SPREAD] * kept + other * (1.0 - abs2(mean)) + 1e-9
    state[_SPREAD_FRAMES] = state[_SPREAD_FRAMES] * kept + other + 1e-9
    spread = (state[_SPREAD] + 0.5 * (1 - 1 / size)) / (state[_SPREAD_FRAMES] + 0.5)
    room_blur = minimum(spread / ((size - 1) * (1.001 - spread)) + 0.004, 1.0)
    cues[BLUR] = _SOURCE_BLUR * sqrt(room_blur)
    cues[ROOM] = likelihood(abs2(mean), size, room_blur)
