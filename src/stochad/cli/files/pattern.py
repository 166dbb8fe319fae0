"""What a table's rows are usually like, which tells them from its totals, units and footnotes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from stochad.cli.files.layout import Row, is_unit, usual_shapes
from stochad.data.fields import size_of

TOTAL_WORD = (
    r"(?:(?:grand |sub-? ?)?total(?:s|e|es|t)?|totaal|sum|summe|(?:ins)?gesamt\w*|合計|合计|总计)"
)
TOTAL = re.compile(
    rf"\W*+{TOTAL_WORD}(?: (?:all|of|for|général|general|geral)\b.*| ?\(.*\))?\W*$", re.IGNORECASE
)
_NOTE = re.compile(r"\W|(?:sources?|notes?|end)\b|.*:", re.IGNORECASE)


class Pattern:
    """Drawn from a table's first rows."""

    def __init__(self, rows: Sequence[Row], width: int) -> None:
        self._rows = rows
        self._width = width
        self.shapes = usual_shapes(rows[:100], width)

    @cached_property
    def _counts(self) -> list[Counter[str]]:
        return [Counter(row.cells[index] for row in self._rows) for index in range(self._width)]

    @cached_property
    def _largest(self) -> list[float]:
        plain = [row for row in self._rows if not any(map(TOTAL.match, row.cells))]
        columns = ({row.cells[index] for row in plain} for index in range(self._width))
        return [max(map(size_of, cells), default=0) for cells in columns]

    def is_total(self, row: Row) -> bool:
        """A shop may be called Total, so the word needs gaps or large numbers beside it."""
        places = [index for index, cell in enumerate(row.cells) if TOTAL.match(cell)]
        if not places or not {"number", "amount"} & set(row.shapes):
            return False
        if len(row.cells) < self._width or places[0] >= self._width:
            return True
        word = row.cells[places[0]]
        if self._counts[places[0]][word] > 2 and "sub" not in word.lower():
            return False
        if self.shapes[places[0]] != "text":
            return True
        return any(
            size_of(cell) > 1.5 * largest or (not cell and counts[cell] < 3 < len(self._rows))
            for cell, largest, counts in zip(row.cells, self._largest, self._counts, strict=False)
        )

    def is_units(self, row: Row) -> bool:
        """For a row just below the header."""
        words, values = row.words_and_values(self.shapes)
        pairs = zip(row.cells, row.shapes, self._counts, strict=False)
        recurs = any(shape != "gap" and counts[cell] > 1 for cell, shape, counts in pairs)
        # One word may be a slip in the first row.
        is_no_slip = words > 1 or any(map(is_unit, row.filled)) or "" in row.cells[: self._width]
        return words > 0 and not values and not recurs and is_no_slip

    def is_note(self, row: Row, follows_a_blank: bool) -> bool:
        """For a row that no other follows. One that was cut short is no note."""
        first = row.filled[0]
        if not row.is_title or self.fits(row) or self._width == 1:
            return False
        if row.shapes[0] == self.shapes[0] != "text":
            return False
        if follows_a_blank or self.shapes[0] != "text":
            return True
        others = [other.cells[0] for other in self._rows if other.width > 1]
        if any(cell.startswith(first) for cell in others):
            return False
        is_longer = all(len(first.split()) > len(cell.split()) + 1 for cell in others)
        return is_longer or (bool(_NOTE.match(first)) and not any(map(_NOTE.match, others)))

    def fits(self, row: Row) -> bool:
        """Whether it has the table's width, and values or known words where the others have."""
        if not row.width <= self._width <= len(row.cells) or row.is_prose:
            return False
        words, values = row.words_and_values(self.shapes)
        if words or values:
            return not words
        known = [
            counts[cell] > 1
            for cell, counts in zip(row.cells, self._counts, strict=False)
            if cell and '"' not in cell and 10 * len(counts) < len(self._rows)
        ]
        return bool(known) and all(known)
