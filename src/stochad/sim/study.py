"""What `simulate` returns."""

from __future__ import annotations

import csv
import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stochad._base.checks import open_fraction, whole_number
from stochad._base.text import aligned, as_text
from stochad._base.types import Floats, Indices

ResultTable: TypeAlias = dict[str, NDArray[Any]]
_Moments: TypeAlias = tuple[Indices, Indices, Floats, Floats]

EXACT = "best in hindsight"
GRID = "grid"
FOUND = "best found"
RULE = "given rule"
CONCEPT = "concept in force"
_KEYS = ("learner", "replicate", "round", "comparator")
OWN_COLUMNS = (*_KEYS, "regret", "expected_regret")

# The rows of a game's figures, each with an entry for every checkpoint.
REALISED, EXPECTED, SECONDS, IN_SPACE, FIRST_METRIC = range(5)


@dataclass(frozen=True)
class Failure:
    """A game that raised an error. Its traceback is in `error.__notes__`."""

    learner: str
    replicate: int
    error: Exception

    def __str__(self) -> str:
        cause = f"{type(self.error).__name__}: {self.error}"
        return f"learner {self.learner!r}, replicate {self.replicate}: {cause}"


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The regret of each learner, in each replicate, at each checkpoint.

    Attributes:
        table: Columns of equal length: `learner`, `replicate`, `round`, `regret` (realised) and
            `expected_regret` (averaged over the learner's draws). Each metric adds its own, and
            regret that is not exact adds `comparator`.
        comparator: "best in hindsight", which makes regret exact. Otherwise the "best found", the
            "concept in force", a "given rule", or the "grid" of a space that has no search.
        failures: The games that failed, which have no rows in the table.
        in_space: Whether the comparator is known to have been a member of the space in every game.
            Only then is regret to it a lower bound on regret to the space.
        seconds: For each learner, the median time of a round, with the adversary's part.

    Examples:
        >>> n = np.array([100, 10_000])
        >>> table = {"learner": np.array(["a", "a"]), "round": n, "expected_regret": np.sqrt(n)}
        >>> round(Study(table).exponent("a"), 3)
        0.5
    """

    table: ResultTable
    comparator: str = EXACT
    failures: tuple[Failure, ...] = ()
    in_space: bool = True
    seconds: dict[str, float] = field(default_factory=dict)

    def summary(self, column: str = "expected_regret", confidence: float = 0.95) -> ResultTable:
        """For each learner and checkpoint: `replicates`, and the `mean` with `low` and `high`.

        The band is Student's confidence interval for the mean. With one replicate it is NaN.

        Args:
            column: "expected_regret", "regret" or a metric.
            confidence: The level of the band.

        Returns:
            Columns of equal length, by name.

        Raises:
            ValueError: An argument is not valid.
        """
        parts = []
        for name in self.learner_names():
            bands = _bands(*self._moments(name, column), confidence)
            parts.append({"learner": np.full(len(bands["round"]), name)} | bands)
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def difference(
        self, first: str, second: str, column: str = "expected_regret", confidence: float = 0.95
    ) -> ResultTable:
        """Compare two learners in pairs, replicate by replicate.

        They met the same inputs, so this interval is narrower than their own bands suggest.

        Args:
            first: A learner's name.
            second: The name of the one that is subtracted from it.
            column: "expected_regret", "regret" or a metric.
            confidence: The level of the interval.

        Returns:
            For each `round`: the `replicates` that both finished, and the `mean` difference with
            the `low` and `high` ends of Student's interval.

        Raises:
            ValueError: An argument is not valid, or no replicate has both learners.
        """
        ours = self._rows(first, column)
        theirs = self._rows(second, column)
        rounds = self.table["round"]
        games = self.table["replicate"] * (rounds.max() + 1) + rounds
        _, left, right = np.intersect1d(games[ours], games[theirs], return_indices=True)
        if not len(left):
            raise ValueError(f"no replicate has results for both {first!r} and {second!r}")
        values = self.table[column]
        differences = values[ours][left] - values[theirs][right]
        return _bands(*_moments(rounds[ours][left], differences), confidence)

    def exponent(
        self, learner: str, column: str = "expected_regret", start: int | None = None
    ) -> float:
        """The slope of log mean regret against log n: 0.5 for sqrt(n), 1 for linear regret.

        It is fitted by least squares to the checkpoints from round `start`, by default the last
        two decades. It is NaN if there are fewer than two, or if a mean is not above 0.

        Args:
            learner: Its name in the study.
            column: "expected_regret", "regret" or a metric.
            start: The first round to fit.

        Returns:
            The slope.

        Raises:
            ValueError: An argument is not valid.
        """
        rounds, _, means, _ = self._moments(learner, column)
        used = rounds >= (rounds[-1] // 100 if start is None else whole_number("start", start, 0))
        if used.sum() < 2 or means[used].min() <= 0:
            return math.nan
        return float(np.polyfit(np.log(rounds[used]), np.log(means[used]), 1)[0])

    def exponent_interval(
        self,
        learner: str,
        column: str = "expected_regret",
        start: int | None = None,
        confidence: float = 0.95,
    ) -> tuple[float, float]:
        """Give a confidence interval for `exponent`, from the spread of the replicates.

        Args:
            learner: Its name.
            column: "expected_regret", "regret" or a metric.
            start: As for `exponent`.
            confidence: The interval's level.

        Returns:
            The two ends. They are NaN if the exponent is, or if there is one replicate.

        Raises:
            ValueError: An argument is not valid.
        """
        from scipy.special import stdtrit

        slope = self.exponent(learner, column, start)
        level = open_fraction("confidence", confidence)
        rounds, counts, means, _ = self._moments(learner, column)
        if math.isnan(slope) or counts.min() < 2 or "replicate" not in self.table:
            return math.nan, math.nan
        # The delta method: to first order, the slope is a mean of one term for each replicate.
        used = rounds >= (rounds[-1] // 100 if start is None else start)
        own = self.table["learner"] == learner
        centred = np.log(rounds[used]) - np.log(rounds[used]).mean()
        factors = np.zeros(len(rounds))
        factors[used] = centred / (centred @ centred) / means[used]
        parts = factors[rounds.searchsorted(self.table["round"][own])] * self.table[column][own]
        terms = np.bincount(np.unique(self.table["replicate"][own], return_inverse=True)[1], parts)
        half = stdtrit(len(terms) - 1, (1 + level) / 2) * terms.std(ddof=1) / math.sqrt(len(terms))
        return slope - float(half), slope + float(half)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table. A name that a spreadsheet would run as a formula gets a leading '.

        Args:
            path: The file to write.
        """
        Path(path).write_bytes(csv_of(self).encode())

    def __repr__(self) -> str:
        summary = self.summary()
        last = summary["round"].max()
        lines = [("learner", "replicates", "mean", "95% interval", "exponent")]
        for row in np.flatnonzero(summary["round"] == last):
            name, _, count, mean, low, high = (column[row].item() for column in summary.values())
            slope = self.exponent(name)
            lines.append((
                name if name.isprintable() else repr(name),
                f"{count:,}",
                f"{mean:,.1f}",
                "-" if math.isnan(low) else f"{low:,.1f} to {high:,.1f}",
                "-" if math.isnan(slope) else f"{slope:.2f}",
            ))  # fmt: skip
        text = [f"Expected regret to the {self.comparator} after {last:,} rounds"]
        if self.comparator != EXACT and self.in_space:
            text[0] += ": a lower bound on regret to the space"
        text += aligned(lines)
        if self.failures:
            text.append(f"{len(self.failures)} game(s) failed; the first: {self.failures[0]}")
        return "\n".join(text)

    def learner_names(self) -> list[str]:
        """The learners that have results, in order."""
        return list(dict.fromkeys(self.table["learner"].tolist()))

    def _rows(self, learner: str, column: str) -> NDArray[np.bool_]:
        """Which rows of the table are this learner's."""
        columns = tuple(name for name in self.table if name not in _KEYS)
        if column not in columns:
            raise ValueError(f"column must be one of {columns}, not {column!r}")
        own = self.table["learner"] == learner
        if not own.any():
            raise ValueError(
                f"the study has no results for {learner!r}, only {self.learner_names()}"
            )
        return own

    def _moments(self, learner: str, column: str) -> _Moments:
        own = self._rows(learner, column)
        return _moments(self.table["round"][own], self.table[column][own])


def _moments(rounds: Indices, values: Floats) -> _Moments:
    """By checkpoint: its round, the replicates, their mean and their squared deviations."""
    distinct, groups = np.unique(rounds, return_inverse=True)
    counts = np.bincount(groups)
    means = np.bincount(groups, values) / counts
    squares = np.bincount(groups, (values - means[groups]) ** 2).astype(np.float64)
    return distinct, counts, means, squares


def _bands(
    rounds: Indices, counts: Indices, means: Floats, squares: Floats, confidence: float
) -> ResultTable:
    from scipy.special import stdtrit

    quantile = (1 + open_fraction("confidence", confidence)) / 2
    with np.errstate(invalid="ignore"):
        half = stdtrit(counts - 1, quantile) * np.sqrt(squares / (counts - 1) / counts)
    ends = {"low": means - half, "high": means + half}
    return {"round": rounds, "replicates": counts, "mean": means} | ends


def study_of(
    names: list[str],
    checkpoints: Indices,
    figures: Floats,
    comparator: str = EXACT,
    failures: Sequence[Failure] = (),
    metrics: Sequence[str] = (),
) -> Study:
    """`figures` has shape (replicates, learners, rows, checkpoints), with NaN for a failed game."""
    by_row = figures.transpose(2, 1, 0, 3)
    kept = np.nonzero(~np.isnan(by_row[REALISED]))
    learners, replicates, places = kept
    table = {
        "learner": np.array(names)[learners],
        "replicate": replicates,
        "round": checkpoints[places],
        "regret": by_row[REALISED][kept],
        "expected_regret": by_row[EXPECTED][kept],
    }
    table |= {name: by_row[row][kept] for row, name in enumerate(metrics, FIRST_METRIC)}
    if comparator != EXACT:
        table["comparator"] = np.full(len(learners), comparator)
    times = by_row[SECONDS][kept]
    seconds = {names[one]: float(np.median(times[learners == one])) for one in np.unique(learners)}
    return Study(table, comparator, tuple(failures), bool(by_row[IN_SPACE][kept].all()), seconds)


def csv_of(study: Study) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_text, study.table))
    columns = (map(as_text, column.tolist()) for column in study.table.values())
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()
