"""A file's columns, matched to those of a model's schema."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from stochad._base.cells import MISSING, NOT_A_NUMBER
from stochad._base.checks import RowError
from stochad._base.text import quote
from stochad.cli.doubts import holds_numbers
from stochad.cli.files import open_table
from stochad.cli.files.layout import Layout
from stochad.cli.files.reader import Block, Reader, ReadOptions
from stochad.cli.notation import Lookahead, with_notation
from stochad.cli.terminal import UsageError, counted, say
from stochad.data.encoding import encode, source_of
from stochad.data.fields import CellError
from stochad.data.schema import LATE_COLUMNS, FileForm, Schema
from stochad.data.table import Matrix, Records, Table
from stochad.learners import internals

BATCH_SECONDS = 0.25
FIRST_BATCH = 64  # so that a checkpoint comes soon even if rounds are slow
LARGEST_BATCH = 2**13
# Only a migrated model has these kinds. It was taught a file's numbers already parsed.
_FOR_NUMBERS = {"plain": "auto", "typed": "amount"}


def open_source(
    path: str,
    options: ReadOptions,
    schema: Schema,
    label: str | None = None,
    layout: Layout | None = None,
) -> Source:
    """`schema` is the model's, or that of a new learner."""
    options = replace(options, missing=list(dict.fromkeys([*schema.missing, *options.missing])))
    expected = [name for name in schema.names or () if isinstance(name, str)]
    if not schema.width and label is not None and not label.isdigit():
        expected = [label]
    return Source(open_table(path, options, schema.file, expected, layout), options, schema)


