"""A cooling pool's step and the cells, written from their definitions."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from scipy.stats import norm


class CoolingWeights:
    """For at most four classes, where every pair is compared. Two classes share one Gaussian."""

    def __init__(self, width, classes, eta, block):
        self.eta, self.classes = eta, classes
        self.blocks = np.equal.outer(np.arange(width) // block, np.arange(width) // block)
        self.means = np.zeros((classes, width))
        self.covariances = np.array([np.eye(width) * (classes > 2 or c) for c in range(classes)])

    def margins(self, x):
        scores, variances = self.means @ x, self.covariances @ x @ x
        deviations = np.sqrt(np.add.outer(variances, variances) + 1e-300)
        return np.subtract.outer(scores, scores) / deviations, deviations

    def mass(self, x):
        masses = norm.cdf(self.margins(x)[0]).prod(axis=1)
        return masses / masses.sum()

    def charge(self, x, losses):
        masses, (margins, deviations) = self.mass(x), self.margins(x)
        factors = np.exp(-self.eta * losses)
        slopes, bends = np.zeros((2, self.classes))
        for a, b in combinations(range(self.classes), 2):
            border = (masses[a] + masses[b]) * norm.pdf(margins[a, b]) / deviations[a, b]
            flow = border * (factors[a] - factors[b]) / (masses @ factors)
            slopes[[a, b]] += flow, -flow
            bends[[a, b]] += flow * margins[a, b] / deviations[a, b]
        for c in range(self.classes == 2, self.classes):
            gain = self.covariances[c] @ x
            shrink = min(bends[c] + slopes[c] ** 2, 0.9 / (gain @ x))
            self.means[c] += slopes[c] * gain
            self.covariances[c] -= shrink * np.outer(gain, gain) * self.blocks


class RegretMatching:
    def __init__(self, options):
        self.regrets = np.zeros(options)

    def policy(self, otherwise):
        return self.regrets / self.regrets.sum() if self.regrets.any() else otherwise

    def charge(self, policy, losses):
        self.regrets = np.maximum(self.regrets + policy @ losses - losses, 0)


def cells(X, losses):
    """Each round's policy, for rows of whole numbers. The first row only shows the columns."""
    classes, policies = losses.shape[1], []
    table, chooser = defaultdict(lambda: RegretMatching(classes)), RegretMatching(1 + X.shape[1])
    for t, (x, loss) in enumerate(zip(X.tolist(), losses, strict=True)):
        reached = [table[None], *(table[pair] for pair in enumerate(x) if t)]
        blind = reached[0].policy(np.full(classes, 1 / classes))
        advice = np.array([cell.policy(blind) for cell in reached])
        shares = chooser.policy(np.full(len(reached), 1 / len(reached)))
        policies.append(shares @ advice)
        for cell, policy in zip(reached, advice, strict=True):
            cell.charge(policy, loss)
        if t:
            chooser.charge(shares, advice @ loss)
    return np.array(policies)


class ImplicitExploration:
    """One bandit cell, on losses counted from its mean cost."""

    def __init__(self, actions):
        self.totals, self.visits, self.usual = np.zeros(actions), 0, 0.0

    def rate(self):
        actions = len(self.totals)
        return 1.5 * np.sqrt(np.log(actions + 1) / (actions * (self.visits + 1)))

    def policy(self):
        weights = np.exp(-self.rate() * self.totals)
        return weights / weights.sum()

    def learn(self, action, cost, probability):
        starved = np.clip(probability / self.policy()[action], 0.01, 1)
        self.totals[action] += (cost - self.usual) / (probability + starved * self.rate() / 2)
        self.usual += (cost - self.usual) / (self.visits + 2)
        self.visits += 1


def best_on_one_column(X, losses):
    """The least loss of a rule that gives a class to each value of one column."""
    return min(
        sum(losses[column == value].sum(axis=0).min() for value in set(column)) for column in X.T
    )
