"""Unions of intervals on a line."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array
from stochad._base.types import Floats, Indices, State
from stochad._core.base.pool import Pool
from stochad._core.pools.intervals import IntervalTree
from stochad.spaces.base import Best, Grid, GridTooLarge, Hypothesis
from stochad.spaces.cuts.grid import CutGrid
from stochad.spaces.cuts.pieces import (
    MEMORY_LIMIT,
    ChainSpace,
    best_on_column,
    empty_table,
    excess_losses,
    line_cuts,
    losses_by_cell,
    scored,
)

MOST_INTERVALS = 1000
# The engine counts hypotheses in doubles, and a round takes some dozens of matrix products.
MOST_HYPOTHESES = 10**280
LARGEST_PRODUCT = 2**22
SEARCH_BYTES = 12  # for each row and number of cuts


@dataclass(frozen=True)
class Intervals(ChainSpace):
    """At most `2 * k` cuts on a single feature, with any class on each piece.

    With two classes these are the unions of `k` intervals and their complements.

    Args:
        k: The number of intervals.

    Examples:
        >>> import stochad as sa
        >>> sa.Intervals(k=3).grid(range(100_000)).size > 10**27
        True
    """

    k: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole_number("k", self.k, 1, MOST_INTERVALS))

    def check_shape(self, width: int, classes: int) -> None:
        if width != 1:
            raise ValueError(f"Intervals takes 1 feature, not {width}")

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> Grid:
        cuts = line_cuts(rows[:, 0])
        return IntervalGrid(cuts, classes, 2 * self.k) if len(cuts) else CutGrid.on(rows, classes)

    def restore_grid(self, state: State, width: int, classes: int) -> Grid:
        cuts = saved_array(state, "cuts", None)
        if not len(cuts):
            return CutGrid.restored(state, width, classes)
        if (cuts[1:] <= cuts[:-1]).any() or len(cuts) >= capacity(2 * self.k, classes):
            raise ValueError("the saved cuts do not make a grid")
        return IntervalGrid(cuts, classes, 2 * self.k)

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        return capacity(2 * self.k, classes)

    def dimension(self, width: int, classes: int) -> int:
        return 2 * self.k + 1

    def patterns(self, rows: int, width: int, classes: int) -> int:
        return labellings(rows, 2 * self.k, classes) if rows else 1

    def exact_within_reach(self, rows: int, width: int, classes: int) -> bool:
        return SEARCH_BYTES * rows * min(rows, 2 * self.k + 1) <= MEMORY_LIMIT

    def best(self, rows: Floats, losses: Floats, interval: bool = False) -> Best:
        cuts, cells = losses_by_cell(rows[:, 0], excess_losses(losses))
        if self.exact_within_reach(len(cells), 1, losses.shape[1]):
            return scored(best_on_column(1, 0, cuts, cells, 2 * self.k)[1], rows, losses)
        if not interval:
            raise GridTooLarge(
                f"the best of {self!r} on {len(cells):,} distinct inputs is out of reach; "
                f"{MEMORY_LIMIT // (SEARCH_BYTES * (2 * self.k + 1)):,} would fit"
            )
        fewer = max(0, MEMORY_LIMIT // (SEARCH_BYTES * len(cells)) - 1)
        found = scored(best_on_column(1, 0, cuts, cells, fewer)[1], rows, losses)
        return Best(found.loss, found.hypothesis, float(losses.min(axis=1).sum()))


def labellings(cells: int, most_cuts: int, classes: int) -> int:
    """The number of ways to label `cells` >= 1 cells with at most `most_cuts` changes of class."""
    total = term = classes
    for cuts in range(1, min(most_cuts, cells - 1) + 1):
        term = term * (classes - 1) * (cells - cuts) // cuts
        total += term
    return total


@functools.lru_cache
def capacity(most_cuts: int, classes: int) -> int:
    def too_many(cells: int) -> bool:
        entries = min(most_cuts + 1, cells) * (1 if classes == 2 else classes)
        return (
            cells * 8 * (2 * classes * entries + classes + 1) > MEMORY_LIMIT
            or classes * entries**2 > LARGEST_PRODUCT
            or labellings(cells, most_cuts, classes) > MOST_HYPOTHESES
        )

    return 1 + bisect.bisect_left(range(2, MEMORY_LIMIT), True, key=too_many)


class IntervalGrid(Grid):
    """Every choice of at most `most_cuts` of the cuts, with a new class after each."""

    def __init__(self, cuts: Floats, classes: int, most_cuts: int) -> None:
        self._cuts = cuts
        self._classes = classes
        self._most_cuts = min(most_cuts, len(cuts))
        self.size = labellings(len(cuts) + 1, most_cuts, classes)

    def state(self) -> State:
        return {"cuts": self._cuts.copy()}

    def predict(self, Z: ArrayLike) -> Indices:
        cells = np.searchsorted(self._cuts, number_table("Z", Z, 1)[:, 0], side="right")
        table = empty_table(self.size, len(cells))
        classes = self._classes
        done = 0
        sequences = np.arange(classes, dtype=table.dtype)[:, None]
        for count in range(self._most_cuts + 1):
            if count:
                shifts = np.tile(np.arange(1, classes, dtype=table.dtype), len(sequences))
                sequences = np.repeat(sequences, classes - 1, axis=0)
                sequences = np.column_stack([sequences, (sequences[:, -1] + shifts) % classes])
            choices = math.comb(len(self._cuts), count)
            chosen = np.fromiter(
                itertools.chain.from_iterable(
                    itertools.combinations(range(len(self._cuts)), count)
                ),
                dtype=np.int32,
            ).reshape(choices, count)
            pieces = np.zeros((choices, len(cells)), dtype=np.int8)
            for cut in chosen.T:
                pieces += cut[:, None] < cells
            added = len(sequences) * choices
            table[done : done + added] = sequences[:, pieces].reshape(added, len(cells))
            done += added
        return table

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        return IntervalTree(self._classes, eta, self._cuts, self._most_cuts)

    def relative_losses(self, pool: Pool) -> Floats:
        # A cut belongs to the cell above it.
        first = np.nextafter(self._cuts[0], -np.inf) if len(self._cuts) else 0.0
        table = self.predict(np.r_[first, self._cuts])
        state = pool.state()
        cells = state["cell_losses"] if len(self._cuts) else state["totals"][np.newaxis]
        return np.sum([losses[table[:, cell]] for cell, losses in enumerate(cells)], axis=0)

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        # The runners-up only move a cut by one cell, so the best stands for them.
        assert isinstance(pool, IntervalTree)
        _, best = best_on_column(1, 0, self._cuts, pool.state()["cell_losses"], self._most_cuts)
        return [(pool.best_share(), best)] if count else []
