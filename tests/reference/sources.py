"""Auto's added sources, written from their definitions."""

import numpy as np


def independent_gaussians(rows, residuals, priors):
    """The means after a Kalman filter that keeps only the variances. A row lists its features."""
    means, variances = dict.fromkeys(priors, 0.0), dict(priors)
    for row, residual in zip(rows, residuals, strict=True):
        spread = 1 + sum(variances[feature] for feature in row)
        error = residual - sum(means[feature] for feature in row)
        for feature in row:
            means[feature] += variances[feature] * error / spread
            variances[feature] -= variances[feature] ** 2 / spread
    return means


def neighbours_vote(x, X, y, classes, sharpness):
    distances = (((X - x) / np.ptp(X, axis=0)) ** 2).sum(axis=1) + 1e-9
    votes = np.bincount(y, np.exp(sharpness * (1 - distances / distances.min())), classes)
    return votes / votes.sum()
