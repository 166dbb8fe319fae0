"""The lanes of Gaussian weights: when they start again on a better frame, and what they save."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.saved import saved_array
from stochad._base.types import State
from stochad._core.base.history import History, shuffled
from stochad._core.linear.ensemble import GaussianEnsemble, GaussianSet, PoolVote
from stochad._core.linear.gaussian import GaussianPool
from stochad.lanes.mixing import Problem
from stochad.spaces.halfspaces.standard import StandardFrame, block_size, padded_size

LEAST_PACE = 8  # rows replayed a round, so a replay of t rows is over within t / 7 more


class PoolSettings(NamedTuple):
    """The arguments of a `GaussianPool`. `noise` is a share of a score's variance at first."""

    eta: float
    noise: float = 0.0
    drift: float = 0.0
    regresses: bool = False


class GaussianLane(GaussianEnsemble):
    """Pools on one frame. At each doubling that `history` can hold, they learn the past afresh."""

    lists_parts = True

    def __init__(
        self,
        problem: Problem,
        pools: Sequence[PoolSettings],
        history: int,
        seed: int,
        parameters: Mapping[str, Any],
    ) -> None:
        width = problem.width
        outputs = problem.outputs
        bandit = problem.kind == "bandit"
        super().__init__(
            width,
            outputs,
            len(pools),
            bandit,
            parameters["switch_chance"],
            parameters["recent_rows"],
        )
        self._pools = pools
        self._history = history
        self._seed = seed
        self._parameters = parameters
        self._size = padded_size(width)
        self._block = block_size(self._size, outputs, parameters["covariance_cells"])
        self._pace = max(LEAST_PACE, parameters["replay_cells"] // (self._size * self._block))
        self._started = 0  # the round at which the last replay began
        self._frame = self._next_frame = StandardFrame(np.zeros(width), np.ones(width))
        self.play(self._new_set(self._frame))
        self.past = History(np.empty((0, width + 1 + outputs)), 0, history)
        self._schedule()

    def _new_set(self, frame: StandardFrame) -> GaussianSet:
        shape = (self._size, self.outputs)
        length = self.width + 1
        pools = [
            GaussianPool(*shape, eta, noise * length, drift, self._block, regresses)
            for eta, noise, drift, regresses in self._pools
        ]
        return GaussianSet(frame.compiled(), pools)

    def _schedule(self) -> None:
        # The first frames are poor anyway, and cost more to make than their rounds do to play.
        growth = 4 if self._started < 128 else 2
        due = max(self._parameters["first_frame"], growth * self._started)
        self.due = due if due + due // (LEAST_PACE - 1) + 1 <= self._history else -1

    def renew(self) -> None:
        assert self.past is not None
        sample = self.past.rows()[-max(self._parameters["frame_rows"], 4 * self._block) :]
        self._begin(StandardFrame.on(sample[:, : self.width].copy(), self._block), self.rounds)

    def _begin(self, frame: StandardFrame, started: int) -> None:
        if self.replaying is None:
            self._frame = self._next_frame
        self.start_replay(self._new_set(frame), shuffled(started, self._seed, started), self._pace)
        self._next_frame = frame
        self._started = started
        self._schedule()

    def _frame_in_play(self) -> StandardFrame:
        return self._next_frame if self.replaying is None else self._frame

    def describe(self, pool: int, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        """The mean of one pool, as a rule."""
        self.settle()
        means = self.current.pools[pool].state()["means"]
        return self._frame_in_play().describe(means, columns, classes)

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        trust = super().state()["trust"]
        return [
            (trust.item(pool), f"Gaussian weights: {self.describe(pool, columns, classes)}")
            for pool in np.argsort(-trust, kind="stable")[:count].tolist()
        ]

    def state(self) -> State:
        self.settle()
        replay = None
        if self.replaying is not None:
            replay = _set_state(self._next_frame, self.replaying) | {"replayed": self.replayed}
        return super().state() | {
            "rounds": self.rounds,
            "started": self._started,
            "past": None if self.past is None else self.past.rows(),
            "current": _set_state(self._frame_in_play(), self.current),
            "replay": replay,
        }

    def frozen_state(self) -> State:
        return self.state() | {"past": None, "replay": None}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, MOST_ROUNDS)
        self._started = whole_number("the saved start", state["started"], 0, self.rounds)
        self._schedule()
        self._next_frame = StandardFrame.restore(state["current"]["frame"], self.width)
        self.play(self._new_set(self._next_frame))
        _restore_pools(self.current, state["current"])
        if self.due < self.rounds and state["replay"] is None:
            self.past = None
            return
        past = saved_array(state, "past", self.rounds, self.width + 1 + self.outputs)
        self.past = History(past, self.rounds, self._history)
        replay = state["replay"]
        if replay is not None:
            self._begin(StandardFrame.restore(replay["frame"], self.width), self._started)
            assert self.replaying is not None
            _restore_pools(self.replaying, replay)
            self.replayed = whole_number("the saved replay", replay["replayed"], 0, self.rounds)


def _set_state(frame: StandardFrame, pools: GaussianSet) -> State:
    return {"frame": frame.state(), "pools": [pool.state() for pool in pools.pools]}


def _restore_pools(pools: GaussianSet, state: State) -> None:
    for pool, saved in zip(pools.pools, state["pools"], strict=True):
        pool.restore(saved)


class PoolVoteLane(PoolVote):
    """Lets the mix choose a pool by its mistakes, where the ensemble goes by its forecasts."""

    lists_parts = True

    def __init__(self, main: GaussianLane, pool: int) -> None:
        super().__init__(main, pool)
        self._main = main

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        return [(1.0, f"Gaussian weights: {self._main.describe(self.pool, columns, classes)}")]

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        return
