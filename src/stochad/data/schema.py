"""What a learner's columns mean. It is saved with every learner and frozen model."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from stochad._base.checks import RowError, whole_number
from stochad._base.limits import MOST_COLUMNS
from stochad._base.types import State
from stochad._core.base.fields import FieldReader, Findings, Rule, Sign
from stochad._core.base.rows import RowReader
from stochad.checkpoint.names import restored_names, stored_names
from stochad.data.fields import DATE_ORDERS, DECIMALS, KINDS, Field, shared_reader

LATE_COLUMNS = 64  # names after the first row's that get a column; later ones are hashed


class FileForm(NamedTuple):
    """The file that a model last learned: the options given for it, and all its columns."""

    encoding: str | None = None
    delimiter: str | None = None
    order: str = "auto"
    has_header: bool = True
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    """A schema never changes. Learning gives a new one, and predicting does not.

    Attributes:
        kind: That of a column which is not `declared`.
        grows: Whether cells may be missing, and columns may first come late.
        missing: Codes for a gap, in any column.
        decimal: The mark of a column that cannot settle its own.
        date_order: The same for the order of day and month.
        declared: What is known of columns that no learned row has had yet.
        fields: The features, in the order that a row without names must have.
        is_named: Whether the first row had names.
        most: The number of fields that new names may reach.
        extent: The width of a sparse matrix, if the names are places in one.
        target: How a regressor's targets are read.
        roles: The column of each of "label", "weight" and "id", and of a log's "action", "loss" or
            "reward", and "probability", where it is known.
        ignored: Other columns that are never features.
        similar_labels: What becomes of a file's labels that differ only in case.
    """

    kind: str = "number"
    grows: bool = False
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_order: str | None = None
    declared: tuple[Field, ...] = ()
    fields: tuple[Field, ...] = ()
    is_named: bool = False
    most: int = MOST_COLUMNS
    extent: int = 0
    target: Field = Field("y", "number")  # noqa: RUF009
    roles: Mapping[str, str] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    similar_labels: str = "refuse"
    file: FileForm = FileForm()  # noqa: RUF009

    @cached_property
    def keys(self) -> tuple[Hashable, ...]:
        """The fields' names or, if they have none, their places."""
        return tuple(one.name for one in self.fields)

    @property
    def names(self) -> tuple[Hashable, ...] | None:
        return self.keys if self.is_named else None

    @cached_property
    def by_name(self) -> dict[Hashable, Field]:
        return dict(zip(self.keys, self.fields, strict=True))

    @cached_property
    def unused(self) -> frozenset[Hashable]:
        """The names that are passed over wherever they come."""
        return frozenset([*self.roles.values(), *self.ignored]).difference(self.keys)

    @cached_property
    def width(self) -> int:
        """That of an encoded row, or 0 until a row fixes it."""
        # An empty first dict leaves one empty column, for the first name that comes.
        return sum(1 + one.length for one in self.fields) or int(self.is_named)

    @property
    def features(self) -> int:
        """The cells in a row as the user gives it, or 0 until a row fixes that."""
        return len(self.fields) or self.width

    @cached_property
    def reading(self) -> int:
        """A hash of all that decides how a row is encoded."""
        fields = [one._replace(always=False) for one in (*self.fields, *self.declared)]
        rules = self.kind, self.missing, self.decimal, self.date_order, self.most, self.extent
        return zlib.crc32(ascii((fields, rules, sorted(map(str, self.unused)))).encode())

    @property
    def is_full(self) -> bool:
        """Whether new names go to hashed weights."""
        return self.grows and self.is_named and len(self.fields) >= self.most

    def titles(self) -> list[str]:
        """What to call each column of an encoded row."""
        titles = [f"x[{column}]" for column in range(self.width)]
        for one in self.fields:
            title = str(one.name) if self.is_named and not self.extent else f"x[{one.name}]"
            titles[one.column] = title
            for place in range(one.length):
                titles[one.first_part + place] = f"{title}[{place}]"
        return titles

    def field_for(self, name: Hashable) -> Field:
        """The field of that name, or else the one that it would begin with."""
        if name in self.by_name:
            return self.by_name[name]
        return self._declared.get(name) or Field(name, self.kind)

    @cached_property
    def _declared(self) -> dict[Hashable, Field]:
        return {one.name: one for one in self.declared}

    def field_reader(self, one: Field) -> FieldReader:
        return shared_reader(
            KINDS[one.kind] | (Rule.GAPS if self.grows else 0),
            self.missing + one.missing,
            one.decimal or self.decimal,
            one.date_order or self.date_order,
            one.unit,
            one.answered_signs(),
            one.length,
            one.first_part - one.column if one.length else 0,
        )

    @cached_property
    def cell_reader(self) -> FieldReader:
        """For the cells that have no field."""
        return self.field_reader(Field(None, self.kind))

    @cached_property
    def reader(self) -> RowReader:
        readers = [self.cell_reader] * max(self.width, 1)
        names: list[Hashable] = [object() for _ in readers]  # a vector's places have none
        for one in self.fields:
            readers[one.column] = self.field_reader(one)
            names[one.column] = one.name
        by_place = [] if self.extent else [one.column for one in self.fields]
        expected = [one.column for one in self.fields if one.always]
        hashed = self.cell_reader if self.is_full else None
        return RowReader(readers, names, by_place, expected, self.unused, self.grows, hashed)

    @cached_property
    def takes_numbers_as_they_are(self) -> bool:
        """Whether a table of finite numbers in the fields' order is its own encoding."""
        readers = map(self.field_reader, self.fields)
        plain = all(reader.takes_numbers_as_they_are for reader in readers)
        return plain and self.width == len(self.fields)

    def with_places(self, count: int) -> Schema:
        """The schema once a first row of `count` cells without names is learned."""
        if self.grows and count > MOST_COLUMNS:
            raise RowError(0, f"it makes {count:,} columns; Auto takes {MOST_COLUMNS:,} at most")
        return self._extended(range(count))

    def with_names(self, given: Collection[Hashable], row: int) -> Schema:
        """The schema once a row with these names is learned."""
        new = [name for name in given if name not in self.by_name and name not in self.unused]
        if self.width and new and not self.is_named:
            raise RowError(row, f"column {new[0]!r} is named, but the earlier rows had no names")
        if self.width and not self.grows:
            for name in self.keys:
                if name not in given:
                    raise RowError(row, f"column {name!r} is missing")
            if new:
                raise RowError(row, f"column {new[0]!r} was not in the first row")
        if self.width and (not new or self.is_full):
            return self
        if not self.grows:
            if not new:
                raise RowError(row, "it has no columns")
            return replace(self._extended(new), is_named=True)
        most = self.most if self.fields else min(len(new) + LATE_COLUMNS, self.most)
        return replace(self._extended(new[: most - len(self.fields)]), is_named=True, most=most)

    def _extended(self, names: Iterable[Hashable]) -> Schema:
        always = not self.width and not self.extent
        added = [
            self.field_for(name)._replace(always=always, column=column)
            for column, name in enumerate(names, self.width if self.fields else 0)
        ]
        arrived = {one.name for one in added}
        declared = tuple(one for one in self.declared if one.name not in arrived)
        return replace(self, fields=(*self.fields, *added), declared=declared)

    def with_vector(self, name: Hashable, length: int, row: int) -> Schema:
        """The schema once the field `name` has a column for each place of a list."""
        if self.width + length > MOST_COLUMNS:
            cause = f"the list in column {name!r} makes {self.width + length:,} columns"
            raise RowError(row, f"{cause}; Auto takes {MOST_COLUMNS:,} at most")
        return self.changed({name: {"length": length, "first_part": self.width}})

    def with_label(self, name: Any) -> Schema:
        """The schema once labels have come under this name, unless it has one for them."""
        if not isinstance(name, str) or not name or name in self.by_name or "label" in self.roles:
            return self
        return replace(self, roles={**self.roles, "label": name})

    def changed(self, changes: Mapping[Hashable, Mapping[str, Any]]) -> Schema:
        """With new values for some fields, by name. One that has not come yet is declared."""
        if not changes:
            return self
        fields = dict(self.by_name)
        declared = dict(self._declared)
        for name, values in changes.items():
            holder = fields if name in fields else declared
            holder[name] = self.field_for(name)._replace(**values)
        return replace(self, fields=tuple(fields.values()), declared=tuple(declared.values()))

    def taught(self, findings: Findings) -> Schema:
        """With the words, units and absences that learned rows have shown."""
        if not (findings.learning and findings.has_news):
            return self
        changes: dict[Hashable, dict[str, Any]] = {}
        signs = findings.signs
        for one in self.fields:
            values: dict[str, Any] = {}
            if signs[one.column] & Sign.WORDS and not one.has_words:
                values["has_words"] = True
            if signs[one.column] & Sign.UNIT and not one.unit:
                values["unit"] = findings.units[one.column]
            if signs[one.column] & Sign.ABSENT and one.always:
                values["always"] = False
            if values:
                changes[one.name] = values
        return self.changed(changes)

    def state(self) -> State:
        return {
            "kind": self.kind,
            "missing": list(self.missing),
            "decimal": self.decimal,
            "date_order": self.date_order,
            "declared": _fields_state(self.declared),
            "fields": _fields_state(self.fields),
            "is_named": self.is_named,
            "most": self.most,
            "extent": self.extent,
            "target": _fields_state([self.target]),
            "roles": dict(self.roles),
            "ignored": list(self.ignored),
            "similar_labels": self.similar_labels,
            "file": self.file._asdict(),
        }

    def restored(self, state: State, supplied: Mapping[str, Any]) -> Schema:
        """The saved schema of a learner whose new ones are like this."""
        file = FileForm(**state["file"])
        (target,) = _restored_fields(state["target"], {})
        if (target.kind, target.column, target.length) != ("number", 0, 0):
            raise ValueError("its targets are not numbers")
        schema = replace(
            self,
            kind=_one_of(KINDS, state["kind"]),
            missing=_texts(state["missing"]),
            decimal=_one_of((None, *DECIMALS), state["decimal"]),
            date_order=_one_of((None, *DATE_ORDERS), state["date_order"]),
            declared=_restored_fields(state["declared"], {}),
            fields=_restored_fields(state["fields"], supplied),
            is_named=bool(state["is_named"]),
            most=whole_number("most", state["most"], 1, MOST_COLUMNS),
            extent=whole_number("extent", state["extent"], 0),
            target=target,
            roles=dict(zip(state["roles"], _texts(state["roles"].values()), strict=True)),
            ignored=_texts(state["ignored"]),
            similar_labels=_one_of(("refuse", "merge", "keep"), state["similar_labels"]),
            file=file._replace(columns=_texts(file.columns)),
        )
        if schema.width > max(len(schema.fields), MOST_COLUMNS):
            raise ValueError(f"its lists make {schema.width:,} columns")
        columns = [one.column for one in schema.fields]
        for one in schema.fields:
            columns += range(one.first_part, one.first_part + one.length)
        if sorted(columns) != list(range(len(columns))) or len(schema.by_name) < len(schema.keys):
            raise ValueError("its columns do not fit together")
        return schema


