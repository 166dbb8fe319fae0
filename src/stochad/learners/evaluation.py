"""`evaluate`: a fixed policy's value on a log."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stochad._base.arrays import number_table
from stochad._base.checks import RowError, open_fraction
from stochad._base.types import Floats
from stochad.data.labels import one_a_row
from stochad.data.offers import by_position
from stochad.data.table import as_table
from stochad.guarantees.estimates import Estimate
from stochad.guarantees.logs import estimate_from
from stochad.lanes.policies import chances_of
from stochad.learners.internals import ask, kind_of


class View(NamedTuple):
    """A log as a policy sees it. Each array has shape (rows, positions).

    Attributes:
        own: The policy's chance of the logged action.
        contexts: A hash of the row, or 0 for a function.
        actions: A number that stands for the action.
    """

    own: Floats
    contexts: NDArray[np.uint64]
    actions: NDArray[np.uint64]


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

    Stretches of the log that the policy learned, in the same order, are left out. Rewards are taken
    to lie within the range that the log shows, or within [0, 1] if it shows only one value.

    A log of pages has a column for each position, and the estimate is of a page's total reward.
    It assumes that a reward depends on the context, the item and its position, and not on the
    other items of the page.

    Args:
        policy: A bandit, a recommender, a frozen one, or a function from a row to a dict from
            action to probability. For pages, a function returns a list of those, or of items.
        X: A table with one row for each logged round, or None if there is no context.
        actions: What the log chose, with shape (rows,), or (rows, positions) for pages.
        rewards: What each earned, with the same shape.
        probabilities: The chance that each had of being chosen there, with the same shape.
        items: For a recommender, each round's offer, or one offer for all. By default it is all
            the actions in the log.
        alpha: The chance that the interval may miss.

    Returns:
        The estimate. If the log cannot support it, its `caveat` says why, and so does a warning.

    Raises:
        ValueError: The policy learned the whole log, or an argument is not valid. The message
            names the row.

    Examples:
        >>> import stochad as sa
        >>> log = ["a", "b"] * 500, [1, 0, 0, 0] * 250, [0.5] * 1000
        >>> estimate = sa.evaluate(lambda x: {"a": 1.0}, None, *log)
        >>> estimate.value, round(estimate.low, 2), estimate.logged_value
        (0.5, 0.46, 0.25)
    """
    alpha = open_fraction("alpha", alpha)
    earned = _numbers("rewards", rewards)
    logged = _numbers("probabilities", probabilities)
    rows, size = earned.shape
    if not rows:
        raise ValueError("the log has no rows")
    one_a_row("probabilities", logged[:, 0], rows)
    if logged.shape[1] != size:
        raise ValueError(f"rewards has {size} positions, but probabilities has {logged.shape[1]}")
    _refuse_first((logged <= 0) | (logged > 1), logged, "the probability {:g} is not in (0, 1]")
    low, high = getattr(policy, "reward_range", (-np.inf, np.inf))
    _refuse_first(
        (earned < low) | (earned > high), earned, "the reward {:g} is outside reward_range"
    )
    view = view_of(policy, X, _pages(actions, rows, size), items)
    estimate = estimate_unlearned(policy, view, logged, earned, None, alpha)
    if estimate.caveat:
        warnings.warn(estimate.caveat, stacklevel=2)
    return estimate


def estimate_unlearned(
    policy: Any,
    view: View,
    logged: Floats,
    earned: Floats,
    reward_range: tuple[float, float] | None,
    alpha: float,
) -> Estimate:
    """The estimate from those rows of a checked log which the policy has not learned."""
    is_fresh = np.ones(len(logged), bool)
    if _kind(policy):
        columns = [column.ravel() for column in (view.contexts, view.actions, logged, earned)]
        is_learned = ask(policy, lambda predictor: predictor.stretches.learned(*columns))
        is_fresh = ~is_learned.reshape(logged.shape).any(axis=1)
    if not is_fresh.any():
        raise ValueError(
            "the policy learned this log, and would look better on it than it is; evaluate it on "
            "rows that it has not learned"
        )
    earned = earned[is_fresh]
    if reward_range is None:
        ends = earned if np.ptp(earned) else np.r_[earned[0], 0, 1]
        reward_range = float(ends.min()), float(ends.max())
    actions = np.unique(view.actions[is_fresh], return_inverse=True)[1].reshape(earned.shape)
    own = view.own[is_fresh]
    estimate = estimate_from(own, logged[is_fresh], earned, actions, reward_range, alpha)
    return replace(estimate, learned_rows=int((~is_fresh).sum()))


