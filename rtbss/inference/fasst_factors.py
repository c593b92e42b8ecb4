"""The four-factor model of a spectrogram (Vincent's equation 4), for several sources at once.

    V[n, t, f] = sum over components k, bands b and lags d of  W[n, k, b, f] U[n, k, b] G[n, t - d, k] H[n, t - d, d]

W is the spectral fine structure, U the spectral envelope, G the temporal envelope and H the temporal fine
structure. The paper's U is block-diagonal here, one envelope to a component, and its H is banded.
A fixed W may be shared by the sources: its first axis then has length 1.
"""

import numpy as np

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.threads import WIDE, in_parallel, slices
from rtbss.dsp.tiles import from_tiles, tile_count, to_tiles
from rtbss.inference.low_rank import LowRank
from rtbss.inference.nmf_updates import FLOOR, ITAKURA_SAITO, activation_sums, bases_sums, rescale

NAMES = "WUGH"


class Product:
    """Values of the four factors, and the low-rank model that they multiply out to."""

    def __init__(self, factors: dict[str, np.ndarray]) -> None:
        self.factors = {name: np.array(factors[name], np.float32) for name in NAMES}
        self._parts = slices(tile_count(self.factors["W"].shape[-1]), WIDE)
        self.model = LowRank(self._bases(), self._activations())

    def _fine(self, part: slice) -> np.ndarray:
        """W in a slice of the tiles."""
        return self.factors["W"][..., part.start * LANES : part.stop * LANES]

    def _bases(self) -> np.ndarray:
        u = self.factors["U"][:, :, None]
        return np.concatenate(in_parallel(lambda part: to_tiles((u @ self._fine(part))[:, :, 0]), self._parts))

    def _activations(self) -> np.ndarray:
        g, h = self.factors["G"], self.factors["H"]
        activations = g * h[:, :, :1]
        for lag in range(1, h.shape[2]):
            activations[:, lag:] += g[:, :-lag] * h[:, :-lag, lag, None]
        return activations

    def refresh(self, name: str) -> None:
        """Take in a change to one factor."""
        if name in "WU":
            self.model.bases = self._bases()
        else:
            self.model.activations = self._activations()

    def sums(self, name: str, powers: np.ndarray) -> np.ndarray:
        """(2, *factor.shape): powers / V^2 and 1 / V, each summed against the derivative of V by the factor."""
        u, g, h = (self.factors[key] for key in "UGH")

        def run(part: slice) -> np.ndarray:
            arguments = powers[part], self.model.bases[part], self.model.activations, ITAKURA_SAITO
            if name in "GH":
                return activation_sums(*arguments)
            w = self._fine(part)
            sums = from_tiles(bases_sums(*arguments).swapaxes(0, 1), w.shape[-1])
            return sums[:, :, :, None] * u[..., None] if name == "W" else (w @ sums[..., None])[..., 0]

        parts = in_parallel(run, self._parts)
        if name in "WU":
            return np.concatenate(parts, -1) if name == "W" else np.sum(parts, 0)
        sums = np.sum(parts, 0)
        result = np.zeros((2, *self.factors[name].shape), np.float32)
        for lag in range(min(h.shape[2], h.shape[1])):
            early = slice(h.shape[1] - lag)
            if name == "G":
                result[:, :, early] += sums[:, :, lag:] * h[:, early, lag, None]
            else:
                result[:, :, early, lag] = (sums[:, :, lag:] * g[:, early]).sum(-1)
        return result


class FourFactors:
    """A `Product` with some of its factors learned: as points, or after `integrate` as posteriors.

    With a Gamma prior of shape 1/2, an entry's variational posterior is generalised inverse Gaussian,
    x^(-1/2) exp(-rho x - tau / x). Then 1 / E[1 / x] = sqrt(tau / rho), and E[x] exceeds that by 1 / (2 rho).
    The sources' posterior needs the product of the first means, `point`; the log term that of the second, `mean`.
    """

    def __init__(self, factors: dict[str, np.ndarray], learned: str) -> None:
        if "W" in learned:
            factors = factors | {"W": np.broadcast_to(factors["W"], (len(factors["U"]), *factors["W"].shape[1:]))}
        self.point = Product(factors)
        self.mean: Product | None = None
        self.learned = [name for name in "GUWH" if name in learned]
        self._prior_rates: dict[str, np.ndarray] = {}

    def integrate(self) -> None:
        """Go over to variational Bayes. Each prior has the mean of its factor's present entries, source by source."""
        self.mean = Product(self.point.factors)
        for name in self.learned:
            factor = self.point.factors[name]
            self._prior_rates[name] = 0.5 / (factor.mean((1, 2, 3)[: factor.ndim - 1], keepdims=True) + FLOOR)

    def variances(self, part: slice) -> np.ndarray:
        return self.point.model.variances(part)

    def update(self, powers: np.ndarray, ranks: np.ndarray) -> None:
        """Fit each learned factor once to `powers`, each of which is the mean of its source's rank of terms."""
        for name in self.learned:
            factor, sums = self.point.factors[name], self.point.sums(name, powers)
            if self.mean:
                terms = ranks.reshape(-1, *[1] * (factor.ndim - 1))
                sums[1] = self.mean.sums(name, powers)[1] + self._prior_rates[name] / terms
            # Order 1 steps to the far side of the bound's minimum: no higher, and twice the distance.
            rescale(factor, sums, 2 if self.mean else 1)
            self.point.refresh(name)
            if self.mean:
                self.mean.factors[name][:] = np.where(factor > 0, factor + 0.5 / (terms * sums[1]), 0)
                self.mean.refresh(name)
