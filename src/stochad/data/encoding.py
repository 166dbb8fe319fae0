"""Turns a table into the doubles that lanes read, as a schema says."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from keyword import iskeyword
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stochad._base.arrays import wrong_width
from stochad._base.cells import parts_of
from stochad._base.checks import RowError
from stochad._base.limits import MOST_DEPTH, MOST_ENTRIES
from stochad._base.types import Floats, Indices
from stochad._core.base.extras import Extras
from stochad._core.base.fields import Findings, Rule, box_times
from stochad.data.fields import KINDS, CellError, Field
from stochad.data.notation import Changes, Survey, settled
from stochad.data.schema import LATE_COLUMNS, Schema
from stochad.data.table import Lines, Matrix, Records, Rectangle, Sparse, Table, Taken


@dataclass(frozen=True)
class Batch:
    """Checked rows.

    Attributes:
        table: A row of doubles for each.
        arrivals: The schema from the first row on, and from each that adds a column.
        extras: Their words, tokens and hashed keys.
        given: The rows as the user gave them.
        notation: What they settled of how numbers and dates are written.
    """

    table: Floats
    arrivals: dict[int, Schema]
    extras: Extras
    given: Table
    notation: Changes

    @property
    def schema(self) -> Schema:
        """The schema once every row is learned."""
        return self.arrivals[max(self.arrivals)]

    def taken(self, order: Indices) -> Batch:
        """Its rows in another order. All their columns then come with the first."""
        extras = self.extras.taken(order.tolist())
        given = Taken(self.given, order)
        return Batch(self.table[order], {0: self.schema}, extras, given, self.notation)


def encode(schema: Schema, table: Table, *, learning: bool, name: str = "X") -> Batch:
    """Read the whole of `table`. Only for `learning` may it add to the schema.

    Raises:
        ValueError: The table does not fit the schema. A `RowError` says where.
    """
    # Until there is a column, a prediction is made as if its rows fixed them.
    learning = learning or not schema.fields
    schema, table = _fitted(schema, table, name)
    try:
        batch, findings = _read(schema, table, learning)
    except CellError as error:
        if table.first_names():
            raise
        raise CellError(error.row, error.column, error.cell, error.problem, table=name) from None
    is_lone = table.count == 1 and table.survey is None
    notation = settled(batch.schema, findings, table.survey or Survey(), is_lone)
    if notation:
        batch, _ = _read(schema.changed(notation), table, learning)
    return replace(batch, notation=notation)


def encode_numbers(schema: Schema, field: Field, column: Table) -> tuple[Floats, Field]:
    """A lone column of numbers, with NaN for a gap, and its field once they are learned."""
    alone = Schema("number", True, schema.missing, schema.decimal, fields=(field,))
    batch = encode(alone, column, learning=True, name=str(field.name))
    return batch.table[:, 0], batch.schema.fields[0]


def signs_in(table: Table, missing: tuple[str, ...]) -> dict[Hashable, int]:
    """What each column shows of how its numbers and dates are written."""
    batch, findings = _read(Schema("auto", True, missing), table, learning=True)
    signs = findings.signs
    return {one.name: signs[one.column] for one in batch.schema.fields}


def lacking(schema: Schema, names: Collection[Hashable]) -> list[Field]:
    """The fields that every learned row had, and that a table with these columns has not."""
    return [one for one in schema.fields if one.always and source_of(one.name, names) is None]


def source_of(name: Hashable, names: Collection[Hashable]) -> Hashable | None:
    """The column that a field is read from: its own, or that of an object which holds it."""
    while name not in names:
        if not isinstance(name, str) or "." not in name:
            return None
        name = name.rpartition(".")[0]
    return name


def _fitted(schema: Schema, table: Table, name: str) -> tuple[Schema, Table]:
    """The table in the form that the schema reads, if its shape is right."""
    if isinstance(table, Lines) and table.are_named_tuples and schema.width and not schema.is_named:
        table = table.picked(table.names or (), None)
    if isinstance(table, Sparse) or (schema.extent and isinstance(table, Rectangle)):
        return _fitted_sparse(schema, table, name)
    if isinstance(table, Rectangle) and table.names is None:
        if not table.count and table.width == 1:
            return schema, Matrix(np.empty((0, len(schema.fields) or 1)))
        table.check_width(name, schema.features)
        return schema, table
    table = _under_known_names(schema, table)
    if isinstance(table, Rectangle) and table.count > 1 and schema.is_named:
        for one in lacking(schema, set(table.names or ())):
            advice = "; if it has no values, give it as an empty column" if schema.grows else ""
            raise ValueError(
                f"column {one.name!r} is missing from {name}, and every learned row had it{advice}"
            )
    return schema, table


def _fitted_sparse(schema: Schema, table: Table, name: str) -> tuple[Schema, Table]:
    """A wide sparse row is read as a dict of its entries, and a narrow one as an array."""
    from scipy.sparse import csr_array

    if not schema.grows:
        raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray()")
    expected = schema.extent or len(schema.fields)
    if expected not in (0, table.width):
        raise RowError(0, wrong_width(name, table.width, expected))
    if not isinstance(table, Sparse):
        numbers = encode(Schema(), table, learning=True, name=name).table
        table = Sparse(csr_array(numbers))
    if not schema.extent and (schema.width or table.width <= LATE_COLUMNS):
        return schema, Matrix(table.matrix.toarray())
    return replace(schema, extent=table.width), table.records()


def _under_known_names(schema: Schema, table: Table) -> Table:
    """pandas calls the field of a named tuple `_3` if its column's name is no identifier."""
    if not table.count or table.names == schema.keys or schema.is_full:
        return table
    names = list(table.first_names())
    new = [name for name in names if name not in schema.by_name]
    if not new:
        return table
    given = set(names)
    absent = [name for name in schema.keys if name not in given]
    for stand_ins, real in ((new, absent), (absent, new)):
        stand_ins = [name for name in stand_ins if re.fullmatch(r"_\d+", str(name))]
        real = [name for name in real if not _is_field_name(name)]
        if stand_ins and len(stand_ins) == len(real):
            # Either the table or the learner may be the one that has the stand-ins.
            if stand_ins[0] in given:
                known = dict(zip(stand_ins, real, strict=True))
            else:
                known = dict(zip(real, stand_ins, strict=True))
            if table.names is None:
                names = list(dict.fromkeys(name for row in table.rows() for name in row))
            return table.picked(names, [known.get(name, name) for name in names])
    return table


