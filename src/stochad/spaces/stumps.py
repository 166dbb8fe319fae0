"""Decision stumps."""

import math
from dataclasses import dataclass

from stochad._base.types import Floats, State
from stochad.spaces.base import Best, Grid, LaneGrid
from stochad.spaces.cuts.grid import CutGrid, row_capacity
from stochad.spaces.cuts.pieces import (
    ChainSpace,
    best_on_column,
    excess_losses,
    losses_by_cell,
    scored,
)


@dataclass(frozen=True)
class Stumps(ChainSpace):
    """One cut on any one feature, with any class on each side.

    Examples:
        >>> import stochad as sa
        >>> sa.Stumps().grid([[0, 0], [1, 2], [2, 1]]).size
        8
    """

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> Grid:
        return CutGrid.on(rows, classes)

    def restore_grid(self, state: State, width: int, classes: int) -> LaneGrid:
        return CutGrid.restored(state, width, classes)

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        return row_capacity(width, classes)

    def dimension(self, width: int, classes: int) -> int:
        # To shatter v rows, every set of v // 2 of them must be an end of some column.
        rows = 2
        while math.comb(rows + 1, (rows + 1) // 2) <= 2 * width:
            rows += 1
        return rows

    def patterns(self, rows: int, width: int, classes: int) -> int:
        if rows == 0:
            return 1
        splits = width * (rows - 1)
        if rows <= splits.bit_length():
            splits = min(splits, 2 ** (rows - 1) - 1)
        return classes + splits * classes * (classes - 1)

    def gap_events(self, sampled: int, others: int, width: int, classes: int) -> int:
        # A stump and its stand-in in the grid use two classes between them.
        return super().gap_events(sampled, others, width, 2)

    def best(self, rows: Floats, losses: Floats, interval: bool = False) -> Best:
        excess = excess_losses(losses)
        width = rows.shape[1]
        bests = (
            best_on_column(width, column, *losses_by_cell(rows[:, column], excess), most_cuts=1)
            for column in range(width)
        )
        return scored(min(bests, key=lambda best: best[0])[1], rows, losses)
