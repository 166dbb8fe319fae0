"""Finds a table's delimiter, header, decimal mark and kinds of column from its first lines."""

from __future__ import annotations

import csv
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from stochad.cli.files.cells import clean, is_gap, is_number, quote, readings
from stochad.cli.files.doubts import other_format
from stochad.cli.files.lines import FileError, Lines

MAX_COLUMNS = 10_000
HEAD_LINES = 1000
HEAD_CHARACTERS = 2**20
DELIMITERS = "\t;|,"

Kind = Literal["number", "text", "empty"]


@dataclass(frozen=True)
class Layout:
    """How a table is written. A checkpoint keeps it, so appended rows cannot change it.

    Attributes:
        delimiter: The character between fields.
        decimal: "." or ",", or None if the first lines do not tell.
        header: The header's line number, or 0 for none.
        preamble: The number of lines above the first row.
        fields: The fields in most rows, counting empty ones at the end.
        names: A distinct name for each column.
        kinds: What most of each column's first cells hold.
        row_names: Whether the first column holds R's row names, which the header leaves out.
    """

    delimiter: str
    decimal: str | None
    header: int
    preamble: int
    fields: int
    names: list[str]
    kinds: list[Kind]
    row_names: bool

    def find(self, column: str) -> int | None:
        """The index of a column given by name, by name in another case, or by number from 1."""
        column = clean(column)
        if column in self.names:
            return self.names.index(column)
        alike = [i for i, name in enumerate(self.names) if name.casefold() == column.casefold()]
        if len(alike) == 1:
            return alike[0]
        if re.fullmatch("[0-9]{1,9}", column) and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        return None

    def describe(self, index: int) -> str:
        name = self.names[index]
        return name if name == unnamed(index) else f"column {index + 1} ({quote(name)})"


def unnamed(index: int) -> str:
    return f"column {index + 1}"


@dataclass
class _Row:
    line: int
    last_line: int
    cells: list[str]
    is_prose: bool

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def width(self) -> int:
        return max(i for i, cell in enumerate(self.cells) if cell) + 1

    @cached_property
    def kinds(self) -> list[Kind]:
        return ["empty" if is_gap(c) else "number" if is_number(c) else "text" for c in self.cells]

    @property
    def is_title(self) -> bool:
        first = self.filled[0]
        alone = len(self.filled) == 1 and not is_number(first) and not is_gap(first)
        return alone or first.startswith("#") or first.endswith(":") or self.is_prose


def find_layout(
    lines: Lines,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    missing: Collection[str] = (),
    expected: Collection[str] = (),
) -> tuple[Layout, list[list[str]]]:
    """The layout, and each column's first cells. The header probably has the `expected` names."""
    head = lines.peek(HEAD_LINES, HEAD_CHARACTERS)
    if not any(map(clean, head)):
        cause = f"its first {HEAD_LINES:,} lines are" if len(head) == HEAD_LINES else "it is"
        raise FileError(lines.name, f"{cause} empty, so there are no rows")
    if lines.is_converted:
        delimiter, decimal, header = ",", ".", 1
    elif (kind := other_format(head)) is not None:
        raise FileError(lines.name, f"it holds {kind}; give CSV, Parquet, Arrow or JSON Lines")
    if header:
        head[: header - 1] = [""] * min(header - 1, len(head))
    delimiter = delimiter or _find_delimiter(head[:100])
    rows = list(_rows(head, delimiter))
    if row_names := header != 0 and _has_row_names(rows):
        rows[0], header = replace(rows[0], cells=["", *rows[0].cells]), rows[0].line
    if header and (not rows or rows[0].line != header):
        raise FileError(lines.name, "there is no header here; see --header", header)
    if not rows:
        raise FileError(lines.name, "it has no rows, or its first row is too long to be one")
    fields = len(rows[0].cells) if header else _usual_fields(rows)
    usual = [row for row in rows if len(row.cells) == fields]
    width = _usual_width(usual)
    if width > MAX_COLUMNS:
        cause = f"{width:,} columns are more than the limit of {MAX_COLUMNS:,}"
        raise FileError(lines.name, cause, usual[0].line)
    for row in rows:
        if not set(missing).isdisjoint(row.cells):
            row.kinds = [
                "empty" if cell in missing else kind
                for cell, kind in zip(row.cells, row.kinds, strict=True)
            ]

    fitting = [row for row in rows if row.width <= width <= len(row.cells)]
    top = rows[0] if header else None if header == 0 else _find_header(fitting, width, expected)
    if top is None:
        usual_kinds = _usual_kinds(fitting, width)
        first = next((row for row in rows if _is_data(row, usual_kinds)), rows[0])
        if first is not rows[0]:
            warnings.warn(
                f"{lines.name}: what is above line {first.line} is taken for a title", stacklevel=1
            )
        preamble = first.line - 1
    else:
        preamble = top.last_line
    body = [row for row in fitting if row.line > preamble and not (top and row.cells == top.cells)]
    cells = [[row.cells[i] for row in body] for i in range(width)]
    kinds = _usual_kinds(body, width)
    for index in range(width):
        # One or two odd words among numbers are faults. Many make a column of codes.
        words = {row.cells[index] for row in body if row.kinds[index] == "text"}
        if len(words) >= max(5, len(set(cells[index])) / 10):
            kinds[index] = "text"
    if decimal is None:
        decimal = _find_decimal([c for c, k in zip(cells, kinds, strict=True) if k == "number"])
    names = _names(lines.name, top, width)
    line = top.line if top else 0
    return Layout(delimiter, decimal, line, preamble, fields, names, kinds, row_names), cells


