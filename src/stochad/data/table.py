"""Rows as the user gave them. `as_table` alone knows the containers that they come in."""

from __future__ import annotations

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from stochad._base.arrays import wrong_width
from stochad._base.checks import RowError
from stochad._base.limits import MOST_ENTRIES
from stochad._base.types import Indices
from stochad.data import frames

if TYPE_CHECKING:
    from stochad.data.notation import Survey

BLOCK_ROWS = 1024
SMALL_FRAME = 24  # rows; up to here, asking for each column costs more than reading the rows


class Table(ABC):
    """No cell has been given a meaning yet.

    Attributes:
        count: Its rows.
        names: Those of its columns, or None if they have none or each row has its own.
        width: Its columns, or 0 if each row has its own.
        survey: If it is one batch of a longer table, what the others show.
        unlabelled: If some rows are to be predicted and not learned, which.
    """

    count: int
    names: tuple[Hashable, ...] | None = None
    width: int = 0
    survey: Survey | None = None
    unlabelled: NDArray[np.bool_] | None = None

    @abstractmethod
    def row(self, index: int) -> Any:
        """A dict if the columns have names, and else a sequence."""

    @abstractmethod
    def cells(self, key: Hashable) -> Sequence[Any] | NDArray[Any]:
        """One column, by its name or, if it has none, its place."""

    @abstractmethod
    def picked(self, keys: Sequence[Hashable], names: Sequence[Hashable] | None) -> Table:
        """Only these columns, under new names or none."""

    def first_names(self) -> Collection[Hashable]:
        """Those of its first row, if it has any."""
        return self.names or ()

    def rows(self) -> list[Any]:
        return list(map(self.row, range(self.count)))

    def frame(self, start: int, stop: int) -> Any:
        """These rows of a pandas or Polars frame, or None if the table is neither."""
        return None

    def sparse(self, rows: slice | Indices) -> Any:
        """These rows of a SciPy matrix, or None if the table is not one."""
        return None

    def _part_of(self, whole: Table) -> Self:
        self.survey = whole.survey
        self.unlabelled = whole.unlabelled
        return self


class Records(Table):
    """A list of dicts."""

    def __init__(self, dicts: list[dict[Hashable, Any]]) -> None:
        self.dicts = dicts
        self.count = len(dicts)

    @classmethod
    def of(cls, table: Table) -> Records:
        return cls(table.rows())._part_of(table)

    def row(self, index: int) -> dict[Hashable, Any]:
        return self.dicts[index]

    def rows(self) -> list[Any]:
        return self.dicts.copy()

    def first_names(self) -> Collection[Hashable]:
        return self.dicts[0] if self.dicts else ()

    def cells(self, key: Hashable) -> list[Any]:
        return [row.get(key) for row in self.dicts]

    def picked(self, keys: Sequence[Hashable], names: Sequence[Hashable] | None) -> Table:
        if names is None:
            return Columns(list(map(self.cells, keys)), self.count, None)._part_of(self)
        pairs = list(zip(keys, names, strict=True))
        dicts = [{name: row[key] for key, name in pairs if key in row} for row in self.dicts]
        return Records(dicts)._part_of(self)


class Rectangle(Table):
    """A table whose rows all have the same columns."""

    def __init__(self, count: int, width: int, names: Iterable[Hashable] | None) -> None:
        self.count = count
        self.width = width
        self.names = None if names is None else tuple(names)
        self._places: Sequence[int] = range(width)  # of its columns, among those that it holds
        if self.names is not None and len(set(self.names)) < width:
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise ValueError(f"two columns are named {twice!r}")

    @abstractmethod
    def lines(self, places: list[int]) -> tuple[Iterable[Any], list[int]]:
        """Sequences, one a row, and where in them the cells of these columns lie."""

    def array(self, place: int) -> NDArray[Any] | None:
        """A column that is held as numbers or as times, or else None."""
        return None

    def check_width(self, name: str, width: int) -> None:
        if self.width == 0 or width not in (0, self.width):
            raise RowError(0, wrong_width(name, self.width, width))

    def picked(self, keys: Sequence[Hashable], names: Sequence[Hashable] | None) -> Self:
        table = copy.copy(self)
        Rectangle.__init__(table, self.count, len(keys), names)
        table._places = list(map(self._held_places().__getitem__, keys))
        return table

    def _held_places(self) -> dict[Hashable, int]:
        return dict(zip(self.names or range(self.width), self._places, strict=True))

    def _as_row(self, cells: Sequence[Any]) -> Any:
        return cells if self.names is None else dict(zip(self.names, cells, strict=True))


