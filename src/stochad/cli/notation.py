"""How a file writes numbers and dates, as far as the block in hand does not show it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from stochad._base.checks import RowError
from stochad._base.text import quote
from stochad._core.base.fields import Sign
from stochad.cli.files.reader import Reader, ReadOptions
from stochad.cli.terminal import say
from stochad.data.encoding import signs_in
from stochad.data.fields import Field, shape_of, signs_of
from stochad.data.notation import Survey
from stochad.data.schema import Schema
from stochad.data.table import Columns, Table

_MARKS = {"point": Sign.POINT, "comma": Sign.COMMA}


class Lookahead(Survey):
    """Reads on through a file for the cell that settles a column. `pick` gives the columns."""

    def __init__(
        self, reader: Reader, pick: Callable[[Table], Table], missing: tuple[str, ...]
    ) -> None:
        super().__init__()
        self._reader = reader
        self._pick = pick
        self._missing = missing
        self._further: dict[Hashable, int] = {}
        self._has_seen_all = False

    def look_further(self, field: Field, wanted: int, must_know: bool) -> int:
        reader = self._reader
        if reader.is_pipe and not self._further:
            head = [reader.first_cells(name) for name in reader.names]
            self._add(Columns(head, len(head[0]), reader.names))
        may_wait = must_know or not reader.is_pipe
        if may_wait and not self._has_seen_all and not self._further.get(field.name, 0) & wanted:
            if reader.is_pipe:
                say(f"note: reading on in {reader.name} to see how {quote(field.name)} is written")
            for block in reader.ahead():
                self._add(block.table)
                if self._further.get(field.name, 0) & wanted:
                    break
            else:
                self._has_seen_all = True
        found = self._further.get(field.name, 0) & wanted
        if must_know and not found and reader.layout and reader.layout.delimiter == ";":
            return Sign.COMMA & wanted
        return found

    def _add(self, table: Table) -> None:
        with suppress(RowError):  # it is reported when its turn comes
            for name, signs in signs_in(self._pick(table), self._missing).items():
                self._further[name] = self._further.get(name, 0) | signs


def with_notation(
    schema: Schema,
    reader: Reader,
    options: ReadOptions,
    features: Mapping[str, Hashable],
    roles: Mapping[str, str],
) -> Schema:
    """`schema`, with the decimal mark and the order of dates that the options or the file give.

    A column keeps what it has learned, unless this file is plainly written otherwise.
    """
    names = [] if reader.is_typed else [*features, *roles.values()]
    shown = {name: _decimal_mark(reader, name) for name in names}
    decimal = options.decimal or schema.decimal
    for name, key in features.items():
        kept = schema.field_for(key).decimal
        if kept and shown.get(name) not in (None, kept):
            schema = _restated(schema, "decimal", shown[name])
            decimal = options.decimal or shown[name]
    if options.decimal not in (None, schema.decimal):
        schema = _restated(schema, "decimal", options.decimal)
    if options.date_order not in (None, schema.date_order):
        schema = _restated(schema, "date_order", options.date_order)
    # One program wrote all of a text file's numbers.
    usual = Counter(filter(None, shown.values())).most_common(1)
    return replace(schema, decimal=decimal or (usual[0][0] if usual else None))


def _decimal_mark(reader: Reader, name: str) -> str | None:
    cells = reader.first_cells(name)
    if sum(shape_of(cell) == "text" for cell in cells[:20]) > 10:
        return None
    for cell in cells:
        signs = signs_of(cell) if "," in cell or "." in cell else 0
        for mark, sign in _MARKS.items():
            if signs & sign:
                return mark
    return None


def _restated(schema: Schema, setting: str, value: Any) -> Schema:
    """With `value` for the columns that cannot settle their own, which all must do again."""
    changes = {one.name: {setting: None} for one in schema.fields if getattr(one, setting) != value}
    target = schema.target._replace(**{setting: None})  # type: ignore[arg-type]
    return replace(schema.changed(changes), target=target, **{setting: value})
