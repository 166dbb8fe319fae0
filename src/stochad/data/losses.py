"""Turns labels, costs and users' losses into the loss vectors in [0, 1] that lanes take."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stochad._base.arrays import number_table
from stochad._base.checks import RowError, as_number, number_range
from stochad._base.types import Floats


@dataclass(frozen=True)
class LossRange:
    low: float
    high: float

    @classmethod
    def declared(cls, loss_range: Any, costs: Floats | None = None) -> "LossRange":
        """From a user's argument. By default it is [0, 1], widened to hold the costs."""
        if loss_range is None:
            ends = np.append([] if costs is None else costs, [0, 1])
            loss_range = (ends.min(), ends.max())
        scale = cls(*number_range("loss_range", loss_range))
        if costs is not None and (costs.min() < scale.low or costs.max() > scale.high):
            raise ValueError(f"costs run from {costs.min():g} to {costs.max():g}, {scale.outside}")
        return scale

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def outside(self) -> str:
        return f"outside the range [{self.low:g}, {self.high:g}]; loss_range= widens it"

    def scaled(self, losses: Any) -> Any:
        return losses if (self.low, self.high) == (0, 1) else (losses - self.low) / self.span

    def unscaled(self, losses: Any, rounds: float = 1) -> Any:
        """Scaled losses, each a total over `rounds` rounds, in the user's units."""
        return losses * self.span + rounds * self.low

    def holds_mistakes(self) -> bool:
        return self.low <= 0 and self.high >= 1

    def check_table(self, losses: Any, rows: int, outputs: int | None) -> Floats:
        table = loss_table(losses, rows, outputs)
        if table.size and (table.min() < self.low or table.max() > self.high):
            row, column = np.argwhere((table < self.low) | (table > self.high))[0].tolist()
            raise RowError(row, f"loss {column} is {table[row, column].item()!r}, {self.outside}")
        return table

    def check_vector(self, losses: Any, outputs: int) -> list[float] | None:
        """A plainly valid vector, scaled. None leaves it to `check_table` to read or to explain."""
        values = losses.tolist() if type(losses) is np.ndarray else losses
        if type(values) not in (list, tuple) or len(values) != outputs:
            return None
        low = self.low
        high = self.high
        scaled = [
            (value - low) / (high - low)
            for value in values
            if isinstance(value, (float, int)) and low <= value <= high
        ]
        return scaled if len(scaled) == outputs else None

    def check_tried(self, loss: Any, probability: Any, row: int) -> tuple[float, float]:
        """A bandit's feedback: the loss, as a float in the user's units, and its probability."""
        number = loss if type(loss) is float else as_number(loss)
        if number is None or number != number:
            raise RowError(row, f"the loss is {loss!r}, not a number")
        if not self.low <= number <= self.high:
            raise RowError(row, f"the loss is {number!r}, {self.outside}")
        chance = probability if type(probability) is float else as_number(probability)
        if chance is None or not 0 < chance <= 1:
            raise RowError(row, f"the probability is {probability!r}; it must be in (0, 1]")
        return number, chance


def loss_table(losses: Any, rows: int, outputs: int | None) -> Floats:
    table = number_table("losses", losses, outputs)
    if len(table) != rows:
        raise ValueError(f"X has {rows:,} rows but losses has {len(table):,}")
    return table


def cost_matrix(costs: Any, classes: int) -> Floats:
    try:
        matrix = number_table("costs", costs, classes).copy()
    except RowError as error:
        raise ValueError(f"costs[true][predicted] is not usable: {error}") from None
    if len(matrix) != classes:
        raise ValueError(f"costs needs one row for each of {classes} classes, not {len(matrix)}")
    return matrix


def mistakes(classes: int) -> Floats:
    """The cost matrix of the 0/1 loss."""
    return 1 - np.eye(classes)
