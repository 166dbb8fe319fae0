"""The predictor of each task: classes, actions and targets."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stochad._base.limits import MOST_ROUNDS
from stochad._base.seeds import BANDS_STREAM
from stochad._base.types import Floats, Indices, State
from stochad._core.auto.bands import Bands
from stochad._core.bandit_loop import BanditLoop
from stochad._core.base.lane import Memo
from stochad._core.base.logs import Stretches
from stochad._core.base.pending import fingerprints
from stochad._core.base.tally import Tally
from stochad._core.loop import Loop
from stochad._core.regression_loop import RegressionLoop
from stochad.checkpoint.names import restored_names, stored_names
from stochad.data.ids import hashed_ids
from stochad.data.labels import Labels
from stochad.data.losses import LossRange, cost_matrix, mistakes
from stochad.data.targets import Targets, checked_levels
from stochad.guarantees.tallies import new_tallies
from stochad.lanes import auto_parameters
from stochad.lanes.mixing import Problem
from stochad.lanes.parameters import checked_parameters
from stochad.lanes.settings import Settings
from stochad.learners.decisions import Decision, Served, packed
from stochad.learners.explainer import Explainer
from stochad.learners.predictor import Answers, Predictor
from stochad.reports.reasons import Reasons
from stochad.spaces.auto import Auto
from stochad.spaces.base import Space
from stochad.spaces.regression.cover import Cover, Purpose


class Deciding(Predictor):
    """One whose answers are scored when a label comes."""

    @abstractmethod
    def shown(self, answers: Answers) -> tuple[NDArray[Any], Floats | None, Floats | None]:
        """The predictions, forecasts and policies, as users see them."""

    @abstractmethod
    def decide(self, x: Any) -> Decision: ...

    @property
    def calls_users_code(self) -> bool:
        return bool(self.panel.experts) or callable(self.settings.eta)

    @property
    def shown_classes(self) -> tuple[Hashable, ...]:
        return ()

    @abstractmethod
    def explained_output(self, label: Any) -> int | None:
        """The place of the output to explain, or None for the likeliest."""

    def explain(self, x: Any, label: Any) -> Reasons:
        with self.lock:
            return Explainer(self).explain(x, self.explained_output(label))

    def importances(self) -> dict[Hashable, float]:
        with self.lock:
            return Explainer(self).importances()

    def decide_many(self, X: Any, ids: Any = None) -> Served:
        with self.lock:
            pending = self.loop.pending
            # Rows that wait under ids will be learned as they are read now.
            batch = self.read_table(X, learning=ids is not None)
            rows = len(batch.table)
            names = None if ids is None else hashed_ids(ids, rows, distinct=True)
            marks = fingerprints(batch.table, batch.extras)
            if names:
                self.schema = batch.schema
            answers = self.answers(batch, True, rows)
            expired = 0
            if pending is not None and names is None:
                pending.add_all(answers.memos, marks, True)
            elif pending is not None and names:
                before = pending.expired
                pending.add_named(answers.memos, names, batch.table, batch.extras)
                expired = pending.expired - before
            predictions, forecasts, policies = self.shown(answers)
            return Served(
                predictions,
                forecasts,
                policies,
                self.shown_classes,
                answers.quantiles,
                expired,
                answers.memos,
                marks.tolist(),
                self.identity(),
                batch.schema.reading,
            )


class DiscretePredictor(Predictor):
    """It has finitely many outputs, and losses in a range."""

    range: LossRange

    @abstractmethod
    def matrix(self, classes: int) -> Floats:
        """The loss of each output for each true class, in the user's units."""

    def cold_space(self) -> Space:
        return self.settings.recipe.cold_space(self.labels.values)

    def in_units(self, loss: float, weight: float) -> float:
        return self.range.unscaled(loss, weight)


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
            forecast, policy = self._in_order(memo.forecast), self._in_order(memo.policy)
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


