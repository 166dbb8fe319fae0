"""The learners as they are written on paper: a table of advice and a vector of losses."""

import numpy as np


def doubling(rounds):
    """(start, length) of each epoch."""
    return [(2**k - 1, 2**k) for k in range(rounds.bit_length())]


def weights(losses, eta):
    raw = np.exp(-eta * (losses - losses.min()))
    return raw / raw.sum()


def full_information(space, X, losses, constant=8, eta=None, warm=False, epochs=None):
    """Each round's policy. `epochs` lists (start, length, the rows of the grid)."""
    classes, policies = losses.shape[1], []
    for start, length, rows in epochs or [(s, n, X[:s]) for s, n in doubling(len(X))]:
        table = space.grid(rows, classes).predict(X).astype(int)
        rate = eta or np.sqrt(constant * np.log(len(table)) / length)
        totals = np.zeros(len(table))
        for t in range(0 if warm else start, min(start + length, len(X))):
            if t >= start:
                policies.append(np.bincount(table[:, t], weights(totals, rate), classes))
            totals += losses[t][table[:, t]]
    return np.array(policies)


def bandit(space, X, actions, tried, costs, probabilities, paper):
    """Each round's policy, given what was tried and with what probability."""
    policies = []
    for start, length in doubling(len(X)):
        table = space.grid(X[:start], actions).predict(X).astype(int)
        eta = np.sqrt(2 * np.log(len(table)) / (length * actions))
        gamma = min(0.5, np.sqrt(actions * np.log(len(table)) / length)) if paper else 0
        totals = np.zeros(len(table))
        for t in range(start, min(start + length, len(X))):
            mixture = np.bincount(table[:, t], weights(totals, eta), actions)
            policies.append((1 - gamma) * mixture + gamma / actions)
            estimate = costs[t] / (probabilities[t] + (0 if paper else eta / 2))
            totals += estimate * (table[:, t] == tried[t])
    return np.array(policies)


def adahedge(lane_policies, losses):
    """The policy of AdaHedge over lanes, from each lane's own policies."""
    totals, gap, mixed = np.zeros(len(lane_policies)), 0.0, []
    for policies, loss in zip(np.stack(lane_policies, axis=1), losses, strict=True):
        eta = np.log(len(totals)) / gap if gap else np.inf

        def potential(values, eta=eta):
            if eta == np.inf:
                return values.min()
            return values.min() - np.log(np.exp(-eta * (values - values.min())).mean()) / eta

        leaders = totals == totals.min()
        shares = weights(totals, eta) if gap else leaders / leaders.sum()
        mixed.append(shares @ policies)
        paid = policies @ loss
        gap += max(0.0, shares @ paid - potential(totals + paid) + potential(totals))
        totals = totals + paid
    return np.array(mixed)


def calibrated(policies, labels):
    """Each round's forecast: how often a class has come at about this mass, between fixed knots."""
    knots = np.array([0, 0.001, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.999, 1])
    classes, forecasts = policies.shape[1], []
    came, seen = np.zeros((2, classes, len(knots)))
    for policy, label in zip(policies, labels, strict=True):
        nearness = np.array([np.interp(policy, knots, hat) for hat in np.eye(len(knots))]).T
        frequencies = (came + 2 * (0.8 * knots + 0.2 / classes)) / (seen + 2)
        forecast = (nearness * frequencies).sum(axis=1) if seen.any() else policy
        forecasts.append(forecast / forecast.sum())
        seen += nearness
        came[label] += nearness[label]
    return np.array(forecasts)
