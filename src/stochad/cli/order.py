"""Learns a file in a better order than its own, if it is sorted by label or is newest first."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import islice
from typing import Any

import numpy as np

from stochad._core.base.fields import moments
from stochad.cli.files.reader import Block, FileError, Reader
from stochad.cli.notation import Lookahead
from stochad.cli.source import Source
from stochad.data.encoding import encode
from stochad.data.fields import shape_of
from stochad.data.order import Runs, Trend, shuffler
from stochad.data.schema import Schema
from stochad.data.table import Columns, Records

FILE = "file"
SHUFFLED = "shuffled"
REVERSED = "reversed"
FAULTS = {SHUFFLED: "it is sorted by its label", REVERSED: "it has its newest row first"}


class OrderWatch:
    """Follows a file's labels and times until they are plainly in no order."""

    def __init__(self, source: Source, labels: Callable[[Block], Any] | None) -> None:
        reader = source.reader
        self._reader = reader
        self._labels = labels
        self._label_order: Runs | Trend | None = None
        self._times = {name: Trend() for name in reader.names if _holds_times(reader, name)}
        schema = source.schema
        self._schema = Schema("auto", True, schema.missing, date_order=schema.date_order).changed(
            {
                name: {"date_order": schema.field_for(key).date_order}
                for name, key in source.features.items()
                if name in self._times
            }
        )
        self._surveys = {name: self._survey(name) for name in self._times}

    def _survey(self, name: str) -> Lookahead:
        return Lookahead(self._reader, lambda table: table.picked([name], [name]), ())

    def look_ahead(self) -> bool:
        """Read as far as it takes, and say so. A pipe may never end, so its head must be sorted."""
        reader = self._reader
        if reader.is_pipe:
            head = [reader.first_cells(name) for name in reader.names]
            count = len(head[0]) if head else 0
            self.add(Block(range(count), Columns(head, count, reader.names)))
            order = self.order()
            self._label_order = None
            self._times = {name: Trend() for name in self._times}
            if order == FILE:
                return False
        for block in reader.ahead():
            self.add(block)
            if self._is_plainly_fine():
                break
        return True

    def add(self, block: Block) -> None:
        if self._is_plainly_fine():
            return
        for name, trend in list(self._times.items()):
            column = block.table.picked([name], [name])
            column.survey = self._surveys[name]
            try:
                trend.add(moments(encode(self._schema, column, learning=True).table[:, 0]))
            except ValueError as error:
                if isinstance(error, FileError):
                    raise
                del self._times[name]
        if self._labels is None or (self._label_order and self._label_order.is_mixed):
            return
        with suppress(FileError):  # a bad label is reported when its turn comes
            labels = self._labels(block)
            if labels.dtype == object:
                self._label_order = self._label_order or Runs()
                labels = [label for label in labels.tolist() if label is not None]
            else:
                self._label_order = self._label_order or Trend()
            self._label_order.add(labels)

    def _is_plainly_fine(self) -> bool:
        mixed = self._labels is None or bool(self._label_order and self._label_order.is_mixed)
        return mixed and all(trend.rises for trend in self._times.values())

    def order(self) -> str:
        """That in which to learn the rows seen. Rows in the order of time are never shuffled."""
        by_time = [trend for trend in self._times.values() if trend.is_sorted]
        if by_time:
            return FILE if any(trend.rises for trend in by_time) else REVERSED
        return SHUFFLED if self._label_order and self._label_order.is_sorted else FILE


def _holds_times(reader: Reader, name: str) -> bool:
    cells = reader.first_cells(name)[:20] if reader.may_hold_times(name) else ()
    return any(
        shape_of(cell) == "time"
        if isinstance(cell, str)
        else isinstance(cell, date | np.datetime64)
        for cell in cells
    )


class DiskSort:
    """Sorts any number of items in flat memory, by way of a temporary database."""

    def __init__(self) -> None:
        import sqlite3

        self._errors = sqlite3.OperationalError
        self._database = sqlite3.connect("")
        self._database.execute("create table items (key real, item blob)")

    def add(self, keys: Iterable[float], items: Iterable[Any]) -> None:
        pairs = zip(keys, map(pickle.dumps, items), strict=True)
        try:
            self._database.executemany("insert into items values (?, ?)", pairs)
        except self._errors as error:
            raise OSError(f"a temporary file for sorting: {error}") from None

    def __iter__(self) -> Iterator[Any]:
        try:
            for (item,) in self._database.execute("select item from items order by key, rowid"):
                yield pickle.loads(item)
        except self._errors as error:
            raise OSError(f"a temporary file for sorting: {error}") from None

    def close(self) -> None:
        self._database.close()


class Reordered:
    """Takes all of a file's rows, and gives them back as a reader would, in another order."""

    def __init__(self, order: str, seed: int) -> None:
        self._order = order
        self._shuffler = shuffler(seed)
        self._rows = DiskSort()
        self._sorted = iter(self._rows)
        self._predictions = DiskSort()

    def add(self, block: Block) -> None:
        if self._order == SHUFFLED:
            keys = self._shuffler.random(len(block.lines)).tolist()
        else:
            keys = [-line for line in block.lines]
        self._rows.add(keys, zip(block.lines, block.table.rows(), strict=True))

    def read(self, most: int) -> Block | None:
        pairs = list(islice(self._sorted, most))
        if not pairs:
            return None
        return Block([line for line, _ in pairs], Records([row for _, row in pairs]))

    def write(self, columns: Sequence[Iterable[Any]]) -> None:
        """Keep rows of the predictions file, whose first column is the line."""
        rows = list(zip(*columns, strict=True))
        self._predictions.add((row[0] for row in rows), rows)

    def predictions(self) -> Iterator[Sequence[Iterable[Any]]]:
        """Blocks of their columns, in the file's order."""
        rows = iter(self._predictions)
        while block := list(islice(rows, 4096)):
            yield list(zip(*block, strict=True))

    def close(self) -> None:
        self._rows.close()
        self._predictions.close()
