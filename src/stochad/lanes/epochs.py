"""The paper's lane: when an epoch starts, what its grid is built on, and its learning rate."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from stochad._base.checks import finite_number, whole_number
from stochad._base.limits import MAX_ETA, MOST_ROUNDS
from stochad._base.saved import saved_array
from stochad._base.seeds import RESERVOIR_STREAM
from stochad._base.types import Floats, State
from stochad._core.base.history import Reservoir, shuffled
from stochad._core.base.lane import PoolLane
from stochad._core.base.pool import Pool
from stochad.spaces.base import GridTooLarge, LaneGrid, LaneSpace, whole_rows

Rate: TypeAlias = float | Callable[[int, int], float]


@dataclass(frozen=True)
class Plan:
    """The settings of a cold lane."""

    space: LaneSpace
    bandit: bool
    paper: bool
    eta: Rate | None
    max_experts: int
    threads: int
    key: int
    known: Floats | None = None
    unlabelled: Floats | None = None
    first_epochs: tuple[int, ...] = ()  # their lengths, where they are not 1, 2, 4 and so on
    growth: float = 2

    @property
    def head_start(self) -> int:
        return 0 if self.unlabelled is None else len(self.unlabelled)

    @property
    def first_rows(self) -> Floats | None:
        return self.unlabelled if self.known is None else self.known

    def epoch_at(self, played: int) -> tuple[int, int]:
        """The rounds before the start and the end of the epoch that follows `played` rounds."""
        start = end = 0
        for length in self.first_epochs if self.first_rows is None else [len(self.first_rows)]:
            if end <= played:
                start = end
                end += length
        while end <= played:
            start = end
            end = end + math.ceil((self.growth - 1) * (end + self.head_start)) + 1
        return start, end

    def rate(self, size: int, start: int, rounds: int, outputs: int) -> float:
        """An epoch's eta."""
        if callable(self.eta):
            call = f"eta({size}, {rounds})"
            eta = finite_number(call, self.eta(size, rounds))
            if not 0 <= eta <= MAX_ETA:
                raise ValueError(f"{call} must lie between 0 and {MAX_ETA:g}, not {eta:g}")
            return eta
        spread = math.log(size) / rounds
        if self.bandit:
            return self.eta or math.sqrt(2 * spread / outputs)
        # With a grid given in advance the paper runs Theorem 1, not Algorithm 1.
        printed = self.paper and (start > 0 or self.first_rows is None)
        return self.eta or math.sqrt((2 if printed else 8) * spread)

    def hedging(self, epoch: Epoch) -> tuple[float, float]:
        """Exp4-IX's smoothing, and Exp4's exploration."""
        if self.bandit and self.paper:
            return 0, min(0.5, math.sqrt(epoch.outputs * (math.log(epoch.size) / epoch.length)))
        return epoch.eta / 2 if self.bandit else 0, 0


@dataclass
class Epoch:
    """What a guarantee needs to know of one pool. A late class splits an epoch in two."""

    start: int  # rounds before it
    length: int
    outputs: int
    size: int
    eta: float
    available: int  # inputs that the grid could have used
    kept: int  # those still in the history
    used: int  # those in the grid
    capacity: int  # the distinct inputs that were sure to fit
    played: int = 0
    best: float = 0.0  # the least loss in the grid


class Weights(NamedTuple):
    """A pool, with the epoch and the grid that it is for."""

    epoch: Epoch
    grid: LaneGrid
    pool: Pool

    def state(self) -> State:
        parts = {"grid": self.grid.state(), "pool": self.pool.state()}
        return {"epoch": asdict(self.epoch), "width": self.pool.width} | parts


