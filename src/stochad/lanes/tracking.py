"""The lane of `tracking=True`: which grid each level plays, and at what rate."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from stochad import bounds
from stochad._base.checks import whole_number
from stochad._base.limits import BLOCK_RATE, MOST_ROUNDS, SHORTEST_BLOCK
from stochad._base.saved import saved_array
from stochad._base.types import State
from stochad._core.base.history import History
from stochad._core.base.pool import Pool
from stochad._core.mixers.tracking import TrackingMixer
from stochad.lanes.epochs import Plan, leaders_of
from stochad.spaces.base import LaneGrid, ProofSpace

MOST_KEPT = 2**16  # rows, which are enough for blocks of 10^8 rounds
GRID_LIFE = 2**14  # rounds. Under i.i.d. inputs one grid would do for ever, but they may drift.
ASSUMED_DIMENSION = 4  # of a user's own space


class Level(NamedTuple):
    """A level's grid, and whether a budget left it on fewer inputs than its bound needs."""

    grid: LaneGrid
    is_short: bool


class TrackingLane(TrackingMixer):
    """Each level's grid is on the latest inputs, and on no more than its blocks need."""

    def __init__(self, plan: Plan, width: int, outputs: int, history: int) -> None:
        super().__init__(width, outputs)
        self.plan = plan
        self.past = History(np.empty((0, width)), 0, min(history, MOST_KEPT))
        self._levels: dict[int, Level] = {}

    def first_short_block(self) -> int:
        """The length of the shortest block whose grid a budget has thinned, or 0."""
        short = [number for number, level in self._levels.items() if level.is_short]
        return SHORTEST_BLOCK << min(short) if short else 0

    def renew(self, level: int, stale: int) -> None:
        if self.past.seen >= stale:
            self._levels[level] = self._built(SHORTEST_BLOCK << level)
            stale = self.past.seen + GRID_LIFE
        self.begin(level, self._new_pool(level), stale)

    def _built(self, length: int) -> Level:
        space = self.plan.space
        budget = self.plan.max_experts
        dimension = ASSUMED_DIMENSION
        if isinstance(space, ProofSpace):
            dimension = space.dimension(self.width, self.outputs)
        wanted = min(length // 2, bounds.sample_size(length, dimension))
        rows = self.past.rows()[::-1][:wanted].copy()
        # A count that depended on the rows would void the proof, where there is one.
        count = space.capacity(budget, self.width, self.outputs)
        if not isinstance(space, ProofSpace):
            count = space.rows_that_fit(rows, np.arange(len(rows)), self.outputs, budget)
        rows = rows[:count]
        grid = space.build_grid(rows, self.outputs, self.plan.threads)
        space.check_built(grid, budget)
        return Level(grid, len(rows) < wanted)

    def _new_pool(self, level: int) -> Pool:
        grid = self._levels[level].grid
        length = SHORTEST_BLOCK << level
        eta = BLOCK_RATE * math.sqrt(8 * math.log(grid.size) / length)
        return grid.engine(eta, length, self.plan.threads)

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        found = []
        for level, (share, pool) in enumerate(zip(self.shares(), self.pools, strict=True)):
            for _, rule in leaders_of(self._levels[level].grid, pool, 1, columns, classes):
                length = SHORTEST_BLOCK << level
                found.append((float(share), f"tracking over {length:,} rounds: {rule}"))
        return sorted(found, reverse=True)[:count]

    def state(self) -> State:
        self.settle()
        levels = [
            {"grid": level.grid.state(), "is_short": level.is_short, "pool": pool.state()}
            for level, pool in zip(self._levels.values(), self.pools, strict=True)
        ]
        history = {"inputs": self.past.rows(), "seen": self.past.seen, "kept": self.past.capacity}
        return history | {"levels": levels, "bets": self.bets()}

    def frozen_state(self) -> State:
        return self.state() | {"inputs": np.empty((0, self.width)), "seen": 0, "kept": 1}

    def restore(self, state: State) -> None:
        self.past = History(
            saved_array(state, "inputs", None, self.width),
            whole_number("seen", state["seen"], 0, MOST_ROUNDS),
            whole_number("kept", state["kept"], 1, MOST_KEPT),
        )
        whole_number("the saved number of levels", len(state["levels"]), 0, 50)
        for level, saved in enumerate(state["levels"]):
            grid = self.plan.space.restore_grid(saved["grid"], self.width, self.outputs)
            self._levels[level] = Level(grid, saved["is_short"] is True)
            pool = self._new_pool(level)
            pool.restore(saved["pool"])
            self.begin(level, pool, 0)
        self.restore_bets(state)
