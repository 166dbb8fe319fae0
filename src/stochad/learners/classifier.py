"""Classification with full information."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stochad._base.checks import RowError
from stochad._base.interrupts import uninterrupted
from stochad._base.limits import DEFAULT_EXPERTS, PAPER_EXPERTS
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, Indices, State
from stochad._core.base.lane import Memo
from stochad._core.base.tally import Tally
from stochad._core.loop import Loop
from stochad.checkpoint.names import restored_names, stored_names
from stochad.data.encoding import Batch
from stochad.data.labels import Labels
from stochad.data.losses import LossRange, cost_matrix, mistakes
from stochad.data.table import as_table
from stochad.data.weights import checked_weight, checked_weights
from stochad.guarantees.tallies import new_tallies
from stochad.lanes.epochs import Rate
from stochad.lanes.mixing import Problem
from stochad.lanes.settings import HistoryLimit, Settings
from stochad.learners.base import Lessons
from stochad.learners.decisions import Backlog, Decision, backlog_for, is_late, packed
from stochad.learners.discrete import DiscreteLearner
from stochad.learners.results import Record, Run, joined, served


class EStochAd(DiscreteLearner, saved_as="EStochAd"):
    """An online classifier for i.i.d. inputs and labels that may be adversarial.

    After Lazaric and Munos (2012), "Learning with stochastic inputs and adversarial outputs".

    Args:
        space: The hypotheses to compete with. By default `Auto()`.
        classes: The labels, or their number. By default (0, 1); `Auto` discovers them.
        seed: Fixes every random choice.
        eta: A fixed learning rate, in place of sqrt(8 ln N / n) for each epoch.
            A function `eta(size, rounds)` sets it from an epoch's grid and length.
        growth: Each epoch is about this many times as long as the last.
        max_experts: The most hypotheses to store. Past it, a grid uses a sample of the inputs.
        costs: `costs[true][predicted]`, in the order of `classes`, in place of the 0/1 loss.
        loss_range: The least and greatest loss. By default [0, 1], widened to hold `costs`.
        warm: Also mix in a lane that starts each epoch from its losses on the past rounds.
        experts: Your own functions, River models or scikit-learn models, to join the mix.
        history: The most past rows that each lane keeps. None keeps them all.
        threads: Threads for building grids and for large dense pools. Results do not change.
        known_inputs: The inputs to come, in any order. The first grid is built on them.
        unlabelled: Other draws from the same source. The first grid is built on them.

    Examples:
        >>> import numpy as np, stochad as sa
        >>> X = np.random.default_rng(0).random(2000)
        >>> learner = sa.EStochAd(sa.Thresholds(), seed=0)
        >>> run = learner.run(X, X > 0.3)
        >>> bool(run.losses.mean() < 0.1), learner.policy(0.9).round(2).tolist()
        (True, [0.0, 1.0])
    """

    def __init__(
        self,
        space: Any = None,
        classes: Any = None,
        *,
        seed: Seed = None,
        eta: Rate | None = None,
        growth: float = 2,
        max_experts: int = DEFAULT_EXPERTS,
        costs: Any = None,
        loss_range: tuple[float, float] | None = None,
        warm: bool = False,
        experts: Sequence[Any] = (),
        history: HistoryLimit = "auto",
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> None:
        settings = Settings(space, eta, max_experts, warm, history, threads, growth)
        if classes is None and costs is not None and hasattr(costs, "__len__"):
            classes = max(2, len(costs))
        if classes is None and settings.recipe.discovers_classes:
            labels = Labels((), "label", growing=True)
        else:
            labels = Labels.declared("classes", 2 if classes is None else classes, "label")
        self._set_losses(labels, costs, loss_range)
        super().__init__(settings, Loop(key_from(seed)), experts, known_inputs, unlabelled)
        for expert in self._panel.experts:
            if labels.growing and expert.needs_classes:
                raise ValueError(f"{expert.name} must know the classes first: pass classes=")

    @classmethod
    def paper(
        cls,
        space: Any,
        classes: Any = None,
        *,
        seed: Seed = None,
        max_experts: int = PAPER_EXPERTS,
        costs: Any = None,
        loss_range: tuple[float, float] | None = None,
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> Self:
        """Algorithm 1 as printed: the full grid, and eta = sqrt(2 ln N / n).

        It raises `GridTooLarge` before it would build a grid of more than `max_experts`.

        Args:
            space: The hypotheses to compete with.
            classes: The labels, or their number.
            seed: Fixes every random choice.
            max_experts: The most hypotheses in a grid.
            costs: `costs[true][predicted]`, in place of the 0/1 loss.
            loss_range: The least and greatest loss.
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
            classes,
            seed=seed,
            max_experts=max_experts,
            costs=costs,
            loss_range=loss_range,
            history=None,
            threads=threads,
            known_inputs=known_inputs,
            unlabelled=unlabelled,
        )
        learner._as_printed()
        return learner

    def _set_losses(self, labels: Labels, costs: Any, loss_range: Any) -> None:
        self._costs = None if costs is None else cost_matrix(costs, len(labels))
        self._range = LossRange.declared(loss_range, self._costs)
        self._set_labels(labels)

    def _set_labels(self, labels: Labels) -> None:
        self._labels = labels
        self._loss_vectors: dict[Hashable, tuple[list[float], int]] = {}  # filled by `learn`

    def _losses_of(self, labels: Indices, classes: int) -> Floats:
        if self._costs is not None:
            return self._costs[labels]
        return (labels[:, np.newaxis] != np.arange(classes)).astype(np.float64)

    def _remember_losses(self, y: Any) -> tuple[list[float] | None, int]:
        """A known label's scaled losses and its index, for the quick path of `learn`."""
        with self._lock:
            label = self._labels.find(y)
            if label < 0 or not (self._costs is not None or self._range.holds_mistakes()):
                return None, -1
            losses = self._range.scaled(self._losses_of(np.array([label]), len(self._labels)))
            return self._loss_vectors.setdefault(y, (losses[0].tolist(), label))

    def _matrix(self, classes: int) -> Floats:
        return mistakes(classes) if self._costs is None else self._costs

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """The class of each entry of a policy. Discovered classes are sorted where they can be."""
        return self._labels.shown()

    def policy(self, x: Any) -> Floats:
        """The distribution that the learner plays at `x`, one entry a class. It changes nothing.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            A probability for each of `classes`.

        Raises:
            ValueError: The row is not valid.
        """
        with self._lock:
            return self._in_order(self._loop.policy()) if self._load_row(x) else np.empty(0)

    def predict_proba(self, x: Any) -> Floats:
        """The forecast of the label at `x`, calibrated on the rounds so far. See also `policy`.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            A probability for each of `classes`.

        Raises:
            ValueError: The row is not valid.
        """
        with self._lock:
            return self._in_order(self._loop.forecast()) if self._load_row(x) else np.empty(0)

    def predict(self, x: Any) -> Any:
        """A fresh draw from the policy, or None while no class is known.

        The guarantees are about this draw, not about the likeliest class.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            One of `classes`, or None.

        Raises:
            ValueError: The row is not valid.
        """
        choice = self._loop.draw_at(x)
        if choice >= 0:
            return self._labels.values[choice]
        with self._lock:
            return self._labels.values[self._loop.draw()[0]] if self._load_row(x) else None

    def _load_row(self, x: Any) -> bool:
        """Make `x` the loop's row. False if there is no class to predict yet."""
        if not self._labels.values:
            self._read_row(x, learning=False)
            return False
        if not self._loop.read(x):
            self._load_row_slow(x)
        return True

    def _in_order(self, values: list[float]) -> Floats:
        # A weighted sum can round to just above 1, which log losses refuse.
        return np.array([min(values[index], 1.0) for index in self._labels.order])

    def predict_many(self, X: Any) -> NDArray[Any]:
        """`predict` for each row of the table `X`, with shape (rows,). It learns nothing.

        Args:
            X: A table: a 2-d array, a frame, a dict of columns or a list of rows.

        Returns:
            Labels, with shape (rows,).

        Raises:
            ValueError: The table is not valid. The message names the row.
        """
        with self._lock:
            return self._labels.take(self._predict_rows(X, drawing=True)[0])

    def predict_proba_many(self, X: Any) -> Floats:
        """`predict_proba` for each row of the table `X`, with shape (rows, classes).

        Args:
            X: A table: a 2-d array, a frame, a dict of columns or a list of rows.

        Returns:
            Probabilities, with a column for each of `classes`.

        Raises:
            ValueError: The table is not valid. The message names the row.
        """
        with self._lock:
            return np.minimum(self._predict_rows(X, drawing=False)[2], 1)[:, self._labels.order]

    def decide(self, x: Any) -> Decision:
        """Predict the row `x` when its label will come late, and keep the result for `learn`.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            The prediction and the forecast, with what `learn` needs to score them.

        Raises:
            ValueError: The row is not valid.
        """
        return self.decision_at(x, fresh=True)

    def decision_at(self, x: Any, fresh: bool) -> Decision:
        """For the adapters. Unless `fresh`, it takes the round's first draw and uses none up."""
        with self._lock:
            memo, policy, prediction = Memo(self.rounds, -1, []), [], None
            if self._load_row(x):
                memo, policy = self._loop.decide(fresh), self._loop.policy()
                prediction = self._labels.values[memo.choice]
            said = self._in_order(memo.forecast), self._in_order(policy)
            return Decision(prediction, *said, self.classes, packed(memo, self._identity()))

    def learn(
        self,
        x: Any,
        y: Any = None,
        *,
        losses: Any = None,
        decision: Decision | bytes | None = None,
        weight: float = 1.0,
    ) -> None:
        """Learn one round.

        Args:
            x: The row.
            y: Its label.
            losses: Or a loss for each class, in the order of `classes`.
            decision: What `decide` gave for this row, in this process or in a saved copy. The
                learner is then scored on what was served, however long ago.
            weight: How much the row counts, from 0 up.

        Raises:
            ValueError: An argument is not valid, or the decision is damaged or another learner's.
                Nothing has then changed.
        """
        given, label, memo = None, -1, None if decision is None else self._memo_of(decision)
        if type(weight) is not float or weight != 1:
            weight = checked_weight(weight, self.rounds)
        if losses is None:
            try:
                given, label = self._loss_vectors[y]
            except (KeyError, TypeError):
                given, label = self._remember_losses(y)
        elif y is None and not self._labels.growing:
            given = self._range.check_vector(losses, len(self._labels.values))
        if given and self._loop.learn_at(x, given, label, weight, memo):
            return
        with self._lock:
            batch, row = self._read_row(x, learning=True), self.rounds
            try:
                table, labels, arrivals = self._check(
                    1, None if y is None and losses is not None else [y], _one_row(losses)
                )
            except RowError as error:
                raise RowError(row, error.cause) from None
            lessons = Lessons(self._range.scaled(table), labels, np.array([weight]), memo)
            self._run(batch, lessons, arrivals)

    def run(
        self,
        X: Any,
        y: Any = None,
        *,
        losses: Any = None,
        delay: int | Backlog = 0,
        weights: Any = None,
    ) -> Run:
        """Predict then learn each row in turn, as the step calls would. Call it again to go on.

        Args:
            X: A table with one row a round.
            y: The labels, with shape (rows,).
            losses: Or the losses, with shape (rows, classes).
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
            given, known = as_table(X), self._labels
            schema = self._labelled(given, y)
            batch = self._read_table(given, learning=True, schema=schema)
            table, labels, arrivals = self._check(len(batch.table), y, losses)
            weights = checked_weights(weights, len(table))
            if not late:
                lessons = Lessons(self._range.scaled(table), labels, weights)
                return self._result(self._run(batch, lessons, arrivals), table, self._labels)
        known = known.extended(*chain.from_iterable(arrivals.values())) if arrivals else known
        with backlog_for(delay) as backlog:
            decisions = []
            for index, (x, is_labelled) in enumerate(self._rows_served_late(batch, schema)):
                decision = self.decide(x)
                decisions.append(decision)
                if not is_labelled:
                    continue
                label = labels.item(index)
                truth = {"y": known.values[label]} if label >= 0 else {}
                backlog.add(
                    partial(
                        self.learn,
                        x,
                        **truth or {"losses": table[index, known.order]},
                        decision=decision,
                        weight=1.0 if weights is None else weights.item(index),
                    )
                )
        # The backlog may have brought classes that this batch lacks.
        if others := [label for label in self._labels.values if label not in known.index]:
            known = known.extended(*others)
            table = self._losses_of(labels, len(known))
        return self._result(served(decisions, known, self._range.scaled(table)), table, known)

    def _result(self, record: Record, table: Floats, labels: Labels) -> Run:
        order = labels.order if labels.growing else slice(None)
        realised = table[np.arange(len(table)), record.choices]
        realised[record.choices < 0] = 1
        return Run(
            labels.take(record.choices),
            np.minimum(record.policies, 1, out=record.policies)[:, order],
            np.minimum(record.forecasts, 1, out=record.forecasts)[:, order],
            realised,
            self._range.unscaled(record.expected_losses),
            labels.shown(),
        )

    def _check(
        self, rows: int, y: Any, losses: Any
    ) -> tuple[Floats, Indices, dict[int, list[Hashable]]]:
        """The losses in the lanes' order, the labels' indices, and new classes by row."""
        known = self._labels
        if (y is None) == (losses is None):
            raise ValueError("give either the label y or the vector losses=, not both or neither")
        if y is not None:
            if self._costs is None and not self._range.holds_mistakes():
                raise ValueError("a label's losses, 0 and 1, are outside this loss_range")
            labels, new = known.indices(y, rows)
            table = self._losses_of(labels, len(known) + len(new))
            return table, labels, {row: [label] for row, label in new.items()}
        table = self._range.check_table(losses, rows, len(known) or None)
        unlabelled = np.full(rows, -1, dtype=np.intp)
        if not known.values and rows:
            first = Labels.declared("the entries of a loss vector", table.shape[1], "label")
            return table, unlabelled, {-1: first.values}
        return table[:, np.argsort(known.order)] if known.growing else table, unlabelled, {}

    def _run(self, batch: Batch, lessons: Lessons, arrivals: dict[int, list[Hashable]]) -> Record:
        records, start = [], 0
        before = self._labels
        try:
            for row, classes in arrivals.items():
                if row < 0:
                    self._set_labels(before.extended(*classes))
                    continue
                records += self._play(batch, lessons, start, row)
                with uninterrupted():
                    records.append(self._first_round_of_class(classes[0], batch, lessons, row))
                start = row + 1
            records += self._play(batch, lessons, start, len(batch.table))
        finally:
            if self.rounds == 0:
                self._set_labels(before)
        return joined(records, len(self._labels))

    def _first_round_of_class(
        self, label: Hashable, batch: Batch, lessons: Lessons, row: int
    ) -> Record:
        """The round in which a class first appears. The learner played without it, and lost."""
        choice, policy, forecast = -1, [], []
        if self._labels.values:
            self._resize(batch.arrivals.get(row, self._schema))
            self._load_from_batch(batch, row)
            policy, forecast = self._loop.policy(), self._loop.forecast()
            self._loop.draws = 0
            choice = self._loop.draw()[0]
        self._set_labels(self._labels.extended(label))
        mistake, total = self._range.scaled(np.ones(1)), self._loop.loss
        self._play(batch, lessons, row, row + 1)
        self._loop.loss = total + mistake[0] * (
            1 if lessons.weights is None else lessons.weights[row]
        )
        return Record(
            np.array([choice]), np.array([policy]), np.array([forecast]), mistake, mistake
        )

    def _new_tallies(self, width: int) -> dict[str, Tally]:
        if self._known is not None:
            return {}  # the grid gives the exact regret, which no bound improves on
        return new_tallies(self._settings, width, len(self._labels), self._range.scaled(1.0))

    def _problem(self, width: int) -> Problem:
        costs = None if self._costs is None else self._range.scaled(self._costs)
        return Problem("classify", width, len(self._labels), costs)

    def fitted_many(self, X: Any, drawing: bool) -> tuple[NDArray[Any], Floats, Floats]:
        """For scikit-learn: each row's draw if `drawing`, its policy and its forecast."""
        draws, policies, forecasts = self._fitted_rows(X, drawing)
        order = self._labels.order
        return self._labels.take(draws), policies[:, order], np.minimum(forecasts, 1)[:, order]

    def discovers_classes(self) -> bool:
        """For the command line: whether a new label becomes a class."""
        return self._labels.growing

    def declare_classes(self, classes: Labels) -> None:
        """For `stochad.sim`: a game's classes are no secret, so they need not be discovered."""
        if not self._labels.values:
            self._set_labels(classes)

    def supplied_objects(self) -> dict[str, Any]:
        return super().supplied_objects() | {"classes": self._labels.values}

    def _state(self) -> State:
        return super()._state() | {
            "classes": stored_names(self._labels.values),
            "discovers_classes": self._labels.growing,
            "costs": self._costs,
            "loss_range": [self._range.low, self._range.high],
        }

    @classmethod
    def from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        learner = cls.__new__(cls)
        values = restored_names(state["classes"], supplied, "classes")
        if len(values) > 1 or not state["discovers_classes"]:
            Labels.declared("classes", values, "label")
        labels = Labels(values, "label", bool(state["discovers_classes"]))
        learner._set_losses(labels, state["costs"], state["loss_range"])
        learner._restore_shared(state, supplied, Loop(state["key"]))
        return learner


def _one_row(losses: Any) -> Any:
    return losses if losses is None or isinstance(losses, Mapping) else [losses]