def single_spaced(lines: Sequence[str]) -> list[str]:
    """For the delimiter " ", which stands for any run of spaces and tabs."""
    return [
        line.replace("\t", " ").strip() if '"' in line else " ".join(line.split()) for line in lines
    ]


def _has_row_names(rows: Sequence[_Row]) -> bool:
    if len(rows) < 3:
        return False
    top, *body = rows
    return (
        len(top.cells) > 1
        and set(top.kinds) == {"text"}
        and not top.is_title
        and all(
            row.width == len(top.cells) + 1 or len(row.cells) == len(top.cells) + 1 for row in body
        )
        and any(row.width > len(top.cells) for row in body)
        and len({row.cells[0] for row in body}) == len(body)
        and all(not is_number(row.cells[0]) or row.cells[0].isdigit() for row in body)
    )


def _is_data(row: _Row, usual: Sequence[Kind]) -> bool:
    """A row may look like a title, as "#ff0000,1" does, and yet fit the table."""
    fits = row.width == len(usual) and not row.is_prose
    return not row.is_title or (
        fits and ("number", "text") not in zip(usual, row.kinds, strict=False) and "number" in usual
    )


def _rows(head: Sequence[str], delimiter: str) -> Iterator[_Row]:
    """The rows that are not empty, up to any that cannot be read, which the reader will report."""
    head = single_spaced(head) if delimiter == " " else head
    reader = csv.reader((f"{line}\n" for line in head), delimiter=delimiter, skipinitialspace=True)
    padded = sum(f"{delimiter} " in line for line in head) > sum(map(bool, head)) / 2
    taken = 0
    try:
        for record in reader:
            cells = list(map(clean, record))
            if any(cells):
                prose = not padded and f"{delimiter} " in head[taken] and not is_number(cells[0])
                yield _Row(taken + 1, reader.line_num, cells, prose and '"' not in head[taken])
            taken = reader.line_num
    except csv.Error:
        return


def _usual_fields(rows: Sequence[_Row]) -> int:
    plain = [row for row in rows if not row.is_title]
    voters = plain if len(plain) >= min(2, len(rows) - 1) and plain else rows
    return Counter(len(row.cells) for row in voters).most_common(1)[0][0]


def _usual_width(rows: Sequence[_Row]) -> int:
    """The columns in use. One row of numbers that is wider than all others is a fault."""
    *others, widest = sorted(rows, key=lambda row: row.width)
    if len(others) < 2 or widest is rows[0] or not any(map(is_number, widest.filled)):
        return widest.width
    return others[-1].width


