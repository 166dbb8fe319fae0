"""The row in play as the user gave it, for the user's own models: no cell is made a double."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stochad._base.checks import is_missing
from stochad._core.base.rows import RowCursor
from stochad.data.frames import listed
from stochad.data.schema import Schema

_PLAIN_CELLS = frozenset([float, int, bool, str])
_FLOATS = frozenset([float])


class GivenRow(RowCursor):
    """The row of the round in play, and the learner's schema."""

    schema: Schema

    def get(self, ahead: int = 0) -> Any:
        """This row or, in a batch, a later one."""
        return self.source if self.index < 0 else self.source.row(self.index + ahead)

    def sparse(self, count: int) -> Any:
        """`count` rows from this one on, if they were given as a SciPy matrix, or else None."""
        return None if self.index < 0 else self.source.sparse(slice(self.index, self.index + count))

    def as_dict(self, ahead: int = 0) -> dict[Hashable, Any]:
        """The learner's columns in its order, with NaN for a missing value, then any others."""
        x = self.get(ahead)
        keys = self.schema.keys
        if type(x) is dict and tuple(x) == keys and _PLAIN_CELLS.issuperset(map(type, x.values())):
            return x.copy()
        if isinstance(x, Mapping):
            row = {**dict.fromkeys(keys), **x}
        else:
            row = dict(zip(keys, _cells(x), strict=False))
        return {key: math.nan if is_missing(cell) else cell for key, cell in row.items()}

    def as_array(self, ahead: int = 0) -> NDArray[Any]:
        """The cells in the learner's order. An array of numbers keeps its type."""
        x = self.get(ahead)
        if type(x) is np.ndarray and x.dtype.kind in "biuf":
            return x.flatten()
        if type(x) is list and _FLOATS.issuperset(map(type, x)):
            return np.array(x)
        if isinstance(x, Mapping):
            x = [x.get(key) for key in self.schema.keys]
        return _array([math.nan if is_missing(cell) else cell for cell in _cells(x)])


def _cells(x: Any) -> Sequence[Any]:
    if isinstance(x, np.ndarray | np.generic):
        return listed(np.reshape(x, -1))
    return x if isinstance(x, list | tuple) else [x]


def _array(cells: list[Any]) -> NDArray[Any]:
    for cell in cells:
        # NumPy would turn numbers beside text into text, and round a long id beside a float.
        if not isinstance(cell, Number | np.bool_) or (isinstance(cell, int) and abs(cell) > 2**53):
            return np.fromiter(cells, object, len(cells))
    array = np.array(cells)
    return array.astype(np.int64) if array.dtype.kind == "b" else array  # Python's bools subtract
