"""The weights of rows."""

from typing import Any

from stochad._base.arrays import number_table
from stochad._base.checks import RowError, as_number
from stochad._base.types import Floats

LARGEST_WEIGHT = 1e100  # so that no sum of them overflows


def checked_weight(weight: Any, row: int) -> float:
    number = weight if type(weight) is float else as_number(weight)
    if number is None or not 0 <= number <= LARGEST_WEIGHT:
        raise RowError(row, f"the weight is {weight!r}; it must be from 0 to {LARGEST_WEIGHT:g}")
    return number


def checked_weights(weights: Any, rows: int) -> Floats | None:
    if weights is None:
        return None
    column = number_table("weights", weights, 1)[:, 0].copy()
    if len(column) != rows:
        raise ValueError(f"X has {rows:,} rows but weights has {len(column):,}")
    wrong = (column < 0) | (column > LARGEST_WEIGHT)
    if wrong.any():
        row = int(wrong.argmax())
        checked_weight(column.item(row), row)
    return column
