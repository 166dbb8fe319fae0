"""Regression with full information."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from stochad._base.checks import RowError
from stochad._base.interrupts import uninterrupted
from stochad._base.limits import DEFAULT_PENDING, PAPER_EXPERTS
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats
from stochad.data.encoding import Batch
from stochad.data.schema import Schema
from stochad.data.table import as_table
from stochad.data.targets import Loss, Range, Targets
from stochad.data.weights import checked_weight, checked_weights
from stochad.guarantees.coverage import coverage_claim
from stochad.lanes.epochs import Rate
from stochad.lanes.settings import HistoryLimit, Settings
from stochad.learners.decisions import Decision
from stochad.learners.delay import Delay, delay_of
from stochad.learners.lessons import Lessons
from stochad.learners.predictors.base import Answers
from stochad.learners.predictors.targets import TargetPredictor
from stochad.learners.results import Record, RegressionRun
from stochad.learners.supervised import SupervisedLearner
from stochad.reports import TargetScoring
from stochad.spaces.auto import Auto
from stochad.spaces.monotone import Monotone

# Each round visits every function of a cover, so the budget is smaller than a classifier's.
DEFAULT_FUNCTIONS = 2**16


class EStochAdRegressor(SupervisedLearner[TargetPredictor], saved_as="EStochAdRegressor"):
    """An online regressor for i.i.d. inputs and targets that may be adversarial.

    Args:
        space: `Linear()`, `Monotone()`, `Finite` of real-valued functions, or your own. By default
            `Auto()`.
        target_range: The least and greatest target. None learns them as it goes.
        loss: "absolute", "squared", "pinball" or a Lipschitz function `loss(prediction, target)`.
        quantile: The level of the pinball loss.
        quantiles: Levels in rising order, such as (0.05, 0.95), for `predict_quantiles`.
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
        max_pending: The most rows that may wait under ids. Past it, the oldest expire.

    Examples:
        >>> import numpy as np, stochad as sa
        >>> X = np.random.default_rng(0).random(5000)
        >>> learner = sa.EStochAdRegressor(sa.Linear(), target_range=(0, 1), seed=0)
        >>> run = learner.run(X, 0.2 + 0.6 * X)
        >>> bool(run.losses.mean() < 0.05), round(learner.predict(0.5), 1)
        (True, 0.5)
    """

    _predictor_kind = TargetPredictor

    def __init__(
        self,
        space: Any = None,
        target_range: Range | None = None,
        loss: Loss = "absolute",
        *,
        quantile: float = 0.5,
        quantiles: Sequence[float] | None = None,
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
        max_pending: int = DEFAULT_PENDING,
    ) -> None:
        settings = Settings(space, eta, max_experts, warm, history, threads, growth)
        targets = Targets(loss, target_range, quantile, convex, lipschitz)
        predictor = TargetPredictor(settings, key_from(seed), experts, targets, quantiles)
        predictor.take_in_advance(known_inputs, unlabelled)
        self._start(predictor, seed is not None, max_pending)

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

    def predict(self, x: Any) -> float:
        """The prediction at `x`. Where it is a draw, each round has one draw.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            A number, in the units of the targets.

        Raises:
            ValueError: The row is not valid.
        """
        return self._predictor.predict(x)

    def predict_many(self, X: Any) -> Floats:
        """`predict` for each row of the table `X`, with shape (rows,). It learns nothing.

        Args:
            X: A table: a 2-d array, a frame, a dict of columns or a list of rows.

        Returns:
            Numbers, with shape (rows,).

        Raises:
            ValueError: The table is not valid. The message names the row.
        """
        return self._predictor.predict_many(X)

    @property
    def quantiles(self) -> tuple[float, ...]:
        """The levels that it was given, if any."""
        return self._predictor.levels

    def predict_quantiles(self, X: Any) -> Floats:
        """Each row's quantiles, which never cross. `guarantee` says how well their levels hold.

        Args:
            X: A table: a 2-d array, a frame, a dict of columns or a list of rows.

        Returns:
            Numbers, with shape (rows, levels).

        Raises:
            ValueError: The table is not valid, or the regressor was given no `quantiles=`.
        """
        return self._predictor.predict_quantiles(X)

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
                learner is scored on that, or else on what it recently served for the row.
            weight: How much the row counts, from 0 up.

        Raises:
            ValueError: An argument is not valid, or the decision is damaged, or is for another
                learner or row. Nothing has then changed.
        """
        with self._lock:
            predictor = self._predictor
            loop = self._loop
            targets = predictor.targets
            if type(weight) is not float or weight != 1:
                weight = checked_weight(weight, loop.rounds)
            if loss is not None:
                self._learn_function(x, y, loss, weight, decision)
                return
            is_plain = isinstance(y, float | int) and targets.low <= y <= targets.high
            if is_plain and loop.read(x, True):
                memo = None if decision is None else self._memo_at_row(decision)
                loop.learn((y,), -1, weight, memo)
                return
            try:
                checked, schema = targets.read([[y]], 1, self._schema)
            except RowError as error:
                raise RowError(self.rounds, error.cause) from None
            batch = predictor.read_row(x, learning=True, schema=schema)
            self._learn_row(batch, self._lessons_of(checked, np.array([weight])), decision)

    def _learn_function(self, x: Any, y: Any, loss: Any, weight: float, decision: Any) -> None:
        predictor = self._predictor
        stated = predictor.targets.stated
        if y is not None or not callable(loss):
            raise ValueError("give either the target y or a function loss=, and not both")
        is_mix = isinstance(self.space, Auto) or predictor.settings.warm or predictor.panel.experts
        if self.quantiles:
            raise ValueError("quantiles need the target y, and cannot learn from loss=")
        if is_mix or not stated:
            raise ValueError(
                "loss= needs a named space and target_range=, without warm= or experts="
            )
        batch = predictor.read_row(x, learning=True)
        with predictor.targets.measured_by(loss, isinstance(self.space, Monotone)):
            self._learn_row(batch, self._lessons_of([stated[0]], np.array([weight])), decision)

    def guarantee(self) -> str:
        """What is proved of this learner's regret, and of its quantiles if it has any.

        Returns:
            A few sentences.
        """
        claim = super().guarantee()
        if not self.quantiles:
            return claim
        with self._lock:
            return f"{claim} {coverage_claim(self._predictor.loop, len(self.quantiles))}"

    def run(
        self,
        X: Any,
        y: Any,
        *,
        delay: int | Delay = 0,
        weights: Any = None,
        decisions: Any = None,
        progress: bool | None = None,
    ) -> RegressionRun:
        """Predict then learn each row in turn, as the step calls would. Call it again to go on.

        Rows that were served earlier are scored on what was said then, and are learned in the
        order in which they were served.

        Args:
            X: A table with one row a round.
            y: The targets, with shape (rows,).
            delay: Row t is learned after row t + delay is predicted, and all are by the end.
            weights: How much each row counts, with shape (rows,).
            decisions: What `decide` or `decide_many` gave for each row, or their bytes.
            progress: Whether to draw a bar. None draws one for a long run that someone watches.

        Returns:
            What was predicted for each row, and its loss before weighting.

        Raises:
            ValueError: An argument is not valid. The whole batch is checked before any of it is
                learned. After Ctrl-C, `rounds` says how far it got.
        """
        predictor = self._predictor
        late = delay_of(delay)
        if late is not None and decisions is not None:
            raise ValueError("give delay= or decisions=, and not both")
        with self._lock:
            given = as_table(X)
            schema = self._labelled(self._schema_after(late), given, y)
            targets, schema = predictor.targets.read(y, given.count, schema)
            batch = predictor.read_table(given, learning=True, schema=schema)
            lessons = self._lessons_of(targets, checked_weights(weights, len(targets)))
            played: Record | Answers
            with self._progress(progress, len(targets)):
                if late is None:
                    played = self._learn_batch(batch, lessons, decisions)
                else:
                    played = self._play_late(
                        batch, lessons, predictor.labels, late, is_whole=late is not delay
                    )
            predictions = predictor.predictions_in(played.policies)
            targets = np.array(targets)
            if isinstance(played, Record):
                losses = played.losses
                expected = played.expected_losses
            else:
                losses = predictor.targets.loss.values(predictions, targets)
                expected = losses.copy()
            quantiles = None
            levels = self.quantiles
            if levels:
                quantiles = np.asarray(played.quantiles).reshape(len(targets), len(levels))
            return RegressionRun(predictions, losses, expected, quantiles, levels, targets)

    def _outcomes(self, y: Any, rows: int) -> tuple[Floats, Schema]:
        return self._predictor.targets.read(y, rows, self._schema)

    def _lessons_of(self, outcomes: Any, weights: Floats | None) -> Lessons:
        targets = np.asarray(outcomes, np.float64)[:, np.newaxis]
        return Lessons(targets, np.full(len(targets), -1, dtype=np.intp), weights)

    def _scoring(self) -> TargetScoring:
        return TargetScoring(self._predictor.targets.loss)

    def _teach(self, batch: Batch, lessons: Lessons, start: int, stop: int) -> list[Record]:
        predictor = self._predictor
        counted = lessons.given[start:stop, 0]
        if lessons.weights is not None:
            counted = np.where(lessons.weights[start:stop] > 0, counted, np.nan)
        growth = [
            (start + row, seen, scale) for row, seen, scale in predictor.targets.growth(counted)
        ]
        if growth and predictor.settings.paper and start == 0:
            predictor.fit(batch.arrivals[0])
            predictor.cold.check_ahead(batch.table)
        records = []
        for row, seen, scale in growth:
            records += self._play(batch, lessons, start, row)
            if lessons.backlog is not None:
                lessons.backlog.catch_up(self._loop)
            start = row + 1
            with uninterrupted():
                records += self._play(batch, lessons, row, start)
                assert predictor.lineup is not None
                predictor.lineup.range_grew()
                predictor.targets.grow(seen, scale)
        return records + self._play(batch, lessons, start, stop)