def view_of(policy: Any, X: Any, pages: list[list[Hashable]], items: Any) -> View:
    """`pages` holds each row's actions: one, unless it is a page."""
    if not (_kind(policy) or callable(policy)):
        raise ValueError(f"policy must be a bandit, a recommender or a function, not {policy!r}")
    X = [None] * len(pages) if X is None else X
    table = as_table(X)
    if table.count != len(pages):
        raise ValueError(f"X has {table.count:,} rows but the log has {len(pages):,}")
    if _kind(policy) == "BanditEStochAd":
        if items is not None or len(pages[0]) > 1:
            raise ValueError("items= and pages are for a recommender; a bandit's actions are fixed")
        return ask(policy, lambda predictor: _bandit_view(predictor, table, pages))
    # A flat list's cells are given as they are, and not as rows of one cell.
    rows = X if isinstance(X, list | tuple) else table.rows()
    if not _kind(policy):
        numbers: dict[Hashable, int] = {}
        return _row_by_row(
            pages, lambda row: _function_view(policy(rows[row]), pages[row], numbers)
        )
    offers = _offers(items, pages)

    def recommender_view(predictor: Any) -> View:
        return _row_by_row(pages, lambda row: predictor.view_of(rows[row], offers[row], pages[row]))

    return ask(policy, recommender_view)


def _kind(policy: Any) -> str:
    """The name of a bandit's or a recommender's class, frozen or not, or else ""."""
    kind = kind_of(policy)
    return kind if kind in ("BanditEStochAd", "Recommender") else ""


def _bandit_view(predictor: Any, table: Any, pages: list[list[Hashable]]) -> View:
    policies, contexts = predictor.view_of(table)
    places = np.array([predictor.labels.find(action) for (action,) in pages])
    own = np.where(places < 0, 0, policies[np.arange(len(pages)), places])
    # Actions that the bandit lacks must still be told apart.
    for row in np.flatnonzero(places < 0):
        places[row] = -1 - abs(hash(pages[row][0])) // 2
    return View(own[:, None], contexts[:, None], places.astype(np.uint64)[:, None])


def _function_view(
    said: Any, page: list[Hashable], numbers: dict[Hashable, int]
) -> tuple[list[float], int, list[int]]:
    said = [said] if len(page) == 1 else by_position("what the policy returns", said, len(page))
    own = [
        chances_of(at_position, "the policy").get(action, 0)
        for at_position, action in zip(said, page, strict=True)
    ]
    return own, 0, [numbers.setdefault(action, len(numbers)) for action in page]


def _row_by_row(pages: list[list[Hashable]], look: Callable[[int], tuple[Any, ...]]) -> View:
    shape = len(pages), len(pages[0])
    view = View(np.empty(shape), np.empty(shape, np.uint64), np.empty(shape, np.uint64))
    for row in range(len(pages)):
        try:
            view.own[row], view.contexts[row], view.actions[row] = look(row)
        except ValueError as error:
            raise RowError(row, str(error)) from error
    return view


def _numbers(name: str, values: Any) -> Floats:
    """With a column for each position."""
    size = 1
    if len(getattr(values, "shape", ())) == 2:
        size = values.shape[1]
    elif isinstance(values, list | tuple) and values and np.ndim(values[0]) == 1:
        size = len(values[0])
    return number_table(name, values, size)


def _refuse_first(is_bad: NDArray[np.bool_], values: Floats, cause: str) -> None:
    if is_bad.any():
        raise RowError(int(is_bad.any(axis=1).argmax()), cause.format(values[is_bad][0]))


def _pages(actions: Any, rows: int, size: int) -> list[list[Hashable]]:
    if len(getattr(actions, "shape", ())) == 2:
        actions = np.asarray(actions, object).tolist()
    elif size == 1 and not (isinstance(actions, list) and actions and type(actions[0]) is list):
        return [[action] for action in one_a_row("actions", actions, rows)]
    if len(actions) != rows:
        raise ValueError(f"there are {len(actions):,} pages, but {rows:,} rows of rewards")
    pages = []
    for row, page in enumerate(actions):
        try:
            pages.append(by_position("the page", page))
            if len(pages[-1]) != size:
                raise ValueError(f"the page has {len(pages[-1])} items, but {size} rewards")
        except ValueError as error:
            raise RowError(row, str(error)) from None
    return pages


def _offers(items: Any, pages: list[list[Hashable]]) -> list[Any]:
    if items is None:
        return [list(dict.fromkeys(item for page in pages for item in page))] * len(pages)
    first = None if isinstance(items, Mapping) else next(iter(items), None)
    if isinstance(first, Mapping | list | range | np.ndarray):
        return one_a_row("items", list(items), len(pages))
    return [items] * len(pages)