class Lines(Rectangle):
    """A list of sequences. Those of named tuples may also be read by place."""

    are_named_tuples = False

    def __init__(
        self, lines: Sequence[Sequence[Any]], width: int, names: Iterable[Hashable] | None = None
    ) -> None:
        super().__init__(len(lines), width, names)
        self._lines = lines

    def check_width(self, name: str, width: int) -> None:
        super().check_width(name, width)
        if isinstance(self._places, range) and set(map(len, self._lines)) - {self.width}:
            row = next(row for row, line in enumerate(self._lines) if len(line) != self.width)
            raise RowError(row, wrong_width(name, len(self._lines[row]), self.width))

    def row(self, index: int) -> Any:
        line = self._lines[index]
        if len(line) != self.width or not isinstance(self._places, range):
            line = [line[place] for place in self._places]
        return self._as_row(line)

    def cells(self, key: Hashable) -> list[Any]:
        return list(map(itemgetter(self._held_places()[key]), self._lines))

    def lines(self, places: list[int]) -> tuple[Iterable[Any], list[int]]:
        return self._lines, [self._places[place] for place in places]


class Columns(Rectangle):
    """Lists, arrays or series of one length."""

    def __init__(self, columns: Any, count: int, names: Iterable[Hashable] | None) -> None:
        super().__init__(count, len(columns), names)
        self._columns = columns
        self._block: dict[int, tuple[Any, ...]] = {}

    def picked(self, keys: Sequence[Hashable], names: Sequence[Hashable] | None) -> Self:
        table = super().picked(keys, names)
        table._block = {}
        return table

    def _column(self, held_place: int) -> Any:
        return self._columns[held_place]

    def row(self, index: int) -> Any:
        if index not in self._block:
            span = slice(index, index + BLOCK_ROWS)
            columns = [frames.listed(self._column(place)[span]) for place in self._places]
            self._block = dict(enumerate(zip(*columns, strict=True), index))
        return self._as_row(self._block[index] if self.width else ())

    def cells(self, key: Hashable) -> Sequence[Any] | NDArray[Any]:
        return frames.values_of(self._column(self._held_places()[key]))

    def array(self, place: int) -> NDArray[Any] | None:
        return frames.array_of(self._column(self._places[place]))

    def lines(self, places: list[int]) -> tuple[Iterable[Any], list[int]]:
        columns = [frames.listed(self._column(self._places[place])) for place in places]
        lines = zip(*columns, strict=True) if places else repeat((), self.count)
        return lines, list(range(len(places)))


class Matrix(Columns):
    """A 2-d array."""

    def __init__(self, matrix: NDArray[Any]) -> None:
        super().__init__(matrix.T, len(matrix), None)
        self._matrix = matrix

    def numbers(self) -> NDArray[Any] | None:
        """The whole of it, if it holds numbers."""
        if self._matrix.dtype.kind not in "biuf" or self._places != range(self.width):
            return None
        return self._matrix

    def row(self, index: int) -> Any:
        if self.names is None and self._places == range(self.width):
            return self._matrix[index]
        return super().row(index)


class Frame(Columns):
    """A Narwhals frame."""

    def __init__(self, frame: Any) -> None:
        names = frame.columns
        super().__init__(names, len(frame), names)
        self._frame = frame

    def _column(self, held_place: int) -> Any:
        return self._frame.get_column(self._columns[held_place])

    def array(self, place: int) -> NDArray[Any] | None:
        return None if self.count <= SMALL_FRAME else super().array(place)

    def lines(self, places: list[int]) -> tuple[Iterable[Any], list[int]]:
        if self.count > SMALL_FRAME:
            return super().lines(places)
        return frames.rows_of(self._frame), [self._places[place] for place in places]

    def frame(self, start: int, stop: int) -> Any:
        if self._frame.implementation.is_pyarrow() or list(self.names or ()) != self._columns:
            return None
        return self._frame[start:stop].to_native()


class SparseRecords(Records):
    """The entries of a SciPy matrix. A user's model is given the matrix itself."""

    def __init__(self, dicts: list[dict[Hashable, Any]], matrix: Any) -> None:
        super().__init__(dicts)
        self._matrix = matrix

    def sparse(self, rows: slice | Indices) -> Any:
        return self._matrix[rows]


class Sparse(Table):
    """A SciPy matrix, which a learner reads either as an array or as dicts of its entries."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix.tocsr()
        self.count, self.width = matrix.shape

    def records(self) -> Records:
        """Each row's entries other than 0, by column."""
        too_long = np.diff(self.matrix.indptr) > MOST_ENTRIES
        if too_long.any():
            cause = f"it has over {MOST_ENTRIES:,} entries, the limit"
            raise RowError(int(too_long.argmax()), cause)
        matrix = self.matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        columns = matrix.indices.tolist()
        values = matrix.data.tolist()
        spans = pairwise(matrix.indptr.tolist())
        dicts = [dict(zip(columns[i:j], values[i:j], strict=True)) for i, j in spans]
        return SparseRecords(dicts, self.matrix)._part_of(self)

    def row(self, index: int) -> dict[Hashable, Any]:
        return Sparse(self.matrix[[index]]).records().row(0)

    def sparse(self, rows: slice | Indices) -> Any:
        return self.matrix[rows]

    def rows(self) -> list[Any]:
        return self.records().dicts

    def cells(self, key: Hashable) -> NDArray[Any]:
        return self.matrix[:, [key]].toarray()[:, 0]

    def picked(self, keys: Sequence[Hashable], names: Sequence[Hashable] | None) -> Table:
        return Sparse(self.matrix[:, keys]) if names is None else self.records().picked(keys, names)


