"""Online ICA. Its auxiliary function for source k is w^H V_k w, with V_k the mean of x x^H / (v_k + floor).

V_k is mostly made of the moments at which k is silent, so it holds what k's filter should cancel: as it is, and not
as the model has it. The background's V is the mean of x x^H where nobody speaks.
"""

import numpy as np

from rtbss.dsp.hermitian import outer
from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import splat
from rtbss.dsp.simd.views import complexes, real_scratch, reals
from rtbss.stream.cacgmm import FADE
from rtbss.stream.local_gaussian import mean_power


@kernel
def weigh_frames(
    spectra: np.ndarray,
    variances: np.ndarray,
    weighted: np.ndarray,
    frames: np.ndarray,
    weights: np.ndarray,
    pauses: np.ndarray,
    classes: np.ndarray,
    fades: np.ndarray,
    floor: float,
) -> None:
    """Add `frames` to `weighted` (tiles, all classes, M*M + 1, LANES): each V_k as a sum, then the sum of its weights.

    The `floor` is a share of each point's power. The background's weights are `pauses`: how surely nobody spoke.
    """
    points, variance, sums = complexes(spectra), reals(variances), reals(weighted)
    entries, length = sums.shape[2] - 1, len(frames)
    products, least, scaled = real_scratch((length, entries + 1)), real_scratch(length), real_scratch(length)
    for tile in range(points.shape[0]):
        for t in range(length):
            outer(points[tile, frames[t]], products[t])
            products[t, entries], least[t] = splat(1.0), floor * mean_power(points[tile, frames[t]])
        for k in classes:
            for t in range(length):
                absent = least[t] / (variance[tile, frames[t], k] + least[t]) if k else splat(pauses[t])
                scaled[t] = weights[t] * absent
            kept = np.exp(-fades[k, FADE])
            for i in range(entries + 1):
                summed = sums[tile, k, i] * kept
                for t in range(length):
                    summed += scaled[t] * products[t, i]
                sums[tile, k, i] = summed
