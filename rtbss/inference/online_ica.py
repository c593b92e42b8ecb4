"""Online ICA within the subspace of the sources' filters, for one tile of bins.

Filter k gives y_k = sum_m filters[k, m] x_m. With r_k the variance of source k at a point, V_k = sum x x^H / r_k
is mostly made of the moments at which k is silent: it holds what k's filter should cancel.
"""

from rtbss.dsp.hermitian import add_scaled, multiply
from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import LANES, Lanes, abs2, conj, total
from rtbss.dsp.simd.views import View
from rtbss.inference.iterative_projection import combine


@inline
def add_frame(covariance: View, row: View, vector: View, point: View, floor: Lanes) -> None:
    """Add a frame, whose packed outer product is `point`, to the V of the source whose filter is `row`.

    The variance takes in the whole tile: neighbouring bins sound together, which keeps them on one source.
    """
    power = abs2(combine(row, vector))
    add_scaled(covariance, 1.0 / (0.5 * power + total(power) * (0.5 / LANES) + floor), point)


@inline
def find_leaks(covariances: View, filters: View, step: float, work: View, leaks: View) -> None:
    """leaks[k, j] = step * E[y_k y_j* / r_k] / E[|y_j|^2 / r_k]: how much of output j is left in output k.

    With a step of 1, y_k - leaks[k, j] y_j minimises the auxiliary function of ICA along y_j (iterative source
    steering). `covariances` is (sources, M*M), `filters` (sources, M), and `work` complex (2, M) scratch.
    """
    sources, size = filters.shape
    for j in range(sources):
        for m in range(size):
            work[0, m] = conj(filters[j, m])
        for k in range(sources):
            if k == j:
                leaks[k, j] = 0.0
                continue
            multiply(covariances[k], work[0], work[1])
            other, crossed = combine(filters[j], work[1]).real, combine(filters[k], work[1])
            # Where the two are alike in size, neither is silent alone, and nothing can be told.
            leaks[k, j] = crossed * (step * other / (other * other + 4.0 * abs2(crossed) + 1e-30))


@inline
def return_leaks(leaks: View, filters: View, before: View) -> None:
    """Move each leak to the output that it came from. The sum of the outputs, and so their scale, is kept."""
    sources, size = filters.shape
    for j in range(sources):
        for m in range(size):
            before[j, m] = filters[j, m]
    for k in range(sources):
        for j in range(sources):
            for m in range(size):
                moved = leaks[k, j] * before[j, m]
                filters[k, m] -= moved
                filters[j, m] += moved
