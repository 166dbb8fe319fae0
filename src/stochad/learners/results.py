"""What `run` returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, Indices


@dataclass(frozen=True, eq=False)
class Run:
    """One row for each round of a call to `run`, recorded before that round's label was seen.

    Attributes:
        predictions: The labels drawn, or None while `Auto` knows no class.
        policies: The distributions that they were drawn from, one column a class.
        probabilities: The forecasts of the label, one column a class.
        losses: The realised losses.
        expected_losses: The losses averaged over the draw.
        classes: The class of each column.
    """

    predictions: NDArray[Any]
    policies: Floats
    probabilities: Floats
    losses: Floats
    expected_losses: Floats
    classes: tuple[Hashable, ...]


@dataclass(frozen=True, eq=False)
class BanditRun:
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


@dataclass(frozen=True, eq=False)
class RegressionRun:
    """One entry for each round of a regressor's `run`, in the user's units.

    Attributes:
        predictions: What was predicted before the round's target was seen.
        losses: The realised losses.
        expected_losses: The same, since a convex loss needs no draw. For any other loss they are
            estimates from the one draw that was played.
    """

    predictions: Floats
    losses: Floats
    expected_losses: Floats


class Record(NamedTuple):
    """Rounds as the loop reports them: outputs in the lanes' order, and losses scaled."""

    choices: Indices
    policies: Floats
    forecasts: Floats
    losses: Floats
    expected_losses: Floats


def joined(records: list[Record], outputs: int) -> Record:
    """Consecutive records as one. Classes that were not yet known had probability 0."""
    if len(records) == 1 and records[0].policies.shape[1] == outputs:
        return records[0]
    rows, start = sum(len(record.choices) for record in records), 0
    tables = np.zeros((rows, outputs)), np.zeros((rows, outputs))
    whole = Record(np.empty(rows, np.intp), *tables, np.empty(rows), np.empty(rows))
    for record in records:
        span, known = slice(start, start + len(record.choices)), record.policies.shape[1]
        whole.choices[span] = record.choices
        whole.policies[span, :known] = record.policies
        whole.forecasts[span, :known] = record.forecasts
        whole.losses[span] = record.losses
        whole.expected_losses[span] = record.expected_losses
        start = span.stop
    return whole