class TargetPredictor(Deciding):
    kind = "EStochAdRegressor"
    labels = Labels(["target"], "target")
    loop: RegressionLoop

    def __init__(
        self, settings: Settings, key: int, experts: Sequence[Any], targets: Targets, levels: Any
    ) -> None:
        self.targets = targets
        self.levels = checked_levels(levels)
        low, high = targets.stated or (-math.inf, math.inf)
        super().__init__(settings, RegressionLoop(key, targets.loss, low, high), experts)

    def problem(self, width: int) -> Problem:
        return Problem("regress", width, 1, targets=self.targets)

    def cold_space(self) -> Cover:
        settings = self.settings
        fixed_eta = settings.eta is not None
        return settings.recipe.cold_cover(
            Purpose(self.targets, self.loop.random, settings.paper, fixed_eta, settings.max_experts)
        )

    def in_units(self, loss: float, weight: float) -> float:
        return loss

    def purpose(self) -> object:
        return self.targets.loss.kind, self.targets.loss.quantile, self.targets.stated, self.levels

    def equip_loop(self, width: int) -> None:
        super().equip_loop(width)
        if self.levels:
            loop, history = self.loop, self.settings.history
            table = checked_parameters(auto_parameters.TABLE, self._saved_parameters())
            kept = history if isinstance(history, int) else MOST_ROUNDS
            seed = loop.key ^ BANDS_STREAM
            loop.bands = Bands(width, self.levels, loop.low, loop.high, kept, seed, table)

    def _saved_parameters(self) -> Mapping[str, Any]:
        return self.settings.recipe.parameters if isinstance(self.space, Auto) else {}

    def take_quantiles(self) -> Floats | None:
        return self.loop.take_quantiles().reshape(-1, len(self.levels)) if self.levels else None

    def predict_quantiles(self, X: Any) -> Floats:
        if not self.levels:
            raise ValueError("it has no quantiles; give quantiles= when the regressor is made")
        with self.lock:
            quantiles = self.serve_rows(X, drawing=False).quantiles
            assert quantiles is not None
            return quantiles

    @property
    def calls_users_code(self) -> bool:
        return super().calls_users_code or self.targets.loss.function is not None

    def explained_output(self, label: Any) -> int:
        if label is not None:
            raise ValueError("label= is for a classifier; a regressor explains its prediction")
        return 0

    def predictions_in(self, policies: Floats) -> Floats:
        return policies[:, 0].clip(self.loop.low, self.loop.high)

    def forecasts_in(self, answers: Answers) -> Floats:
        return self.predictions_in(answers.policies)[:, np.newaxis]

    def predict(self, x: Any) -> float:
        with self.lock:
            if not self.loop.read(x):
                self.load_row(x)
            return self.loop.predict()

    def predict_many(self, X: Any) -> Floats:
        with self.lock:
            return self.predictions_in(self.serve_rows(X, drawing=False).policies)

    def decide(self, x: Any) -> Decision:
        with self.lock:
            reading = self.load_row(x).reading
            memo = self.loop.decide()
            prediction = min(max(memo.policy[0], self.loop.low), self.loop.high)
            content = packed(memo, memo.fingerprint, self.identity(), reading)
            quantiles = np.array(memo.bands[: len(self.levels)]) if self.levels else None
            return Decision(prediction, None, None, (), content, quantiles)

    def shown(self, answers: Answers) -> tuple[Floats, None, None]:
        return self.predictions_in(answers.policies), None, None

    def supplied_objects(self) -> dict[str, Any]:
        return super().supplied_objects() | {"loss": self.targets.loss.function}

    def state(self) -> State:
        return super().state() | {"targets": self.targets.state(), "levels": list(self.levels)}

    def frozen_parts(self) -> tuple[State, State]:
        state, lane = super().frozen_parts()
        if isinstance(self.space, Auto):
            state["targets"]["seen"] = None  # two rows' targets, which only a cover needs
        if self.loop.bands is not None:
            with self.lock:
                lane["bands"] = self.loop.bands.frozen_state()
        return state, lane

    @classmethod
    def frozen(cls, state: State, lane: State, rounds: int, supplied: Mapping[str, Any]) -> Self:
        predictor = super().frozen(state, lane, rounds, supplied)
        if predictor.loop.bands is not None:
            predictor.loop.bands.restore(lane["bands"])
        return predictor

    @classmethod
    def _from_state(
        cls,
        state: State,
        supplied: Mapping[str, Any],
        settings: Settings,
        key: int,
        experts: Sequence[Any],
    ) -> Self:
        targets = Targets.restore(state["targets"], supplied)
        return cls(settings, key, experts, targets, state["levels"] or None)
