"""Classification with full information."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stochad._base.checks import RowError
from stochad._base.interrupts import uninterrupted
from stochad._base.limits import DEFAULT_EXPERTS, DEFAULT_PENDING, PAPER_EXPERTS
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats
from stochad.data.encoding import Batch
from stochad.data.labels import Labels, one_a_row
from stochad.data.schema import Schema
from stochad.data.table import as_table
from stochad.data.weights import checked_weight, checked_weights
from stochad.lanes.epochs import Rate
from stochad.lanes.settings import HistoryLimit, Settings
from stochad.learners.decisions import Decision
from stochad.learners.delay import Delay, delay_of
from stochad.learners.lessons import Lessons
from stochad.learners.predictors.base import Answers
from stochad.learners.predictors.classes import ClassPredictor
from stochad.learners.results import Record, Run
from stochad.learners.supervised import SupervisedLearner
from stochad.reports import ClassScoring


class EStochAd(SupervisedLearner[ClassPredictor], saved_as="EStochAd"):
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
        tracking: Also compete with a hypothesis that switches from time to time. It is for any
            space but `Auto`.
        experts: Your own functions, River models or scikit-learn models, to join the mix.
        history: The most past rows that each lane keeps. None keeps them all.
        threads: Threads for building grids and for large dense pools. Results do not change.
        known_inputs: The inputs to come, in any order. The first grid is built on them.
        unlabelled: Other draws from the same source. The first grid is built on them.
        max_pending: The most rows that may wait under ids. Past it, the oldest expire.

    Examples:
        >>> import numpy as np, stochad as sa
        >>> X = np.random.default_rng(0).random(2000)
        >>> learner = sa.EStochAd(sa.Thresholds(), seed=0)
        >>> run = learner.run(X, X > 0.3)
        >>> bool(run.losses.mean() < 0.1), learner.policy(0.9).round(2).tolist()
        (True, [0.0, 1.0])
    """

    _predictor_kind = ClassPredictor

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
        tracking: bool = False,
        experts: Sequence[Any] = (),
        history: HistoryLimit = "auto",
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
        max_pending: int = DEFAULT_PENDING,
    ) -> None:
        settings = Settings(space, eta, max_experts, warm, history, threads, growth, tracking)
        if classes is None and costs is not None and hasattr(costs, "__len__"):
            classes = max(2, len(costs))
        if classes is None and settings.recipe.discovers_classes:
            labels = Labels((), "label", growing=True)
        else:
            labels = Labels.declared("classes", 2 if classes is None else classes, "label")
        predictor = ClassPredictor(settings, key_from(seed), experts, labels, costs, loss_range)
        predictor.take_in_advance(known_inputs, unlabelled)
        self._start(predictor, seed is not None, max_pending)
        for expert in predictor.panel.experts:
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

    def _start(
        self, predictor: ClassPredictor, is_seeded: bool, max_pending: int = DEFAULT_PENDING
    ) -> None:
        super()._start(predictor, is_seeded, max_pending)
        self._set_labels(predictor.labels)

    def _set_labels(self, labels: Labels) -> None:
        self._predictor.labels = labels
        self._loss_vectors: dict[Hashable, tuple[list[float], int]] = {}  # filled by `learn`

    def _remember_losses(self, y: Any) -> tuple[list[float] | None, int]:
        """A known label's scaled losses and its index, for the quick path of `learn`."""
        predictor = self._predictor
        with self._lock:
            label = predictor.labels.find(y)
            if label < 0 or not (predictor.costs is not None or predictor.range.holds_mistakes()):
                return None, -1
            losses = predictor.losses_of(np.array([label]), len(predictor.labels))
            scaled = predictor.range.scaled(losses)[0].tolist()
            return self._loss_vectors.setdefault(y, (scaled, label))

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """The class of each entry of a policy. Discovered classes are sorted where they can be."""
        return self._predictor.classes

    def policy(self, x: Any) -> Floats:
        """The distribution that the learner plays at `x`, one entry a class. It changes nothing.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            A probability for each of `classes`.

        Raises:
            ValueError: The row is not valid.
        """
        return self._predictor.policy(x)

    def predict_proba(self, x: Any) -> Floats:
        """The forecast of the label at `x`, calibrated on the rounds so far. See also `policy`.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            A probability for each of `classes`.

        Raises:
            ValueError: The row is not valid.
        """
        return self._predictor.predict_proba(x)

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
            return self._predictor.labels.values[choice]
        return self._predictor.predict(x)

    def predict_many(self, X: Any) -> NDArray[Any]:
        """`predict` for each row of the table `X`, with shape (rows,). It learns nothing.

        Args:
            X: A table: a 2-d array, a frame, a dict of columns or a list of rows.

        Returns:
            Labels, with shape (rows,).

        Raises:
            ValueError: The table is not valid. The message names the row.
        """
        return self._predictor.predict_many(X)

    def predict_proba_many(self, X: Any) -> Floats:
        """`predict_proba` for each row of the table `X`, with shape (rows, classes).

        Args:
            X: A table: a 2-d array, a frame, a dict of columns or a list of rows.

        Returns:
            Probabilities, with a column for each of `classes`.

        Raises:
            ValueError: The table is not valid. The message names the row.
        """
        return self._predictor.predict_proba_many(X)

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
                learner is scored on that, or else on what it recently served for the row.
            weight: How much the row counts, from 0 up.

        Raises:
            ValueError: An argument is not valid, or the decision is damaged, or is for another
                learner or row. Nothing has then changed.
        """
        predictor = self._predictor
        given = None
        label = -1
        if type(weight) is not float or weight != 1:
            weight = checked_weight(weight, self.rounds)
        if losses is None:
            try:
                given, label = self._loss_vectors[y]
            except (KeyError, TypeError):
                given, label = self._remember_losses(y)
        elif y is None and not predictor.labels.growing:
            given = predictor.range.check_vector(losses, len(predictor.labels.values))
        if given and decision is None and self._loop.learn_at(x, given, label, weight):
            return
        with self._lock:
            is_known = given is not None and len(given) == len(predictor.labels)
            if given and is_known and decision is not None and self._loop.read(x, True):
                self._loop.learn(given, label, weight, self._memo_at_row(decision))
                return
            batch = predictor.read_row(x, learning=True)
            labels = None if y is None and losses is not None else [y]
            try:
                lessons, _ = self._check(predictor.labels, 1, labels, _one_row(losses))
            except RowError as error:
                raise RowError(self.rounds, error.cause) from None
            self._learn_row(batch, replace(lessons, weights=np.array([weight])), decision)

    def run(
        self,
        X: Any,
        y: Any = None,
        *,
        losses: Any = None,
        delay: int | Delay = 0,
        weights: Any = None,
        decisions: Any = None,
        progress: bool | None = None,
    ) -> Run:
        """Predict then learn each row in turn, as the step calls would. Call it again to go on.

        Rows that were served earlier are scored on what was said then, and are learned in the
        order in which they were served.

        Args:
            X: A table with one row a round.
            y: The labels, with shape (rows,).
            losses: Or the losses, with shape (rows, classes).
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
            batch = predictor.read_table(given, learning=True, schema=schema)
            known = late.labels if late and late.labels else predictor.labels
            lessons, table = self._check(known, len(batch.table), y, losses)
            lessons = replace(lessons, weights=checked_weights(weights, len(table)))
            labels = known.extended(*chain.from_iterable(lessons.new_classes.values()))
            truth = None if y is None else labels.take(lessons.labels)
            with self._progress(progress, len(table)):
                if late is not None:
                    is_whole = late is not delay
                    served = self._play_late(batch, lessons, labels, late, is_whole)
                    expected = (served.policies * table).sum(axis=1)
                    expected[served.choices < 0] = 1
                    return _result(served, table, expected, labels, truth)
                record = self._learn_batch(batch, lessons, decisions)
            if lessons.new_classes and len(table):
                # Rows that were learned in another order may have brought their classes so too.
                table = table[:, [labels.index[label] for label in predictor.labels.values]]
            expected = predictor.range.unscaled(record.expected_losses)
            return _result(record, table, expected, predictor.labels, truth)

    def _check(self, known: Labels, rows: int, y: Any, losses: Any) -> tuple[Lessons, Floats]:
        """The lessons, and their losses in the user's units."""
        predictor = self._predictor
        if (y is None) == (losses is None):
            raise ValueError("give either the label y or the vector losses=, not both or neither")
        new_classes: dict[int, list[Hashable]] = {}
        if y is not None:
            if predictor.costs is None and not predictor.range.holds_mistakes():
                raise ValueError("a label's losses, 0 and 1, are outside this loss_range")
            labels, new = known.indices(y, rows)
            table = predictor.losses_of(labels, len(known) + len(new))
            new_classes = {row: [label] for row, label in new.items()}
        else:
            table = predictor.range.check_table(losses, rows, len(known) or None)
            labels = np.full(rows, -1, dtype=np.intp)
            if not known.values and rows:
                first = Labels.declared("the entries of a loss vector", table.shape[1], "label")
                new_classes = {-1: first.values}
            elif known.growing:
                table = table[:, np.argsort(known.order)]
        return Lessons(predictor.range.scaled(table), labels, None, new_classes), table

    def _outcomes(self, y: Any, rows: int) -> tuple[list[Any], Schema]:
        if y is None:
            raise ValueError("y must hold a label for each id")
        labels = one_a_row("y", y, rows, "ids")
        self._predictor.labels.indices(labels, rows)
        return labels, self._schema

    def _lessons_of(self, outcomes: Any, weights: Floats | None) -> Lessons:
        lessons, _ = self._check(self._predictor.labels, len(outcomes), outcomes, None)
        return replace(lessons, weights=weights)

    def _scoring(self) -> ClassScoring:
        return ClassScoring(self._predictor.labels.values)

    def _teach(self, batch: Batch, lessons: Lessons, start: int, stop: int) -> list[Record]:
        records = []
        before = self._predictor.labels
        try:
            if -1 in lessons.new_classes and start == 0:
                self._set_labels(before.extended(*lessons.new_classes[-1]))
            for row, (label, *_) in lessons.new_classes.items():
                if start <= row < stop:
                    records += self._play(batch, lessons, start, row)
                    records += self._first_round_of_class(label, batch, lessons, row)
                    start = row + 1
            return records + self._play(batch, lessons, start, stop)
        finally:
            if self.rounds == 0:
                self._set_labels(before)

    def _first_round_of_class(
        self, label: Hashable, batch: Batch, lessons: Lessons, row: int
    ) -> list[Record]:
        """The round in which a class first appears. The learner played without it, and lost."""
        predictor = self._predictor
        loop = self._loop
        if lessons.backlog is not None:
            lessons.backlog.catch_up(loop)
        is_served = lessons.backlog is not None or bool(lessons.memos and lessons.memos[row])
        with uninterrupted():
            choice = -1
            policy = list[float]()
            forecast = list[float]()
            if predictor.labels.values and not is_served:
                predictor.fit(batch.arrivals.get(row, predictor.built_schema))
                predictor.load_from_batch(batch, row)
                choice, policy, forecast = loop.unserved()
            self._set_labels(predictor.labels.extended(label))
            mistake = predictor.range.scaled(np.ones(1))
            weight = 1 if lessons.weights is None else lessons.weights[row]
            total = loop.loss
            records = self._play(batch, lessons, row, row + 1)
            loop.loss = total + mistake[0] * weight
        if is_served:
            return [record._replace(losses=mistake, expected_losses=mistake) for record in records]
        said = np.array([choice]), np.array([policy]), np.array([forecast])
        return [Record(*said, mistake, mistake, np.empty((1, 0)))]


def _result(
    played: Record | Answers,
    losses: Floats,
    expected_losses: Floats,
    labels: Labels,
    truth: NDArray[Any] | None,
) -> Run:
    """The tables have a column for each of `labels`, in the lanes' order."""
    choices = played.choices
    policies = played.policies
    forecasts = played.forecasts
    order = labels.order if labels.growing else slice(None)
    realised = losses[np.arange(len(losses)), choices]
    realised[choices < 0] = 1
    return Run(
        labels.take(choices),
        np.minimum(policies, 1, out=policies)[:, order],
        np.minimum(forecasts, 1, out=forecasts)[:, order],
        realised,
        expected_losses,
        labels.shown(),
        truth,
    )


def _one_row(losses: Any) -> Any:
    return losses if losses is None or isinstance(losses, Mapping) else [losses]
