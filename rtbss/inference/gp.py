"""Gaussian-process regression, with hyperparameters weighed by their marginal likelihood."""

import math

import numpy as np

from rtbss.dsp.simd.jit import inline, kernel


@inline
def predict_into(
    covariances: np.ndarray,
    targets: np.ndarray,
    factor: np.ndarray,
    evidence: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> None:
    """As `predict`, with the results' arrays given. `factor` (seen + unseen + series, seen) is scratch."""
    (candidates, size, _), (seen, series) = covariances.shape, targets.shape
    whitened = factor[size:]
    # Carried on past the seen points, the Cholesky recursion gives rows L^-1 k, from which the predictions follow.
    for c in range(candidates):
        evidence[c] = 0
        for row in range(size):
            known = min(row, seen)
            variance = covariances[c, row, row]
            for column in range(known):
                value = covariances[c, row, column]
                for k in range(column):
                    value -= factor[row, k] * factor[column, k]
                factor[row, column] = value / factor[column, column]
                variance -= factor[row, column] ** 2
            variance = max(variance, 1e-12 * covariances[c, row, row])
            for s in range(series):
                mean = 0.0
                for k in range(known):
                    mean += factor[row, k] * whitened[s, k]
                if row < seen:
                    whitened[s, row] = (targets[row, s] - mean) / math.sqrt(variance)
                    evidence[c] -= 0.5 * whitened[s, row] ** 2
                else:
                    means[c, row - seen, s] = mean
            if row < seen:
                factor[row, row] = math.sqrt(variance)
                evidence[c] -= 0.5 * series * math.log(2 * math.pi * variance)
            else:
                variances[c, row - seen] = variance


@kernel
def predict(covariances: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Predict unseen points of zero-mean processes, under each of several candidate kernels.

    `covariances` is (candidates, seen + unseen, seen + unseen), with the noise on the diagonal of the seen points;
    only its lower triangle is read. `targets` is (seen, series): series that share the kernel.
    Returns the log marginal likelihoods (candidates,), the means (candidates, unseen, series), and the
    variances (candidates, unseen).
    """
    candidates, size, _ = covariances.shape
    seen, series = targets.shape
    evidence = np.zeros(candidates)
    means = np.zeros((candidates, size - seen, series))
    variances = np.zeros((candidates, size - seen))
    predict_into(covariances, targets, np.zeros((size + series, seen)), evidence, means, variances)
    return evidence, means, variances
