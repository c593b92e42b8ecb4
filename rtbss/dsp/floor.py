"""A noise floor for each bin: the minimum of the smoothed power, allowed to creep upwards."""

import numpy as np

from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import Lanes, maximum, minimum, where_above
from rtbss.dsp.simd.views import View

_SMOOTH, FLOOR, _AGE, FLOOR_STATE = range(4)  # smoothed power, its minimum, seconds of sound so far
_FILLING = 0.07  # seconds for which the floor just follows the power, since the first frames are part empty
_SMOOTHING = 0.08  # seconds
_RISE = 1.6  # seconds in which the floor may grow by a factor e
_SETTLING = 1.5  # seconds
_SILENCE = 1e-20


@inline
def track_floor(state: View, power: Lanes, seconds: float) -> Lanes:
    """Advance one tile's `state` (FLOOR_STATE,) by a frame, `seconds` after the last. Digital silence is skipped."""
    heard = where_above(power, _SILENCE, np.float32(seconds), 0.0)
    age = minimum(state[_AGE] + heard, _SETTLING)
    smooth = state[_SMOOTH] + (power - state[_SMOOTH]) * heard / minimum(age + 1e-9, _SMOOTHING + seconds)
    lowest = minimum(state[FLOOR] * (1.0 + heard / _RISE), smooth)
    lowest = where_above(age, _FILLING, maximum(lowest, 1e-5 * smooth), smooth)
    state[_SMOOTH], state[FLOOR], state[_AGE] = smooth, lowest, age
    return lowest
