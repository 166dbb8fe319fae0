"""The ids under which rows wait for their outcomes."""

from hashlib import blake2b
from typing import Any

from stochad._base.cells import tidy
from stochad._base.checks import RowError, is_missing, plain
from stochad.data.labels import one_a_row


def hashed_ids(ids: Any, rows: int, distinct: bool) -> list[int]:
    """A hash of each id, never 0. A number and the text that spells it are one id."""
    if isinstance(ids, str | bytes) or not hasattr(ids, "__iter__"):
        raise ValueError(f"ids must hold an id for each row, not {ids!r:.60}")
    values = one_a_row("ids", ids, rows)
    hashes = [_hash_of(_spelling(value, row)) for row, value in enumerate(values)]
    if distinct and len(set(hashes)) < rows:
        first_rows: dict[int, int] = {}
        for row, name in enumerate(hashes):
            if first_rows.setdefault(name, row) != row:
                raise RowError(row, f"the id {plain(values[row])!r} is that of an earlier row")
    return hashes


def _hash_of(text: str) -> int:
    digest = blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little") or 1


def _spelling(value: Any, row: int) -> str:
    if type(value) is int:
        return str(value)
    value = plain(value)
    if isinstance(value, tuple | list):
        return repr([_spelling(part, row) for part in value])
    text = "" if is_missing(value) else tidy(str(value))
    if not text:
        raise RowError(row, "its id is missing")
    if isinstance(value, float) and value.is_integer():
        if abs(value) >= 2**53:
            raise RowError(
                row, f"its id, {value!r}, has been rounded; give ids as text or integers"
            )
        return str(int(value))
    if type(value).__str__ is object.__str__ and type(value).__repr__ is object.__repr__:
        raise RowError(row, f"its id is a {type(value).__name__}; give text or a number")
    return text
