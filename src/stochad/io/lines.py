"""The numbered lines of a file or of standard input, unpacked and decoded a block at a time."""

from __future__ import annotations

import codecs
import gzip
import hashlib
import io
import os
import stat
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Self

MAX_LINE = 1_000_000
BLOCK_BYTES = 2**18

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"ARROW1\x00": "an Arrow file",
    b"\x93NUMPY": "a NumPy file",
    b"SQLite format 3": "an SQLite database",
    b"%PDF-": "a PDF",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\x1f\x8b": "gzipped twice",
}
# UTF-32 comes first, as its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROLS = bytes([*range(9), *range(14, 26), *range(28, 32)])


class FileError(ValueError):
    """A fault in a file's content. The message names the file and the place."""

    def __init__(self, name: str, cause: str, line: int = 0, column: str = "") -> None:
        place = name + (f", line {line}" if line else "") + (f", {column}" if column else "")
        super().__init__(f"{place}: {cause}")


class Lines:
    """Lines without their ends. The path "-" is standard input.

    Attributes:
        name: What messages call the input.
        count: The number of lines taken so far.
        size: The input's size in bytes, or None for a pipe.
    """

    def __init__(self, path: str, encoding: str | None = None) -> None:
        self.name = "standard input" if path == "-" else path
        if path == "-" and sys.stdin is None:
            raise FileError(self.name, "it is closed")
        self._files = ExitStack()
        self._stream: Any = sys.stdin.buffer if path == "-" else self._own(open(path, "rb"))  # noqa: SIM115
        self._encoding = encoding
        self._copy: Any = None
        self.status = _status(self._stream)
        regular = self.status is not None and stat.S_ISREG(self.status.st_mode)
        self.size = self.status.st_size if self.status and regular else None
        self._origin = self._stream.tell() if regular else 0
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._files.close()

    def peek(self, count: int, characters: int) -> list[str]:
        """The next `count` lines, or those that reach `characters`, without taking them."""
        lines: list[str] = []
        while len(lines) < count and characters > 0:
            if len(lines) == len(self._waiting) and not self._fill():
                break
            lines.append(self._waiting[len(lines)])
            characters -= len(lines[-1])
        return lines

    def take(self, most: int) -> list[str]:
        """At most `most` lines, and none only at the end. A pipe gives what has arrived."""
        if not self._waiting:
            self._fill()
        lines = self._waiting[:most]
        del self._waiting[:most]
        if lines:
            self.count += len(lines)
            content = ("\n".join(lines) + "\n").encode("utf-8", "surrogatepass")
            self._digest.update(content)
            if self._copy is not None:
                self._copy.write(content)
        return lines

    def skip_to(self, count: int) -> None:
        """Take lines until `count` have been taken or the input ends."""
        while self.count < count and self.take(count - self.count):
            pass

    def digest(self) -> str:
        """A fingerprint of the lines taken, whatever their encoding and line ends."""
        return self._digest.hexdigest()

    def position(self) -> int:
        """The bytes read so far from an input of known size."""
        return int(self._stream.tell())

    def allow_rewind(self) -> None:
        """Before the first `take`: keep a pipe's lines in a temporary file."""
        if self.size is None:
            self._copy = self._own(tempfile.TemporaryFile())  # noqa: SIM115

    def rewind(self) -> None:
        """Start again, after the last line."""
        if self._copy is not None:
            self.size = self._copy.tell()
            self._stream, self._copy, self._encoding = self._copy, None, "utf-8"
        self._stream.seek(self._origin)
        self._start()

    def _own(self, file: Any) -> Any:
        return self._files.enter_context(file)

    def _start(self) -> None:
        self.count = 0
        self._digest = hashlib.sha256()
        self._waiting: list[str] = []
        self._blocks = self._split(_decode(self._stream, self._encoding))

    def _fill(self) -> bool:
        try:
            block = next(self._blocks, [])
        except _Unreadable as error:
            raise FileError(self.name, str(error)) from None
        except EOFError:
            raise self._past_the_last("the gzip data is cut short") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise self._past_the_last(f"the gzip data is damaged ({error})") from None
        except UnicodeError as error:
            cause = f"the text is damaged or has another encoding ({error}); see --encoding"
            raise self._past_the_last(cause) from None
        self._waiting += block
        return bool(block)

    def _split(self, texts: Iterator[str]) -> Iterator[list[str]]:
        rest = ""
        for text in texts:
            # Only the first line can be longer than a block.
            *lines, rest = (rest + text).split("\n")
            if len(lines[0] if lines else rest) > MAX_LINE:
                cause = f"the line is longer than the limit of {MAX_LINE:,} characters"
                raise FileError(self.name, cause, self.count + len(self._waiting) + 1)
            if lines:
                yield lines
        if rest:
            yield [rest]

    def _past_the_last(self, cause: str) -> FileError:
        whole = self.count + len(self._waiting)
        return FileError(self.name, f"after line {whole}, {cause}" if whole else cause)


class _Unreadable(Exception):
    """The input is not text."""


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, first: bytes, stream: Any) -> None:
        self._first = io.BytesIO(first)
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._first.readinto(buffer) or int(self._stream.readinto1(buffer))


def _decode(stream: Any, encoding: str | None) -> Iterator[str]:
    block = stream.read(512)
    read = stream.read1
    if block.startswith(b"\x1f\x8b"):
        unpacked = gzip.GzipFile(fileobj=io.BufferedReader(_Rejoined(block, stream)))
        read = unpacked.read if stream.seekable() else unpacked.read1
        block = unpacked.read(512)
    errors = "strict"
    if encoding is None:
        encoding = _find_encoding(block)
        errors = "stochad-windows" if encoding == "utf-8" else errors
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    yield decoder.decode(block).removeprefix("\ufeff")
    while block := read(BLOCK_BYTES):
        yield decoder.decode(block)
    yield decoder.decode(b"", final=True)


def _find_encoding(first: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if first.startswith(mark):
            return encoding
    for mark, kind in _OTHER_FORMATS.items():
        if first.startswith(mark):
            raise _Unreadable(f"it is {kind}; give CSV or TSV text, plain or gzipped")
    even, odd = first[::2].count(0), first[1::2].count(0)
    if max(even, odd) > len(first) / 4 and min(even, odd) <= len(first) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(first) - len(first.translate(None, _CONTROLS)) > max(2, len(first) / 20):
        raise _Unreadable("it is a binary file; give CSV or TSV text, plain or gzipped")
    return "utf-8"


def _as_windows(error: Any) -> tuple[str, int]:
    """Read a byte that is not UTF-8 as Windows-1252, which Excel's plain "CSV" writes."""
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error("stochad-windows", _as_windows)


def _status(stream: Any) -> os.stat_result | None:
    try:
        return os.fstat(stream.fileno())
    except io.UnsupportedOperation:
        return None
