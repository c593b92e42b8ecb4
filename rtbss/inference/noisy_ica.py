"""Variational Bayes for one segment of noisy ICA, x = A s + noise (Chien et al.).

    noise_n ~ N(0, 1 / beta_n)                          beta_n ~ Gamma
    column m of A ~ N(0, shape_m / alpha_m)             alpha_m ~ Gamma: the ARD precision
    s_m ~ sum_k pi_mk N(mu_mk, 1 / gamma_mk)            Dirichlet and Normal-Gamma priors (equation 16)

The shape of a new column is the identity, as in the paper. That of a known one is the second moment of its unit
direction, so that ARD can turn a source off and leave its direction remembered. Data are in units of the noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from rtbss.dsp.simd.jit import kernel
from rtbss.dsp.simd.lanes import LANES, log, maximum, splat, total
from rtbss.dsp.simd.views import real_scratch, reals
from rtbss.inference.ard import precision_posterior
from rtbss.inference.cacg import softmax

VAGUE = (1e-3, 1e-3)  # shape and rate of the ARD prior
_WEIGHTS = np.array([0.02, 0.2, 0.26, 0.26, 0.26])
_VARIANCES = np.array([30, 1, 3e-2, 1e-3, 1e-4])
# A mixture's conjugate prior or posterior, as the count, sum and sum of squares (3, K) that it has seen.
FIRST_MIXTURE = 20 * _WEIGHTS * np.array([np.ones(5), np.zeros(5), _VARIANCES])


@dataclass(frozen=True, eq=False)
class Priors:
    """What the segments so far say about this one."""

    shapes: np.ndarray  # (sources, channels, channels)
    mixtures: np.ndarray  # (sources, 3, K)
    noise: np.ndarray  # (2, channels) shape and rate of each beta


@kernel
def _infer_points(
    drive: np.ndarray,
    coupling: np.ndarray,
    components: np.ndarray,
    envelope: np.ndarray,
    shares: np.ndarray,
    means: np.ndarray,
    moments: np.ndarray,
    spreads: np.ndarray,
) -> float:
    """Update q(s), and then the components' `shares`, at every point. Returns the entropy of both, less a constant.

    `drive` is A^T B x and `coupling` E[A^T B A]. `components` (3, sources, K) holds E gamma, E mu and the constant
    of the log share. `moments` gets each E[s s^T], and the covariances of s are added to `spreads`.
    """
    b, scale, share, mean, second = reals(drive), reals(envelope), reals(shares), reals(means), reals(moments)
    sources, count = components.shape[1], components.shape[2]
    inverse, pull, scores = real_scratch((sources, sources)), real_scratch(sources), real_scratch(count)
    covariance, entropy = reals(spreads), 0.0
    for t in range(b.shape[1]):
        gained = splat(0.0)
        for m in range(sources):
            precision = centre = splat(0.0)
            for k in range(count):
                precision += share[m, k, t] * components[0, m, k]
                centre += share[m, k, t] * (components[0, m, k] * components[1, m, k])
            for n in range(sources):
                inverse[m, n] = splat(coupling[m, n])
            inverse[m, m] += precision * scale[m, t] * scale[m, t]
            pull[m] = b[m, t] + centre * scale[m, t]
        for m in range(sources):  # Gauss-Jordan elimination, in place
            pivot = maximum(inverse[m, m], 1e-6 * coupling[m, m])
            gained -= 0.5 * log(pivot)
            inverse[m, m] = splat(1.0)
            for n in range(sources):
                inverse[m, n] /= pivot
            for row in range(sources):
                if row != m:
                    factor, inverse[row, m] = inverse[row, m], splat(0.0)
                    for n in range(sources):
                        inverse[row, n] -= factor * inverse[m, n]
        for m in range(sources):
            value = splat(0.0)
            for n in range(sources):
                value += inverse[m, n] * pull[n]
            mean[m, t] = value
        for m in range(sources):
            for n in range(sources):
                second[m, n, t] = mean[m, t] * mean[n, t] + inverse[m, n]
                covariance[m, n] += inverse[m, n]
            unit, spread = mean[m, t] * scale[m, t], inverse[m, m] * scale[m, t] * scale[m, t]
            for k in range(count):
                distance = unit - components[1, m, k]
                scores[k] = components[2, m, k] - 0.5 * components[0, m, k] * (distance * distance + spread)
            softmax(scores)
            for k in range(count):
                share[m, k, t] = scores[k]
                gained -= scores[k] * log(scores[k])
        entropy += total(gained)
    return entropy


def _products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b^T, in float64. On a few long rows, dot products are five times as quick as a matrix product."""
    return np.vecdot(a[..., None, :], b).astype(float)