def _is_field_name(name: Hashable) -> bool:
    return isinstance(name, str) and name.isidentifier() and not (iskeyword(name) or name[0] == "_")


def _read(first: Schema, table: Table, learning: bool) -> tuple[Batch, Findings]:
    """Read up to each row for which the schema must grow, and go on from there."""
    findings = Findings(learning, True)
    schema = _with_first_row(first, table, learning)
    if isinstance(table, Rectangle) and schema.is_full and not _has_columns(schema, table):
        return _read(first, Records.of(table), learning)
    _keep_quiet(findings, first, 0)
    arrivals: dict[int, Schema] = {}
    blocks: list[Floats] = []
    start = 0
    while True:
        block, stop = _read_from(start, schema, table, findings)
        arrivals[start] = schema = schema.taught(findings)
        if stop == table.count:
            break
        if findings.problem is not None:
            raise _fault(findings, stop)
        if isinstance(findings.cell, dict):
            if table.names is None:
                raise CellError(stop, findings.name, None, "a dict, in a row that has no names")
            return _read(first, Records.of(table), learning)
        blocks.append(block[: stop - start].copy())
        if stop > start:
            _keep_quiet(findings, schema, stop)
        schema = _grown(schema, table, findings, stop)
        start = stop
    findings.extras.close(table.count)
    return Batch(_joined([*blocks, block]), arrivals, findings.extras, table, {}), findings


def _with_first_row(schema: Schema, table: Table, learning: bool) -> Schema:
    if isinstance(table, Records):
        return schema if schema.width else schema.with_names(_names_in(schema, table, 0), 0)
    if table.names is None:
        return schema if schema.width else schema.with_places(table.width)
    if table.names == schema.keys and schema.width:
        return schema
    if not learning and schema.grows and schema.is_named:
        return schema
    names = set(table.names)
    absent = {one.name: {"always": False} for one in lacking(schema, names)}
    return schema.with_names(dict.fromkeys(table.names), 0).changed(absent)


