"""What `run` returns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, Indices
from stochad._base.views import as_page
from stochad.reports.scores import ClassScores, TargetScores
from stochad.reports.totals import Totals

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Rounds:
    """The ways to look at any run."""

    predictions: NDArray[Any]
    losses: Floats
    expected_losses: Floats

    @property
    def table(self) -> dict[str, NDArray[Any]]:
        """Columns with one entry a round, which `pandas.DataFrame` and its like take."""
        return {
            "round": np.arange(1, len(self.losses) + 1),
            "prediction": self.predictions,
            "loss": self.losses,
            "expected_loss": self.expected_losses,
            **self._columns(),
        }

    def summary(self) -> str:
        """Say how well it did, as `stochad run` does. Every row counts alike.

        Returns:
            A few lines of text.
        """
        if not len(self.losses):
            return as_page({"rounds": ["0"]})
        rounds = f"{len(self.losses):,}, with a mean loss of {self.losses.mean():#.4g}"
        return as_page(self._sections() | {"rounds": [rounds]})

    def plot(self, title: str = "", ax: Axes | None = None) -> Figure:
        """Draw the mean loss so far against the round.

        Args:
            title: Shown as plain text.
            ax: Where to draw. By default a new figure, which pyplot does not manage.

        Returns:
            The figure.

        Raises:
            ImportError: matplotlib is not installed.
            ValueError: The run has no rounds.
        """
        return Totals().plus(self.losses, self.expected_losses).plot(title, ax)

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {}

    def _sections(self) -> dict[str, list[str]]:
        return {}

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()  # type: ignore[attr-defined]


@dataclass(frozen=True, eq=False)
class Run(Rounds):
    """One row for each round of a call to `run`, recorded before that round's label was seen.

    Attributes:
        predictions: The labels drawn, or None while `Auto` knows no class.
        policies: The distributions that they were drawn from, one column a class.
        probabilities: The forecasts of the label, one column a class.
        losses: The realised losses.
        expected_losses: The losses averaged over the draw.
        classes: The class of each column.
        labels: The true labels, or None if the rounds were given as losses.
    """

    predictions: NDArray[Any]
    policies: Floats
    probabilities: Floats
    losses: Floats
    expected_losses: Floats
    classes: tuple[Hashable, ...]
    labels: NDArray[Any] | None = field(default=None, repr=False)

    def _columns(self) -> dict[str, NDArray[Any]]:
        columns = {} if self.labels is None else {"label": self.labels}
        names = probability_names(self.classes)
        return columns | dict(zip(names, self.probabilities.T, strict=True))

    def _sections(self) -> dict[str, list[str]]:
        if self.labels is None:
            return {}
        scores = ClassScores()
        scores.add_forecasts(self.labels.tolist(), self.classes, self.probabilities)
        return scores.summary()[1]


@dataclass(frozen=True, eq=False)
class BanditRun(Rounds):
    """One row for each round of a bandit's `run`.

    Attributes:
        predictions: The actions chosen.
        policies: The distributions that they were drawn from, one column an action.
        probabilities: The probability of each chosen action, as `choose` returns it.
        losses: The realised losses.
        expected_losses: The losses averaged over the draw, which the learner does not see.
    """

    predictions: NDArray[Any]
    policies: Floats
    probabilities: Floats
    losses: Floats
    expected_losses: Floats

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {"probability": self.probabilities}


@dataclass(frozen=True, eq=False)
class RegressionRun(Rounds):
    """One entry for each round of a regressor's `run`, in the user's units.

    Attributes:
        predictions: What was predicted before the round's target was seen.
        losses: The realised losses.
        expected_losses: The same, since a convex loss needs no draw. For any other loss they are
            estimates from the one draw that was played.
        quantiles: With shape (rows, levels), if the regressor has `quantiles=`. Else None.
        levels: The level of each of its columns.
        targets: The true targets.
    """

    predictions: Floats
    losses: Floats
    expected_losses: Floats
    quantiles: Floats | None = None
    levels: tuple[float, ...] = ()
    targets: Floats | None = field(default=None, repr=False)

    def _columns(self) -> dict[str, NDArray[Any]]:
        columns = {} if self.targets is None else {"label": self.targets}
        if self.quantiles is not None:
            columns |= zip(quantile_names(self.levels), self.quantiles.T, strict=True)
        return columns

    def _sections(self) -> dict[str, list[str]]:
        if self.targets is None:
            return {}
        scores = TargetScores()
        scores.add(self.targets, self.predictions)
        sections = scores.summary()[1]
        if self.quantiles is not None:
            shares = (self.targets[:, np.newaxis] <= self.quantiles).mean(axis=0)
            pairs = zip(quantile_names(self.levels), shares, strict=True)
            listed = ", ".join(f"{name} {share:.1%}" for name, share in pairs)
            sections["quantiles"] = [f"Targets at or below each: {listed}."]
        return sections


def probability_names(classes: Iterable[Hashable]) -> list[str]:
    return [f"p({label})" for label in classes]


def quantile_names(levels: Iterable[float]) -> list[str]:
    return [f"q({level})" for level in levels]


class Record(NamedTuple):
    """Rounds as the loop reports them: outputs in the lanes' order, and losses scaled."""

    choices: Indices
    policies: Floats
    forecasts: Floats
    losses: Floats
    expected_losses: Floats
    quantiles: Floats  # with no columns if there are none


def joined(records: list[Record], outputs: int) -> Record:
    """Consecutive records as one. Classes that were not yet known had probability 0."""
    if len(records) == 1 and records[0].policies.shape[1] == outputs:
        return records[0]
    rows = sum(len(record.choices) for record in records)
    start = 0
    tables = np.zeros((rows, outputs)), np.zeros((rows, outputs))
    quantiles = np.concatenate([record.quantiles for record in records] or [np.empty((0, 0))])
    whole = Record(np.empty(rows, np.intp), *tables, np.empty(rows), np.empty(rows), quantiles)
    for record in records:
        span = slice(start, start + len(record.choices))
        known = record.policies.shape[1]
        whole.choices[span] = record.choices
        whole.policies[span, :known] = record.policies
        whole.forecasts[span, :known] = record.forecasts
        whole.losses[span] = record.losses
        whole.expected_losses[span] = record.expected_losses
        start = span.stop
    return whole
