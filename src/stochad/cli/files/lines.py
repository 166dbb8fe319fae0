"""The numbered lines of a file or of standard input, read a block at a time."""

from __future__ import annotations

import codecs
import copy
import hashlib
import io
import marshal
import os
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any, Self

from stochad._base.limits import MOST_CHARACTERS
from stochad.cli.files.reader import HEAD_ROWS, FileError, Reader

BLOCK_BYTES = 2**18
HEAD_BYTES = 2**23  # those from which the encoding is found
HEAD_CHARACTERS = 2**20
# Left to choose among all that it knows, chardet misreads a third of small tables.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]

_Block = tuple[list[str], bool]  # lines, and whether the last has an end


class Lines:
    """Lines without their ends. The path "-" is standard input.

    Attributes:
        name: What messages call the input.
        count: The number of lines skipped so far.
        size: The input's size in bytes, or None for a pipe.
    """

    def __init__(self, path: str, encoding: str | None, legacy: str | None = None) -> None:
        """Without an `encoding`, one that is no form of Unicode is taken to be `legacy`."""
        self.path = path
        self.name = "standard input" if path == "-" else path
        if path == "-" and sys.stdin is None:
            raise FileError(self.name, "it is closed")
        self._files = ExitStack()
        if path == "-":
            self._file: Any = sys.stdin.buffer
        else:
            self._file = self._files.enter_context(open(path, "rb"))  # noqa: SIM115
            self._file.raw.name = ""  # so that its content alone says how it is compressed
        self.size = os.path.getsize(path) if path != "-" and os.path.isfile(path) else None
        self.count = 0
        self._encoding = encoding
        self._legacy = legacy
        self._digest = hashlib.sha256()
        self._waiting: list[str] = []
        self._has_end = True
        self._blocks: Iterator[_Block] = self._split()

    def close(self) -> None:
        self._files.close()

    def at(self, offset: int) -> str | None:
        """The line that is `offset` after the next, or None past the end."""
        while offset >= len(self._waiting):
            lines, self._has_end = next(self._blocks, ([], self._has_end))
            if not lines:
                return None
            self._waiting += lines
        return self._waiting[offset]

    def head(self) -> list[str]:
        """The next `HEAD_ROWS` lines, or fewer if they are long."""
        count = characters = 0
        while count < HEAD_ROWS and characters < HEAD_CHARACTERS and self.at(count) is not None:
            characters += len(self._waiting[count])
            count += 1
        return self._waiting[:count]

    def arrived(self, most: int) -> list[str]:
        """The next `most` lines or fewer, and none only at the end."""
        self.at(0)
        if not self._has_end and len(self._waiting) > 1:
            most = min(most, len(self._waiting) - 1)  # so that an unfinished line comes alone
        return self._waiting[:most]

    def skip(self, count: int) -> None:
        """Go past lines that have been looked at."""
        text = "\n".join([*self._waiting[:count], ""])
        self._digest.update(text.encode("utf-8", "surrogatepass"))
        self.count += count
        del self._waiting[:count]

    def skip_to(self, count: float) -> None:
        while self.count < count and self.at(0) is not None:
            self.skip(int(min(count - self.count, len(self._waiting))))

    def took_unfinished_line(self) -> bool:
        return not self._has_end and not self._waiting

    def digest(self) -> str:
        """A fingerprint of the lines skipped, whatever their encoding and their ends."""
        return self._digest.hexdigest()

    def position(self) -> int:
        """The bytes read from a file, or the lines from a pipe."""
        return self.count if self.size is None else self._file.tell()

    def fork(self) -> Lines:
        """The same lines: a file's from its start, and a pipe's from here."""
        if self.size is not None:
            return Lines(self.path, self._encoding)
        if not isinstance(self._blocks, _Spool):
            file = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._blocks = _Spool(self._blocks, file)
        other = copy.copy(self)
        other._files = ExitStack()
        other._digest = self._digest.copy()
        other._waiting = self._waiting.copy()
        other._blocks = self._blocks.ahead()
        return other

    def _split(self) -> Iterator[_Block]:
        count = 0
        rest = ""
        try:
            for text in self._texts():
                *lines, rest = (rest + text).split("\n")
                # Only the first line can be longer than a block.
                if len(lines[0] if lines else rest) > MOST_CHARACTERS:
                    cause = f"the line is longer than the limit of {MOST_CHARACTERS:,} characters"
                    raise FileError(self.name, cause, count + 1)
                count += len(lines)
                if lines:
                    yield lines, True
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                count += error.object[: error.start].count(b"\n")
            cause = f"it is binary or damaged, or is not in {self._encoding}; see --encoding"
            raise FileError(self.name, cause, count + 1) from None
        if rest:
            yield [rest], False

    def _texts(self) -> Iterator[str]:
        blocks = self._unpacked()
        head = bytearray()
        for block in blocks:
            head += block
            # A pipe's next rows may be long in coming.
            if len(head) >= HEAD_BYTES or (self.size is None and head.count(b"\n") >= HEAD_ROWS):
                break
            if self._encoding:
                break
        self._encoding = self._encoding or self._detected(head)
        parts = (head[start : start + BLOCK_BYTES] for start in range(0, len(head), BLOCK_BYTES))
        texts = codecs.iterdecode(chain(map(bytes, parts), blocks), self._encoding)
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        yield newlines.decode(next(texts, "").removeprefix("\ufeff"))
        yield from map(newlines.decode, texts)
        yield newlines.decode("", final=True)

    def _unpacked(self) -> Iterator[bytes]:
        from xopen import xopen

        try:
            stream: Any = xopen(self._file, "rb", threads=0)
            yield from iter(lambda: stream.read1(BLOCK_BYTES), b"")
        except Exception as error:  # each kind of compression has its own
            if getattr(error, "errno", None):
                raise
            raise FileError(self.name, "its compressed data is cut short or damaged") from error

    def _detected(self, head: bytearray) -> str:
        import chardet

        found = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=HEAD_BYTES)
        kind = found["mime_type"] or ""
        if found["encoding"] is None and kind not in ("application/octet-stream", "text/plain"):
            formats = "CSV, TSV or JSON Lines, or name a Parquet or Arrow file"
            raise FileError(self.name, f"it is {kind}; give {formats}. Save Excel's files as CSV")
        if found["encoding"] != "Windows-1252":
            return "utf-8" if found["encoding"] in (None, "ascii") else found["encoding"]
        if self._legacy is None:
            note = "is not Unicode, and is read as Windows-1252; if it is not that, give --encoding"
            warnings.warn(f"{self.name} {note}", stacklevel=1)
        return self._legacy or "cp1252"


