"""Checks on users' arguments. Each raises a ValueError that names the cause."""

import math
import numbers
from typing import Any

import numpy as np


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
