"""The names of a learner's outputs: its classes or its actions."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stochad._base.checks import RowError, is_missing, plain, whole_number
from stochad._base.limits import MAX_CLASSES
from stochad._base.types import Indices
from stochad.data.fields import number_in
from stochad.data.frames import as_column, listed


class Labels:
    """Labels in the order that lanes know them, which is the order of arrival.

    Attributes:
        order: The lanes' index of each label, in the order that users see. Discovered labels are
            shown sorted, so that the columns of a policy do not depend on which came first.
    """

    def __init__(self, values: Iterable[Hashable], noun: str, growing: bool = False) -> None:
        self.noun = noun
        self.growing = growing
        self._hold([plain(value) for value in values])

    def _hold(self, values: list[Hashable]) -> None:
        self.values = values
        self.index = dict(zip(values, range(len(values)), strict=True))
        self.order = list(range(len(self.values)))
        if self.growing:
            with suppress(TypeError):
                self.order = sorted(self.order, key=self.values.__getitem__)  # type: ignore[arg-type]

    @classmethod
    def declared(cls, name: str, values: Any, noun: str) -> Labels:
        """From a user's argument: a count, or the labels themselves."""
        if isinstance(values, numbers.Integral):
            values = range(whole_number(name, values, 2, MAX_CLASSES))
        if isinstance(values, str | set | frozenset) or not hasattr(values, "__len__"):
            raise ValueError(f"{name} must be a count or a sequence, not {values!r}")
        if not 2 <= len(values) <= MAX_CLASSES:
            raise ValueError(f"{name} must hold 2 to {MAX_CLASSES:,} values, not {len(values):,}")
        for value in values:
            fault = _unfit(value)
            if fault:
                raise ValueError(f"{name} holds {value!r}, which is {fault}")
        labels = cls(values, noun)
        if len(labels.index) < len(labels):
            raise ValueError(f"{name} holds a value twice: {labels.values!r}")
        return labels

    def __len__(self) -> int:
        return len(self.values)

    def shown(self) -> tuple[Hashable, ...]:
        return tuple(self.values[index] for index in self.order)

    def extended(self, *values: Hashable) -> Labels:
        labels = Labels(values, self.noun, self.growing)
        labels._hold([*self.values, *labels.values])
        return labels

    def find(self, value: Any) -> int:
        """The index of `value`, or -1. A label and the text that spells it are one."""
        try:
            index = self.index.get(value)
        except TypeError:
            return -1
        return _twin_among(self.values, value) if index is None else index

    def indices(self, y: Any, rows: int) -> tuple[Indices, dict[int, Hashable]]:
        """Each label's index, and by row the labels that are new. It changes nothing."""
        if self._are_indices(y, rows):
            return y.astype(np.intp), {}
        values = one_a_row("y", y, rows)
        index = dict(self.index)
        arrivals = {}
        try:
            distinct = dict.fromkeys(values)
        except TypeError:
            row = next(row for row, value in enumerate(values) if _unfit(value))
            raise RowError(row, self.refusal(values[row])) from None
        known = list(self.values)
        new = [value for value in distinct if value not in index]
        first_rows = {}
        if new:
            # Backwards, so that each label's earliest row is the one that stays.
            first_rows = dict(zip(reversed(values), range(rows - 1, -1, -1), strict=True))
        for value in new:
            index[value] = _twin_among(known, value)
            if index[value] >= 0:
                continue
            if not self.growing or _unfit(value):
                raise RowError(first_rows[value], self.refusal(value))
            if len(known) == MAX_CLASSES:
                raise RowError(
                    first_rows[value],
                    f"label {plain(value)!r} would pass the limit of {MAX_CLASSES:,} classes; "
                    "if the label is a quantity, use regression",
                )
            index[value] = len(known)
            known.append(value)
            arrivals[first_rows[value]] = value
        return np.fromiter(map(index.__getitem__, values), np.intp, rows), arrivals

    def _are_indices(self, y: Any, rows: int) -> bool:
        """The common case, which needs no Python object for each row."""
        return (
            type(y) is np.ndarray
            and y.shape == (rows,)
            and y.dtype.kind in "biu"
            and self.values == list(range(len(self)))
            and bool(rows and y.min() >= 0 and int(y.max()) < len(self))
        )

    def refusal(self, value: Any) -> str:
        fault = _unfit(value)
        if fault:
            return f"the {self.noun} {plain(value)!r} is {fault}"
        listed = ", ".join(map(repr, self.values[:10])) + (", ..." if len(self) > 10 else "")
        argument = "classes" if self.noun == "label" else "actions"
        return (
            f"unknown {self.noun} {plain(value)!r}; the {argument} are {listed} (see {argument}=)"
        )

    def take(self, indices: Indices) -> NDArray[Any]:
        """The labels at `indices`, with None at -1."""
        kinds = {type(value) for value in self.values}
        if len(kinds) == 1 and kinds <= {bool, int, float, str} and (indices >= 0).all():
            array = np.array(self.values)
            if array.tolist() == self.values:
                return array[indices]
        return np.fromiter([*self.values, None], object, len(self) + 1)[indices]


def one_a_row(name: str, values: Any, rows: int, other: str = "X") -> list[Any]:
    """`values` as a list of length `rows`, which is that of `other`."""
    if isinstance(values, Iterator):
        values = list(islice(values, rows + 1))
    column = as_column(values)
    if isinstance(column, np.ndarray):
        if column.ndim == 0 or column.size != len(column):
            raise ValueError(f"{name} must have one value a row, not the shape {column.shape}")
        values = column.reshape(-1).tolist()
    else:
        values = listed(column)
    if len(values) != rows:
        raise ValueError(f"{other} has {rows:,} rows but {name} has {len(values):,}")
    return list(values)


def _twin_among(labels: list[Hashable], value: Any) -> int:
    """The place of a label that `value` spells, or that spells `value`, or -1."""
    if _unfit(value):
        return -1
    for place, label in enumerate(labels):
        if isinstance(label, str) == isinstance(value, str):
            continue
        text, other = (label, value) if isinstance(label, str) else (value, label)
        if text == str(other) or (
            isinstance(other, numbers.Real | np.bool_) and number_in(text) == other
        ):
            return place
    return -1


def _unfit(value: Any) -> str | None:
    try:
        hash(value)
    except TypeError:
        return "not hashable"
    if is_missing(value) or value != value:
        return "a missing value"
    return None