class ColdLane(PoolLane):
    """Exponential weights on a grid of past inputs, restarted from zero at each epoch.

    A pool that has just restarted knows nothing, so it must not be shipped. If `keeps_elder`, the
    last epoch's pool stands in for it in a frozen or fitted model, until it is as old.
    """

    keeps_elder = False

    def __init__(self, plan: Plan, width: int, outputs: int, history: int) -> None:
        super().__init__(width, outputs)
        self.plan = plan
        self.finished: list[Epoch] = []
        self.epoch: Epoch | None = None
        self.grid: LaneGrid | None = None
        self.elder: Weights | None = None
        self.strays = 0  # rounds of a finished first epoch whose input was not a known one
        rows = np.empty((0, width)) if plan.unlabelled is None else plan.unlabelled
        self._keep(rows, len(rows), max(history, 0 if plan.known is None else len(plan.known)))

    @property
    def rounds(self) -> int:
        return self.past.seen - self.plan.head_start

    def renew(self) -> None:
        plan = self.plan
        start = self.rounds
        known = plan.known if plan.epoch_at(start)[0] == 0 else None
        rows = self.past.rows() if known is None else widened(known, self.width)
        if plan.paper:
            self._check_budget(rows, start)
        if self.keeps_elder:
            self.elder = self._ripest()
        self._finish_epoch()
        capacity = plan.space.capacity(plan.max_experts, self.width, self.outputs)
        sample = rows if plan.paper or len(rows) <= capacity else self._thin(rows)
        grid = self._build(sample)
        length = plan.epoch_at(start)[1] - start
        eta = plan.rate(grid.size, start, length, self.outputs)
        available = self.past.seen if known is None else len(known)
        counts = (available, len(rows), len(sample), min(capacity, len(rows)))
        epoch = Epoch(start, length, self.outputs, grid.size, eta, *counts)
        self._play(Weights(epoch, grid, grid.engine(eta, length, plan.threads)))

    def _build(self, rows: Floats) -> LaneGrid:
        plan = self.plan
        grid = plan.space.build_grid(rows, self.outputs, plan.threads)
        plan.space.check_built(grid, plan.max_experts)
        return grid

    def _thin(self, rows: Floats) -> Floats:
        plan = self.plan
        order = shuffled(len(rows), plan.key, self.rounds)
        count = plan.space.rows_that_fit(rows, order, self.outputs, plan.max_experts)
        return rows[np.sort(order[:count])]

    def _play(self, weights: Weights) -> None:
        epoch = weights.epoch
        self.epoch = epoch
        self.grid = weights.grid
        left = epoch.start + epoch.length - self.rounds
        self.begin(weights.pool, left, *self.plan.hedging(epoch))

    def _played(self) -> Weights | None:
        """The weights in play, if they have learned a round."""
        pool = self.pool_in_play()
        if self.epoch is None or self.grid is None or pool is None:
            return None
        return Weights(self.epoch, self.grid, pool)

    def _ripest(self) -> Weights | None:
        """The weights that a frozen or fitted model plays, or None if none have learned."""
        played = self._played()
        elder = self.elder
        if played is None or elder is None:
            return played or elder
        is_young = self.rounds - played.epoch.start < played.epoch.start - elder.epoch.start
        return elder if is_young else played

    @contextmanager
    def fitted(self) -> Iterator[None]:
        """Within this it plays what a frozen model would, and must not learn."""
        ripest = self._ripest() if self.keeps_elder else None
        if ripest is None:
            yield
            return
        pool = self.pool
        before = (self.left, self.smoothing, self.exploration)
        try:
            self.begin(ripest.pool, MOST_ROUNDS, *self.plan.hedging(ripest.epoch))
            yield
        finally:
            if pool is None:
                self.end()
            else:
                self.begin(pool, *before)

    def _finish_epoch(self) -> None:
        """Record the epoch and free its pool, before the next one takes memory."""
        finished = self.epochs()
        strays = self.stray_rounds()
        self.end()
        self.finished = finished
        self.strays = strays
        self.epoch = None
        self.grid = None

    def pool_in_play(self) -> Pool | None:
        """The pool, unless it was built only for a prediction and can be built again."""
        return self.pool if self.epoch is not None and self.rounds > self.epoch.start else None

    def epochs(self, scored: bool = True) -> list[Epoch]:
        """Every epoch with a round in it. Unless `scored`, the last one's best loss is left out."""
        pool = self.pool_in_play()
        if self.epoch is None or pool is None:
            return list(self.finished)
        played = self.rounds - self.epoch.start
        best = pool.best_loss() if scored else 0.0
        return [*self.finished, replace(self.epoch, played=played, best=best)]

    def stray_rounds(self) -> int:
        """How many of the first epoch's inputs were not among `known_inputs`, counting repeats."""
        known = self.plan.known
        if known is None or self.rounds > len(known):
            return self.strays
        rows = np.vstack([widened(known, self.width), self.past.rows()])
        kinds = np.unique(whole_rows(rows), return_inverse=True)[1]
        excess = np.bincount(kinds, np.where(np.arange(len(rows)) < len(known), -1, 1))
        return int(excess[excess > 0].sum())

    def check_ahead(self, X: Floats) -> None:
        """Raise GridTooLarge if an unthinned grid would pass its budget during these rounds."""
        start, end = self.plan.epoch_at(self.rounds)
        while start < self.rounds + len(X):
            if start == 0 and self.plan.known is not None:
                self._check_budget(self.plan.known, 0)
            elif start >= self.rounds:
                self._check_budget(np.vstack([self.past.rows(), X[: start - self.rounds]]), start)
            start, end = self.plan.epoch_at(end)

    def _check_budget(self, rows: Floats, start: int) -> None:
        try:
            self.plan.space.check_budget(rows, self.outputs, self.plan.max_experts)
        except GridTooLarge as error:
            raise GridTooLarge(
                f"the paper's learner cannot go past {start:,} rounds: {error}. "
                "Raise max_experts, or use the default learner, which thins its grid"
            ) from None

    def _keep(self, rows: Floats, seen: int, history: int) -> None:
        if len(rows) > history:
            rows = rows[np.sort(shuffled(len(rows), self.plan.key, seen + MOST_ROUNDS)[:history])]
        self.past = Reservoir(rows, seen, history, self.plan.key ^ RESERVOIR_STREAM)

    def limit_history(self, history: int) -> None:
        if history < self.past.capacity and self.plan.known is None:
            self._keep(self.past.rows(), self.past.seen, history)

    def grow(self, width: int, outputs: int) -> None:
        # A new column was missing from every past row, so the grid in play is still the right one.
        if outputs != self.outputs or self.pool_in_play() is None:
            self._finish_epoch()
        self._keep(widened(self.past.rows(), width), self.past.seen, self.past.capacity)
        super().grow(width, outputs)

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        return leaders_of(self.grid, self.pool, count, columns, classes)

    def state(self) -> State:
        played = self._played()
        ripest = self._ripest()
        return {
            "inputs": self.past.rows(),
            "seen": self.past.seen,
            "history": self.past.capacity,
            "strays": self.strays,
            "finished": [asdict(epoch) for epoch in self.finished],
            "weights": played and played.state(),
            "elder": ripest.state() if ripest is not None and ripest is self.elder else None,
            "calibration": self.calibration and self.calibration.state(),
        }

    def frozen_state(self) -> State:
        weights = self._ripest() if self.keeps_elder else None
        if weights is None:
            if self.left == 0:
                self.renew()  # as the next prediction would
            assert self.epoch
            assert self.grid
            assert self.pool
            weights = Weights(self.epoch, self.grid, self.pool)
        no_rows = {"inputs": np.empty((0, self.width)), "seen": 0, "history": 1}
        return self.state() | no_rows | {"weights": weights.state(), "elder": None}

    def restore(self, state: State) -> None:
        self._keep(
            saved_array(state, "inputs", None, self.width, finite=False),
            whole_number("seen", state["seen"], self.plan.head_start, MOST_ROUNDS),
            whole_number("history", state["history"], 1, MOST_ROUNDS),
        )
        self.strays = whole_number("strays", state["strays"], 0)
        self.finished = [Epoch(**epoch) for epoch in state["finished"]]
        if state["weights"] is not None:
            self._play(self._restored(state["weights"]))
        if state["elder"] is not None:
            self.elder = self._restored(state["elder"])
        if state["calibration"] is not None and self.calibration is not None:
            self.calibration.restore(state["calibration"])

    def _restored(self, state: State) -> Weights:
        epoch = Epoch(**state["epoch"])
        if finite_number("eta", epoch.eta) < 0:
            raise ValueError("the saved learning rate is negative")
        width = whole_number("width", state["width"], 1, self.width)
        grid = self.plan.space.restore_grid(state["grid"], width, self.outputs)
        pool = grid.engine(epoch.eta, epoch.length, self.plan.threads)
        pool.restore(state["pool"])
        return Weights(epoch, grid, pool)


def leaders_of(
    grid: LaneGrid | None,
    pool: Pool | None,
    count: int,
    columns: Sequence[str],
    classes: Sequence[Hashable],
) -> list[tuple[float, str]]:
    if grid is None or pool is None:
        return []
    leaders = grid.leaders(pool, count)
    return [(float(weight), rule.describe(columns, classes)) for weight, rule in leaders]


def widened(table: Floats, width: int, fill: float = math.nan) -> Floats:
    wide = np.full((len(table), width), fill)
    wide[:, : table.shape[1]] = table
    return wide
