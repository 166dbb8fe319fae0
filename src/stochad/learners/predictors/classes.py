"""The predictor of a classifier."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, Indices, State
from stochad._core.base.lane import Memo
from stochad._core.base.pending import fingerprints
from stochad._core.base.tally import Tally
from stochad._core.loop import Loop
from stochad.checkpoint.names import restored_names, stored_names
from stochad.data.labels import Labels
from stochad.data.losses import LossRange, cost_matrix, mistakes
from stochad.guarantees.tallies import new_tallies
from stochad.lanes.mixing import Problem
from stochad.lanes.settings import Settings
from stochad.learners.decisions import Decision, packed
from stochad.learners.predictors.base import Answers
from stochad.learners.predictors.deciding import Deciding
from stochad.learners.predictors.discrete import DiscretePredictor


class ClassPredictor(Deciding, DiscretePredictor):
    """`costs` is None for the 0/1 loss."""

    kind = "EStochAd"

    def __init__(
        self,
        settings: Settings,
        key: int,
        experts: Sequence[Any],
        labels: Labels,
        costs: Any,
        loss_range: Any,
    ) -> None:
        self.labels = labels
        self.costs = None if costs is None else cost_matrix(costs, len(labels))
        self.range = LossRange.declared(loss_range, self.costs)
        super().__init__(settings, Loop(key), experts)

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.labels.shown()

    shown_classes = classes

    def matrix(self, classes: int) -> Floats:
        return mistakes(classes) if self.costs is None else self.costs

    def problem(self, width: int) -> Problem:
        costs = None if self.costs is None else self.range.scaled(self.costs)
        return Problem("classify", width, len(self.labels), costs)

    def new_tallies(self, width: int) -> dict[str, Tally]:
        if self.known is not None:
            return {}  # the grid gives the exact regret, which no bound improves on
        return new_tallies(self.settings, width, len(self.labels), self.range.scaled(1.0))

    def purpose(self) -> object:
        classes = None if self.labels.growing else stored_names(self.labels.values)
        return classes, None if self.costs is None else self.costs.tolist()

    def explained_output(self, label: Any) -> int | None:
        if label is not None and self.labels.find(label) < 0:
            raise ValueError(self.labels.refusal(label))
        return None if label is None else self.labels.find(label)

    def _has_loaded(self, x: Any) -> bool:
        """Make `x` the loop's row. False if there is no class to predict yet."""
        if not self.labels.values:
            self.read_row(x, learning=False)
            return False
        self.load_row(x)
        return True

    def _serve_nothing(self, x: Any, is_drawn: bool) -> tuple[Memo, int]:
        """Before any class is known. Returns the memo, and how the row was read."""
        batch = self.read_row(x, learning=False)
        marks = fingerprints(batch.table, batch.extras)
        memo = Memo(self.rounds, -1, (), (), fingerprint=marks.item(0))
        if self.loop.pending is not None:
            self.loop.pending.add_all([memo], marks, is_drawn)
        return memo, batch.schema.reading

    def _in_order(self, values: list[float]) -> Floats:
        # A weighted sum can round to just above 1, which log losses refuse.
        return np.array([min(values[index], 1.0) for index in self.labels.order])

    def _columns_in_order(self, table: Floats) -> Floats:
        return np.minimum(table, 1)[:, self.labels.order]

    def policy(self, x: Any) -> Floats:
        with self.lock:
            return self._in_order(self.loop.policy()) if self._has_loaded(x) else np.empty(0)

    def predict_proba(self, x: Any) -> Floats:
        with self.lock:
            if not self.labels.values:
                self._serve_nothing(x, is_drawn=False)
                return np.empty(0)
            if not self.loop.read(x):
                self.load_row(x)
            return self._in_order(self.loop.forecast())

    def predict(self, x: Any) -> Any:
        choice = self.loop.draw_at(x)
        if choice >= 0:
            return self.labels.values[choice]
        with self.lock:
            if not self.labels.values:
                self._serve_nothing(x, is_drawn=True)
                return None
            self.load_row(x)
            return self.labels.values[self.loop.draw()[0]]

    def predict_many(self, X: Any) -> NDArray[Any]:
        with self.lock:
            return self.labels.take(self.serve_rows(X, drawing=True).choices)

    def predict_proba_many(self, X: Any) -> Floats:
        with self.lock:
            return self._columns_in_order(self.serve_rows(X, drawing=False).forecasts)

    def decide(self, x: Any) -> Decision:
        with self.lock:
            if self.labels.values:
                reading = self.load_row(x).reading
                memo = self.loop.decide()
                prediction = self.labels.values[memo.choice]
            else:
                memo, reading = self._serve_nothing(x, is_drawn=True)
                prediction = None
            content = packed(memo, memo.fingerprint, self.identity(), reading)
            forecast = self._in_order(memo.forecast)
            policy = self._in_order(memo.policy)
            return Decision(prediction, forecast, policy, self.classes, content)

    def shown(self, answers: Answers) -> tuple[NDArray[Any], Floats, Floats]:
        forecasts = self._columns_in_order(answers.forecasts)
        policies = self._columns_in_order(answers.policies)
        return self.labels.take(answers.choices), forecasts, policies

    def losses_of(self, labels: Indices, classes: int) -> Floats:
        if self.costs is not None:
            return self.costs[labels]
        return (labels[:, np.newaxis] != np.arange(classes)).astype(np.float64)

    def supplied_objects(self) -> dict[str, Any]:
        return super().supplied_objects() | {"classes": self.labels.values}

    def state(self) -> State:
        return super().state() | {
            "classes": stored_names(self.labels.values),
            "discovers_classes": self.labels.growing,
            "costs": self.costs,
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
        values = restored_names(state["classes"], supplied, "classes")
        if len(values) > 1 or not state["discovers_classes"]:
            Labels.declared("classes", values, "label")
        labels = Labels(values, "label", bool(state["discovers_classes"]))
        return cls(settings, key, experts, labels, state["costs"], state["loss_range"])
