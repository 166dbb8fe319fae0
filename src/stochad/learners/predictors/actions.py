"""The predictor of a bandit."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, State
from stochad._core.bandit_loop import BanditLoop
from stochad._core.base.logs import Stretches
from stochad._core.base.pending import fingerprints
from stochad.checkpoint.names import restored_names, stored_names
from stochad.data.labels import Labels
from stochad.data.losses import LossRange, mistakes
from stochad.lanes.mixing import Problem
from stochad.lanes.settings import Settings
from stochad.learners.predictors.discrete import DiscretePredictor


class ActionPredictor(DiscretePredictor):
    kind = "BanditEStochAd"
    loop: BanditLoop

    def __init__(
        self, settings: Settings, key: int, experts: Sequence[Any], actions: Any, loss_range: Any
    ) -> None:
        self.labels = Labels.declared("actions", actions, "action")
        self.range = LossRange.declared(loss_range)
        super().__init__(settings, BanditLoop(key, len(self.labels)), experts)

    @property
    def actions(self) -> tuple[Hashable, ...]:
        return self.labels.shown()

    @property
    def loss_range(self) -> tuple[float, float]:
        return self.range.low, self.range.high

    def matrix(self, classes: int) -> Floats:
        return mistakes(classes)

    def problem(self, width: int) -> Problem:
        return Problem("bandit", width, len(self.labels))

    def policy(self, x: Any) -> Floats:
        with self.lock:
            self.load_row(x)
            return np.minimum(self.loop.policy(), 1)

    def scores(self, x: Any) -> Floats:
        with self.lock:
            self.load_row(x)
            return self.range.unscaled(self.loop.expected_costs())

    @property
    def stretches(self) -> Stretches:
        return self.loop.stretches

    def view_of(self, X: Any) -> tuple[Floats, NDArray[np.uint64]]:
        """The policy at each row, and the row's fingerprint."""
        with self.lock:
            batch = self.read_table(X, learning=False)
            policies = self.answers(batch, drawing=False).policies
        return policies, fingerprints(batch.table, batch.extras)

    def frozen_parts(self) -> tuple[State, State]:
        state, lane = super().frozen_parts()
        with self.lock:
            return state, lane | {"record": self.loop.frozen_record()}

    @classmethod
    def frozen(cls, state: State, lane: State, rounds: int, supplied: Mapping[str, Any]) -> Self:
        predictor = super().frozen(state, lane, rounds, supplied)
        predictor.loop.restore_record(lane["record"])
        return predictor

    def choose(self, x: Any) -> tuple[Any, float]:
        with self.lock:
            self.load_row(x)
            index, probability = self.loop.draw()
            return self.labels.values[index], probability

    def supplied_objects(self) -> dict[str, Any]:
        return super().supplied_objects() | {"actions": self.labels.values}

    def state(self) -> State:
        return super().state() | {
            "actions": stored_names(self.labels.values),
            "loss_range": [self.range.low, self.range.high],
        }

    @classmethod
    def _from_state(
        cls,
        state: State,
        supplied: Mapping[str, Any],
        settings: Settings,
        key: int,
        experts: Sequence[Any],
    ) -> Self:
        actions = restored_names(state["actions"], supplied, "actions")
        return cls(settings, key, experts, actions, state["loss_range"])
