"""The rarer kinds of cell, turned into the few that compiled code reads."""

import json
import numbers
from collections.abc import Hashable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from enum import Enum
from itertools import product
from typing import Any
from unicodedata import normalize

import numpy as np

from stochad._base.checks import as_number, is_missing
from stochad._base.limits import MOST_ENTRIES

# These mark a gap wherever text is trimmed. The others do so where text may spell a number.
NO_TEXT = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"])
NO_NUMBER = frozenset(["?", "-", ".", "none", "-nan", "+nan", "<na>", "\\n", "nat"])

# What may be wrong with a cell. Each goes on from "the cell is".
MISSING = "missing"
NOT_A_NUMBER = "not a number"
INFINITE = "infinite; it must be a finite number"

_PADDING = " \t\r\n\x00\x1a\ufeff\u200b"


def in_any_case(words: Iterable[str]) -> set[str]:
    return {
        "".join(letters)
        for word in words
        for letters in product(*zip(word.lower(), word.upper(), strict=True))
    }


def tidy(text: str) -> str:
    """`text` without padding, with one spelling for each accent and for the space."""
    if not text.isascii():
        text = normalize("NFC", text).replace("\xa0", " ")
    return text.strip().strip(_PADDING)


def plain_cell(cell: Any) -> int | float | str | datetime | list[Any] | set[Any] | dict | None:
    """The same value, as one of Python's own types.

    Raises:
        ValueError: The cell has no meaning. The message goes on from "the cell is".
    """
    if is_missing(cell):
        return None
    if isinstance(cell, np.timedelta64 | np.datetime64):
        return plain_cell(_python_time(cell))
    number = as_number(cell)
    if number is not None:
        return int(cell) if number.is_integer() and int(cell) == cell else number
    if isinstance(cell, datetime):
        return cell
    if isinstance(cell, date):
        return datetime.combine(cell, time())
    if isinstance(cell, time):
        return cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, Mapping):
        return dict(cell)
    if isinstance(cell, list | tuple | set | frozenset) or getattr(cell, "ndim", 0) == 1:
        return _entries(cell)
    if isinstance(cell, Enum) or _is_a_value(cell):
        return str(cell)
    raise ValueError(f"{cell!r}, not a number, text, time, list or dict")


def _python_time(cell: np.timedelta64 | np.datetime64) -> datetime | timedelta | None:
    unit = "m8[us]" if isinstance(cell, np.timedelta64) else "M8[ms]"
    value: Any = cell.astype(unit).item()
    if isinstance(value, int):
        raise ValueError("a time outside the years 1 to 9999")
    return value


def _entries(cell: Any) -> list[Any] | set[Any]:
    if len(cell) > MOST_ENTRIES:
        raise ValueError(f"a list of {len(cell):,} entries; the limit is {MOST_ENTRIES:,}")
    if isinstance(cell, set | frozenset):
        return set(cell)
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf":
        return cell.tolist()
    return [entry if isinstance(entry, str | float) else plain_cell(entry) for entry in cell]


def token_of(entry: Any) -> str | None:
    """The spelling of an entry of a list, or None for a gap."""
    if not isinstance(entry, str):
        entry = plain_cell(entry)
    if entry is None or entry != entry:
        return None
    if isinstance(entry, float | list | set | dict):
        raise ValueError(f"a list that holds {entry!r:.40}, which is no token")
    return str(entry)


def spelled_list(text: str) -> list[Any] | None:
    """The flat list that `text` spells in JSON, as a CSV file holds one."""
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError):
        return None
    kinds = set(map(type, entries)) - {type(None)}
    if kinds <= {int, float} or kinds <= {int, str}:
        return entries
    return None


def parts_of(name: Hashable, cell: dict | list[Any]) -> list[tuple[str, Any]]:
    """The fields of a nested object, or the places of a vector, each with its own name."""
    if isinstance(cell, dict):
        return [(f"{name}.{key}", part) for key, part in cell.items()]
    return [(f"{name}[{place}]", part) for place, part in enumerate(cell)]


def _is_a_value(cell: Any) -> bool:
    """Such as an interval or a UUID. Other objects print an address, which names nothing."""
    compares = type(cell).__eq__ is not object.__eq__
    return compares and isinstance(cell, Hashable) and not isinstance(cell, numbers.Number)
