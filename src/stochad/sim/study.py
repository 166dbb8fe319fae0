"""What `simulate` returns."""

from __future__ import annotations

import csv
import io
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stochad._base.checks import open_fraction, whole_number
from stochad._base.text import as_text
from stochad._base.types import Floats, Indices

ResultTable: TypeAlias = dict[str, NDArray[Any]]

EXACT, GRID, FOUND, RULE = "best in hindsight", "grid", "best found", "given rule"
_COLUMNS = ("regret", "expected_regret")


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
            `expected_regret` (averaged over the learner's draws). Regret that is not exact adds the
            column `comparator`.
        comparator: "best in hindsight", which makes regret exact. Otherwise it is a lower bound:
            to the "best found", to a "given rule" of the space, or to the "grid" of a space that
            has no best in hindsight.
        failures: The games that failed, which have no rows in the table.

    Examples:
        >>> n = np.array([100, 10_000])
        >>> table = {"learner": np.array(["a", "a"]), "round": n, "expected_regret": np.sqrt(n)}
        >>> round(Study(table).exponent("a"), 3)
        0.5
    """

    table: ResultTable
    comparator: str = EXACT
    failures: tuple[Failure, ...] = ()

    @classmethod
    def from_regrets(
        cls,
        names: list[str],
        checkpoints: Indices,
        regrets: Floats,
        comparator: str = EXACT,
        failures: Any = (),
    ) -> Study:
        """`regrets[replicate, learner]` is a realised row and an expected row, NaN if it failed."""
        realised, expected = regrets.transpose(2, 1, 0, 3)
        kept = np.nonzero(~np.isnan(realised))
        table = {
            "learner": np.array(names)[kept[0]],
            "replicate": kept[1],
            "round": checkpoints[kept[2]],
            "regret": realised[kept],
            "expected_regret": expected[kept],
        }
        if comparator != EXACT:
            table["comparator"] = np.full(len(kept[0]), comparator)
        return cls(table, comparator, tuple(failures))

    def summary(self, column: str = "expected_regret", confidence: float = 0.95) -> ResultTable:
        """For each learner and checkpoint: `replicates`, and the `mean` with `low` and `high`.

        The band is Student's confidence interval for the mean. With one replicate it is NaN.

        Args:
            column: "expected_regret" or "regret".
            confidence: The level of the band.

        Returns:
            Columns of equal length, by name.

        Raises:
            ValueError: An argument is not valid.
        """
        from scipy.special import stdtrit

        quantile = (1 + open_fraction("confidence", confidence)) / 2
        parts = []
        for name in self.learner_names():
            rounds, counts, means, squares = self._moments(name, column)
            with np.errstate(invalid="ignore"):
                half = stdtrit(counts - 1, quantile) * np.sqrt(squares / (counts - 1) / counts)
            names = np.full(len(rounds), name)
            parts.append((names, rounds, counts, means, means - half, means + half))
        keys = ("learner", "round", "replicates", "mean", "low", "high")
        return dict(zip(keys, map(np.concatenate, zip(*parts, strict=True)), strict=True))

    def exponent(
        self, learner: str, column: str = "expected_regret", start: int | None = None
    ) -> float:
        """The slope of log mean regret against log n: 0.5 for sqrt(n), 1 for linear regret.

        It is fitted by least squares to the checkpoints from round `start`, by default the last
        two decades. It is NaN if there are fewer than two, or if a mean is not above 0.

        Args:
            learner: Its name in the study.
            column: "expected_regret" or "regret".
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
            column: "expected_regret" or "regret".
            start: As for `exponent`.
            confidence: The interval's level.

        Returns:
            The two ends. They are NaN if the exponent is, or if there is one replicate.

        Raises:
            ValueError: An argument is not valid.
        """
        from scipy.special import stdtrit

        slope, level = (
            self.exponent(learner, column, start),
            open_fraction("confidence", confidence),
        )
        rounds, counts, means, _ = self._moments(learner, column)
        if math.isnan(slope) or counts.min() < 2 or "replicate" not in self.table:
            return math.nan, math.nan
        # The delta method: to first order, the slope is a mean of one term for each replicate.
        used, own = (
            rounds >= (rounds[-1] // 100 if start is None else start),
            self.table["learner"] == learner,
        )
        centred, factors = np.log(rounds[used]) - np.log(rounds[used]).mean(), np.zeros(len(rounds))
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
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = [f"Expected regret to the {self.comparator} after {last:,} rounds"]
        if self.comparator != EXACT:
            text[0] += ": a lower bound on regret to the space"
        for name, *cells in lines:
            text.append("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
        if self.failures:
            text.append(f"{len(self.failures)} game(s) failed; the first: {self.failures[0]}")
        return "\n".join(text)

    def learner_names(self) -> list[str]:
        """The learners that have results, in order."""
        return list(dict.fromkeys(self.table["learner"].tolist()))

    def _moments(self, learner: str, column: str) -> tuple[NDArray[Any], ...]:
        """By checkpoint: its round, the replicates, their mean and their squared deviations."""
        if column not in _COLUMNS:
            raise ValueError(f"column must be one of {_COLUMNS}, not {column!r}")
        own = self.table["learner"] == learner
        if not own.any():
            raise ValueError(
                f"the study has no results for {learner!r}, only {self.learner_names()}"
            )
        rounds, groups = np.unique(self.table["round"][own], return_inverse=True)
        values, counts = self.table[column][own], np.bincount(groups)
        means = np.bincount(groups, values) / counts
        return rounds, counts, means, np.bincount(groups, (values - means[groups]) ** 2)


def csv_of(study: Study) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(study.table)
    columns = (map(as_text, column.tolist()) for column in study.table.values())
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()
