"""EM for Vincent's equation 3: each source is an excitation times a filter, with a spatial covariance."""

from functools import partial

import numpy as np

from rtbss.dsp.simd.lanes import LANES
from rtbss.dsp.threads import WIDE, in_parallel, slices
from rtbss.dsp.tiles import zeros
from rtbss.inference.fasst_factors import FourFactors
from rtbss.inference.local_gaussian import LocalGaussian
from rtbss.inference.whitening import by_tile

_ALL = slice(None)


class SourceFilter:
    """`parts` holds the excitation and, if there is one, the filter."""

    def __init__(self, spatial: LocalGaussian, parts: list[FourFactors]) -> None:
        self.spatial, self.parts = spatial, parts
        self.variational = False

    def variances(self, part: slice = _ALL) -> np.ndarray:
        """The variances that the sources' posterior rests on: (tiles, sources, frames, LANES)."""
        variances = self.parts[0].variances(part)
        for other in self.parts[1:]:
            variances *= other.variances(part)
        if self.variational and (points := self.spatial.source_powers.shape[1]):
            # A steering vector's posterior has the covariance noise * I / sum_t E|s|^2, which adds to the precision
            # of s. A full-rank covariance has an inverse Wishart posterior, whose E[R^-1]^-1 is the EM update itself.
            spread = by_tile(len(self.spatial.identity) / self.spatial.source_powers)[part, :, None]
            variances[:, :points] /= 1 + variances[:, :points] * spread
        return variances

    def fit_powers(self, powers: np.ndarray) -> None:
        """The M step of the spectral factors."""
        if len(self.parts) == 1:
            self.parts[0].update(powers, self.spatial.ranks)
            return
        own = np.empty_like(powers)

        def divide(other: FourFactors, part: slice) -> None:
            np.divide(powers[part], other.variances(part), out=own[part])

        for factors, other in self.parts, self.parts[::-1]:
            in_parallel(partial(divide, other), slices(len(powers), WIDE))
            factors.update(own, self.spatial.ranks)

    def expected_powers(self) -> np.ndarray:
        """The E step of the spectral factors."""
        powers = zeros(len(self.spatial.white), len(self.spatial.ranks), self.spatial.white.shape[1], LANES)

        def run(part: slice) -> None:
            powers[part] = self.spatial.expected_powers(part, self.variances(part))

        in_parallel(run, slices(len(powers)))
        return powers

    def step(self) -> None:
        """An E and an M step for the spatial covariances, then for the spectral factors."""
        self.spatial.maximise(self.variances)
        self.fit_powers(self.expected_powers())

    def integrate(self) -> None:
        """Make further steps variational Bayes: they keep a posterior of each parameter in place of a value."""
        self.variational = True
        for factors in self.parts:
            factors.integrate()