def _fields_state(fields: Collection[Field]) -> State:
    """By attribute, so that a wide table does not repeat their names."""
    state = {name: [getattr(one, name) for one in fields] for name in Field._fields}
    return state | {"name": stored_names(state["name"])}


def _restored_fields(state: State, supplied: Mapping[str, Any]) -> tuple[Field, ...]:
    state = state | {"name": restored_names(state["name"], supplied, "columns")}
    fields = []
    for values in zip(*(state[name] for name in Field._fields), strict=True):
        one = Field(*values)
        _one_of(KINDS, one.kind)
        _one_of((None, *DECIMALS), one.decimal)
        _one_of((None, *DATE_ORDERS), one.date_order)
        whole_number("a list's length", one.length, 0, MOST_COLUMNS)
        _texts([] if one.unit is None else [one.unit])
        whole_number("a column", one.column, 0)
        whole_number("a column", one.first_part, 0)
        fields.append(one._replace(missing=_texts(one.missing)))
    return tuple(fields)


def _one_of(allowed: Collection[Any], value: Any) -> Any:
    if value not in allowed:
        raise ValueError(f"its schema holds an unknown setting, {value!r}")
    return value


def _texts(values: Iterable[Any]) -> tuple[str, ...]:
    texts = tuple(values)
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("its schema holds a name that is not text")
    return texts
