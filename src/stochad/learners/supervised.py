"""What classifiers and regressors share: labels that come late, and reports."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from stochad._base.checks import RowError, whole_number
from stochad._base.interrupts import uninterrupted
from stochad._base.limits import DEFAULT_PENDING, MOST_REPORTED, MOST_ROUNDS
from stochad._base.types import Floats
from stochad._core.base.lane import Memo
from stochad._core.base.pending import Pending, fingerprints, rows_of
from stochad.data.encoding import Batch, encode
from stochad.data.frames import name_of
from stochad.data.ids import hashed_ids
from stochad.data.schema import Schema
from stochad.data.table import Matrix, Table
from stochad.data.weights import checked_weights
from stochad.learners.base import Learner
from stochad.learners.decisions import Decision, Outcomes, Served, Ticket, unpacked
from stochad.learners.lessons import Lessons, in_served_order, with_twins_mixed
from stochad.learners.predictors.deciding import Deciding
from stochad.learners.predictors.targets import TargetPredictor
from stochad.learners.results import Record, joined
from stochad.reports import Report, Scoring, make_report
from stochad.reports.reasons import Reasons
from stochad.spaces.auto import Auto

Own = TypeVar("Own", bound=Deciding)
_ANOTHER_ROW = "the decision was made for another row"


class SupervisedLearner(Learner[Own]):
    """It is scored on what it served for a row, however late the label comes."""

    def _start(self, predictor: Own, is_seeded: bool, max_pending: int = DEFAULT_PENDING) -> None:
        super()._start(predictor, is_seeded)
        self._pending = Pending(whole_number("max_pending", max_pending, 1, MOST_ROUNDS))
        self._loop.pending = self._pending
        # A held label is learned in a later call, which must not fail in the user's own code.
        self._loop.reorders = isinstance(predictor.space, Auto) and not predictor.calls_users_code

    @abstractmethod
    def _outcomes(self, y: Any, rows: int) -> tuple[list[Any] | Floats, Schema]:
        """The checked labels or targets, and the schema once they are learned."""

    @abstractmethod
    def _lessons_of(self, outcomes: Any, weights: Floats | None) -> Lessons:
        """For some of those."""

    @abstractmethod
    def _scoring(self) -> Scoring: ...

    @property
    def pending(self) -> int:
        """How many rows wait under an id for their outcome."""
        return self._pending.count

    @property
    def expired(self) -> int:
        """How many such rows have been dropped, oldest first, to keep to `max_pending`."""
        return self._pending.expired

    def decide(self, x: Any) -> Decision:
        """Predict the row `x`, with a result that can be handed to `learn` in any saved copy.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            The prediction and any forecast, with what `learn` needs to score them.

        Raises:
            ValueError: The row is not valid.
        """
        return self._predictor.decide(x)

    def decide_many(self, X: Any, ids: Any = None) -> Served:
        """`decide` for each row of the table `X`. With `ids`, the rows wait for `learn_outcomes`.

        Args:
            X: A table: a 2-d array, a frame, a dict of columns or a list of rows.
            ids: One for each row: text, a number or a tuple of these. A row whose id is already
                waiting takes that row's place. One that was learned under its id does not wait.

        Returns:
            The predictions and any forecasts, and a decision for each row.

        Raises:
            ValueError: The table is not valid, an id is missing or comes twice, or ids are given
                to a learner with `experts=`. Nothing has then changed.
        """
        if ids is not None and self._predictor.panel.experts:
            raise ValueError(
                "your experts need each row as it was given, which cannot wait under an id; "
                "keep the rows and the decisions, and pass both to run"
            )
        return self._predictor.decide_many(X, ids)

    def learn_outcomes(self, ids: Any, y: Any, weights: Any = None) -> Outcomes:
        """Learn the rows that wait under `ids`, in the order in which they were served.

        Args:
            ids: As given to `decide_many`, in any order.
            y: The label or target for each.
            weights: How much each row counts.

        Returns:
            How many were learned, were repeated and were unknown. Only the first change anything,
            so the call can be made again, as it should be after Ctrl-C.

        Raises:
            ValueError: An argument is not valid. Nothing has then changed.
        """
        if not isinstance(ids, Sized):
            ids = list(ids) if hasattr(ids, "__iter__") else ids
        count = len(ids) if isinstance(ids, Sized) else 0
        names = hashed_ids(ids, count, distinct=False)
        weights = checked_weights(weights, count)
        with self._lock:
            self._loop.release()
            outcomes, schema = self._outcomes(y, count)
            waiting: dict[int, tuple[Memo, int]] = {}
            unknown = 0
            for row, name in enumerate(names):
                memo = self._pending.by_name(name)
                if memo is not None:
                    waiting.setdefault(name, (memo, row))
                elif not self._pending.has_learned(name):
                    unknown += 1
            found = sorted(waiting.values(), key=lambda pair: pair[0].serial)
            if found:
                rows = [row for _, row in found]
                lessons = self._lessons_of(
                    [outcomes[row] for row in rows], None if weights is None else weights[rows]
                )
                memos = [memo for memo, _ in found]
                table, extras = rows_of(memos, schema.width)
                batch = Batch(table, {0: schema}, extras, Matrix(table), {})
                self._learn_served(batch, replace(lessons, memos=list(memos)))
        return Outcomes(len(found), count - len(found) - unknown, unknown)

    def report(self, X: Any = None, last: int = 1000) -> Report:
        """Say whether the learner is still working, and which columns have changed.

        Args:
            X: New rows, to compare with those learned. By default, the rows learned lately are
                compared with those before them.
            last: How many of the latest rounds count as lately, up to 8,192.

        Returns:
            The facts, which print as a few plain sentences.

        Raises:
            ValueError: An argument is not valid, or nothing has been learned.
        """
        last = whole_number("last", last, 1, MOST_REPORTED)
        with self._lock:
            self._loop.release()
            journal = self._loop.journal
            if journal is None or not journal.entries.seen:
                raise ValueError("there is nothing to report until a row is learned")
            rows = None if X is None else self._predictor.read_table(X, learning=False).table
            if rows is not None and not len(rows):
                raise ValueError("X has no rows")
            return make_report(journal, self._schema, self._scoring(), self.rounds, last, rows)

    def explain(self, x: Any, label: Any = None) -> Reasons:
        """Share out one row's forecast among its columns. It changes nothing.

        Args:
            x: One row: a sequence, a dict, or a single cell.
            label: For a classifier, the class whose chance is explained. By default the likeliest.

        Returns:
            A base and a contribution for each column, which add up to the forecast.

        Raises:
            ValueError: The row or the label is not valid, or nothing has been learned.
        """
        return self._predictor.explain(x, label)

    def importances(self) -> dict[Hashable, float]:
        """Say how much each column moves the forecasts. It changes nothing.

        Returns:
            Shares that add up to 1, by column, largest first.

        Raises:
            ValueError: Nothing has been learned.
        """
        return self._predictor.importances()

    def _labelled(self, schema: Schema, table: Table, y: Any) -> Schema:
        """With the name of the series `y` as its label's, unless a feature has it."""
        name = name_of(y)
        return schema if name in table.first_names() else schema.with_label(name)

    def _ticket(self, decision: Any) -> Ticket:
        predictor = self._predictor
        is_regression = isinstance(predictor, TargetPredictor)
        return unpacked(decision, predictor.identity(), predictor.lineup, is_regression)

    def _memo_at_row(self, decision: Any) -> Memo | None:
        """That of a decision, which must be for the loop's row."""
        if decision is None:
            return None
        ticket = self._ticket(decision)
        if ticket.is_for_another_row(self._loop.fingerprint(), self._schema.reading):
            raise RowError(self.rounds, _ANOTHER_ROW)
        return ticket.memo

    def _memos_in(self, batch: Batch, decisions: Any) -> list[Memo | None]:
        if isinstance(decisions, Decision | bytes | str) or not hasattr(decisions, "__iter__"):
            raise ValueError("decisions must hold a decision for each row")
        decisions = list(decisions)
        if len(decisions) != len(batch.table):
            raise ValueError(
                f"X has {len(batch.table):,} rows but decisions has {len(decisions):,}"
            )
        memos: list[Memo | None] = []
        marks = fingerprints(batch.table, batch.extras).tolist()
        for row, (decision, mark) in enumerate(zip(decisions, marks, strict=True)):
            try:
                ticket = self._ticket(decision)
            except ValueError as error:
                raise RowError(row, str(error)) from None
            if ticket.is_for_another_row(mark, batch.schema.reading):
                raise RowError(row, _ANOTHER_ROW)
            memos.append(ticket.memo)
        return memos

    def _recognised(self, batch: Batch) -> list[Memo | None] | None:
        self._loop.shelve()
        if self._pending.is_empty:
            return None
        marks = fingerprints(batch.table, batch.extras)
        if self._schema.width and batch.schema.reading != self._schema.reading:
            # A prediction passes over the columns that these rows are the first to bring.
            with suppress(ValueError):
                served = encode(self._schema, batch.given, learning=False)
                marks = fingerprints(served.table, served.extras)
        gaps = batch.given.unlabelled
        unlabelled = None if gaps is None else gaps.view(np.uint8)
        memos = self._pending.match(marks.tolist(), self.rounds, unlabelled)
        return memos if any(memos) else None

    def _learn_batch(self, batch: Batch, lessons: Lessons, decisions: Any = None) -> Record:
        """Score each row on its decision, or else on what was last served for it, if anything."""
        memos = self._recognised(batch) if decisions is None else self._memos_in(batch, decisions)
        served = in_served_order(memos) if memos and len(memos) > 1 else None
        if served is None:
            return self._learn_served(batch, replace(lessons, memos=memos))
        order, memos = served
        if decisions is None:
            order = with_twins_mixed(order, memos)
        # `rounds` could not say which rows were left, so Ctrl-C waits.
        with uninterrupted():
            lessons = replace(lessons.taken(order), memos=memos)
            record = self._learn_served(batch.taken(order), lessons)
        places = np.argsort(order)
        return Record._make(column[places] for column in record)

    def _learn_served(self, batch: Batch, lessons: Lessons) -> Record:
        rounds = self.rounds
        try:
            records = self._teach(batch, lessons, 0, len(batch.table))
        finally:
            if lessons.memos is not None:
                with uninterrupted():
                    self._pending.settle(lessons.memos, rounds)
        return joined(records, len(self._predictor.labels))

    def _learn_row(self, batch: Batch, lessons: Lessons, decision: Any) -> None:
        """A lone row, which Python had to read."""
        try:
            memos = (
                self._recognised(batch) if decision is None else self._memos_in(batch, [decision])
            )
        except RowError as error:
            raise RowError(self.rounds, error.cause) from None
        self._learn_served(batch, replace(lessons, memos=memos))
