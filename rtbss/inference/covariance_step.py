"""The multiplicative step of a full-rank spatial covariance, in the live engine's model and in `auto`'s."""

from rtbss.dsp.hermitian import add_scaled, multiply, outer, solve
from rtbss.dsp.simd.jit import inline
from rtbss.dsp.simd.lanes import pair, splat
from rtbss.dsp.simd.views import View


@inline
def step_covariance(r: View, root: View, rise: View, factor: View, spare: View, vectors: View) -> None:
    """Write R = G R G^H with G = I + A^-1 `rise`. `root` and `factor` are the Cholesky factors of R and of A.

    G is applied to `root`, as no rounding can then make R indefinite. `spare` (M*M) and `vectors` (2, M) are scratch.
    """
    size = factor.shape[0]
    column, change = vectors[0], vectors[1]
    for i in range(size * size):
        r[i] = 0.0
    for k in range(size):
        for m in range(size):
            column[m] = root[m, k] if m > k else pair(0.0, 0.0)
        column[k] = 1.0 / root[k, k].real
        multiply(rise, column, change)
        solve(factor, change)
        for m in range(size):
            column[m] += change[m]
        outer(column, spare)
        add_scaled(r, splat(1.0), spare)
