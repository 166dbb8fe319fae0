"""Reads JSON Lines: one object on each line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from jiter import from_json

from stochad._base.limits import MOST_COLUMNS
from stochad._base.text import quote
from stochad.checkpoint.migrations import converted
from stochad.cli.files.lines import Lines, TextReader
from stochad.cli.files.reader import Block
from stochad.data.table import Records

_is_comment = re.compile(r"\s*(#|//|```)").match


def is_json(head: list[str]) -> bool:
    """Whether the first of these lines opens an object, or most of them hold one."""
    lines = [line.strip() for line in head[:20] if line.strip() and not _is_comment(line)]
    opens = [bool(re.match(r'\{\s*["}]', line)) for line in lines]
    whole = sum(is_open and line[-1] == "}" for line, is_open in zip(lines, opens, strict=True))
    return (bool(opens) and opens[0]) or 2 * whole > len(lines)


class JsonReader(TextReader):
    is_ragged = True

    def __init__(self, lines: Lines) -> None:
        super().__init__(lines)
        numbers, self._head = self._parsed(lines.head())
        for line, row in zip(numbers, self._head, strict=True):
            if len(row) > MOST_COLUMNS:
                raise self.error(f"it has more keys than the limit of {MOST_COLUMNS:,}", line)
        self.names = self.label_choices = _merged_keys(self._head)

    def first_cells(self, name: str) -> list[Any]:
        return [row.get(name) for row in self._head]

    def read(self, most: int) -> Block | None:
        while texts := self.lines.arrived(most):
            numbers, rows = self._parsed(texts)
            taken = numbers[-1] - self.line if rows else len(texts)
            if taken > len(rows):
                self.passed_over.update("comments" for text in texts[:taken] if _is_comment(text))
            self.lines.skip(taken)
            if rows:
                return Block(numbers, Records(rows))
        return None

    def _parsed(self, texts: list[str]) -> tuple[Any, list[Any]]:
        """The rows of these next lines, and their numbers. A bad line waits until it is first."""
        first = self.line + 1
        with suppress(ValueError):
            rows = list(map(from_json, map(str.encode, texts)))
            if set(map(type, rows)) == {dict}:
                return range(first, first + len(rows)), rows
        found = {}
        for line, text in enumerate(texts, first):
            if not text.strip(" \t\x1a") or _is_comment(text):
                continue
            try:
                found[line] = _object_in(text)
            except (ValueError, RecursionError) as error:
                if found:
                    break
                cause = f"{quote(text)} is not one JSON object ({getattr(error, 'msg', error)})"
                raise self.error(cause, line) from None
        return list(found), list(found.values())

    def old_digest(self, lines: float) -> tuple[str, int]:
        ends: list[int] = []  # the line of each row
        with closing(self.lines.fork()) as source:

            def blocks() -> Iterator[list[str]]:
                # Rows that were appended since must not sway the types that Arrow finds.
                while texts := source.arrived(int(min(max(lines - 1 - len(ends), 1), 2**14))):
                    ends.extend(n for n, text in enumerate(texts, source.count + 1) if text.strip())
                    source.skip(len(texts))
                    yield texts

            digest, rows = converted.fingerprint(converted.json_tables(blocks()), lines)
        return digest, ends[rows - 1] if rows else 0


def _object_in(text: str) -> dict[str, Any]:
    # Unlike the fast parser, Python's takes half of an emoji, as a text that was cut short holds.
    row = json.loads(text.removeprefix("\ufeff"))
    if not isinstance(row, dict):
        raise ValueError(f"it is a {type(row).__name__}")
    return row


def _merged_keys(rows: list[dict[str, Any]]) -> list[str]:
    """Every key, each after the one that it follows in the fullest row that has it."""
    following: dict[str | None, str | None] = {None: None}
    for row in sorted(rows, key=len, reverse=True):
        previous = None
        for key in row:
            if key not in following:
                following[key] = following[previous]
                following[previous] = key
            previous = key
    keys = []
    name = following[None]
    while name is not None:
        keys.append(name)
        name = following[name]
    return keys