class Taken(Table):
    """The rows of another table at some places."""

    def __init__(self, table: Table, places: Indices) -> None:
        self._table = table
        self._places = places
        self.count = len(places)
        self.names = table.names
        self.width = table.width
        self._rows: list[Any] = []
        if table.unlabelled is not None:
            self.unlabelled = table.unlabelled[places]

    def row(self, index: int) -> Any:
        # A table of columns is slow to give rows out of order.
        self._rows = self._rows or self._table.rows()
        return self._rows[self._places[index]]

    def sparse(self, rows: slice | Indices) -> Any:
        return self._table.sparse(self._places[rows])

    def cells(self, key: Hashable) -> list[Any]:
        cells = self._table.cells(key)
        return [cells[place] for place in self._places]

    def picked(self, keys: Sequence[Hashable], names: Sequence[Hashable] | None) -> Table:
        return Taken(self._table.picked(keys, names), self._places)


def as_table(X: Any, name: str = "X") -> Table:
    """Any container of rows, which messages call `name`. A flat sequence is one column."""
    if isinstance(X, Table):
        return X
    if isinstance(X, list | tuple):
        return _of_rows(X)
    if isinstance(X, np.ndarray):
        return _of_array(X, name)
    if isinstance(X, Mapping):
        return _of_columns(X)
    if is_sparse(X):
        if X.ndim != 2:
            raise ValueError(f"{name} must be a table with one row a round, not {X.shape}")
        return Sparse(X)
    if isinstance(X, Iterator) or frames.is_lazy(X):
        raise ValueError(f"{name} is lazy; pass its rows in batches, as lists or frames")
    frame = frames.as_frame(X)
    if frame is not None:
        return Frame(frame)
    column = frames.as_column(X)
    if isinstance(column, np.ndarray):
        return _of_array(column, name)
    return Columns([column], len(column), None)


def as_row(x: Any) -> Table:
    """One row, as a table."""
    if is_sparse(x):
        table = as_table(x.reshape(1, -1) if x.ndim == 1 else x, "x")
    elif frames.is_labelled_row(x):
        table = Records([x.to_dict()])
    elif getattr(x, "ndim", 0) >= 2 or frames.as_frame(x) is not None:
        table = as_table(x, "x")
    else:
        table = _of_rows([x])
    if table.count != 1:
        raise ValueError(f"x must be one row, not {table.count}; use run for many")
    return table


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def _of_rows(rows: Sequence[Any]) -> Table:
    first = rows[0] if rows else None
    if isinstance(first, Mapping):
        return Records([_as_dict(row, index) for index, row in enumerate(rows)])
    if hasattr(first, "_asdict"):
        if any(getattr(row, "_fields", None) != first._fields for row in rows):  # type: ignore[union-attr]
            return Records([_as_dict(row, index) for index, row in enumerate(rows)])
        table = Lines(rows, len(rows[0]), rows[0]._fields)
        table.are_named_tuples = True
        return table
    lines = [row if type(row) in (list, tuple) else _as_line(row) for row in rows]
    return Lines(lines, len(lines[0]) if lines else 1)


def _as_dict(row: Any, index: int) -> dict[Hashable, Any]:
    if type(row) is dict:
        return row
    if isinstance(row, Mapping):
        return dict(row)
    if hasattr(row, "_asdict"):
        return row._asdict()
    raise RowError(index, f"it is a {type(row).__name__}, but the first row has names")


def _as_line(row: Any) -> Any:
    if isinstance(row, str | bytes | Mapping | set | frozenset) or not hasattr(row, "__len__"):
        return [row]
    if isinstance(row, np.ndarray):
        return row if row.ndim == 1 and type(row) is np.ndarray else frames.listed(np.ravel(row))
    return list(row)


def _of_array(X: NDArray[Any], name: str) -> Table:
    if X.dtype.names:
        return _of_columns({column: X[column] for column in X.dtype.names})
    if X.ndim not in (1, 2):
        raise ValueError(f"{name} must be a table with one row a round, not of shape {X.shape}")
    X = frames.unmasked(X)
    return Matrix(X if X.ndim == 2 else X[:, np.newaxis])


def _of_columns(X: Mapping[Hashable, Any]) -> Table:
    columns = [frames.as_column(column) for column in X.values()]
    for name, column in zip(X, columns, strict=True):
        if getattr(column, "ndim", 1) not in (1, 2):
            raise ValueError(f"column {name!r} must be a sequence with one value a row")
    lengths = set(map(len, columns))
    if len(lengths) != 1:
        raise ValueError(f"X needs columns of one length, not of lengths {sorted(lengths)}")
    return Columns(columns, lengths.pop(), X)
