"""The estimate from a whole log of rounds or pages, with checks of the log itself."""

from dataclasses import replace

import numpy as np

from stochad._base.types import Floats, Indices
from stochad.guarantees.estimates import Estimate, LogSums, importance_weights

BELIED = 5  # standard errors, which no honest count of thousands should reach


def estimate_from(
    own: Floats,
    logged: Floats,
    rewards: Floats,
    actions: Indices,
    reward_range: tuple[float, float],
    alpha: float,
) -> Estimate:
    """The arrays have shape (rows, positions), and `actions` numbers the log's actions from 0."""
    low, high = reward_range
    sums = LogSums(low, high)
    sums.add(own.ravel(), logged.ravel(), rewards.ravel())
    estimate = sums.estimate(alpha, _design_effect(importance_weights(own, logged), rewards))
    excess = _largest_excess(actions, logged)
    if excess:
        caveat = (
            f"An action is in the log at least {excess:.2g} times as often as its probabilities "
            "allow, so they are not the chances with which it was drawn."
        )
        estimate = replace(estimate, low=low, high=high, caveat=caveat)
    size = own.shape[1]
    return replace(
        estimate,
        value=size * estimate.value,
        low=size * estimate.low,
        high=size * estimate.high,
        logged_value=size * estimate.logged_value,
        effective_rows=estimate.effective_rows / size,
    )


def _design_effect(weights: Floats, rewards: Floats) -> float:
    """How far the positions of a page vary together: one visitor clicks much, another never."""
    if weights.shape[1] == 1 or not weights.any():
        return 1
    weights = weights / weights.max()
    errors = weights * (rewards - np.average(rewards, weights=weights))
    return max(_inflation(errors), _inflation(weights - weights.mean()), 1)


def _inflation(errors: Floats) -> float:
    apart = (errors**2).sum()
    together = (errors.sum(axis=1) ** 2).sum()
    return float(together / apart) if apart else 1


def _largest_excess(actions: Indices, logged: Floats) -> float:
    """By what factor some action is surely too common, or 0 if none is.

    Over the rows that show an action at a position, 1 / probability sums on average to the number
    of rows in which it had a chance there. That is at most all of them.
    """
    rows, size = actions.shape
    cells = (actions * size + np.arange(size)).ravel()
    inverses = importance_weights(np.ones(cells.size), logged.ravel())
    totals = np.bincount(cells, inverses)
    errors = np.sqrt(np.bincount(cells, inverses * (inverses - 1)))
    # A log's probabilities are often rounded.
    is_belied = totals - BELIED * errors > 1.02 * rows
    return float(totals[is_belied].max(initial=0) / rows)
