"""Adapts a user's own space: any object whose `grid(X)` has `size` and `predict(Z)`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stochad._base.checks import finite_number, whole_number
from stochad._base.saved import saved_array
from stochad._base.types import Floats, Indices, State
from stochad.spaces.base import Best, Grid, GridTooLarge, Hypothesis, LaneGrid, LaneSpace, Space
from stochad.spaces.table import TableGrid

BLOCK_CELLS = 2**22  # of a table of predictions


def as_space(space: Any) -> Space:
    """Give a space of your own the calls of a named one, so that its grids have a `pool`.

    Args:
        space: An object whose `grid(X)` has `size` and `predict(Z)`. A named one is returned.

    Returns:
        A space with `grid(X, classes=2)`.

    Raises:
        ValueError: It is not a space of classifiers.
    """
    if isinstance(space, Space):
        return space
    if isinstance(space, type):
        raise ValueError(f"pass a space, such as {space.__name__}(), and not its class")
    if type(space).__module__ in ("stochad.spaces.linear", "stochad.spaces.monotone"):
        raise ValueError(f"{space!r} holds real-valued functions: use EStochAdRegressor")
    if not callable(getattr(space, "grid", None)):
        raise ValueError(f"{space!r} is not a space: it has no grid(X) method")
    return CustomSpace(space)


def only_has_grids(space: object) -> bool:
    """Whether it is a user's own space that cannot search for its best member."""
    return isinstance(space, CustomSpace) and not space.has_hindsight


def name_of(source: Any) -> str:
    if type(source).__repr__ is object.__repr__:
        return f"{type(source).__name__}()"
    return repr(source)


def check_size(space: LaneSpace, grid: LaneGrid, max_experts: int) -> None:
    if grid.size > max_experts:
        raise GridTooLarge(
            f"a grid of {space!r} has {grid.size:,} hypotheses; {max_experts:,} would fit"
        )


def rows_within_budget(
    space: LaneSpace, rows: Floats, order: Indices, classes: int, max_experts: int
) -> int:
    """Sizes are found by trial, in steps so small that no trial is far past the budget."""
    count = 0
    while count < len(rows):
        trial = min(len(rows), count + 1 + count // 5)
        if space.build_grid(rows[np.sort(order[:trial])], classes).size > max_experts:
            break
        count = trial
    return count


def losses_on_grid(grid: Grid, rows: Floats, losses: Floats) -> Floats:
    """Each hypothesis's total of `losses`, which has a column a class."""
    totals = np.zeros(grid.size)
    step = max(1, BLOCK_CELLS // grid.size)
    for start in range(0, len(rows), step):
        table = grid.predict(rows[start : start + step])
        for index, column in enumerate(losses[start : start + step].T):
            totals += np.einsum("ij,j->i", table == index, column)
    return totals


class OwnGrid:
    """What the user's `grid(X)` returned. Before there is any input, it is not asked."""

    def __init__(self, source: Any, rows: Floats) -> None:
        self._name = name_of(source)
        self._grid = source.grid(rows.copy()) if len(rows) else None
        size = 1 if self._grid is None else getattr(self._grid, "size", None)
        self.size = whole_number(f"the size of a grid of {self._name}", size, 1)

    def predict(self, rows: Floats) -> NDArray[Any]:
        """A table of the right shape. With no grid, the one hypothesis says 0."""
        if self._grid is None:
            return np.zeros((1, len(rows)), dtype=np.int16)
        table = np.asarray(self._grid.predict(rows.copy()))
        if table.shape != (self.size, len(rows)):
            raise ValueError(
                f"a grid of {self._name} predicted an array of shape {table.shape}; "
                f"expected (size, len(Z)) = {(self.size, len(rows))}"
            )
        return table


class CustomSpace(Space):
    """Nothing is known of its dimension, so claims about it are about its grids alone."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def __repr__(self) -> str:
        return name_of(self.source)

    @property
    def has_hindsight(self) -> bool:
        return hasattr(self.source, "best_in_hindsight")

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> Grid:
        return CustomGrid(self, rows, classes)

    def restore_grid(self, state: State, width: int, classes: int) -> Grid:
        return CustomGrid(self, saved_array(state, "rows", None, width), classes)

    def check_budget(self, rows: Floats, classes: int, max_experts: int) -> None:
        return

    def check_built(self, grid: LaneGrid, max_experts: int) -> None:
        check_size(self, grid, max_experts)

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        return 0

    def rows_that_fit(self, rows: Floats, order: Indices, classes: int, max_experts: int) -> int:
        return rows_within_budget(self, rows, order, classes, max_experts)

    def patterns(self, rows: int, width: int, classes: int) -> int:
        return int(classes**rows)

    def best(self, rows: Floats, losses: Floats, interval: bool = False) -> Best:
        if not self.has_hindsight:
            raise ValueError(f"{self!r} has no best_in_hindsight(X, losses) method")
        found = self.source.best_in_hindsight(rows, losses)
        loss = finite_number(f"the best loss of {self!r}", getattr(found, "loss", found))
        return Best(loss, getattr(found, "hypothesis", None), loss)  # type: ignore[arg-type]

    def exact_within_reach(self, rows: int, width: int, classes: int) -> bool:
        return self.has_hindsight


class CustomGrid(TableGrid):
    def __init__(self, space: CustomSpace, rows: Floats, classes: int) -> None:
        self._space = space
        self._rows = rows
        self._own = OwnGrid(space.source, rows)
        super().__init__(self._own.size, rows.shape[1], classes)

    def _table(self, rows: Floats) -> Indices:
        table = self._own.predict(rows)
        if table.size and (
            table.dtype.kind not in "biuf"
            or not 0 <= table.min() <= table.max() < self._classes
            or (table.dtype.kind == "f" and (table % 1).any())
        ):
            raise ValueError(
                f"a grid of {self._space!r} must predict class indices, 0 to {self._classes - 1}"
            )
        return table

    def _member(self, index: int) -> Hypothesis:
        return Member(self, index)

    def state(self) -> State:
        return {"rows": self._rows}


@dataclass(frozen=True)
class Member(Hypothesis):
    grid: CustomGrid
    index: int

    def predict(self, Z: ArrayLike) -> Indices:
        return self.grid.predict(Z)[self.index]

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        return f"hypothesis {self.index} of the grid of {self.grid._space!r}"
