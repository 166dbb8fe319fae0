"""Regression with full information."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from stochad._base.checks import RowError
from stochad._base.interrupts import uninterrupted
from stochad._base.limits import PAPER_EXPERTS
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, Indices, State
from stochad._core.base.lane import Memo
from stochad._core.loop import RegressionLoop
from stochad.data.encoding import Batch
from stochad.data.labels import Labels
from stochad.data.table import as_table
from stochad.data.targets import Loss, Range, Targets
from stochad.data.weights import checked_weight, checked_weights
from stochad.lanes.epochs import Rate
from stochad.lanes.mixing import Problem
from stochad.lanes.settings import HistoryLimit, Settings
from stochad.learners.base import Learner, Lessons
from stochad.learners.decisions import Backlog, Decision, backlog_for, is_late, packed
from stochad.learners.results import Record, RegressionRun, joined
from stochad.spaces.auto import Auto
from stochad.spaces.monotone import Monotone
from stochad.spaces.regression.cover import Cover, Purpose

# Each round visits every function of a cover, so the budget is smaller than a classifier's.
DEFAULT_FUNCTIONS = 2**16


class EStochAdRegressor(Learner, saved_as="EStochAdRegressor"):
    """An online regressor for i.i.d. inputs and targets that may be adversarial.

    Args:
        space: `Linear()`, `Monotone()` or `Finite` of real-valued functions. By default `Auto()`.
        target_range: The least and greatest target. None learns them as it goes.
        loss: "absolute", "squared", "pinball" or a Lipschitz function `loss(prediction, target)`.
        quantile: The level of the pinball loss.
        convex: Whether your loss is convex in the prediction. If so the learner plays a weighted
            mean, and if not it draws. None tests it across `target_range`, and without one draws.
        lipschitz: The steepest slope of your loss in the prediction, for `certificate`.
        seed: Fixes every random choice.
        eta: A fixed learning rate, for losses scaled to [0, 1].
            A function `eta(size, rounds)` sets it from an epoch's grid and length.
        growth: Each epoch is about this many times as long as the last.
        max_experts: The most functions in a cover of `Linear`. Past it, the cover is coarser.
        warm: Also mix in a lane that starts each epoch from its losses on the past rounds.
        experts: Your own functions, River models or scikit-learn models, to join the mix.
        history: The most past rows that each lane keeps. None keeps them all.
        threads: Accepted as by the other learners. Regression uses one.
        known_inputs: The inputs to come, in any order. The first cover is built on them.
        unlabelled: Other draws from the same source. The first cover is built on them.

    Examples:
        >>> import numpy as np, stochad as sa
        >>> X = np.random.default_rng(0).random(5000)
        >>> learner = sa.EStochAdRegressor(sa.Linear(), target_range=(0, 1), seed=0)
        >>> run = learner.run(X, 0.2 + 0.6 * X)
        >>> bool(run.losses.mean() < 0.05), round(learner.predict(0.5), 1)
        (True, 0.5)
    """

    _loop: RegressionLoop
    _labels = Labels(["target"], "target")

    def __init__(
        self,
        space: Any = None,
        target_range: Range | None = None,
        loss: Loss = "absolute",
        *,
        quantile: float = 0.5,
        convex: bool | None = None,
        lipschitz: float | None = None,
        seed: Seed = None,
        eta: Rate | None = None,
        growth: float = 2,
        max_experts: int = DEFAULT_FUNCTIONS,
        warm: bool = False,
        experts: Sequence[Any] = (),
        history: HistoryLimit = "auto",
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> None:
        settings = Settings(space, eta, max_experts, warm, history, threads, growth)
        self._targets = Targets(loss, target_range, quantile, convex, lipschitz)
        super().__init__(
            settings, self._new_loop(key_from(seed)), experts, known_inputs, unlabelled
        )

    @classmethod
    def paper(
        cls,
        space: Any,
        target_range: Range | None = (0, 1),
        loss: Loss = "absolute",
        *,
        quantile: float = 0.5,
        convex: bool | None = None,
        lipschitz: float | None = None,
        seed: Seed = None,
        max_experts: int = PAPER_EXPERTS,
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> Self:
        """The paper's learner, on a cover of radius (high - low) / sqrt(t) after t inputs.

        It raises `GridTooLarge` before it would build a cover of more than `max_experts`.

        Args:
            space: The hypotheses to compete with.
            target_range: The least and greatest target.
            loss: "absolute", "squared", "pinball" or a function of a prediction and a target.
            quantile: The level of the pinball loss.
            convex: Whether your loss is convex in the prediction.
            lipschitz: The steepest slope of the loss in the prediction.
            seed: Fixes every random choice.
            max_experts: The most hypotheses in a grid.
            threads: Threads for building grids. Results do not change.
            known_inputs: A table of the inputs to come, in any order.
            unlabelled: A table of other draws from the same source.

        Returns:
            A new learner.

        Raises:
            ValueError: An argument is not valid.
        """
        learner = cls(
            space,
            target_range,
            loss,
            quantile=quantile,
            convex=convex,
            lipschitz=lipschitz,
            seed=seed,
            max_experts=max_experts,
            history=None,
            threads=threads,
            known_inputs=known_inputs,
            unlabelled=unlabelled,
        )
        learner._as_printed()
        return learner

    def _new_loop(self, key: int) -> RegressionLoop:
        return RegressionLoop(
            key, self._targets.loss, *self._targets.stated or (-math.inf, math.inf)
        )

    def predict(self, x: Any) -> float:
        """The prediction at `x`. Where it is a draw, each round has one draw.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            A number, in the units of the targets.

        Raises:
            ValueError: The row is not valid.
        """
        with self._lock:
            if not self._loop.read(x):
                self._load_row_slow(x)
            return self._loop.predict()

    def predict_many(self, X: Any) -> Floats:
        """`predict` for each row of the table `X`, with shape (rows,). It learns nothing.

        Args:
            X: A table: a 2-d array, a frame, a dict of columns or a list of rows.

        Returns:
            Numbers, with shape (rows,).

        Raises:
            ValueError: The table is not valid. The message names the row.
        """
        with self._lock:
            predictions = self._predict_rows(X, drawing=False)[1][:, 0]
            return predictions.clip(self._loop.low, self._loop.high)

    def decide(self, x: Any) -> Decision:
        """Predict the row `x` when its target will come late, and keep the result for `learn`.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            The prediction, with what `learn` needs to score it.

        Raises:
            ValueError: The row is not valid.
        """
        with self._lock:
            if not self._loop.read(x):
                self._load_row_slow(x)
            content = packed(self._loop.decide(False), self._identity())
            return Decision(self._loop.predict(), None, None, (), content)

    def learn(
        self,
        x: Any,
        y: Any = None,
        *,
        loss: Callable[[float], float] | None = None,
        decision: Decision | bytes | None = None,
        weight: float = 1.0,
    ) -> None:
        """Learn one round.

        Args:
            x: The row.
            y: Its target.
            loss: Or this round's own loss, as a function of the prediction. It needs a named space
                and `target_range`. The proofs cover it if it is no steeper than the learner's own
                loss, and convex where that is; `guarantee()` says if one was not.
            decision: What `decide` gave for this row, in this process or in a saved copy. The
                learner is then scored on what was served, however long ago.
            weight: How much the row counts, from 0 up. It is learned with a chance of its weight
                over the largest so far.

        Raises:
            ValueError: An argument is not valid, or the decision is damaged or another learner's.
                Nothing has then changed.
        """
        with self._lock:
            targets, memo = self._targets, self._memo_of(decision)
            weight = checked_weight(weight, self._loop.rounds)
            if loss is not None:
                self._learn_function(x, y, loss, weight, memo)
                return
            if (
                isinstance(y, float | int)
                and targets.low <= y <= targets.high
                and self._loop.read(x, True)
            ):
                self._loop.learn((y,), -1, weight, memo)
                return
            try:
                checked, schema = targets.read([[y]], 1, self.schema)
            except RowError as error:
                raise RowError(self.rounds, error.cause) from None
            batch = self._read_row(x, learning=True, schema=schema)
            self._run(batch, checked, np.array([weight]), memo)

    def _learn_function(self, x: Any, y: Any, loss: Any, weight: float, memo: Memo | None) -> None:
        stated = self._targets.stated
        if y is not None or not callable(loss):
            raise ValueError("give either the target y or a function loss=, and not both")
        if isinstance(self.space, Auto) or self._settings.warm or self._panel.experts or not stated:
            raise ValueError(
                "loss= needs a named space and target_range=, without warm= or experts="
            )
        batch = self._read_row(x, learning=True)
        with self._targets.measured_by(loss, isinstance(self.space, Monotone)):
            self._run(batch, np.array([stated[0]]), np.array([weight]), memo)

    def fitted_many(self, X: Any) -> Floats:
        """For scikit-learn: each row's prediction."""
        predictions = self._fitted_rows(X, drawing=False)[1][:, 0]
        return predictions.clip(self._loop.low, self._loop.high)

    def named_loss(self) -> tuple[str, float]:
        """For `stochad.sim`: the kind of loss, and its quantile."""
        return self._targets.loss.kind, self._targets.loss.quantile

    def run(
        self, X: Any, y: Any, *, delay: int | Backlog = 0, weights: Any = None
    ) -> RegressionRun:
        """Predict then learn each row in turn, as the step calls would. Call it again to go on.

        Args:
            X: A table with one row a round.
            y: The targets, with shape (rows,).
            delay: Row t is learned after row t + delay is predicted, and all are by the end.
            weights: How much each row counts, with shape (rows,).

        Returns:
            What was predicted for each row, and its loss before weighting.

        Raises:
            ValueError: An argument is not valid. The whole batch is checked before any of it is
                learned. After Ctrl-C, `rounds` says how far it got.
        """
        late = is_late(delay)
        with self._lock:
            given = as_table(X)
            targets, schema = self._targets.read(y, given.count, self._labelled(given, y))
            batch = self._read_table(given, learning=True, schema=schema)
            weights = checked_weights(weights, len(targets))
            if not late:
                record = self._run(batch, targets, weights)
                predictions = record.policies[:, 0].clip(self._loop.low, self._loop.high)
                return RegressionRun(predictions, record.losses, record.expected_losses)
        predictions = np.empty(len(targets))
        with backlog_for(delay) as backlog:
            for index, (x, is_labelled) in enumerate(self._rows_served_late(batch, schema)):
                decision = self.decide(x)
                predictions[index] = decision.prediction
                if not is_labelled:
                    continue
                target = targets.item(index)
                weight = 1.0 if weights is None else weights.item(index)
                backlog.add(partial(self.learn, x, target, decision=decision, weight=weight))
        losses = self._targets.loss.values(predictions, np.ascontiguousarray(targets))
        return RegressionRun(predictions, losses, losses.copy())

    def _run(
        self, batch: Batch, targets: Floats, weights: Floats | None, memo: Memo | None = None
    ) -> Record:
        labels: Indices = np.full(len(targets), -1, dtype=np.intp)
        lessons, records, start = Lessons(targets[:, np.newaxis], labels, weights, memo), [], 0
        growth = list(self._targets.growth(targets))
        if growth and self._settings.paper:
            self._resize(batch.arrivals[0])
            self._cold.check_ahead(batch.table)
        for row, seen, scale in growth:
            records += self._play(batch, lessons, start, row)
            before, start = self.rounds, row + 1
            try:
                records += self._play(batch, lessons, row, start)
            finally:
                if self._lineup is not None and self.rounds > before:
                    with uninterrupted():
                        self._lineup.range_grew()
                        self._targets.grow(seen, scale)
        return joined(records + self._play(batch, lessons, start, len(targets)), 1)

    def _problem(self, width: int) -> Problem:
        return Problem("regress", width, 1, targets=self._targets)

    def _cold_space(self) -> Cover:
        settings = self._settings
        fixed_eta = settings.eta is not None
        return settings.recipe.cold_cover(
            Purpose(
                self._targets, self._loop.random, settings.paper, fixed_eta, settings.max_experts
            )
        )

    def _in_units(self, loss: float, weight: float) -> float:
        return loss

    def supplied_objects(self) -> dict[str, Any]:
        return super().supplied_objects() | {"loss": self._targets.loss.function}

    def _state(self) -> State:
        return super()._state() | {"targets": self._targets.state()}

    @classmethod
    def from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        learner = cls.__new__(cls)
        learner._targets = Targets.restore(state["targets"], supplied)
        learner._restore_shared(state, supplied, learner._new_loop(state["key"]))
        learner._loop.random.round = learner.rounds
        return learner