class _Spool(Iterator[_Block]):
    """A pipe that can be read ahead. What is read early waits in a temporary file."""

    def __init__(self, blocks: Iterator[_Block], file: Any) -> None:
        self._blocks = blocks
        self._file = file
        self._start = 0
        self._end = 0

    def __next__(self) -> _Block:
        if self._start == self._end:
            return next(self._blocks)
        block, self._start = self._load(self._start)
        return block

    def ahead(self) -> Iterator[_Block]:
        place = self._start
        while place < self._end or self._store_next():
            block, place = self._load(place)
            yield block

    def _load(self, place: int) -> tuple[_Block, int]:
        self._file.seek(place)
        size = int.from_bytes(self._file.read(8))
        return marshal.loads(self._file.read(size)), self._file.tell()

    def _store_next(self) -> bool:
        block = next(self._blocks, None)
        if block is not None:
            content = marshal.dumps(block)
            self._file.seek(self._end)
            self._end += self._file.write(len(content).to_bytes(8) + content)
        return block is not None


class TextReader(Reader):
    """A reader of a format that is made of lines."""

    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self.name = lines.name
        self.path = lines.path
        self.is_pipe = lines.size is None
        self.passed_over = Counter()

    def fork(self) -> Self:
        other = copy.copy(self)
        TextReader.__init__(other, self.lines.fork())
        return other

    @property
    def line(self) -> int:
        return self.lines.count

    def skip_to(self, line: int) -> None:
        self.lines.skip_to(line)

    def digest(self) -> str:
        return self.lines.digest()

    def progress(self) -> tuple[int, int | None, str]:
        return self.lines.position(), self.lines.size, " lines" if self.is_pipe else "B"

    def took_unfinished_line(self) -> bool:
        return self.lines.took_unfinished_line()

    def files(self) -> list[str | int]:
        return [0 if self.path == "-" else self.path]

    def close(self) -> None:
        self.lines.close()
