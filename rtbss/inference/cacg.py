"""Class posteriors of the complex angular central Gaussian mixture: the dominance masks.

Class k of a bin has a spatial covariance B_k, and ignores the vector's length:

    log p(x | k) = -log det B_k - M log(x^H B_k^-1 x / x^H x) + constant

The update that raises the likelihood is B_k = M sum_t (posterior / q) x x^H / sum_t posterior, with q = x^H B_k^-1 x.
"""

from rtbss.dsp.hermitian import dot
from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import Lanes, exp, log, maximum, splat
from rtbss.dsp.simd.views import View

TINY = 1e-25  # the least power that a point is taken to have


@inline
def softmax(scores: View) -> Lanes:
    """Turn log scores (classes,) into probabilities, in place. Return the log of their former sum."""
    highest = scores[0]
    for k in range(1, scores.shape[0]):
        highest = maximum(highest, scores[k])
    summed = splat(0.0)
    for k in range(scores.shape[0]):
        scores[k] = exp(maximum(scores[k] - highest, -30.0))  # no denormal numbers further on
        summed += scores[k]
    scale = 1.0 / summed
    for k in range(scores.shape[0]):
        scores[k] *= scale
    return highest + log(summed)


@inline
def class_posteriors(point: View, power: Lanes, size: int, precisions: View, scores: View, forms: View) -> Lanes:
    """The posteriors of one point, whose packed outer product is `point` and whose trace is `power`.

    `precisions` (classes, M*M) holds each B_k^-1. On entry `scores` (classes,) holds log prior - log det B_k; on
    exit, the posteriors. `forms` (classes,) gets each q. Returns the point's log likelihood, less a constant.
    """
    power = maximum(power, TINY)
    inverse_power = 1.0 / power
    for k in range(scores.shape[0]):
        forms[k] = maximum(dot(precisions[k], point), 1e-3 * power)
        scores[k] -= size * log(forms[k] * inverse_power)
    return softmax(scores)
