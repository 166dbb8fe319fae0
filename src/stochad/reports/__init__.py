"""Whether a learner is still working, from the journal of its latest rounds."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from stochad._base.text import printable
from stochad._base.types import Floats
from stochad._base.views import as_html
from stochad._core.base.journal import Journal
from stochad.data.schema import Schema
from stochad.reports.scoring import ClassScoring, Rounds, Scoring, TargetScoring
from stochad.reports.shifts import LEAST_ROWS, shifts

__all__ = ["ClassScoring", "Report", "Scoring", "TargetScoring", "make_report"]

SURE = 3  # standard errors
WORSE = 1.5  # a loss that has grown this much beside the guess's has degraded


@dataclass(frozen=True)
class Report:
    """How a learner has done lately, on what it served.

    Attributes:
        rounds: How many rounds count as lately.
        measure: The name of the loss: log loss for classes, and a regressor's own.
        loss: Its mean in those rounds.
        baseline_loss: That of a simple guess: the best constant for those rounds.
        earlier_loss: Its mean in up to 8,192 rounds before them, or None if there were too few.
        degraded: Whether it has clearly got worse beside the guess, or does no better than that.
        expected: What it forecast of the quantity that `calibration` names.
        observed: What came of that quantity.
        calibration: A sentence that compares those two.
        shifted: The columns that have changed: their names or, if they have none, their places.
        changes: For each of those, how.
        compared: How many rows were checked for such changes. It is 0 if there were too few.
    """

    rounds: int
    measure: str
    loss: float
    baseline_loss: float
    earlier_loss: float | None
    degraded: bool
    expected: float
    observed: float
    calibration: str
    shifted: tuple[Hashable, ...]
    changes: tuple[str, ...]
    compared: int

    def sentences(self) -> list[str]:
        """The report in plain words, one paragraph an entry."""
        if not self.degraded:
            verdict = (
                "It is working." if self.loss < self.baseline_loss else "It is too soon to say."
            )
        elif self.loss < self.baseline_loss:
            verdict = "It has got worse."
        else:
            verdict = "It does no better than a simple guess."
        verdict += (
            f" Over the last {self.rounds:,} rounds its {self.measure} was {self.loss:#.3g}, "
            f"and a simple guess's was {self.baseline_loss:#.3g}."
        )
        if self.earlier_loss is not None:
            verdict += f" Before that its own was {self.earlier_loss:#.3g}."
        columns = [
            f"Column {name!r} {change}."
            for name, change in zip(self.shifted, self.changes, strict=True)
        ]
        if not self.compared:
            columns = ["There are too few rows to say whether a column has changed."]
        return [verdict, self.calibration, *(columns or ["No column has changed."])]

    def __str__(self) -> str:
        return "\n".join(textwrap.fill(printable(text), 100) for text in self.sentences())

    def _repr_html_(self) -> str:
        return as_html(self.sentences())


def make_report(
    journal: Journal, schema: Schema, scoring: Scoring, rounds: int, last: int, rows: Floats | None
) -> Report:
    """`rows` are new ones, or None for the latest that were learned."""
    entries = journal.entries.rows()
    lately = Rounds(*entries[-last:].T)
    earlier = Rounds(*entries[:-last].T)
    now = _Lead(scoring, lately)
    before = _Lead(scoring, earlier) if len(earlier.truth) >= LEAST_ROWS else None
    sample = journal.sample.rows()
    if rows is None:
        rows = journal.latest.rows()[-last:]
        sample = sample[sample[:, -1] < rounds - len(lately.truth)]
    is_enough = min(len(rows), len(sample)) >= LEAST_ROWS
    changes = shifts(schema, sample[:, :-1], rows) if is_enough else {}
    return Report(
        len(lately.truth),
        scoring.measure,
        now.loss,
        now.baseline_loss,
        None if before is None else before.loss,
        before is not None and _is_degraded(now, before),
        *scoring.calibration(lately),
        tuple(changes),
        tuple(changes.values()),
        len(rows) if is_enough else 0,
    )


class _Lead:
    """A stretch of rounds beside the simple guess for it."""

    def __init__(self, scoring: Scoring, rounds: Rounds) -> None:
        self.count = len(rounds.truth)
        self._shares = rounds.weight / rounds.weight.sum()
        self._own, self._guess = scoring.losses(rounds)
        self.loss = float(self._shares @ self._own)
        self.baseline_loss = float(self._shares @ self._guess)
        # A guess that is all but perfect, as in a run of one label, says nothing of the learner.
        self.is_telling = scoring.is_telling(rounds)

    def ratio(self) -> tuple[float, float]:
        """Its loss over the guess's, and the standard error of that."""
        ratio = self.loss / self.baseline_loss
        residuals = (self._own - ratio * self._guess) / self.baseline_loss
        return ratio, float(np.linalg.norm(self._shares * residuals))


def _is_degraded(now: _Lead, before: _Lead) -> bool:
    if not (now.is_telling and now.baseline_loss > 0):
        return False
    ratio, error = now.ratio()
    if ratio >= 1 and before.count >= now.count >= 4 * LEAST_ROWS:
        return True
    if not (before.is_telling and before.baseline_loss > 0):
        return False
    old_ratio, old_error = before.ratio()
    has_lost_much = ratio > WORSE * old_ratio or 1 - ratio < (1 - old_ratio) / 2
    return has_lost_much and ratio - old_ratio > SURE * math.hypot(error, old_error)
