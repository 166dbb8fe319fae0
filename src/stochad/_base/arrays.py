"""Reads users' arrays of numbers. A fault is a ValueError that names its row and column."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stochad._base.checks import RowError, as_number
from stochad._base.types import Floats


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


def in_place(name: str, values: Any, entry: str) -> NDArray[Any]:
    """`values` as an array that a kernel can read, copied only if its type or alignment is odd."""
    if type(values) is not np.ndarray:
        values = masked_as_nan(values)
        try:
            array = np.asarray(values)
        except ValueError:
            return number_table(name, values, entry=entry)
        # One piece of text would turn every number into text, and hide where it is.
        values = np.asarray(values, dtype=object) if array.dtype.kind in "SU" else array
    dtype = values.dtype
    if dtype.kind not in "biuf":
        if values.ndim == 0:
            raise ValueError(f"{name} must be an array of numbers, not {values.item()!r}")
        rows = values[None] if values.ndim == 1 else values.reshape(len(values), values[:1].size)
        return number_table(name, rows, entry=entry).reshape(values.shape)
    if dtype.char in "eg" or not dtype.isnative or not values.flags.aligned:
        return values.astype(np.float64)
    return values
