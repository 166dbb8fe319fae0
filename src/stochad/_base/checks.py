"""Checks on users' arguments. Each raises a ValueError that names the cause."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from stochad._base.types import Floats


class RowError(ValueError):
    """A fault in one row of a batch. `row` counts from 0, so a caller can name a line instead."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row = row
        self.cause = cause

    def __str__(self) -> str:
        return f"row {self.row}: {self.cause}"


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least:,}, not {number:,}")
    if most is not None and number > most:
        raise ValueError(f"{name} must be at most {most:,}, not {number:,}")
    return number


def finite_number(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not abs(float(value)) < math.inf:
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def positive_number(name: str, value: object) -> float:
    number = finite_number(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")
    return number


def open_fraction(name: str, value: object) -> float:
    number = finite_number(name, value)
    if not 0 < number < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return number


def number_range(name: str, value: Any) -> tuple[float, float]:
    try:
        low, high = value
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a pair (low, high), not {value!r}") from None
    low = finite_number(name, low)
    high = finite_number(name, high)
    if not 0 < high - low < math.inf:
        raise ValueError(f"{name} must have low < high and a finite span, not {value!r}")
    return low, high


def number_table(name: str, values: Any, width: int | None = None, entry: str = "column") -> Floats:
    """`values` as a C-ordered table of finite doubles. A flat sequence is one column."""
    if isinstance(values, Mapping):
        raise ValueError(f"{name} must be a table of numbers in order, not a dict")
    values = masked_as_nan(values)
    try:
        table = np.asarray(values)
    except ValueError:
        table = _table_by_rows(name, values, width, entry)
    if table.ndim not in (1, 2):
        raise ValueError(f"{name} must be a table with one row a round, not of shape {table.shape}")
    if table.dtype.kind not in "biuf":
        table = _table_by_rows(name, values if isinstance(values, list) else table, width, entry)
    if table.ndim == 1:
        table = table.reshape(-1, 1 if len(table) else width or 1)
    if table.shape[1] == 0 or width not in (None, table.shape[1]):
        raise RowError(0, wrong_width(name, table.shape[1], width, entry))
    table = np.require(table, np.float64, ["C", "A"])
    finite = np.isfinite(table)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), table.shape[1])
        raise RowError(row, f"{entry} {column} of {name} is {not_finite(table[row, column])}")
    return table


def masked_as_nan(values: Any) -> Any:
    """NumPy would otherwise read the numbers under a mask as if they were there."""
    if np.ma.isMaskedArray(values) and values.dtype.kind in "biuf":
        return np.ma.filled(values.astype(np.float64), np.nan)
    return values


def wrong_width(name: str, found: int, width: int | None, entry: str = "column") -> str:
    return f"{name} has width {found}; expected {width or 'at least 1'} {entry}(s)"


def not_finite(value: float) -> str:
    return f"{'NaN' if math.isnan(value) else 'infinite'}; it must be a finite number"


def _table_by_rows(name: str, rows: Any, width: int | None, entry: str) -> Floats:
    """The slow path, which finds the row that NumPy cannot read."""
    table = []
    for index, row in enumerate(rows):
        cells = list(row) if isinstance(row, list | tuple | np.ndarray) else [row]
        width = len(cells) if width is None else width
        if len(cells) != width:
            raise RowError(index, wrong_width(name, len(cells), width, entry))
        numbers_read = [as_number(cell) for cell in cells]
        if None in numbers_read:
            column = numbers_read.index(None)
            raise RowError(index, f"{entry} {column} of {name} is {cells[column]!r}, not a number")
        table.append(numbers_read)
    return np.array(table, dtype=np.float64)


def as_number(cell: Any) -> float | None:
    """`cell` as a float, or None if it is not a real number. Text is never a number."""
    if isinstance(cell, np.bool_) or (
        isinstance(cell, numbers.Number) and not isinstance(cell, complex | np.complexfloating)
    ):
        try:
            return float(cell)  # type: ignore[arg-type]
        except OverflowError:
            return math.inf
        except (TypeError, ValueError):
            return None
    return None


def plain(value: Any) -> Any:
    """NumPy's numbers and strings as Python's."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.character) else value


def is_missing(cell: Any) -> bool:
    """Whether `cell` is None, or pandas' or NumPy's stand-in for it. NaN is a number here."""
    return cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant")
