"""How one column is read."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias
from unicodedata import normalize

import numpy as np

from stochad._base.cells import MISSING, NOT_A_NUMBER
from stochad._base.checks import RowError
from stochad._core.base.fields import FieldReader, Rule, Sign, moments

_PLAIN = Rule.TRIMS | Rule.VALUES | Rule.ZEROS | Rule.TEXT
_NUMBERS = Rule.TRIMS | Rule.TIDIES | Rule.VALUES | Rule.NOTATION
KINDS = {
    "auto": _NUMBERS | Rule.ZEROS | Rule.TEXT | Rule.OWN_WORDS,
    "number": _NUMBERS | Rule.ZEROS,
    "text": Rule.TRIMS | Rule.TIDIES | Rule.TEXT | Rule.OWN_WORDS,
    # The rest keep the answers of models that earlier releases saved.
    "plain": _PLAIN,  # no amounts, and words that all columns share
    "tidy plain": _PLAIN | Rule.TIDIES,
    "category": Rule.TEXT,  # text exactly as it is spelled
    "tidy category": Rule.TEXT | Rule.TIDIES,
    "typed": Rule.TEXT,  # as "category", in a column that held numbers
    "amount": _NUMBERS | Rule.TEXT,  # numbers from a file, without their leading zeros
}
DECIMALS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy")

Shape: TypeAlias = Literal["gap", "number", "amount", "time", "text"]


class Field(NamedTuple):
    """A column, and what the learned rows have settled of it.

    Attributes:
        name: Its name or, in rows without names, its place.
        kind: One of `KINDS`.
        missing: Its own codes for a gap.
        decimal: One of `DECIMALS`, or None while that is open.
        date_order: One of `DATE_ORDERS`, or None while that is open.
        unit: The first that it had. Others are converted into it.
        has_words: Whether it has had a text of several words. A lone word then counts as one.
        always: Whether every learned row had the column, if only with a gap in it.
        column: Where its double lies in an encoded row.
        length: That of its lists of numbers, or 0 if it has had none.
        first_part: Where their first entry lies in an encoded row.
    """

    name: Hashable
    kind: str
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_order: str | None = None
    unit: str | None = None
    has_words: bool = False
    always: bool = False
    column: int = 0
    length: int = 0
    first_part: int = 0

    def answered_signs(self) -> int:
        """The signs from which it has nothing more to learn."""
        signs = 0
        if self.decimal:
            signs |= Sign.POINT | Sign.COMMA
        if self.date_order:
            signs |= Sign.DAY_FIRST | Sign.MONTH_FIRST
        if self.has_words:
            signs |= Sign.WORDS
        return signs


# Most columns are read alike, and a reader never changes, so they share one.
shared_reader = lru_cache(maxsize=1024)(FieldReader)


class CellError(RowError):
    """A fault in one cell. `problem` goes on from "the cell is".

    Attributes:
        option: The argument of `Auto` that would settle it, if one would.
    """

    def __init__(
        self,
        row: int,
        column: Hashable,
        cell: Any,
        problem: str,
        option: str | None = None,
        table: str = "",
    ) -> None:
        """`table` is what to call rows whose columns have no names."""
        place = f"column {column!r} of {table}" if table else f"column {column!r}"
        super().__init__(row, f"{place} is {_described(cell, problem)}{_advice(problem, option)}")
        self.column = column
        self.cell = cell
        self.problem = problem
        self.option = option

    def __reduce__(self) -> tuple[Any, ...]:
        return RowError, (self.row, self.cause)


def _described(cell: Any, problem: str) -> str:
    if problem == MISSING:
        return f"{cell!r}, a missing value" if isinstance(cell, str) else "NaN or missing"
    if problem == NOT_A_NUMBER:
        return f"{cell!r:.60}, {problem}"
    return f"{cell!r:.60}, which is {problem}" if isinstance(cell, str) else problem


def _advice(problem: str, option: str | None) -> str:
    if option == "decimal":
        return "; convert the column, or make the learner with Auto(decimal='point') or 'comma'"
    if option == "date_order":
        return "; convert the column, or make the learner with Auto(date_order='dmy') or 'mdy'"
    if problem == MISSING:
        return "; only Auto takes missing values"
    return ""


_ANY = FieldReader(KINDS["auto"] | Rule.GAPS, (), "point", "dmy")
_NUMBER = FieldReader(KINDS["number"] | Rule.GAPS, (), "point")
_is_decimal = re.compile(r"-?\d{1,99}(\.\d{1,99})?", re.ASCII).fullmatch
_BARE_CHARACTERS = frozenset("0123456789+-.,'() eE\u2212\u2013\u2019\u202f\u2009\xa0")


@lru_cache(maxsize=2**14)
def shape_of(text: str) -> Shape:
    """What a cell of a file looks like, for those who must guess at the file's layout."""
    if _is_decimal(text):
        return "number"
    number, _, unit = _NUMBER.value_of(text)
    if number is not None and math.isnan(number):
        return "gap"
    if text.lower().lstrip("+-") in ("true", "false", "inf", "infinity"):
        return "number"
    if number is not None:
        return "number" if unit is None and _BARE_CHARACTERS.issuperset(text) else "amount"
    if not any(map(str.isdigit, text)):
        return "text"
    value = _ANY.value_of(text)[0]
    return "text" if value is None or math.isnan(moments(np.array([value]))[0]) else "time"


def folded(text: str) -> str:
    """What two spellings of one word share."""
    return " ".join(normalize("NFKC", text).casefold().split()).removesuffix(".")


def size_of(text: str) -> float:
    """The size of the number or amount that `text` spells, or 0."""
    number = _NUMBER.value_of(text)[0]
    return 0 if number is None or math.isnan(number) else abs(number)


def signs_of(text: str) -> int:
    """What `text` shows of how numbers and dates are written."""
    return _ANY.value_of(text)[1]


def number_in(text: str, decimal: str | None = None) -> int | float | None:
    """The number that `text` spells with no unit, or None if it spells none, or two."""
    if shape_of(text) != "number":
        return None
    number = shared_reader(KINDS["number"] | Rule.GAPS, (), decimal).value_of(text)[0]
    if number is None or math.isnan(number):
        return None
    if text.lstrip("+-").isdecimal():
        return int(text)
    return int(number) if number.is_integer() else number
