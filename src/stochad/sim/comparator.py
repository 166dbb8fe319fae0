"""The loss that regret is measured against, at each checkpoint."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise
from typing import Any

import numpy as np

from stochad._base.types import Floats, Indices
from stochad.data.labels import Labels, one_a_row
from stochad.data.losses import mistakes
from stochad.sim.adversaries import concept_labels
from stochad.sim.study import CONCEPT, EXACT, FOUND, GRID, RULE
from stochad.spaces.auto import Auto
from stochad.spaces.base import Grid, GridTooLarge, Space
from stochad.spaces.custom import as_space, losses_on_grid, only_has_grids
from stochad.spaces.linear import Linear
from stochad.spaces.monotone import Monotone


def comparison_space(space: Any, comparator: Any) -> Any:
    """None where regret is to a rule or a concept, and there is no space to search."""
    if space is not None and not isinstance(space, Auto):
        return space if isinstance(space, Linear | Monotone) else as_space(space)
    if comparator_kind(comparator, None) in (RULE, CONCEPT):
        return None
    if space is None:
        raise ValueError("give the space= that regret is measured to, or a rule or 'concept'")
    raise ValueError("Auto is a mix and has no best member; measure regret to Stumps()")


def comparator_kind(comparator: Any, space: Any) -> str:
    """What a study calls the comparator that the user asked for."""
    if isinstance(comparator, str) and comparator == "concept":
        return CONCEPT
    if isinstance(comparator, str) and comparator in ("exact", "found"):
        if only_has_grids(space):
            return GRID
        return EXACT if comparator == "exact" else FOUND
    if isinstance(comparator, type) or not callable(getattr(comparator, "predict", comparator)):
        raise ValueError(
            "comparator must be 'exact', 'found', 'concept' or a rule from rows to classes, "
            f"not {comparator!r}"
        )
    return RULE


def check_reach(space: Space | None, comparator: Any, X: Floats, rounds: int, classes: int) -> None:
    """Refuse a study whose comparator has no hope on inputs like `X`."""
    kind = comparator_kind(comparator, space)
    width = X.shape[1]
    if X.dtype == object and kind not in (RULE, CONCEPT):
        raise ValueError("a space takes numbers; with categories, compare with a rule or 'concept'")
    if space is None or X.dtype == object:
        return
    space.check_shape(width, classes)
    if kind == EXACT and not space.worth_trying(rounds, width, classes):
        raise _out_of_reach(space, rounds, width, classes)


def _out_of_reach(space: Space, rounds: int, width: int, classes: int) -> GridTooLarge:
    fits = bisect_left(
        range(1, rounds), True, key=lambda rows: not space.exact_within_reach(rows, width, classes)
    )
    return GridTooLarge(
        f"exact regret to {space!r} is out of reach for {rounds:,} rounds with {width} features "
        f"and {classes} classes; {fits:,} rounds would fit, and the comparator 'found' gives a "
        "lower bound"
    )


class Comparator:
    """For one replicate. Learners that met the same game share one search.

    Attributes:
        is_in_space: Whether what it last compared with is known to be a member of the space.
        refusal: Set if the exact search gave up.
    """

    def __init__(
        self,
        space: Any,
        comparator: Any,
        adversary: Any,
        classes: Labels,
        checkpoints: Indices,
        max_experts: int,
    ) -> None:
        self._kind = comparator_kind(comparator, space)
        self._rule = comparator
        self._adversary = adversary
        self._space: Any = space if space is None else space.with_labels(classes.values)
        self._classes = classes
        self._checkpoints = checkpoints.tolist()
        self._max_experts = max_experts
        self._last: tuple[Floats, Floats, Floats] | None = None
        self._grid: Grid | None = None
        self.is_in_space = True
        self.refusal: GridTooLarge | None = None

    def least_losses(self, X: Floats, losses: Floats) -> Floats:
        last = self._last
        if last is not None and np.array_equal(losses, last[1]) and np.array_equal(X, last[0]):
            return last[2]
        if not max(losses.max(), -losses.min()) < 1e300 / losses.size:
            raise ValueError("the losses are too large to add up; scale them down")
        searches = {GRID: self._on_grid, RULE: self._of_rule, CONCEPT: self._of_rule}
        search = searches.get(self._kind, self._searched)
        self._last = X, losses, np.array(search(X, losses))
        return self._last[2]

    def _searched(self, X: Floats, losses: Floats) -> list[float]:
        X.flags.writeable = losses.flags.writeable = False
        search = self._space.best if self._kind == EXACT else self._space.best_found
        try:
            # The longest first, since it is the likeliest to fail.
            return [search(X[:n], losses[:n]).loss for n in reversed(self._checkpoints)][::-1]
        except GridTooLarge:
            self.refusal = _out_of_reach(self._space, len(X), X.shape[1], losses.shape[1])
            raise

    def _of_rule(self, X: Floats, losses: Floats) -> list[float]:
        chosen = self._choices(X)
        if self._last is None or self._last[0] is not X:
            self.is_in_space = self._some_member_gives(X, chosen)
        return losses[np.arange(len(X)), chosen].cumsum()[np.array(self._checkpoints) - 1].tolist()

    def _choices(self, X: Floats) -> Indices:
        if self._kind == CONCEPT:
            return concept_labels(self._adversary, X, len(self._classes))
        answer = getattr(self._rule, "predict", self._rule)(X.copy())
        said = one_a_row("the comparator's answer", answer, len(X))
        try:
            return self._classes.indices(said, len(X))[0]
        except ValueError:
            # As a concept does, it may give the classes' indices.
            return Labels(range(len(self._classes)), "label").indices(said, len(X))[0]

    def _some_member_gives(self, X: Floats, chosen: Indices) -> bool:
        """False too where the search would be slow, or there is none."""
        space = self._space
        classes = len(self._classes)
        if space is None or X.dtype == object or not space.exact_within_reach(*X.shape, classes):
            return False
        return bool(space.best_found(X, mistakes(classes)[chosen]).loss == 0)

    def _grid_on(self, X: Floats, classes: int) -> Grid:
        """The grid on as many of the first inputs as fit the budget."""
        if self._grid is None or self._last is None or self._last[0] is not X:
            count = self._space.rows_that_fit(X, np.arange(len(X)), classes, self._max_experts)
            grid = self._space.build_grid(X[: max(1, count)], classes)
            self._space.check_built(grid, self._max_experts)
            self._grid = grid
        return self._grid

    def _on_grid(self, X: Floats, losses: Floats) -> list[float]:
        grid = self._grid_on(X, losses.shape[1])
        totals = np.zeros(grid.size)
        least = []
        for start, stop in pairwise([0, *self._checkpoints]):
            totals += losses_on_grid(grid, X[start:stop], losses[start:stop])
            least.append(totals.min())
        return least
