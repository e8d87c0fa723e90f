"""Logistic regression under a Gaussian prior whose mean is not zero, which scikit-learn does not offer."""

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray

_MAX_ITERATIONS = 50
_TOLERANCE = 1e-6  # on the squared Newton decrement


def compute_sigmoid(log_odds: FloatArray) -> FloatArray:
    """Return the probabilities of `log_odds`, without overflow."""
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def fit_logistic_regression(
    features: FloatArray, outcomes: BoolMask, prior_mean: FloatArray, prior_precision: FloatArray
) -> FloatArray:
    """Find the maximum a posteriori weights by Newton's method with step halving.

    Args:
        features: `[trial, feature]`.
        outcomes: `[trial]`.
        prior_mean: `[feature]`, which is the result if there is no trial.
        prior_precision: `[feature]`, the inverse of each weight's prior variance.

    Returns:
        `[feature]`, the weights.
    """
    signs = 2.0 * outcomes - 1

    def compute_loss(weights: FloatArray) -> float:
        negative_log_likelihood = np.logaddexp(0, -signs * (features @ weights)).sum()
        return negative_log_likelihood + prior_precision @ (weights - prior_mean) ** 2 / 2

    weights = prior_mean
    for _ in range(_MAX_ITERATIONS):
        probabilities = compute_sigmoid(features @ weights)
        gradient = np.einsum("tf,t->f", features, probabilities - outcomes) + prior_precision * (weights - prior_mean)
        variances = probabilities * (1 - probabilities)
        hessian = np.einsum("tf,tg->fg", features * variances[:, None], features) + np.diag(prior_precision)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < _TOLERANCE:
            break
        while compute_loss(weights - step) > compute_loss(weights):
            step /= 2
        weights = weights - step
    return weights
