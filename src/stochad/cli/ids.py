"""The column of ids, by which scores are joined to rows and outcomes find theirs."""

from __future__ import annotations

from typing import Any

from stochad._base.cells import tidy
from stochad._base.text import quote
from stochad.cli.files.reader import Block
from stochad.cli.source import Source
from stochad.data.frames import listed
from stochad.data.ids import hashed_ids


def id_column(source: Source, given: str | None) -> str | None:
    """That of --id, or else the one that the model knows, if the file has it."""
    if given is not None:
        return source.column(given, "--id")
    return source.as_trained(source.schema.roles.get("id"))


class IdColumn:
    def __init__(self, source: Source, name: str) -> None:
        self.name = name
        self._source = source
        self._first_lines: dict[int, int] = {}

    def read(self, block: Block) -> list[Any]:
        cells = listed(block.table.picked([self.name], None).cells(0))
        return [tidy(cell) if isinstance(cell, str) else cell for cell in cells]

    def read_distinct(self, block: Block) -> list[Any]:
        """The same, if none is missing or has been in an earlier row."""
        ids = self.read(block)
        with self._source.locating(block):
            hashes = hashed_ids(ids, len(ids), distinct=False)
        for line, cell, name in zip(block.lines, ids, hashes, strict=True):
            first = self._first_lines.setdefault(name, line)
            if first != line:
                cause = f"the id {quote(cell)} is also on line {first}"
                raise self._source.reader.error(cause, line, self.name)
        return ids
