"""Automatic relevance determination: a Gamma-distributed precision on the gain of a mixing column.

The gain's entries are zero-mean Gaussian with precision alpha ~ Gamma(shape, rate). A column that the data do not
need gets a large alpha, which shrinks its gain further, until it explains nothing.
"""

import math

from rtbss.dsp.simd.jit import kernel


@kernel
def precision_posterior(shape: float, rate: float, count: float, energy: float) -> tuple[float, float]:
    """The Gamma posterior (shape, rate) after `count` real entries whose expected squares sum to `energy`.

    A complex entry counts twice, in both. Arrays work too. The expected precision is shape / rate.
    """
    return shape + count / 2, rate + energy / 2


@kernel
def digamma(x: float) -> float:
    shift = 0.0
    while x < 6:
        shift -= 1 / x
        x += 1
    inverse = 1 / (x * x)
    return shift + math.log(x) - 0.5 / x - inverse * (1 / 12 - inverse * (1 / 120 - inverse / 252))


@kernel
def gamma_divergence(shape: float, rate: float, prior_shape: float, prior_rate: float) -> float:
    """KL(Gamma(shape, rate) || Gamma(prior_shape, prior_rate)): what a precision costs in the variational bound."""
    return (
        (shape - prior_shape) * digamma(shape)
        - math.lgamma(shape)
        + math.lgamma(prior_shape)
        + prior_shape * math.log(rate / prior_rate)
        + shape * (prior_rate / rate - 1)
    )
