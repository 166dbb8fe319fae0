"""Adapts a user's own space of real-valued functions, whose grids are its covers."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.saved import saved_array
from stochad._base.types import Floats, Indices, State
from stochad._core.base.pool import Pool
from stochad._core.pools.regression import CoverPool, ListedPool
from stochad.spaces.base import Hypothesis, LaneGrid
from stochad.spaces.custom import OwnGrid, check_size, name_of, rows_within_budget
from stochad.spaces.regression.cover import Cover, CoverGrid, Curve, Purpose


class CustomCover(Cover):
    """Nothing is known of its pseudo-dimension, so claims about it are about its grids alone."""

    rate = "O(sqrt(n log N)) for grids of N functions"
    approximates = False

    def __repr__(self) -> str:
        return name_of(self.space)

    def members(self) -> str:
        return (
            "the functions of each grid, held to the range of the targets. If a grid on t inputs "
            "is a cover of radius O(1 / sqrt(t)), and the space has pseudo-dimension d, regret to "
            "all of it is O(sqrt(n d log n)) for i.i.d. inputs"
        )

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> LaneGrid:
        return CustomCurves(self.space, rows, self.purpose)

    def restore_grid(self, state: State, width: int, classes: int) -> LaneGrid:
        return self.build_grid(saved_array(state, "rows", None, width), classes)

    def dimension(self, width: int, classes: int) -> int:
        return 1

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        return 0

    def check_budget(self, rows: Floats, classes: int, max_experts: int) -> None:
        return

    def check_built(self, grid: LaneGrid, max_experts: int) -> None:
        check_size(self, grid, max_experts)

    def rows_that_fit(self, rows: Floats, order: Indices, classes: int, max_experts: int) -> int:
        return rows_within_budget(self, rows, order, classes, max_experts)


def real_values(grid: OwnGrid, rows: Floats) -> Floats:
    """What each function predicts, with shape (size, rows)."""
    table = grid.predict(rows)
    if table.dtype.kind not in "biuf" or not np.isfinite(table).all():
        raise ValueError("in regression, a grid must predict finite numbers")
    return table.astype(np.float64, copy=False)


class CustomCurves(CoverGrid):
    def __init__(self, source: Any, rows: Floats, purpose: Purpose) -> None:
        self._rows = rows
        self._purpose = purpose
        self._own = OwnGrid(source, rows)
        self.name = name_of(source)
        self.size = self._own.size

    def values(self, rows: Floats) -> Floats:
        return real_values(self._own, rows)

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        scale = self._purpose.targets.scale
        random = self._purpose.random
        return ListedPool(self._rows.shape[1], eta, scale, random, self.size, self.values)

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        assert isinstance(pool, CoverPool)
        return [(share, CustomCurve(self, index)) for share, index in pool.heaviest(count)]

    def state(self) -> State:
        return {"rows": self._rows}


@dataclass(frozen=True)
class CustomCurve(Curve):
    grid: CustomCurves
    index: int

    def predict(self, Z: ArrayLike) -> Any:
        return self.grid.values(number_table("Z", Z))[self.index]

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        return f"function {self.index} of the grid of {self.grid.name}"