def _normal_gamma(mixtures: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each component's count, its mean, and the shape and rate of its precision."""
    count, first, second = mixtures.swapaxes(0, 1)
    return count, first / count, count / 2, (second - first**2 / count) / 2


def _components(mixtures: np.ndarray) -> np.ndarray:
    count, mean, shape, rate = _normal_gamma(mixtures)
    log_weight = digamma(count) - digamma(count.sum(1, keepdims=True))
    return np.array([shape / rate, mean, log_weight + (digamma(shape) - np.log(rate) - 1 / count) / 2])


class Posterior:
    """The posterior of one segment x (channels, points), from a first `mixing`. The points fill whole vectors.

    With an `envelope` (sources, points), it is envelope * s that has the mixture's density.
    """

    def __init__(self, x: np.ndarray, priors: Priors, mixing: np.ndarray, envelope: np.ndarray | None = None) -> None:
        (channels, points), sources = x.shape, mixing.shape[1]
        self._x, self._priors, self._inverse_shapes = x, priors, np.linalg.inv(priors.shapes)
        self._envelope = np.ones((sources, points), np.float32) if envelope is None else envelope
        self._enveloped = envelope is not None
        self._shares = np.zeros((sources, len(_WEIGHTS), points), np.float32)
        self._shares[:, 0] = 1  # the widest component: the first q(s) is near least squares
        self._moments = np.empty((sources, sources, points), np.float32)
        self.mixing = mixing
        self.covariance = np.zeros((channels, sources, channels, sources))  # of the mixing
        self.signals = np.empty((sources, points), np.float32)
        self.mixtures, self.noise = priors.mixtures, priors.noise
        self._ard = precision_posterior(*VAGUE, channels, channels * (mixing**2).sum(0))
        self.powers = np.ones(sources)  # E s^2

    def _energies(self) -> np.ndarray:
        """(sources, sources, sources): E[A^T shape_m^-1 A] for each m."""
        spread = np.einsum("mij,iajb->mab", self._inverse_shapes, self.covariance)
        return self.mixing.T @ self._inverse_shapes @ self.mixing + spread

    def fit(self, iterations: int, tolerance: float) -> Posterior:
        """Update until the bound gains less than `tolerance` for each point."""
        bound = -np.inf
        for _ in range(iterations):
            before, bound = bound, self.update()
            if bound - before < tolerance * self._x.shape[1]:
                break
        return self

    def update(self) -> float:
        """Update every factor once. Returns the variational bound less a constant; it never falls."""
        x, priors, (channels, points), sources = self._x, self._priors, self._x.shape, len(self.signals)
        beta, alpha = self.noise[0] / self.noise[1], self._ard[0] / self._ard[1]
        weighted = self.mixing.T * beta
        coupling = weighted @ self.mixing + np.einsum("n,nanb->ab", beta, self.covariance)
        drive, components = weighted.astype(np.float32) @ x, _components(self.mixtures).astype(np.float32)
        arrays = self._envelope, self._shares, self.signals, self._moments
        drive, *tiled = (array.reshape(*array.shape[:-1], -1, LANES) for array in (drive, *arrays))
        spreads = np.zeros((sources, sources, LANES), np.float32)
        entropy = _infer_points(drive, coupling.astype(np.float32), components, *tiled, spreads)

        # The residual is formed point by point: from the sums alone, rounding would swamp it.
        residual = x - self.mixing.astype(np.float32) @ self.signals
        outer = _products(self.signals, self.signals)
        spread = spreads.sum(2, dtype=float)
        cross, second = _products(residual, self.signals), outer + spread
        precision = np.einsum("n,nk,ab->nakb", beta, np.eye(channels), second)
        precision += np.einsum("a,ank,ab->nakb", alpha, self._inverse_shapes, np.eye(sources))
        covariance = np.linalg.inv(precision.reshape(channels * sources, -1))
        mixing = (covariance @ (beta[:, None] * (cross + self.mixing @ outer)).ravel()).reshape(channels, sources)
        change, self.mixing, self.covariance = mixing - self.mixing, mixing, covariance.reshape(precision.shape)
        error = np.einsum("nt,nt->n", residual, residual) + ((change @ outer - 2 * cross) * change).sum(1)
        error += ((mixing @ spread) * mixing).sum(1) + np.einsum("nanb,ab->n", self.covariance, second)
        self.noise = priors.noise + np.array([np.full(channels, points), error]) / 2

        scale = self._envelope[:, None]
        counts, firsts = self._shares.sum(2), _products(self._shares, (scale * self.signals)[:, None])
        scaled = self._shares * scale**2 if self._enveloped else self._shares
        seconds = _products(scaled, self._moments.reshape(-1, points)).reshape(*firsts.shape, sources)
        turn, energies = self._turn(firsts, seconds, components, alpha)
        seen = [counts, np.einsum("mka,ma->mk", firsts, turn), np.einsum("mkab,ma,mb->mk", seconds, turn, turn)]
        self.mixtures = priors.mixtures + np.stack(seen, 1)
        self._ard = precision_posterior(*VAGUE, channels, energies)
        self.powers = np.einsum("ma,ab,mb->m", turn, second, turn) / points

        entropy += (points - channels) * np.linalg.slogdet(turn)[1] + np.linalg.slogdet(covariance)[1] / 2
        return entropy + self._evidence()

    def _turn(
        self, firsts: np.ndarray, seconds: np.ndarray, components: np.ndarray, alpha: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move to s' = R s and A' = A R^-1, by a Newton step on the bound. Returns R and the columns' new energies.

        A s is unchanged. Without this step the posterior hardly moves when there is little noise.
        """
        sources, weight = len(alpha), self._x.shape[1] - len(self._x)
        identity, energies = np.eye(sources), self._energies()
        quadratic = np.einsum("mk,mkab->mab", components[0], seconds)
        linear = np.einsum("mk,mka->ma", components[0] * components[1], firsts)

        def measure(turn: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            undo = np.linalg.inv(turn)
            left = np.einsum("am,mab,bm->m", undo, energies, undo)
            fit = (turn * linear).sum() - np.einsum("ma,mab,mb->", turn, quadratic, turn) / 2
            return fit + weight * np.linalg.slogdet(turn)[1] - alpha @ left / 2, undo, left

        gradient = linear - np.einsum("mmb->mb", quadratic) + weight * identity
        gradient += np.einsum("b,bab->ab", alpha, energies)
        curvature = np.einsum("mab,mn->manb", quadratic, identity)
        curvature += np.einsum("a,amn,ab->manb", alpha, energies, identity)
        curvature = curvature.reshape(sources**2, -1) + np.diag(weight * identity.ravel())
        step = np.linalg.solve(curvature, gradient.ravel()).reshape(sources, sources)
        before, _, unturned = measure(identity)
        for length in (1.7, 1.0, 0.3):  # the bound is flatter than its curvature at fixed shares
            turn = identity + length * step
            after, undo, left = measure(turn)
            if after > before:
                self.mixing, self.signals = self.mixing @ undo, turn.astype(np.float32) @ self.signals
                self.covariance = np.einsum("iajc,ab->ibjc", self.covariance @ undo, undo)
                return turn, left
        return identity, unturned

    def _evidence(self) -> float:
        """The bound's other terms. A conjugate factor that is up to date leaves only its normalising constants."""

        def gamma(shape: np.ndarray, rate: np.ndarray) -> float:
            return float((gammaln(shape) - shape * np.log(rate)).sum())

        count, _, shape, rate = _normal_gamma(self.mixtures)
        mixtures = gammaln(count).sum() - gammaln(count.sum(1)).sum() - np.log(count).sum() / 2 + gamma(shape, rate)
        return mixtures + gamma(*self.noise) + gamma(*self._ard)
