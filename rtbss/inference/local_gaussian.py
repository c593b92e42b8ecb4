"""The local Gaussian model: a point x has the covariance S = sum_n v_n R_n + noise * I.

The cost is the sum of x^H S^-1 x + log det S. With z = S^-1 x, every update needs only z z^H and S^-1.
The model works on whitened spectra, so the noise has the mixture's own spatial covariance.
"""

from collections.abc import Callable

import numpy as np

from rtbss.dsp.hermitian import add_scaled, dot, invert, multiply, outer, pack, solve_noisy
from rtbss.dsp.simd.jit import inline, kernel
from rtbss.dsp.simd.lanes import LANES, Lanes, abs2, conj, maximum, pair, splat, where_above
from rtbss.dsp.simd.views import View, complex_scratch, complexes, real_scratch, reals
from rtbss.dsp.threads import WIDE, in_parallel, slices
from rtbss.dsp.tiles import from_tiles, zeros
from rtbss.inference.iterative_projection import combine
from rtbss.inference.low_rank import SILENT
from rtbss.inference.whitening import (
    MOST_COMPONENTS,
    by_bin,
    by_tile,
    to_matrices,
    total_powers,
    weighted_covariances,
    whiten,
)

type Variances = Callable[[slice], np.ndarray]  # those of a slice of the tiles
_LOADING = 1e-6


@inline
def _infer(x: View, covariances: View, v: View, t: int, noise: float, factor: View, z: View, precision: View) -> Lanes:
    """Write z and the packed S^-1. Return 0 where the point is silent, else 1."""
    size = x.shape[0]
    for i in range(size * size):
        value = splat(0.0)
        for n in range(covariances.shape[0]):
            value += v[n, t] * covariances[n, i]
        precision[i] = value
    power = splat(0.0)
    for m in range(size):
        power += abs2(x[m])
    solve_noisy(precision, noise, _LOADING, x, factor, z)
    invert(factor, precision)
    return where_above(power, SILENT, 1.0, 0.0)


@kernel
def _traces(
    tiles: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    noise: float,
    probes: np.ndarray,
    traces: np.ndarray,
) -> None:
    """trace(B z z^H) and trace(B S^-1), as (2, tiles, probes, frames), for each B of `probes` (tiles, probes, M*M)."""
    x, r, v, b, out = complexes(tiles), reals(covariances), reals(variances), reals(probes), reals(traces)
    size = x.shape[2]
    factor, z = complex_scratch((size, size)), complex_scratch(size)
    precision, excess = real_scratch(size * size), real_scratch(size * size)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            heard = _infer(x[tile, t], r[tile], v[tile], t, noise, factor, z, precision)
            outer(z, excess)
            for n in range(b.shape[1]):
                out[0, tile, n, t] = heard * maximum(dot(b[tile, n], excess), 0.0)
                out[1, tile, n, t] = heard * maximum(dot(b[tile, n], precision), 0.0)


@kernel
def _frame_sums(
    tiles: np.ndarray, covariances: np.ndarray, variances: np.ndarray, noise: float, sums: np.ndarray
) -> None:
    x, r, v, out = complexes(tiles), reals(covariances), reals(variances), reals(sums)
    size = x.shape[2]
    factor, z = complex_scratch((size, size)), complex_scratch(size)
    precision, excess = real_scratch(size * size), real_scratch(size * size)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            heard = _infer(x[tile, t], r[tile], v[tile], t, noise, factor, z, precision)
            outer(z, excess)
            for n in range(r.shape[1]):
                add_scaled(out[0, tile, n], heard * v[tile, n, t], excess)
                add_scaled(out[1, tile, n], heard * v[tile, n, t], precision)


@kernel
def _source_moments(
    tiles: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    noise: float,
    steering: np.ndarray,
    moments: np.ndarray,
) -> None:
    """The sum over frames of E[s s^H] (tiles, J, J), for the J point sources of `steering` (tiles, J, M)."""
    x, r, v = complexes(tiles), reals(covariances), reals(variances)
    a, out = complexes(steering), complexes(moments)
    size, count = x.shape[2], a.shape[1]
    factor, z, precision = complex_scratch((size, size)), complex_scratch(size), real_scratch(size * size)
    seen, means = complex_scratch(size), complex_scratch(count)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            heard = _infer(x[tile, t], r[tile], v[tile], t, noise, factor, z, precision)
            for m in range(size):
                z[m] = conj(z[m])
            for j in range(count):
                means[j] = conj(combine(a[tile, j], z)) * v[tile, j, t]
            for j in range(count):
                multiply(precision, a[tile, j], seen)
                for m in range(size):
                    seen[m] = conj(seen[m]) * v[tile, j, t]
                for k in range(count):
                    prior = pair(v[tile, j, t] * int(j == k), 0.0)
                    spread = prior - combine(seen, a[tile, k]) * v[tile, k, t]
                    out[tile, j, k] += (means[j] * conj(means[k]) + spread) * heard


