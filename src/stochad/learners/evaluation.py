"""`evaluate`: a fixed policy's value on a log."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from stochad._base.checks import RowError, number_table, open_fraction
from stochad._base.types import Floats
from stochad.data.labels import Labels, one_a_row
from stochad.data.offers import offered_ids
from stochad.data.table import as_table
from stochad.guarantees.estimates import Estimate, LogSums
from stochad.lanes.policies import chances_of
from stochad.learners.frozen import FrozenModel
from stochad.learners.recommender import Recommender


def evaluate(
    policy: Any,
    X: Any,
    actions: Any,
    rewards: Any,
    probabilities: Any,
    items: Any = None,
    alpha: float = 0.05,
) -> Estimate:
    """Estimate what a fixed policy would have earned on another policy's log. It learns nothing.

    The policy must not have been trained on these rows. Rewards are taken to lie within the range
    that the log shows, or within [0, 1] if it shows only one value.

    Args:
        policy: A bandit, a recommender, a frozen one, or a function from a row to a dict from
            action to probability.
        X: A table with one row for each logged round, or None if there is no context.
        actions: What the log chose, with shape (rows,).
        rewards: What each earned, with shape (rows,).
        probabilities: The chance that each had of being chosen, with shape (rows,).
        items: For a recommender, each round's offer, or one offer for all. By default it is all
            the actions in the log.
        alpha: The chance that the interval may miss.

    Returns:
        The estimate. If the log cannot support it, its `caveat` says why, and so does a warning.

    Raises:
        ValueError: An argument is not valid. The message names the row.

    Examples:
        >>> import stochad as sa
        >>> log = ["a", "b"] * 500, [1, 0, 0, 0] * 250, [0.5] * 1000
        >>> estimate = sa.evaluate(lambda x: {"a": 1.0}, None, *log)
        >>> estimate.value, round(estimate.low, 2), estimate.logged_value
        (0.5, 0.46, 0.25)
    """
    alpha = open_fraction("alpha", alpha)
    earned, logged = _numbers("rewards", rewards), _numbers("probabilities", probabilities)
    if not len(earned):
        raise ValueError("the log has no rows")
    one_a_row("probabilities", logged, len(earned))
    if (bad := (logged <= 0) | (logged > 1)).any():
        raise RowError(int(bad.argmax()), f"the probability {logged[bad][0]:g} is not in (0, 1]")
    low, high = getattr(policy, "reward_range", (-np.inf, np.inf))
    if (bad := (earned < low) | (earned > high)).any():
        raise RowError(int(bad.argmax()), f"the reward {earned[bad][0]:g} is outside reward_range")
    own = own_chances(policy, X, one_a_row("actions", actions, len(earned)), items)
    ends = earned if np.ptp(earned) else np.r_[earned[0], 0, 1]
    sums = LogSums(float(ends.min()), float(ends.max()))
    sums.add(own, logged, earned)
    if (estimate := sums.estimate(alpha)).caveat:
        warnings.warn(estimate.caveat, stacklevel=2)
    return estimate


def is_recommender(policy: Any) -> bool:
    frozen = isinstance(policy, FrozenModel) and policy.kind == "Recommender"
    return frozen or isinstance(policy, Recommender)


def own_chances(policy: Any, X: Any, actions: list[Hashable], items: Any) -> Floats:
    """The policy's probability of each logged action."""
    count = len(actions)
    X = [None] * count if X is None else X
    table = as_table(X)
    if table.count != count:
        raise ValueError(f"X has {table.count:,} rows but the log has {count:,}")
    if hasattr(policy, "actions"):
        if items is not None:
            raise ValueError("items= is for a recommender; a bandit's actions are fixed")
        places = np.array(list(map(Labels(policy.actions, "action").find, actions)))
        return np.where(places < 0, 0, policy.policy_many(table)[np.arange(count), places])
    if not (is_recommender(policy) or callable(policy)):
        raise ValueError(f"policy must be a bandit, a recommender or a function, not {policy!r}")
    # A flat list's cells are given as they are, and not as rows of one cell.
    rows = X if isinstance(X, list | tuple) else table.rows()
    chances = np.empty(count)
    offers = _offers(items, actions) if is_recommender(policy) else None
    for row, action in enumerate(actions):
        try:
            if offers is None:
                chances[row] = chances_of(policy(rows[row]), "the policy").get(action, 0)
            elif action not in (ids := offered_ids(offers[row])):
                raise ValueError(f"the item {action!r} was not among those offered")
            else:
                chances[row] = policy.policy(rows[row], offers[row])[ids.index(action)]
        except ValueError as error:
            raise RowError(row, str(error)) from error
    return chances


def _numbers(name: str, values: Any) -> Floats:
    return number_table(name, values, 1)[:, 0]


def _offers(items: Any, actions: list[Hashable]) -> list[Any]:
    if items is None:
        return [list(dict.fromkeys(actions))] * len(actions)
    first = None if isinstance(items, Mapping) else next(iter(items), None)
    if isinstance(first, Mapping | list | range | np.ndarray):
        return one_a_row("items", list(items), len(actions))
    return [items] * len(actions)
