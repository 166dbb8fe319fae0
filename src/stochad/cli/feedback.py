"""The columns that are no features: labels and actions, and targets, weights and the like."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stochad._base.cells import NO_TEXT, tidy
from stochad._base.checks import RowError, as_number, is_missing
from stochad._base.limits import MAX_CLASSES
from stochad._base.text import quote
from stochad._base.types import Floats
from stochad.cli.doubts import filled_cells
from stochad.cli.files.reader import Block
from stochad.cli.notation import Lookahead
from stochad.cli.source import Source, explained
from stochad.data.encoding import encode_numbers
from stochad.data.fields import CellError, Field, folded, number_in, shape_of
from stochad.data.frames import listed
from stochad.data.weights import LARGEST_WEIGHT


class NumberColumn:
    """A column of numbers or amounts.

    Attributes:
        required: Why a cell may not be missing, or "" if it may.
        bounds: The least and the greatest value allowed, and that rule in words.
    """

    def __init__(
        self,
        source: Source,
        name: str,
        required: str,
        bounds: tuple[float, float, str] = (-math.inf, math.inf, ""),
    ) -> None:
        self.name = name
        self.required = required
        self.bounds = bounds
        self.field = Field("y", "number")
        self._source = source
        self._survey = Lookahead(
            source.reader, lambda table: table.picked([name], ["y"]), source.schema.missing
        )

    def read(self, block: Block) -> Floats:
        """Its values, with NaN for a gap."""
        error = self._source.reader.error
        column = block.table.picked([self.name], None)
        column.survey = self._survey
        try:
            values, self.field = encode_numbers(self._source.schema, self.field, column)
        except RowError as fault:
            cause = explained(fault) if isinstance(fault, CellError) else fault.cause
            raise error(cause, block.lines[fault.row], self.name) from None
        low, high, rule = self.bounds
        gaps = np.isnan(values) & bool(self.required)
        wrong = gaps | (values < low) | (values > high)
        if wrong.any():
            row = int(wrong.argmax())
            cell = column.row(row)[0]
            cause = (
                f"{_gap(cell)}; {self.required}" if gaps[row] else f"{cell} is out of range; {rule}"
            )
            raise error(cause, block.lines[row], self.name)
        return values


def weight_column(source: Source, name: str) -> NumberColumn:
    bounds = (0, LARGEST_WEIGHT, f"a weight is from 0 to {LARGEST_WEIGHT:g}")
    return NumberColumn(source, name, "every row needs its weight", bounds)


class LabelColumn:
    """A column of classes or actions. Among numbers, 1 and 1.0 are one class.

    Attributes:
        required: Why a cell may not be missing, or "" if it may.
        classes: Those declared, or else those seen so far.
        holds_numbers: Whether most of its first cells do.
    """

    def __init__(self, source: Source, name: str, required: str, noun: str = "label") -> None:
        self.name = name
        self.required = required
        self.classes: dict[Hashable, None] = {}
        self._source = source
        self._noun = noun
        self._unknown = ""
        self._by_spelling: dict[str, Hashable] = {}  # a learner from Python may know True, or "7"
        self._by_folding: dict[str, str] = {}
        reader = source.reader
        if reader.is_typed:
            cells = [cell for cell in reader.first_cells(name) if not is_missing(cell)]
            numbers = sum(type(cell) in (int, float) for cell in cells)
        else:
            cells = filled_cells(reader, name, source.schema)
            numbers = sum(shape_of(cell) == "number" and not cell.isalpha() for cell in cells)
        self.holds_numbers = 2 * numbers > len(cells) and name not in source.text

    def apart(self) -> LabelColumn:
        """A copy, for rows that are read ahead of their turn."""
        other = LabelColumn(self._source, self.name, self.required, self._noun)
        other.declare(list(self.classes), self._unknown)
        return other

    def declare(self, classes: Sequence[Hashable], unknown: str = "") -> None:
        """Add `classes`. With the advice `unknown`, any other label is an error."""
        self._unknown = unknown
        for label in classes:
            self.classes[label] = None
            self._by_spelling.setdefault(_spelling(label), label)
            if isinstance(label, str):
                self._by_folding.setdefault(folded(label), label)

    def parse(self, text: str) -> Hashable:
        """The label that `text` spells. In a column of numbers, a word stays as it is."""
        if not self.holds_numbers or text.isalpha():
            return text
        number = number_in(text, self._source.schema.decimal)
        return text if number is None else number

    def knows(self, cell: Any) -> bool:
        label = self._plain(cell)
        return label in self.classes or _spelling(label) in self._by_spelling

    def read(self, block: Block) -> NDArray[np.object_]:
        """Its labels, with None for a gap."""
        cells = listed(block.table.picked([self.name], None).cells(0))
        if not {int, str}.issuperset(map(type, cells)):
            cells = [cell if type(cell) in (int, str) else self._plain(cell) for cell in cells]
        labels = dict.fromkeys(cells)
        for cell in labels:
            try:
                labels[cell] = self._label(cell)
            except ValueError as error:
                line = block.lines[cells.index(cell)]
                raise self._source.reader.error(str(error), line, self.name) from None
        return np.fromiter(map(labels.__getitem__, cells), object, len(cells))

    def _plain(self, cell: Any) -> Hashable:
        if isinstance(cell, str):
            return tidy(cell) if self._source.reader.is_typed else self.parse(tidy(cell))
        if isinstance(cell, bool):
            return cell
        if is_missing(cell):
            return None
        if isinstance(cell, list | dict):
            return (str(cell),)  # a mark for `_label`, which knows the line
        number = as_number(cell)
        if number is None:
            return str(cell)
        return int(cell) if number.is_integer() else number

    def _label(self, cell: Any) -> Hashable:
        if isinstance(cell, tuple):
            raise ValueError(f"{quote(cell[0])} is no {self._noun}; see --label")
        label = self._plain(cell)
        if label in self.classes and not isinstance(label, bool):
            return label
        for spelling in (_spelling(label), str(cell).strip()):
            if label is not None and spelling in self._by_spelling:
                return self._by_spelling[spelling]
        if label is None or self._is_gap(label):
            if self.required:
                raise ValueError(f"{_gap(label)}; {self.required}")
            return None
        if isinstance(label, float) and math.isinf(label):
            raise ValueError(f"{quote(cell)} is infinite")
        return self._new_word(label) if isinstance(label, str) else self._new(label)

    def _is_gap(self, label: Hashable) -> bool:
        if str(label) in self._source.schema.missing or label in NO_TEXT or label == "?":
            return True
        return self.holds_numbers and isinstance(label, str) and shape_of(label) == "gap"

    def _new_word(self, label: str) -> Hashable:
        reader = self._source.reader
        noun = self._noun
        if self.holds_numbers and not self._unknown and not reader.is_typed:
            advice = f"if it is right, give --text {reader.names.index(self.name) + 1}"
            raise ValueError(f"{quote(label)} is not a number, as the other {noun}s are; {advice}")
        known = self._by_folding.get(folded(label))
        if known is None or self._source.schema.similar_labels == "keep":
            return self._new(label)
        if self._source.schema.similar_labels == "merge":
            return known
        raise ValueError(
            f"the {noun}s {quote(label)} and {quote(known)} differ only in letter case, spacing "
            "or a final stop; give --similar-labels merge or keep"
        )

    def _new(self, label: Hashable) -> Hashable:
        if self._unknown:
            raise ValueError(f"unknown {self._noun} {quote(label)}; {self._unknown}")
        if len(self.classes) == MAX_CLASSES:
            raise ValueError(
                f"there are more classes than the limit of {MAX_CLASSES:,}; "
                "give another column with --label, or --task regress for a quantity"
            )
        self.declare([label])
        return label


def _spelling(label: Hashable) -> str:
    """Each program writes truth values in its own case."""
    text = str(label)
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def _gap(cell: Any) -> str:
    is_word = not is_missing(cell) and str(cell).strip()
    return f"{quote(cell)} marks a missing value" if is_word else "the cell is empty"