class Source:
    """Whatever the options and the file leave open is settled as it was in training.

    Attributes:
        schema: The model's, with what the options and the file add to it.
        features: The file's columns that are features, each with the model's name for it.
    """

    def __init__(self, reader: Reader, options: ReadOptions, schema: Schema) -> None:
        self.reader = reader
        self.options = options
        self.schema = replace(schema, missing=tuple(options.missing))
        self.ignored = {self.column(name, "--ignore") for name in options.ignore}
        self.text = {self.column(name, "--text") for name in options.text}
        self.features: dict[str, Hashable] = {}
        self.former_roles = set(schema.roles.values())
        self._is_new = not schema.width
        self._by_name = reader.has_header and schema.file.has_header
        self._takes_all_keys = False
        self._unread: set[str] = set()
        self._survey = Lookahead(reader, self._picked, self.schema.missing)
        if reader.layout and reader.layout.row_names:
            self.ignored.add(reader.names[0])

    def close(self) -> None:
        self.reader.close()

    def twin(self) -> Reader:
        """Another reader of a file, from its start, whose fingerprints are those of this one."""
        reader = self.reader.fork()
        reader.leave_out(self._unread)
        return reader

    def find(self, name: str) -> str | None:
        """The column of this name, in any letter case."""
        if name in self.reader.names:
            return name
        alike = [other for other in self.reader.names if other.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def column(self, given: str, purpose: str) -> str:
        """The column that an option gives, by name or by number from 1."""
        names = self.reader.names
        found = self.find(given)
        if found is not None:
            return found
        if given.isdecimal() and len(given) < 10 and 1 <= int(given) <= len(names):
            return names[int(given) - 1]
        if purpose in ("--ignore", "--text") and self.reader.is_typed and source_of(given, names):
            return given  # a field of a nested object
        known = ", ".join(map(quote, names[:12])) + (", ..." if len(names) > 12 else "")
        advice = f"the columns are {known}"
        if not self.reader.has_header:
            advice = f"the file has no header, so give a number from 1 to {len(names)}"
        raise self.reader.error(f"there is no column {quote(given)} for {purpose}; {advice}")

    def as_trained(self, name: str | None) -> str | None:
        """The file's column for one that the model's last file had."""
        trained = self.schema.file.columns
        if name is None:
            return None
        if self._by_name:
            return self.find(name)
        if name in trained and len(trained) == len(self.reader.names):
            return self.reader.names[trained.index(name)]
        return None

    def spare_columns(self) -> list[str]:
        """Those that might be the label, as the model has no other use for them."""
        names = [str(name) for name in (*self.schema.unused, *self.schema.keys)]
        taken: set[Hashable] = set(map(self.as_trained, names))
        taken |= {source_of(name, self.reader.names) for name in names if self._by_name}
        return [name for name in self.reader.label_choices if name not in taken | self.ignored]

    def choose_features(
        self, roles: Mapping[str, str], chosen: Sequence[str] = (), identity: str | None = None
    ) -> None:
        """Settle `features` and `schema`. `roles` has the file's column for the label and so on.

        `identity` is that of the ids. It is a feature only if the model has learned it as one.
        """
        taken = {*roles.values(), *self.ignored}
        if identity is not None and identity not in self.schema.by_name:
            taken.add(identity)
        free = [name for name in self.reader.names if name not in taken]
        if self._is_new:
            named = [self.column(name, "--features") for name in chosen]
            if not set(named).isdisjoint(roles.values()):
                raise UsageError("one column cannot have two roles")
            self.features = {name: name for name in named or free if name not in self.ignored}
        elif self._by_name and self.schema.is_named and not self.schema.extent:
            self.features = self._matched_by_name(free)
        else:
            self.features = self._matched_by_place(free)
        same_names = all(name == key for name, key in self.features.items())
        self._takes_all_keys = self.reader.is_ragged and same_names and not chosen
        self._unread = set(self.reader.names) - {*self.features, *roles.values(), identity}
        self.reader.leave_out(self._unread)
        identity = identity or self.schema.roles.get("id")
        self.schema = self._with_kinds(self._with_roles(roles))
        if identity is not None:
            self.schema = replace(self.schema, roles={**self.schema.roles, "id": identity})
        self.schema = with_notation(self.schema, self.reader, self.options, self.features, roles)

    def _matched_by_name(self, free: list[str]) -> dict[str, Hashable]:
        schema = self.schema
        available = set(free)
        features: dict[str, Hashable] = {}
        is_one_row = self.reader.is_ragged and len(self.reader.first_cells("")) == 1
        for field in schema.fields:
            name = str(field.name)
            holder = source_of(name, available)
            alike = self.find(name) if holder is None else None
            if holder is not None:
                features[str(holder)] = field.name if holder == name else holder
            elif alike in available and alike not in schema.by_name:
                features[str(alike)] = field.name
            elif field.always and not (is_one_row and schema.grows):
                raise self.reader.error(f"it has no column {quote(name)}, which the model needs")
        if schema.grows and (schema.is_full or self.reader.is_ragged):
            features |= {name: name for name in free if name not in {*features, *schema.unused}}
        return features

    def _matched_by_place(self, free: list[str]) -> dict[str, Hashable]:
        schema = self.schema
        trained = [name for name in schema.file.columns if name not in schema.unused]
        keys: Sequence[Hashable] = range(schema.extent) if schema.extent else schema.keys
        if schema.is_named and trained and not schema.extent:
            keys = trained
        if schema.file.columns and not trained:
            return {}  # it learned a log that had no features
        if len(free) != len(keys):
            unused = {self.as_trained(str(name)) for name in schema.unused}
            free = [name for name in free if name not in unused]
        if len(free) != len(keys) and (free or len(keys) > 1):
            raise self.reader.error(
                f"it has {len(free)} columns and the learner has {len(keys)} features, and without "
                "names on both sides they match only by place; see --ignore"
            )
        return dict(zip(free, keys, strict=False))

    def _with_roles(self, roles: Mapping[str, str]) -> Schema:
        schema = self.schema
        reader = self.reader
        options = self.options
        form = schema.file._replace(delimiter=options.delimiter or schema.file.delimiter)
        if options.encoding and not options.encoding.lower().startswith("utf"):
            form = form._replace(encoding=options.encoding)
        if not (self._is_new or self._by_name):
            return replace(schema, file=form)  # this file's names are not the model's
        others = [name for name in reader.names if name not in {*self.features, *roles.values()}]
        ignored = dict.fromkeys([*schema.ignored, *sorted(self.ignored), *others])
        columns = [str(self.features.get(name, name)) for name in reader.names]
        form = FileForm(*form[:3], reader.has_header, tuple(columns))
        ignored = {name: None for name in ignored if name not in roles.values()}
        return replace(schema, roles=roles or schema.roles, ignored=tuple(ignored), file=form)

    def _with_kinds(self, schema: Schema) -> Schema:
        changes: dict[Hashable, dict[str, Any]] = {}
        texts = self.text & set(self.features)
        if texts and not schema.grows:
            example = quote(min(texts))
            raise UsageError(f"only --space auto takes --text features, such as {example}")
        for name in [*self.features, *self.text.difference(self.reader.names)]:
            key = self.features.get(name, name)
            kind = schema.field_for(key).kind
            if name in self.text and key not in schema.by_name:
                changes[key] = {"kind": "text"}
            elif name in self.text and kind == "number":
                changes[key] = {"kind": "auto"}  # what it has learned of the numbers still holds
            elif self.reader.is_typed or not schema.grows or name in self.text:
                continue
            elif (self._is_new or kind in _FOR_NUMBERS) and holds_numbers(
                self.reader, name, schema
            ):
                changes[key] = {"kind": _FOR_NUMBERS.get(kind, "number")}
        return schema.changed(changes)

    def note_new_columns(self, before: Schema) -> None:
        new = [
            quote(name)
            for name in self.reader.names
            if name in self.schema.ignored and name not in {*before.unused, *self.ignored}
        ]
        if new:
            say(f"note: the learner has no column {', '.join(new[:5])}, so it is left out")

    def note_passed_over(self) -> None:
        if self.reader.passed_over:
            say(f"note: {self.reader.name}: {self.passed_over()}")

    def passed_over(self) -> str:
        counts = self.reader.passed_over.items()
        lines = (f"{counted(count, 'line')} of {kind}" for kind, count in counts)
        return f"passed over {', '.join(lines)}"

    def _picked(self, table: Table) -> Table:
        return table.picked(list(self.features), list(self.features.values()))

    def inputs(self, block: Block) -> Table:
        """A block's features, as the model names them."""
        if not self.features:
            return Matrix(np.zeros((block.table.count, 1)))
        if self._takes_all_keys:
            table: Table = Records(block.table.rows())
        elif self.schema.extent or (self.schema.width and not self.schema.is_named):
            table = block.table.picked(list(self.features), None)
        else:
            table = self._picked(block.table)
        if self._is_new and isinstance(table, Records):
            self._is_new = False
            self._give_all_columns(table.dicts)
        table.survey = self._survey
        return table

    def _give_all_columns(self, rows: list[dict[Hashable, Any]]) -> None:
        """A writer may leave out nulls, and the first row decides the order of the columns."""
        if len(self.features) <= len(rows[0]) + LATE_COLUMNS and self.schema.grows:
            rows[0] = dict.fromkeys(self.features.values()) | rows[0]

    def rows(self, model: Any, table: Table, learning: bool) -> list[Any]:
        """The checked rows, for step calls, which then read them as their table does."""
        if not self.features:
            return [0.0] * table.count
        notation = encode(internals.schema_of(model), table, learning=learning).notation
        if notation:
            internals.set_schema(model, internals.schema_of(model).changed(notation))
        return table.rows()

    @contextmanager
    def locating(self, block: Block) -> Iterator[None]:
        """Gives a fault in a row its place in the file."""
        try:
            yield
        except RowError as error:
            line = block.lines[error.row] if error.row < len(block.lines) else 0
            if not isinstance(error, CellError):
                raise self.reader.error(error.cause, line) from None
            names = {key: name for name, key in self.features.items()}
            name = names.get(error.column, str(error.column))
            raise self.reader.error(self._explained(error, name, line), line, name) from None

    def _explained(self, error: CellError, name: str, line: int) -> str:
        cause = explained(error)
        if error.problem == MISSING:
            return f"{cause}; only --space auto takes missing cells"
        if error.problem != NOT_A_NUMBER:
            return cause
        number = self.reader.names.index(name) + 1 if name in self.reader.names else name
        if self.schema.grows:
            cause += f"; correct it, name it in --missing, or give --text {number} for categories"
        else:
            cause += f"; for a column of text use --space auto, or --ignore {number}"
        layout = self.reader.layout
        if layout and not layout.header and line == layout.preamble + 1:
            cause += f". If this line is the header, give --header {line}"
        return cause

    def blocks(self, start_large: bool = False, reader: Any = None) -> Iterator[Block]:
        """The remaining rows, in blocks that the caller gets through in a moment."""
        most = 4 * LARGEST_BATCH if start_large else FIRST_BATCH
        while block := (reader or self.reader).read(most):
            began = time.perf_counter()
            yield block
            rate = len(block.lines) / max(time.perf_counter() - began, 1e-6)
            most = max(1, min(int(rate * BATCH_SECONDS), 2 * most, LARGEST_BATCH))


def explained(error: CellError) -> str:
    """What is wrong with a cell, in the command line's words."""
    if error.problem == MISSING:
        is_word = isinstance(error.cell, str) and error.cell
        return f"{quote(error.cell)} marks a missing value" if is_word else "the cell is empty"
    cell = quote(error.cell) if isinstance(error.cell, str | float) else "the cell"
    options = {"decimal": "--decimal point or comma", "date_order": "--date-order dmy or mdy"}
    advice = f"; correct the column, or give {options[error.option]}" if error.option else ""
    return f"{cell} is {error.problem}{advice}"
