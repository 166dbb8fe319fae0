"""The lane of `warm=True`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.saved import saved_array
from stochad._base.types import State
from stochad._core.base.history import History
from stochad._core.base.lane import PoolLane
from stochad._core.base.pool import Pool
from stochad.lanes.epochs import ColdLane, leaders_of, widened


class WarmLane(PoolLane):
    """The cold lane's grid, with each hypothesis starting at its loss on the rounds kept."""

    def __init__(self, cold: ColdLane, history: int) -> None:
        super().__init__(cold.width, cold.outputs)
        self.cold = cold
        self.past = History(np.empty((0, self.width + self.outputs)), 0, history)

    def renew(self) -> None:
        self.end()
        if self.cold.left == 0:
            self.cold.renew()
        pool = self._new_pool()
        rounds = self.past.rows()
        pool.replay(rounds[:, : pool.width].copy(), rounds[:, self.width :].copy())
        self._follow(pool)

    def _new_pool(self) -> Pool:
        grid = self.cold.grid
        epoch = self.cold.epoch
        if grid is None or epoch is None:
            raise ValueError("a warm lane needs its cold lane's grid")
        return grid.engine(epoch.eta, epoch.start + epoch.length, self.cold.plan.threads)

    def _follow(self, pool: Pool) -> None:
        self.begin(pool, self.cold.left, self.cold.smoothing, self.cold.exploration)

    def grow(self, width: int, outputs: int) -> None:
        if self.cold.pool is None:
            self.end()
        rounds = self.past.rows()
        # A class that had not appeared would have been wrong in every past round.
        losses = widened(rounds[:, self.width :], outputs, 1.0)
        rounds = np.hstack([widened(rounds[:, : self.width], width), losses])
        self.past = History(rounds, self.past.seen, self.past.capacity)
        super().grow(width, outputs)

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        return leaders_of(self.cold.grid, self.pool, count, columns, classes)

    def state(self) -> State:
        pool = self.pool if self.cold.pool_in_play() else None
        return {
            "rounds": self.past.rows(),
            "seen": self.past.seen,
            "history": self.past.capacity,
            "pool": None if pool is None else pool.state(),
        }

    def frozen_state(self) -> State:
        if self.left == 0:
            self.renew()
        assert self.pool
        return {"rounds": self.past.rows()[:0], "seen": 0, "history": 1, "pool": self.pool.state()}

    def restore(self, state: State) -> None:
        self.past = History(
            saved_array(state, "rounds", None, self.width + self.outputs, finite=False),
            whole_number("seen", state["seen"], 0, MOST_ROUNDS),
            whole_number("history", state["history"], 1, MOST_ROUNDS),
        )
        if state["pool"] is not None:
            pool = self._new_pool()
            pool.restore(state["pool"])
            self._follow(pool)