@kernel
def _filter(
    tiles: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    noise: float,
    rows: np.ndarray,
    images: np.ndarray,
) -> None:
    x, r, v, row, out = complexes(tiles), reals(covariances), reals(variances), complexes(rows), complexes(images)
    size = x.shape[2]
    factor, z, precision = complex_scratch((size, size)), complex_scratch(size), real_scratch(size * size)
    for tile in range(x.shape[0]):
        for t in range(x.shape[1]):
            _infer(x[tile, t], r[tile], v[tile], t, noise, factor, z, precision)
            for n in range(out.shape[2]):
                for microphone in range(out.shape[3]):
                    out[tile, t, n, microphone] = combine(row[tile, n, microphone], z) * v[tile, n, t]


def _bins(tiles: slice) -> slice:
    return slice(tiles.start and tiles.start * LANES, tiles.stop and tiles.stop * LANES)


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def _root(matrices: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return vectors * np.sqrt(np.maximum(values, 0))[..., None, :] @ _adjoint(vectors)


def _definite(matrices: np.ndarray) -> np.ndarray:
    """Hermitian and positive definite, which rounding can undo when a bin has few points for its microphones."""
    load = 1e-7 * abs(np.einsum("...mm", matrices))[..., None, None] + 1e-20
    matrices = (matrices + _adjoint(matrices)) / 2 + load * np.eye(matrices.shape[-1])
    try:
        np.linalg.cholesky(matrices)  # ten times as quick as the cure
    except np.linalg.LinAlgError:
        root = _root(matrices)
        return root @ root
    return matrices


class LocalGaussian:
    """The spatial covariances R_n of `tiles` (tiles, frames, M, 2, LANES). They start as the identity."""

    def __init__(self, tiles: np.ndarray, sources: int, noise: float = 1e-6) -> None:
        self.white, colour = whiten(tiles, max(sources, MOST_COMPONENTS))
        size = self.white.shape[2]
        self.colour = by_bin(colour)  # (bins, microphones, M)
        self.noise, self.identity = noise, np.eye(size)
        self.heard = total_powers(self.white) > SILENT
        self.counts = self.heard.sum(1).reshape(-1, 1, 1, 1)  # each bin's points
        self.steering = np.zeros((len(self.colour), 0, size), complex)  # (bins, J, M) of the point sources
        self.source_powers = np.zeros(self.steering.shape[:2])  # their sums over frames of E|s|^2
        self.covariances = np.tile(self.identity.astype(complex), (len(self.colour), sources, 1, 1))
        self.packed = by_tile(pack(self.covariances))

    def set(self, covariances: np.ndarray, part: slice = slice(None)) -> None:
        """Take `covariances` (bins, sources, M, M) for a slice of the tiles, but for the point sources'."""
        a = self.steering[_bins(part)]
        covariances[:, : a.shape[1]] = a[..., None] * a[:, :, None].conj()
        self.covariances[_bins(part)], self.packed[part] = covariances, by_tile(pack(covariances))

    def set_as_heard(self, covariances: np.ndarray) -> None:
        """Take the shapes of `covariances` (bins or 1, sources, M, M), which are between the microphones themselves."""
        whitening = np.linalg.pinv(self.colour)[:, None]
        root = whitening @ _root(covariances)  # by way of the root, rounding leaves no negative eigenvalue
        white = root @ _adjoint(root)
        traces = np.einsum("...mm", white).real[..., None, None]
        self.set(white / (traces + 1e-30) + 1e-4 * self.identity)

    def start(self, masks: np.ndarray, variances: np.ndarray) -> None:
        """Match the masked covariances, given the variances."""
        scatter = to_matrices(weighted_covariances(self.white, masks))
        scatter += (1e-4 * np.einsum("...mm", scatter).real[..., None, None] + 1e-6) * self.identity
        scatter /= from_tiles(variances.sum(2), len(scatter)).T[..., None, None] + 1e-9
        self.set(scatter)

    def make_points(self, count: int) -> None:
        """Give the first `count` sources rank 1 from now on, along their principal directions."""
        # Principal as the microphones hear it: whitening has raised the reverberation to the direct sound's level.
        heard = self.colour[:, None] @ self.covariances[:, :count]
        values, vectors = np.linalg.eigh(heard @ _adjoint(self.colour)[:, None])
        self.steering = (_adjoint(heard) @ vectors[..., -1:])[..., 0] / np.sqrt(np.maximum(values[..., -1:], 1e-40))
        self.source_powers = np.zeros(self.steering.shape[:2])
        self.set(self.covariances)

    @property
    def ranks(self) -> np.ndarray:
        """(sources,)"""
        return np.where(np.arange(self.packed.shape[1]) < self.steering.shape[1], 1, len(self.identity))

    def weights(self, part: slice, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """See `rtbss.inference.low_rank.Weights`."""
        both = zeros(2, *variances.shape)
        _traces(self.white[part], self.packed[part], variances, self.noise, self.packed[part], both)
        return both[0], both[1]

    def expected_powers(self, part: slice, variances: np.ndarray) -> np.ndarray:
        """The E step for the variances: E[c^H R^-1 c] / rank for each image c."""
        powers, lower = self.weights(part, variances)
        powers -= lower
        powers *= variances * (1 / self.ranks[:, None, None]).astype(np.float32)
        return np.maximum(powers + 1, 1e-5) * variances

    def _update(self, rule: Callable[..., np.ndarray], variances: Variances) -> None:
        """Set R to `rule(part, v, upper, lower)`, where the last two sum v z z^H and v S^-1 over the frames."""

        def run(part: slice) -> None:
            v, sums = variances(part), zeros(2, *self.packed[part].shape)
            _frame_sums(self.white[part], self.packed[part], v, self.noise, sums)
            self.set(rule(part, v, *to_matrices(sums.swapaxes(0, 1)).swapaxes(0, 1)), part)

        in_parallel(run, slices(len(self.white), WIDE))

    def majorise(self, variances: Variances) -> None:
        """The update of multichannel NMF: the new R solves R lower R = (old R) upper (old R)."""

        def rule(part: slice, v: np.ndarray, upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
            # The same small term on both sides holds R still where there are no data.
            load = (1e-6 * np.einsum("...mm", lower).real[..., None, None] + 1e-20) * self.identity
            factor = np.linalg.cholesky(lower + load)
            half, back = _adjoint(factor) @ self.covariances[_bins(part)], np.linalg.inv(factor)
            return _adjoint(back) @ _root(half @ (upper + load) @ _adjoint(half)) @ back

        self._update(rule, variances)

    def maximise(self, variances: Variances) -> None:
        """The EM update: R = mean(E[c c^H] / v) at full rank, and A = E[x s^H] E[s s^H]^-1 at rank 1."""

        def rule(part: slice, v: np.ndarray, upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
            slope, r = upper - lower, self.covariances[_bins(part)]
            if self.steering.shape[1]:
                self._steer(part, v, slope)
            return _definite(r + r @ slope @ r / (self.counts[_bins(part)] + 1e-2))

        self._update(rule, variances)

    def _steer(self, part: slice, variances: np.ndarray, slope: np.ndarray) -> None:
        steering, powers = self.steering[_bins(part)], self.source_powers[_bins(part)]
        count = steering.shape[1]
        moments = zeros(len(variances), count, count, 2, LANES)
        _source_moments(self.white[part], self.packed[part], variances, self.noise, by_tile(steering), moments)
        sums = by_bin(moments)
        powers[:] = np.einsum("fjj->fj", sums).real + 1e-20
        sums += 1e-5 * powers[:, None] * np.eye(count)
        leak = self.noise * np.einsum("fjmn,fjn->fjm", slope[:, :count], steering)  # E[noise s^H]
        steering += np.linalg.solve(sums.conj(), leak)

    def images(self, variances: Variances, sources: int, microphones: int) -> np.ndarray:
        """Wiener estimates of the first sources and microphones: (tiles, frames, sources, microphones, 2, LANES)."""
        rows = by_tile(self.colour[:, None, :microphones] @ self.covariances[:, :sources])
        images = zeros(*self.white.shape[:2], sources, microphones, 2, LANES)

        def run(part: slice) -> None:
            _filter(self.white[part], self.packed[part], variances(part), self.noise, rows[part], images[part])

        in_parallel(run, slices(len(images)))
        return images

    def errors(self, variances: np.ndarray) -> np.ndarray:
        """The posterior variance of each image at the first microphone: v R - v^2 R S^-1 R there. As `variances`."""
        microphone = self.colour[:, None, :1]
        row = microphone @ self.covariances
        traces = zeros(2, *variances.shape)
        _traces(self.white, self.packed, variances, self.noise, by_tile(pack(_adjoint(row) @ row)), traces)
        prior = by_tile((row @ _adjoint(microphone)).real[..., 0]) * variances
        return np.maximum(prior - variances * traces[1] * variances, 1e-6 * prior) * self.heard[:, None]
