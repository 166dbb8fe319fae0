"""Finds a delimited table's delimiter and header from its first lines."""

from __future__ import annotations

import csv
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from stochad._base.amounts import UNITS
from stochad._base.cells import tidy
from stochad._base.limits import MOST_CHARACTERS, MOST_COLUMNS
from stochad._base.text import quote
from stochad.cli.files.lines import Lines
from stochad.cli.files.reader import FileError, ReadOptions, unnamed
from stochad.data.fields import Shape, shape_of
from stochad.data.schema import FileForm

DELIMITERS = "\t;|,"
_LABEL = r"\s*[-+]?[\d.][\d.:,e+-]*"
_SPARSE_FORMATS = {
    "Vowpal Wabbit text": rf"({_LABEL}|shared|)( [^|,;\t]*)?(?<![^ ])\|\w* [^|,;\t]*[^\s\d.|,;-][^,;\t]*",  # noqa: E501
    "LIBSVM text": rf"{_LABEL}( +qid:\d+)?( +\d+:[\d.eE+-]+)+\s*(#.*)?",
}


class Layout(NamedTuple):
    """How a table is written. A checkpoint keeps it, so appended rows cannot change it.

    Attributes:
        delimiter: The character between fields. A space stands for any run of spaces and tabs.
        header: The header's line number, or 0 for none.
        preamble: The number of lines above the first row.
        fields: The fields in most rows, counting empty ones at the end.
        names: A distinct name for each column.
        row_names: Whether the first column holds R's row names, which the header leaves out.
    """

    delimiter: str
    header: int
    preamble: int
    fields: int
    names: list[str]
    row_names: bool


@dataclass
class Row:
    """A record that is not empty. It `is_prose` if a space follows a delimiter, as in a title."""

    line: int
    last_line: int
    cells: list[str]
    is_prose: bool
    missing: Collection[str] = ()

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def width(self) -> int:
        return max(i for i, cell in enumerate(self.cells) if cell) + 1

    @cached_property
    def shapes(self) -> list[Shape]:
        return ["gap" if cell in self.missing else shape_of(cell) for cell in self.cells]

    @property
    def is_title(self) -> bool:
        first = self.filled[0]
        alone = len(self.filled) == 1 and shape_of(first) in ("text", "amount")
        return alone or first.startswith("#") or first.endswith(":") or self.is_prose

    def words_and_values(self, usual: Sequence[Shape]) -> tuple[int, int]:
        """How many of its cells are out of place where others have values, and how many not."""
        pairs = [
            (shape, wanted)
            for shape, wanted in zip(self.shapes, usual, strict=False)
            if shape != "gap" and wanted not in ("gap", "text")
        ]
        values = sum(shape in (wanted, "number") for shape, wanted in pairs)
        return len(pairs) - values, values