def _has_columns(schema: Schema, table: Table) -> bool:
    return all(name in schema.by_name or name in schema.unused for name in table.names or ())


def _keep_quiet(findings: Findings, before: Schema, row: int) -> None:
    if before.width and not before.is_full:
        findings.quiet_row = row
        findings.quiet_column = before.width if before.fields else 0


def _fault(findings: Findings, row: int) -> RowError:
    assert findings.problem is not None
    if findings.name is None and findings.cell is None:
        return RowError(row, findings.problem)
    return CellError(row, findings.name, findings.cell, findings.problem)


def _grown(schema: Schema, table: Table, findings: Findings, row: int) -> Schema:
    if isinstance(findings.cell, list):
        return schema.with_vector(findings.name, len(findings.cell), row)
    return schema.with_names(_names_in(schema, table, row), row)


def _names_in(schema: Schema, table: Table, row: int) -> dict[Hashable, None]:
    """A row's names, with the fields of a nested object in its place."""

    def leaves(cells: Any, depth: int) -> Iterator[Hashable]:
        for name, cell in cells:
            is_nested = schema.grows and isinstance(cell, Mapping) and name not in schema.unused
            if not is_nested:
                yield name
            elif depth < MOST_DEPTH:
                yield from leaves(parts_of(name, dict(cell)), depth + 1)

    cells = table.row(row).items() if row < table.count else ()
    return dict.fromkeys(islice(leaves(cells, 0), MOST_ENTRIES))


def _read_from(start: int, schema: Schema, table: Table, findings: Findings) -> tuple[Floats, int]:
    """The rows from `start` on, and the one at which the reading stopped."""
    if isinstance(table, Records):
        block = np.empty((table.count - start, schema.width))
        return block, schema.reader.read_dicts(table.dicts, start, block, findings)
    assert isinstance(table, Rectangle)
    if isinstance(table, Matrix) and table.names is None and schema.takes_numbers_as_they_are:
        numbers = _as_they_are(table.numbers(), schema)
        if numbers is not None:
            return numbers, table.count
    block = np.full((table.count - start, schema.width), np.nan)
    keys = schema.keys if table.names is None else table.names
    places: list[int] = []
    columns: list[int] = []
    for place, key in enumerate(keys):
        field = schema.by_name.get(key)
        if field is None:
            continue
        array = table.array(place)
        if array is None or not _copied(array[start:], schema, field, block[:, field.column]):
            places.append(place)
            columns.append(field.column)
    if not places:
        return block, table.count
    lines, places = table.lines(places)
    lines = islice(lines, start, None)
    return block, schema.reader.read_lines(lines, places, columns, start, block, findings)


def _copied(array: NDArray[Any], schema: Schema, field: Field, out: Floats) -> bool:
    """Put a whole column in `out`, unless its cells need a look each."""
    if not schema.field_reader(field).takes_numbers_as_they_are:
        return False
    if array.dtype.kind == "M":
        takes_times = KINDS[field.kind] & Rule.TEXT and KINDS[field.kind] & Rule.VALUES
        return bool(takes_times) and box_times(array.astype("M8[ms]").view(np.int64), out)
    numbers = _as_they_are(array, schema)
    if numbers is not None:
        out[:] = numbers
    return numbers is not None


def _as_they_are(array: NDArray[Any] | None, schema: Schema) -> Floats | None:
    if array is None:
        return None
    numbers = np.require(array, np.float64, ["C", "A"])
    if array.dtype.kind in "iu":
        has_long_ids = schema.grows and np.abs(numbers).max(initial=0) >= 2**53
        return None if has_long_ids else numbers
    finite = np.isfinite(numbers)
    if finite.all():
        return numbers
    if not schema.grows or np.isinf(numbers).any():
        return None
    return np.where(finite, numbers, np.nan)  # a NaN's payload must not pass for a category


def _joined(blocks: list[Floats]) -> Floats:
    if len(blocks) == 1:
        return blocks[0]
    table = np.full((sum(map(len, blocks)), blocks[-1].shape[1]), np.nan)
    start = 0
    for block in blocks:
        table[start : start + len(block), : block.shape[1]] = block
        start += len(block)
    return table
