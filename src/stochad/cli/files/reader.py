"""What the readers of all formats share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from stochad._base.text import quote
from stochad.data.table import Records, Table

if TYPE_CHECKING:
    from stochad.cli.files.layout import Layout

HEAD_ROWS = 1000  # those from which a layout is guessed


class FileError(ValueError):
    """A fault in a file's content. The message names the file and the place."""

    def __init__(self, name: str, cause: str, line: int = 0, column: str = "") -> None:
        place = name + (f", line {line}" if line else "") + (f", {column}" if column else "")
        super().__init__(f"{place}: {cause}")
        self.line = line


def unnamed(index: int) -> str:
    return f"column {index + 1}"


@dataclass(frozen=True)
class ReadOptions:
    """The options on how to read a table, under their names on the command line."""

    ignore: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    header: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None


class Block(NamedTuple):
    """Some rows, and the line on which each starts."""

    lines: Sequence[int]
    table: Table

    def part(self, start: int, stop: int) -> Block:
        rows = list(map(self.table.row, range(start, stop)))
        return Block(self.lines[start:stop], Records(rows))

    def before(self, line: int) -> Block:
        return self.part(0, bisect_left(self.lines, line))


class Reader(ABC):
    """Gives a table's rows a block at a time.

    Attributes:
        name: What messages call the input.
        path: Its path.
        names: Its columns. If it is ragged, those of its first rows.
        label_choices: Those that may be the label for want of another. The last is taken.
        layout: That of a delimited file.
        is_typed: Whether a cell that is a number is held as one.
        is_ragged: Whether each row names its own columns.
        passed_over: How many lines of each kind were not rows.
    """

    name: str
    path: str
    names: list[str]
    label_choices: list[str]
    layout: Layout | None = None
    has_header = True
    is_typed = True
    is_ragged = False
    is_pipe = False
    passed_over: Counter[str]

    @abstractmethod
    def read(self, most: int) -> Block | None:
        """The next rows, on about `most` lines or fewer, or None at the end."""

    @abstractmethod
    def first_cells(self, name: str) -> Sequence[Any]:
        """Those of a column, in about `HEAD_ROWS` rows."""

    @abstractmethod
    def fork(self) -> Reader:
        """Another reader, which has at least the rows that this one has yet to give."""

    @property
    @abstractmethod
    def line(self) -> int:
        """The last that has been read."""

    @abstractmethod
    def skip_to(self, line: int) -> None:
        """Read on to this line, or to the end."""

    @abstractmethod
    def digest(self) -> str:
        """A fingerprint of all that has been read."""

    @abstractmethod
    def old_digest(self, lines: float) -> tuple[str, int]:
        """That of the first `lines` as format 2 counted them, and the line at which they end."""

    @abstractmethod
    def progress(self) -> tuple[int, int | None, str]:
        """How much has been read, of how much if that is known, and in what unit."""

    @abstractmethod
    def close(self) -> None: ...

    def files(self) -> list[str | int]:
        """The paths or descriptors that it reads."""
        return [self.path]

    def leave_out(self, names: Collection[str]) -> None:  # noqa: B027
        """Later blocks need not have these columns."""

    def may_hold_times(self, name: str) -> bool:
        return True

    def took_unfinished_line(self) -> bool:
        """Whether the last line read had no end, so that its writer may add to it."""
        return False

    def ahead(self) -> Iterator[Block]:
        """At least the rows still to come, which `read` will give all the same."""
        with closing(self.fork()) as reader:
            most = HEAD_ROWS // 4
            while block := reader.read(most):
                yield block
                most = min(2 * most, 8 * HEAD_ROWS)

    def describe(self, name: str) -> str:
        if name not in self.names:
            return f"column {quote(name)}"
        place = unnamed(self.names.index(name))
        return name if name == place else f"{place} ({quote(name)})"

    def error(self, cause: str, line: int = 0, column: str | None = None) -> FileError:
        return FileError(self.name, cause, line, "" if column is None else self.describe(column))
