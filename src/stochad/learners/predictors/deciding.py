"""Predictors whose answers wait for a label."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any

from numpy.typing import NDArray

from stochad._base.types import Floats
from stochad._core.base.pending import fingerprints
from stochad.data.ids import hashed_ids
from stochad.learners.decisions import Decision, Served
from stochad.learners.explainer import Explainer
from stochad.learners.predictors.base import Answers, Predictor
from stochad.reports.reasons import Reasons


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