def records(lines: Iterable[str], delimiter: str, **dialect: Any) -> Any:
    """Python's reader of these lines."""
    csv.field_size_limit(MOST_CHARACTERS)
    if delimiter == " ":
        lines = (re.sub(r"^ +| +$", "", line.replace("\t", " ")) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def is_padded(head: Sequence[str], delimiter: str) -> bool:
    return sum(f"{delimiter} " in line for line in head) > sum(map(bool, head)) / 2


def rows_in(head: Sequence[str], delimiter: str, missing: Collection[str] = ()) -> Iterator[Row]:
    reader = records((f"{line}\n" for line in head), delimiter)
    padded = delimiter == " " or is_padded(head, delimiter)
    taken = 0
    try:
        for record in reader:
            cells = list(map(tidy, record))
            if any(cells):
                spaced = not padded and f"{delimiter} " in head[taken] and '"' not in head[taken]
                prose = spaced and shape_of(cells[0]) != "number"
                yield Row(taken + 1, reader.line_num, cells, prose, missing)
            taken = reader.line_num
    except csv.Error:
        return  # the reader of rows will name its line


def usual_shapes(rows: Sequence[Row], width: int) -> list[Shape]:
    usual: list[Shape] = []
    for index in range(width):
        counts = Counter(row.shapes[index] for row in rows)
        del counts["gap"]
        # At a tie, the values are the table's, and the words are its header's.
        usual.append(max(counts, key=lambda s: (counts[s], s != "text"), default="gap"))
    return usual


def is_unit(cell: str) -> bool:
    bracketed = cell[:1] + cell[-1:] in ("()", "[]")
    return bracketed or cell.lower() in UNITS or bool(re.match(r"deg\b|°|\w{1,3}/\w{1,3}$", cell))


def find_layout(
    lines: Lines, options: ReadOptions, form: FileForm, expected: Collection[str]
) -> Layout:
    """`form` is that of the model's last file. The header probably has the `expected` names."""
    head = lines.head()
    kind = _other_format(head)
    if kind:
        raise FileError(lines.name, f"it holds {kind}; give CSV, Parquet, Arrow or JSON Lines")
    if not any(map(tidy, head)):
        raise FileError(lines.name, "it is empty, or its first lines are, so there are no rows")
    header = options.header
    if header:
        head[: header - 1] = [""] * min(header - 1, len(head))
    delimiter = options.delimiter or _find_delimiter(head[:100], form.delimiter)
    rows = list(rows_in(head, delimiter, options.missing))
    row_names = header != 0 and _has_row_names(rows)
    if row_names:
        rows[0] = replace(rows[0], cells=["", *rows[0].cells])
        header = rows[0].line
    if header and (not rows or rows[0].line != header):
        raise FileError(lines.name, "there is no header here; see --header", header)
    if not rows:
        raise FileError(lines.name, "it has no rows, or its first row is too long to be one")
    fields = len(rows[0].cells) if header else _usual_fields(rows)
    usual = [row for row in rows if len(row.cells) == fields]
    width = _usual_width(usual)
    if width > MOST_COLUMNS:
        cause = f"{width:,} columns are more than the limit of {MOST_COLUMNS:,}"
        raise FileError(lines.name, cause, usual[0].line)

    fitting = [row for row in rows if row.width <= width <= len(row.cells)]
    top = rows[0] if header else None
    if header is None:
        top = _find_header(fitting, width, expected, form.has_header)
    if top is not None:
        names = _names(lines.name, top, width)
        return Layout(delimiter, top.line, top.last_line, fields, names, row_names)
    shapes = usual_shapes(fitting[:100], width)
    first = next((row for row in rows if _is_data(row, shapes)), rows[0])
    if first is not rows[0]:
        note = f"{lines.name}: what is above line {first.line} is taken for a title"
        warnings.warn(note, stacklevel=1)
    return Layout(delimiter, 0, first.line - 1, fields, list(map(unnamed, range(width))), False)


def _other_format(head: Sequence[str]) -> str | None:
    """The name of the format, if these first lines are not a delimited table."""
    start = "".join(head[:3])[:99]
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html)', start, re.IGNORECASE):
        return "JSON, XML or HTML"
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", start)) > len(start) / 4:
        return "binary data"
    lines = [line.rstrip() for line in head if line.strip() and line[0] not in "%#"][:20]
    if lines and all(re.match(r'\s*\[\s*["\d[-]', line) and line[-1] == "]" for line in lines):
        return "JSON arrays, and not an object on each line"
    if lines and lines[0].lower().startswith("@relation"):
        return "ARFF"
    lines = [line if len(line) < 2000 else line[:2000].rpartition(" ")[0] for line in lines]
    # A table with bars between its columns has several, or few words and no name:value.
    sparse = r"\w:[-.\d]|\|\w+ |\| \S+ \S+ \S+|\| \w+="
    if any(re.search(sparse, line) and line.count("| ") < 2 for line in lines):
        for name, pattern in _SPARSE_FORMATS.items():
            if all(re.fullmatch(pattern, line) for line in lines):
                return name
    return None


def _has_row_names(rows: Sequence[Row]) -> bool:
    if len(rows) < 3:
        return False
    top, *body = rows
    wider = len(top.cells) + 1
    return (
        len(top.cells) > 1
        and set(top.shapes) == {"text"}
        and not top.is_title
        and all(wider in (row.width, len(row.cells)) for row in body)
        and any(row.width == wider for row in body)
        and len({row.cells[0] for row in body}) == len(body)
        and all(row.shapes[0] != "number" or row.cells[0].isdigit() for row in body)
    )


def _is_data(row: Row, usual: Sequence[Shape]) -> bool:
    """A row may look like a title, as "#ff0000,1" does, and yet fit the table."""
    words, _ = row.words_and_values(usual)
    fits = row.width == len(usual) and not row.is_prose and "number" in usual and not words
    return fits or not row.is_title


def _usual_fields(rows: Sequence[Row]) -> int:
    plain = [row for row in rows if not row.is_title]
    voters = plain if plain and len(plain) >= min(2, len(rows) - 1) else rows
    return Counter(len(row.cells) for row in voters).most_common(1)[0][0]


