"""Writes rows of predictions as CSV that can be cut back to a checkpoint."""

from __future__ import annotations

import csv
import gzip
import hashlib
import io
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, Self

from stochad._base.atomic import Draft
from stochad._base.text import printable
from stochad.cli.files.lines import BLOCK_BYTES
from stochad.cli.files.reader import FileError


class PredictionsFile:
    """A CSV file, gzipped if its name ends in .gz. The path "-" is standard output.

    With `new_draft`, rows go to a draft of an ordinary file. Otherwise an old one is left alone
    until the first rows are written. With `mark`, the file must still hold what it held then, and
    it loses whatever came after.
    """

    def __init__(
        self,
        path: str,
        header: Sequence[str],
        mark: Sequence[Any] | None = None,
        new_draft: Callable[[str], Draft] | None = None,
    ) -> None:
        self._path = path
        self._header = header
        self._size = 0
        self._digest = hashlib.sha256()
        self._file: Any = None
        is_special = path == "-" or (os.path.exists(path) and not os.path.isfile(path))
        self._new_draft = None if is_special else new_draft
        if mark is not None:
            self._cut_back(*mark)
            self._file = open(path, "ab")  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._file is not None and self._path != "-" and self._new_draft is None:
            # Every write was flushed, so this could only repeat that write's error.
            with suppress(OSError):
                self._file.close()

    def write(self, columns: Sequence[Iterable[Any]]) -> None:
        """Add rows, given by column. Users' text must have been through `as_text`."""
        if self._file is None:
            self._file = self._opened()
            self.write([[name] for name in self._header])
        lines = _as_csv(list(zip(*columns, strict=True)))
        if self._file.isatty():
            lines = "\n".join(map(printable, lines.split("\n")))
        content = lines.encode("utf-8", "backslashreplace")
        if self._path.lower().endswith(".gz"):
            content = gzip.compress(content, compresslevel=1, mtime=0)
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            error.filename = self._path
            raise
        self._size += len(content)
        self._digest.update(content)

    def _opened(self) -> BinaryIO:
        if self._new_draft is not None:
            return self._new_draft(self._path).file
        return sys.stdout.buffer if self._path == "-" else open(self._path, "wb")

    def mark(self) -> list[Any]:
        """The size and fingerprint of what has been written."""
        return [self._size, self._digest.hexdigest()]

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def _cut_back(self, size: int, digest: str) -> None:
        if os.path.isfile(self._path):
            with open(self._path, "r+b") as file:
                while block := file.read(min(BLOCK_BYTES, size - self._size)):
                    self._size += len(block)
                    self._digest.update(block)
                if self.mark() == [size, digest]:
                    file.truncate(size)
                    return
        raise FileError(
            self._path,
            "it does not hold the predictions made before the checkpoint; "
            "restore it, or delete the checkpoint to start again",
        )


def _as_csv(rows: list[Sequence[Any]], quoting: Any = csv.QUOTE_MINIMAL) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=quoting).writerows(rows)
    lines = text.getvalue()
    # Readers take a lone carriage return for the end of a row, and the writer does not quote it.
    if "\r" in lines and quoting == csv.QUOTE_MINIMAL:
        return _as_csv(rows, csv.QUOTE_NONNUMERIC)
    return lines
