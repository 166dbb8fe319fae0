"""Reads CSV, TSV and their kin, and passes over the lines that are not rows."""

from __future__ import annotations

import csv
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, suppress
from itertools import compress, count, repeat
from operator import itemgetter
from typing import Any

from stochad._base.cells import tidy
from stochad._base.limits import MOST_CHARACTERS
from stochad._base.text import quote
from stochad.checkpoint.migrations import converted
from stochad.cli.files.layout import Layout, Row, is_padded, records, rows_in
from stochad.cli.files.lines import Lines, TextReader
from stochad.cli.files.pattern import TOTAL, TOTAL_WORD, Pattern
from stochad.cli.files.reader import Block, FileError, unnamed
from stochad.data import table

MOST_UNIT_LINES = 3
MOST_NOTE_LINES = 100
STRAY_SHARE = 0.9  # a quote is stray if this share of the lines that it takes in look like rows
UNITS = "units"
TOTALS = "totals"
FOOTNOTES = "footnotes"
_ROW = "row"
_NOTHING = "nothing"
_MISFIT = "misfit"


class DelimitedReader(TextReader):
    is_typed = False
    layout: Layout

    def __init__(self, lines: Lines, layout: Layout, missing: Collection[str]) -> None:
        super().__init__(lines)
        self.layout = layout
        self.names = self.label_choices = layout.names
        self.has_header = layout.header > 0
        self._missing = missing
        width = len(self.names)
        head = [""] * layout.preamble + lines.head()[layout.preamble :]
        self._is_padded = layout.delimiter == " " or is_padded(head, layout.delimiter)
        rows = [
            row
            for row in rows_in(head, layout.delimiter, missing)
            if row.width <= width <= len(row.cells) and not self._repeats_header(row.cells)
        ]
        self._pattern = Pattern(rows, width)
        self._last_unit_line = 0
        while self.has_header and len(rows) > 1 and self._pattern.is_units(rows[0]):
            if rows[0].line > layout.preamble + MOST_UNIT_LINES:
                break
            self._last_unit_line = rows[0].line
            rows = rows[1:]
        while rows and self._pattern.is_note(rows[-1], follows_a_blank=False):
            rows = rows[:-1]
        self._head = [row.cells for row in rows if not self._is_total(row)]

        # A line that is no row lacks a cell that rows always have, or starts with a telling word.
        shapes = self._pattern.shapes
        first_text = shapes.index("text") if "text" in shapes else 0
        filled = (i for i in reversed(range(width)) if all(cells[i] for cells in self._head))
        first_name = re.escape(re.sub(r"^\W+", "", self.names[0]))
        telling = rf"\n([^\w\n]*+(?i:{first_name}[^\w\n]*+|{TOTAL_WORD}.*))(?=\n)"
        self._signs = [(column, re.compile(telling)) for column in {0, first_text}]
        self._signs.append((next(filled, width - 1), re.compile(r"\n([^\w\n]*+)(?=\n)")))

    def first_cells(self, name: str) -> list[str]:
        index = self.names.index(name)
        return [cells[index] for cells in self._head]

    def read(self, most: int) -> Block | None:
        self.lines.skip_to(self.layout.preamble)
        while texts := self.lines.arrived(most):
            block = self._plain_block(texts) or self._any_block(texts)
            if block:
                return block
        return None

    def _plain_block(self, texts: list[str]) -> Block | None:
        """For the usual lines, which have no quotes and are all rows."""
        delimiter = self.layout.delimiter
        fields = self.layout.fields
        text = delimiter.join(texts)
        counts = set(map(str.count, texts, repeat(delimiter)))
        if '"' in text or self._is_padded or counts != {fields - 1}:
            return None
        cells = text.split(delimiter)
        columns = [cells[index::fields] for index in range(fields)]
        if self.line < self._last_unit_line or self._odd(columns.__getitem__):
            return None
        starts = range(self.line + 1, self.line + 1 + len(texts))
        self.lines.skip(len(texts))
        return Block(starts, table.Columns(columns[: len(self.names)], len(texts), self.names))

    def _any_block(self, texts: list[str]) -> Block | None:
        found, edges = self._records(texts)
        first = self.line + 1
        kept = self._kept(found, edges)
        if not kept:
            self.lines.skip_to(first - 1 + edges[-1])
            return None
        # What follows the last row is left, as rows may yet take its place.
        self.lines.skip(edges[kept[-1] + 1])
        rows = table.Lines(list(map(found.__getitem__, kept)), len(self.names), self.names)
        return Block([first + edges[index] for index in kept], rows)

    def _odd(self, column: Callable[[int], list[str]]) -> set[int]:
        """The places of the records that may be no rows, to judge by a few of their columns."""
        odd: set[int] = set()
        for index, pattern in self._signs:
            cells = column(index)
            strange = set(pattern.findall("\n" + "\n".join(cells) + "\n"))
            if strange:
                odd.update(place for place, cell in enumerate(cells) if cell in strange)
        for index in range(len(self.names), self.layout.fields):
            odd.update(compress(count(), column(index)))
        return odd

    def _kept(self, found: list[list[str]], edges: Sequence[int]) -> Sequence[int]:
        """The places of the records that are rows, up to any that must be looked at first."""
        blank = [""] * self.layout.fields
        even = [cells if len(cells) == len(blank) else blank for cells in found]
        odd = self._odd(lambda index: list(map(itemgetter(index), even)))
        odd.update(range(min(len(found), self._last_unit_line - self.line)))
        others: dict[int, str] = {}
        stop = len(found)
        for index in sorted(odd):
            kind = self._kind(found[index], edges[index])
            if kind in (FOOTNOTES, _MISFIT) and len(others) < index:
                stop = index
                break
            if kind == _MISFIT:
                raise self._misfit(found[index], self.line + 1 + edges[index])
            if kind == FOOTNOTES:
                self.passed_over[FOOTNOTES] = len(self._rows_from(edges[index]) or ())
                self.lines.skip_to(math.inf)
                stop = index
                break
            if kind != _ROW:
                others[index] = kind
        kept: Sequence[int] = range(stop)
        if others:
            kept = [index for index in kept if index not in others]
        counted = (kind for index, kind in others.items() if not kept or index < kept[-1])
        self.passed_over.update(kind for kind in counted if kind != _NOTHING)
        return kept

    def _kind(self, record: list[str], offset: int) -> str:
        row = self._row(record, offset)
        if not row.filled or self._repeats_header(row.cells):
            return _NOTHING
        if row.line <= self._last_unit_line:
            return UNITS
        if self._is_total(row):
            return TOTALS
        follows_a_blank = offset > 0 and not tidy(self.lines.at(offset - 1) or "").strip(",;\t")
        if row.is_title and self._pattern.is_note(row, follows_a_blank):
            rest = self._rows_from(offset)
            if rest and not any(map(self._pattern.fits, rest)):
                return FOOTNOTES
        return _ROW if row.width <= len(self.names) <= len(record) else _MISFIT

    def _row(self, record: list[str], offset: int) -> Row:
        text = self.lines.at(offset) or ""
        spaced = not self._is_padded and f"{self.layout.delimiter} " in text and '"' not in text
        line = self.line + 1 + offset
        return Row(line, line, list(map(tidy, record)), spaced, self._missing)

    def _is_total(self, row: Row) -> bool:
        return any(map(TOTAL.match, row.cells[:1] + row.filled[:3])) and self._pattern.is_total(row)

    def _rows_from(self, offset: int) -> list[Row] | None:
        """All that are left, each from one line, or None if the table plainly goes on."""
        rows: list[Row] = []
        for place in range(offset, offset + MOST_NOTE_LINES):
            text = self.lines.at(place)
            if text is None:
                return rows
            row = self._row(next(records([text], self.layout.delimiter)), place)
            if row.filled and self._pattern.fits(row):
                return None
            if row.filled:
                rows.append(row)
        return None

    def _repeats_header(self, cells: list[str]) -> bool:
        """As files that were joined end to end do."""
        if not self.has_header or len(cells) < len(self.names):
            return False
        if any(name != (cells[i] or unnamed(i)) for i, name in enumerate(self.names)):
            return False
        return not all(name.isdigit() for name in self.names)

    def _misfit(self, record: list[str], line: int) -> FileError:
        width = len(self.names)
        shown = quote(self.layout.delimiter.join(record))
        cause = f"the table has {width} columns, but {shown} has {len(record)}"
        column = self.describe(self.names[len(record)]) if len(record) < width else unnamed(width)
        return FileError(self.name, cause, line, column)

    def _records(self, texts: list[str]) -> tuple[list[list[str]], Sequence[int]]:
        """Those that start on these lines, and the offset of each one's start, and of the end."""
        with suppress(csv.Error):
            # A quote that is left open swallows the extra line, and so changes the count.
            found = list(self._reader([*texts, ""]))
            if len(found) > len(texts):
                return found[:-1], range(len(found))
        found = []
        edges = [0]
        while edges[-1] < len(texts):
            record, taken = self._record_at(edges[-1])
            if record is None and found:
                break
            if record is None:
                cause = "a quote opens on this line and does not close"
                raise self.error(cause, self.line + 1)
            found.append(record)
            edges.append(edges[-1] + taken)
        return found, edges

    def _reader(self, texts: Iterator[str] | list[str]) -> Any:
        # TSV has quotes only as spreadsheets write them. Any other is part of its cell.
        return records(texts, self.layout.delimiter, strict=self.layout.delimiter == "\t")

    def _record_at(self, offset: int) -> tuple[list[str] | None, int]:
        """The record that starts here, or None if a quote stays open, and its number of lines."""

        def texts() -> Iterator[str]:
            characters = 0
            for place in count(offset):
                text = self.lines.at(place)
                if text is None or characters > MOST_CHARACTERS:
                    raise csv.Error
                characters += len(text) + 1
                yield text + "\n"

        reader = self._reader(texts())
        record = None
        with suppress(csv.Error):
            record = next(reader)
        if record is not None and reader.line_num == 1:
            return record, 1
        delimiter = self.layout.delimiter
        literal = next(records([self.lines.at(offset) or ""], delimiter, quoting=csv.QUOTE_NONE))
        if record is None and delimiter == "\t":
            return literal, 1
        if self._pattern.fits(self._row(literal, offset)):
            inner = range(offset + 1, offset + (reader.line_num if record else 0))
            rows = (self._row(next(records([self.lines.at(i) or ""], delimiter)), i) for i in inner)
            fitting = sum(bool(row.filled) and self._pattern.fits(row) for row in rows)
            if fitting >= STRAY_SHARE * len(inner):
                note = "a stray quote would take in the rows below, so it is read as part of a cell"
                warnings.warn(f"{self.name}, line {self.line + 1 + offset}: {note}", stacklevel=1)
                return literal, 1
        return record, reader.line_num

    def old_digest(self, lines: float) -> tuple[str, int]:
        with closing(self.lines.fork()) as source:
            source.skip_to(lines)
            return converted.MARK + source.digest(), source.count
