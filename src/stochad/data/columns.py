"""Turns arrays, frames and dicts into tables of doubles, matching columns by name."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stochad._base.cells import plain_cell
from stochad._base.checks import RowError, as_number, not_finite, number_table, wrong_width
from stochad._base.limits import MOST_ENTRIES
from stochad._base.types import Floats
from stochad._core.base.rows import Extras, Reading, RowReader, read_column
from stochad.data.frames import column_cells, frame_names, is_frame, is_sparse, sparse_rows

MAX_AUTO_COLUMNS = 10_000
LATE_COLUMNS = 64  # names after the first row's that get a column; later ones are hashed


@dataclass(frozen=True)
class Batch:
    """Checked rows. `arrivals` maps the first row, and each that adds a column, to the columns."""

    table: Floats
    arrivals: dict[int, Columns]
    extras: Extras = field(default_factory=Extras)
    given: Any = None  # the rows or columns as the user gave them


@dataclass(frozen=True)
class Columns:
    """A learner's columns. The width is 0 until a row fixes it."""

    reading: int = int(Reading.NUMBERS)  # a plain int, so that no pickle names a compiled module
    width: int = 0
    names: tuple[Hashable, ...] | None = None
    most: int = MAX_AUTO_COLUMNS  # the width that new names may reach
    extent: int = 0  # the width of a sparse matrix, if the names are places in one
    categories: frozenset[int] = frozenset()  # the places of the columns of kind "category"

    @property
    def full(self) -> bool:
        """Whether new names go to hashed weights."""
        return self.reading == Reading.ANYTHING and len(self.names or ()) >= self.most

    def reader(self) -> RowReader:
        return RowReader(self._readings(), self.names, self.full, self.extent > 0)

    def _reading_of(self, column: int) -> int:
        return Reading.CATEGORIES if column in self.categories else self.reading

    def _readings(self) -> list[int]:
        return [self._reading_of(column) for column in range(self.width or 1)]

    def titles(self) -> list[str]:
        named = [f"x[{name}]" if self.extent else str(name) for name in self.names or ()]
        return named + [f"x[{column}]" for column in range(len(named), self.width)]

    def column_keys(self) -> Sequence[Hashable]:
        """The columns' names or, if they have none, their places."""
        return range(self.width) if self.names is None else self.names

    def are_strangers_to(self, row: Any) -> bool:
        """Whether `row` names only new columns, though the first row's have always sufficed."""
        settled = self.names and not self.extent and self.most == self.width + LATE_COLUMNS
        names = frame_names(row) if is_frame(row) else row
        named = is_frame(row) or isinstance(row, Mapping)
        return bool(settled and named and names) and set(names).isdisjoint(self.column_keys())

    def read_row(self, x: Any) -> Batch:
        if is_sparse(x):
            x = x.reshape(1, -1) if x.ndim == 1 else x
        elif hasattr(type(x), "to_dict") and hasattr(x, "index") and not is_frame(x):
            x = [x.to_dict()]  # a row of a pandas frame
        elif not is_frame(x) and getattr(x, "ndim", 0) < 2:
            x = [x]
        if (rows := x.shape[0] if is_sparse(x) else len(x)) != 1:
            raise ValueError(f"x must be one row, not {rows}; use run for many")
        return self.read(x, "x")

    def read(self, X: Any, name: str = "X") -> Batch:
        if isinstance(X, Iterator) or hasattr(type(X), "collect"):
            raise ValueError(f"{name} is lazy; pass its rows in batches, as lists or frames")
        if isinstance(X, np.ndarray) and X.dtype.names:
            X = {column: X[column] for column in X.dtype.names}
        first = X[0] if isinstance(X, list | tuple) and X else None
        by_place = not (is_frame(X) or isinstance(X, Mapping) or isinstance(first, Mapping))
        if hasattr(first, "_asdict") and (self.names is not None or not self.width):
            X = [self._by_name(row) if hasattr(row, "_asdict") else row for row in X]
        elif is_sparse(X) or (self.extent and by_place):
            return self._read_sparse(X, name)
        return replace(self._read_table(X, name), given=X)

    def _by_name(self, row: Any) -> dict[Hashable, Any]:
        """pandas calls a field `_3` if its column's name is no identifier."""
        known, skipped = self.names or (), row._fields[0] == "Index"
        if len(row) - skipped != len(known):
            return row._asdict()
        return {
            known[place] if name.startswith("_") and name not in known else name: cell
            for place, (name, cell) in enumerate(row._asdict().items(), -skipped)
        }

    def _read_table(self, X: Any, name: str) -> Batch:
        if isinstance(X, Mapping):
            return self._read_named(list(X), X)
        if is_frame(X):
            return self._read_named(frame_names(X), X)
        if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
            return self._read_dicts(X)
        if self.reading != Reading.NUMBERS:
            return self._read_cells(X, name)
        table = number_table(name, X, self.width or None)
        return Batch(table, {0: replace(self, width=table.shape[1])})

    def _read_sparse(self, X: Any, name: str) -> Batch:
        """A wide sparse row is read as a dict of its entries, and a narrow one as an array."""
        from scipy.sparse import csr_array

        if self.reading != Reading.ANYTHING:
            raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray()")
        X = X if is_sparse(X) else csr_array(number_table(name, X, self.extent))
        if X.ndim != 2:
            raise ValueError(f"{name} must be a table with one row a round, not {X.shape}")
        if (expected := self.extent or self.width) not in (0, X.shape[1]):
            raise RowError(0, wrong_width(name, X.shape[1], expected))
        if not self.extent and (self.width or X.shape[1] <= LATE_COLUMNS):
            return self.read(X.toarray(), name)
        rows = sparse_rows(X)
        return replace(replace(self, extent=X.shape[1])._read_dicts(rows), given=rows)

    def _read_cells(self, X: Any, name: str) -> Batch:
        if np.ma.isMaskedArray(X):
            X = np.array(X.tolist(), dtype=object)
        elif isinstance(X, list | tuple):
            X = self._rectangle(X, name)
        elif isinstance(X := column_cells(X), list):
            X = np.fromiter(X, object, len(X))
        if X.ndim not in (1, 2):
            raise ValueError(f"{name} must be a table with one row a round, not {X.shape}")
        array = np.asarray(X if X.ndim == 2 else X.reshape(-1, 1 if len(X) else self.width or 1))
        if array.shape[1] == 0 or self.width not in (0, array.shape[1]):
            raise RowError(0, wrong_width(name, array.shape[1], self.width))
        _check_limit(array.shape[1], 0)
        after = replace(self, width=array.shape[1])
        return after._encode(list(array.T), len(array))

    def _rectangle(self, rows: Sequence[Any], name: str) -> Any:
        """Rows as an object array, since NumPy would turn numbers beside text into text."""
        lines = [cells_of(row) for row in rows]
        width = self.width or (len(lines[0]) if lines else 1)
        array = np.empty((len(lines), width), dtype=object)
        for index, line in enumerate(lines):
            if len(line) != width:
                raise RowError(index, wrong_width(name, len(line), width))
            array[index] = np.fromiter(line, object, width)
        return array

    def _read_named(self, names: list[Hashable], table: Any) -> Batch:
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"two columns are named {twice!r}")
        by_name = {name: column_cells(table[name]) for name in names}
        for name, cells in by_name.items():
            if getattr(cells, "ndim", 1) != 1:
                raise ValueError(f"column {name!r} must be a sequence with one value a row")
        lengths = {len(cells) for cells in by_name.values()}
        if len(lengths) != 1:
            raise ValueError(f"X needs columns of one length, not of lengths {sorted(lengths)}")
        rows, after = lengths.pop(), self._admit(by_name, 0)
        if rows and after.full and by_name.keys() - set(after.column_keys()):
            lines = zip(*by_name.values(), strict=True)
            return self._read_dicts([dict(zip(names, line, strict=True)) for line in lines])
        missing = np.full(rows, np.nan)
        return after._encode([by_name.get(key, missing) for key in after.column_keys()], rows)

    def _read_dicts(self, rows: Sequence[Any]) -> Batch:
        after, arrivals, keys = self, {0: self}, None
        for index, row in enumerate(rows):
            if not isinstance(row, Mapping):
                raise RowError(index, f"it is a {type(row).__name__}, but the first row is a dict")
            if len(row) > MOST_ENTRIES:
                raise RowError(index, f"it has over {MOST_ENTRIES:,} keys, the limit")
            if not after.full and row.keys() != keys:
                before, after, keys = after, after._admit(row, index), row.keys()
                if after is not before:
                    arrivals[index] = after
        table, extras, names = (
            np.empty((len(rows), after.width or 1)),
            Extras(),
            after.column_keys(),
        )
        reader = RowReader(after._readings(), tuple(names), after.full, False)
        dicts = [row if type(row) is dict else dict(row) for row in rows]
        if (bad := reader.read_rows(dicts, table, extras)) < len(rows):
            raise RowError(bad, after._first_fault(dicts[bad]))
        extras.close(len(rows))
        return Batch(table, arrivals, extras)

    def _first_fault(self, row: dict[Hashable, Any]) -> str:
        places = {name: place for place, name in enumerate(self.column_keys())}
        for name, cell in row.items():
            reading = self._reading_of(places.get(name, -1))
            if read_column([cell], np.empty(1), 0, reading, Extras()) == 0:
                return f"column {name!r} is {fault_of(cell, reading)}"
        return "it cannot be read"

    def _admit(self, given: Collection[Hashable], row: int) -> Columns:
        """The columns once a row with these names is learned."""
        known = dict.fromkeys(self.column_keys())
        new = [name for name in given if name not in known]
        if self.width and new and self.names is None:
            raise RowError(row, f"column {new[0]!r} is named, but the earlier rows had no names")
        if self.width and self.reading == Reading.NUMBERS:
            if absent := [name for name in known if name not in given]:
                raise RowError(row, f"column {absent[0]!r} is missing")
            if new:
                raise RowError(row, f"column {new[0]!r} was not in the first row")
        if self.width and not new:
            return self
        names, most = (*known, *new), self.most
        if self.reading == Reading.ANYTHING:
            most = most if known else min(len(new) + LATE_COLUMNS, most)
            names = names[:most]
        elif not new:
            raise RowError(row, "it has no columns")
        # An empty first dict leaves one empty column, for the first name that comes.
        return replace(self, width=max(1, len(names)), names=names, most=most)

    def _encode(self, columns: list[Any], rows: int) -> Batch:
        table, extras, faults = np.full((rows, self.width), np.nan), Extras(), []
        for index, (key, cells) in enumerate(zip(self.column_keys(), columns, strict=True)):
            if (row := self._encode_column(cells, table, index, extras)) < rows:
                fault = fault_of(cells[row], self._reading_of(index))
                faults.append((row, f"column {key!r} is {fault}"))
        if faults:
            raise RowError(*min(faults, key=lambda fault: fault[0]))
        extras.close(rows)
        return Batch(table, {0: self}, extras)

    def _encode_column(self, cells: Any, table: Floats, index: int, extras: Extras) -> int:
        """Fill one column. Returns the first row that is not allowed, or the count of rows."""
        out, kind = table[:, index], cells.dtype.kind if isinstance(cells, np.ndarray) else "O"
        if kind in "biuf":
            out[:] = cells
            if kind in "bf" or np.abs(out).max(initial=0) < 2**53:
                missing = np.isnan(out)
                out[missing] = np.nan  # a NaN's payload must not pass for a category
                bad = np.isinf(out) | (missing if self.reading == Reading.NUMBERS else False)
                return int(bad.argmax()) if bad.any() else len(out)
        return read_column(list(cells), out, index, self._reading_of(index), extras)


def fault_of(cell: Any, reading: int) -> str:
    """Why `cell` is not allowed, to follow "it is"."""
    if isinstance(cell, str):
        return f"{str(cell)!r}, not a number; only Auto takes text"
    try:
        cell = plain_cell(cell, reading == Reading.ANYTHING)
    except ValueError as error:
        return f"{error}; convert or drop it"
    number = as_number(cell)
    return "missing; only Auto takes missing values" if number is None else not_finite(number)


def cells_of(row: Any) -> list[Any]:
    if isinstance(row, str | bytes | Mapping | set) or not hasattr(row, "__len__"):
        return [row]
    return [row.item()] if getattr(row, "ndim", 1) == 0 else list(row)


def _check_limit(width: int, row: int) -> None:
    if width > MAX_AUTO_COLUMNS:
        raise RowError(row, f"it makes {width:,} columns; Auto takes {MAX_AUTO_COLUMNS:,} at most")