def _find_delimiter(head: Sequence[str]) -> str:
    """The delimiter that leaves the most text in whole numbers, which tells "1,5;2,5" apart."""

    def score(delimiter: str) -> tuple[bool, int, int]:
        rows = list(_rows(head, delimiter))
        sizes = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if not sizes:
            return False, -1, 0
        fields, count = sizes.most_common(1)[0]
        cells = (cell for row in rows if len(row.cells) == fields for cell in row.cells[:200])
        return 2 * count >= len(rows), sum(len(c) for c in cells if is_number(c)), count

    present = [mark for mark in DELIMITERS if any(mark in line for line in head)]
    if not present or (present == ["\t"] and any(re.search(r"\d  +[-.\d]", line) for line in head)):
        # A lone column of free text has spaces too, but not the same number in every line.
        sizes = Counter(len(row.cells) for row in _rows(head, " "))
        size, count = sizes.most_common(1)[0] if sizes else (0, 0)
        present = [" "] if size > 1 and count > max(1, 0.9 * sizes.total()) else present or [","]
    return present[0] if len(present) == 1 else max(present, key=score)


def _usual_kinds(rows: Sequence[_Row], width: int) -> list[Kind]:
    kinds: list[Kind] = []
    for index in range(width):
        counts = Counter(row.kinds[index] for row in rows)
        if counts["number"] + counts["text"] == 0:
            kinds.append("empty")
        else:
            kinds.append("number" if counts["number"] >= counts["text"] else "text")
    return kinds


def _find_header(rows: Sequence[_Row], width: int, expected: Collection[str]) -> _Row | None:
    """The row above the data that has words where the data has numbers."""
    body = rows[len(rows) // 2 :]
    numeric = [i for i, kind in enumerate(_usual_kinds(body, width)) if kind == "number"]
    always = [i for i in range(width) if all(row.cells[i] for row in body)]
    wanted = {clean(name).casefold() for name in expected if not is_number(name)}
    candidates: list[tuple[tuple[int, ...], _Row]] = []
    for position, row in enumerate(rows):
        found = {row.kinds[i] for i in numeric}
        named = any(cell.casefold() in wanted for cell in row.filled)
        counts = _counts_columns(row, "text" in found, rows[position + 1 :])
        is_words = "number" not in found and ("text" in found or not numeric)
        if not numeric and not named:
            is_words = not _recurs(row, rows[position + 1 :], width)
        if (named or counts or is_words) and 2 * len(row.filled) > width:
            touches = any(below.line == row.last_line + 1 for below in rows[position:][1:2])
            candidates.append(((named, len(set(row.filled)), not row.is_title, touches), row))
            if named or counts or (not numeric and not row.is_title):
                break
        elif "text" not in found and all(row.cells[i] for i in always) and not row.is_title:
            break
        if position == 100:
            break
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _counts_columns(row: _Row, has_word: bool, below: Sequence[_Row]) -> bool:
    """Whether the row numbers its columns, as "2023,2024,label" and pandas' "0,1,2" do."""
    numbers = [cell for cell, kind in zip(row.cells, row.kinds, strict=True) if kind == "number"]
    if len(numbers) < 2 or not re.fullmatch("[0-9]{1,9}", numbers[0]):
        return False
    start = int(numbers[0])
    if numbers != [str(start + step) for step in range(len(numbers))]:
        return False
    if has_word and row.kinds[row.width - 1] == "text":
        return True
    only_row_of_its_kind = bool(below) and not any(other.cells[1].isdigit() for other in below)
    return (
        start == 0
        and len(numbers) == len(row.filled) > 1 + (len(below) < 20)
        and only_row_of_its_kind
    )


def _recurs(row: _Row, below: Sequence[_Row], width: int) -> bool:
    return any(
        row.cells[i] and other.cells[i] == row.cells[i]
        for other in below
        if other.cells != row.cells
        for i in range(width)
    )


def _find_decimal(columns: Sequence[Sequence[str]]) -> str | None:
    """The mark that more cells need. "1,234" and "1.234" can be read either way, and abstain."""
    lead = 0
    for column in columns:
        for cell in column[:: max(1, len(columns) // 50)]:
            if "," in cell or "." in cell:
                with_point, with_comma = readings(cell)
                lead += (with_point is not None) - (with_comma is not None)
    return None if lead == 0 else "." if lead > 0 else ","


def _names(file: str, header: _Row | None, width: int) -> list[str]:
    places: dict[str, int] = {}
    for index in range(width):
        name = (header and header.cells[index]) or unnamed(index)
        if header and name in places:
            cause = f"columns {places[name] + 1} and {index + 1} are both named {quote(name)}"
            advice = "rename one, or give --header 0 if this line is a row of data"
            raise FileError(file, f"{cause}; {advice}", header.line)
        places[name] = index
    return list(places)