def _usual_width(rows: Sequence[Row]) -> int:
    """The columns in use. One row of numbers that is wider than all others is a fault."""
    *others, widest = sorted(rows, key=lambda row: row.width)
    if len(others) < 2 or widest is rows[0] or "number" not in widest.shapes:
        return widest.width
    return others[-1].width


def _find_delimiter(head: Sequence[str], earlier: str | None) -> str:
    """The delimiter that leaves the most text in whole numbers, which tells "1,5;2,5" apart."""

    def score(delimiter: str) -> tuple[bool, int, int]:
        rows = list(rows_in(head, delimiter))
        sizes = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if not sizes:
            return False, -1, 0
        fields, count = sizes.most_common(1)[0]
        cells = (cell for row in rows if len(row.cells) == fields for cell in row.cells[:200])
        in_values = sum(len(cell) for cell in cells if shape_of(cell) not in ("text", "gap"))
        return 2 * count >= len(rows), in_values, count

    present = [mark for mark in DELIMITERS if any(mark in line for line in head)]
    if earlier and earlier != " " and sum(earlier in line for line in head) > len(head) / 2:
        return earlier
    if not present or (present == ["\t"] and any(re.search(r"\d  +[-.\d]", line) for line in head)):
        # A lone column of free text has spaces too, but not the same number in every line.
        sizes = Counter(len(row.cells) for row in rows_in(head, " "))
        size, count = sizes.most_common(1)[0] if sizes else (0, 0)
        if size > 1 and count > max(1, 0.9 * sizes.total()):
            return " "
    return present[0] if len(present) == 1 else max(present, key=score, default=",")


def _find_header(
    rows: Sequence[Row], width: int, expected: Collection[str], is_likely: bool
) -> Row | None:
    """The row above the data that has words where the data has values."""
    body = rows[len(rows) // 2 :][:100]
    usual = usual_shapes(body, width)
    has_values = bool(set(usual) - {"gap", "text"})
    always = [i for i in range(width) if all(row.cells[i] for row in body)]
    wanted = {name.casefold() for name in expected if shape_of(name) != "number"}
    candidates: list[tuple[tuple[int, ...], Row]] = []
    for position, row in enumerate(rows[:100]):
        below = rows[position + 1 :]
        words, values = row.words_and_values(usual)
        is_sure = (
            any(cell.casefold() in wanted for cell in row.filled)
            or (len(expected) > 0 and set(expected) <= set(row.filled))
            or _counts_columns(row, words > 0, below)
        )
        if has_values:
            is_words = words > 0 and not values
        else:
            is_words = is_likely and not _recurs(row, below, width)
        if (is_sure or is_words) and 2 * len(row.filled) > width:
            names_units = 2 * sum(map(is_unit, row.filled)) > len(row.filled)
            touches = any(other.line == row.last_line + 1 for other in below[:1])
            merits = "label" in row.cells, not names_units, len(set(row.filled)), not row.is_title
            # Of rows that are alike in all else, the upper is a title.
            candidates.append(((is_sure, *merits, touches, position), row))
            if is_sure or not (has_values or row.is_title):
                break
        elif not words and all(row.cells[i] for i in always) and not row.is_title:
            break
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _counts_columns(row: Row, has_word: bool, below: Sequence[Row]) -> bool:
    """Whether the row numbers its columns, as "2023,2024,label" and pandas' "0,1,2" do."""
    numbers = [cell for cell, shape in zip(row.cells, row.shapes, strict=True) if shape == "number"]
    if len(numbers) < 2 or not re.fullmatch("[0-9]{1,9}", numbers[0]):
        return False
    start = int(numbers[0])
    if numbers != [str(start + step) for step in range(len(numbers))]:
        return False
    if has_word and row.shapes[row.width - 1] == "text":
        return True
    is_unlike_the_rest = bool(below) and not any(other.cells[1].isdigit() for other in below)
    is_long_enough = len(numbers) == len(row.filled) > (2 if len(below) < 20 else 1)
    return start == 0 and is_long_enough and is_unlike_the_rest


def _recurs(row: Row, below: Sequence[Row], width: int) -> bool:
    return any(
        row.cells[i] and other.cells[i] == row.cells[i]
        for other in below
        if other.cells != row.cells
        for i in range(width)
    )


def _names(file: str, header: Row, width: int) -> list[str]:
    places: dict[str, int] = {}
    for index in range(width):
        name = header.cells[index] or unnamed(index)
        if name in places:
            cause = f"columns {places[name] + 1} and {index + 1} are both named {quote(name)}"
            advice = "rename one, or give --header 0 if this line is a row of data"
            raise FileError(file, f"{cause}; {advice}", header.line)
        places[name] = index
    return list(places)
