"""Reads Parquet and Arrow files, and folders of them, with the types that they hold."""

from __future__ import annotations

import copy
import errno
import hashlib
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import numpy as np

from stochad._base.limits import MOST_COLUMNS
from stochad.checkpoint.migrations import converted
from stochad.cli.files.reader import HEAD_ROWS, Block, FileError, Reader
from stochad.data.frames import listed
from stochad.data.table import Columns

BLOCK_BYTES = 2**20
_NOT_A_TIME = np.iinfo(np.int64).min
_PARQUET = b"PAR1"
_ARROW_FILE = b"ARROW1"
_ARROW_STREAM = b"\xff\xff\xff\xff"


def _start_of(path: str | Path) -> bytes:
    with open(path, "rb") as file:
        return file.read(len(_ARROW_FILE))


def is_arrow(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    return _start_of(path).startswith((_PARQUET + b"\x15", _ARROW_FILE, _ARROW_STREAM))


class _Part:
    """One file. In a folder, each `name=value` on the way to it is a column of text."""

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        self.path = path
        pairs = (unquote(folder).split("=", 1) for folder in folders if "=" in folder)
        self.constants = {
            name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs
        }
        with self._opened() as file:
            is_parquet = hasattr(file, "schema_arrow")
            self.schema = file.schema_arrow if is_parquet else file.schema
            self.rows = file.metadata.num_rows if is_parquet else 0
        names = self.schema.names
        if len(names) > MOST_COLUMNS:
            raise FileError(str(path), f"it has more columns than the limit of {MOST_COLUMNS:,}")
        for name, count in Counter(names).items():
            if count > 1:
                raise FileError(str(path), f"two columns are named {name!r}; rename one")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            import pyarrow as pa
        except ImportError:
            need = "reading Parquet or Arrow needs PyArrow: pip install 'stochad[arrow]'"
            raise ImportError(need) from None
        start = _start_of(self.path)
        try:
            with pa.OSFile(str(self.path)) as file:
                if start == _ARROW_FILE:
                    yield pa.ipc.open_file(file)
                elif start.startswith(_ARROW_STREAM):
                    yield pa.ipc.open_stream(file)
                else:
                    from pyarrow.parquet import ParquetFile

                    yield ParquetFile(file, buffer_size=BLOCK_BYTES // 16, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = f"it cannot be read as Parquet or Arrow: {error}"
            raise FileError(str(self.path), cause) from None

    def batches(self, names: Collection[str]) -> Iterator[Any]:
        held = [name for name in self.schema.names if name in names]
        with self._opened() as file:
            for batch in _batches(file, held):
                batch = batch.select(held)
                batch.validate(full=True)  # or damaged offsets would crash the process
                yield batch


def _batches(file: Any, names: list[str]) -> Iterator[Any]:
    if hasattr(file, "get_batch"):
        yield from map(file.get_batch, range(file.num_record_batches))
    elif not hasattr(file, "iter_batches"):
        yield from file
    else:
        for group in range(file.num_row_groups):
            # The sizes that a file states are of its encoded cells, which may be far smaller.
            first = next(file.iter_batches(16, [group], names, use_threads=False), None)
            if first is not None:
                size = max(sum(column.nbytes for column in first.columns), 1)
                rows = min(1 + BLOCK_BYTES * len(first) // size, 2**15)
                yield from file.iter_batches(rows, [group], names, use_threads=False)


def _parts_in(folder: Path) -> list[_Part]:
    def natural_order(path: Path) -> list[Any]:
        pieces = re.split(r"([0-9]+)", path.as_posix())
        return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]

    parts: list[_Part] = []
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    for path in sorted(paths, key=natural_order):
        if any(name.startswith(("_", ".")) for name in path.parts):
            continue  # the writers' own records, such as _SUCCESS
        if not parts and not is_arrow(str(folder / path)):
            break
        parts.append(_Part(folder / path, path.parts[:-1]))
    if not parts:
        raise IsADirectoryError(errno.EISDIR, "a folder must hold only Parquet files", str(folder))
    return parts


class ArrowReader(Reader):
    """Rows are numbered as the lines of a CSV file would be, so the first is 2."""

    def __init__(self, path: str) -> None:
        self.name = self.path = path
        self._parts = _parts_in(Path(path)) if os.path.isdir(path) else [_Part(Path(path))]
        first = self._parts[0]
        index = (first.schema.pandas_metadata or {}).get("index_columns", [])
        names = [name for name in index if name in first.schema.names]
        for part in self._parts:
            names += [*part.constants, *part.schema.names]
        self.names = [
            name for name in dict.fromkeys(names) if not name.startswith("__index_level_")
        ]
        self.label_choices = [name for name in first.schema.names if name not in index]
        self.passed_over = Counter()
        self._head: dict[str, Sequence[Any]] = {}
        self._start(self.names)

    def _start(self, used: list[str]) -> None:
        self._used = used
        self._line = 1
        self._batches = ((part, batch) for part in self._parts for batch in part.batches(used))
        self._rest: tuple[_Part, Any] | None = None
        self._digests: dict[str, Any] = defaultdict(hashlib.sha256)

    def leave_out(self, names: Collection[str]) -> None:
        if self._line == 1:
            self._start([name for name in self.names if name not in names])

    def fork(self, names: list[str] | None = None) -> Self:
        other = copy.copy(self)
        timely = [name for name in self.names if name in self._used or self.may_hold_times(name)]
        other._start(timely if names is None else names)
        return other

    def first_cells(self, name: str) -> Sequence[Any]:
        if name not in self._head:
            cells: list[Any] = []
            with closing(self.fork([name])) as reader:
                # Long texts come in small blocks, and a few of those will do.
                for _ in range(4):
                    if len(cells) < HEAD_ROWS and (block := reader.read(HEAD_ROWS - len(cells))):
                        cells += listed(block.table.picked([name], None).cells(0))
            self._head[name] = cells
        return self._head[name]

    def may_hold_times(self, name: str) -> bool:
        schema = self._parts[0].schema
        if name not in schema.names:
            return True
        return bool(re.match("date|timestamp|.*string", str(schema.field(name).type)))

    def read(self, most: int) -> Block | None:
        while self._rest is None or not len(self._rest[1]):
            self._rest = next(self._batches, None)
            if self._rest is None:
                return None
        part, batch = self._rest
        self._rest = part, batch.slice(most)
        count = min(most, len(batch))
        lines = range(self._line + 1, self._line + 1 + count)
        columns = [self._column(name, part, batch.slice(0, count)) for name in self._used]
        self._line += count
        return Block(lines, Columns(columns, count, self._used))

    def _column(self, name: str, part: _Part, batch: Any) -> Any:
        if name not in part.schema.names:
            cells = [part.constants.get(name)] * len(batch)
            self._digests[name].update(f"{cells[0]!r}, ".encode() * len(batch))
            return cells
        try:
            cells = _cells(batch.column(name))
        except (ValueError, OverflowError, NotImplementedError) as error:
            raise self.error(f"it cannot be read: {error}", column=name) from None
        self._digests[name].update(_as_bytes(batch.column(name), cells))
        return cells

    @property
    def line(self) -> int:
        return self._line

    def skip_to(self, line: int) -> None:
        while self._line < line and self.read(min(line - self._line, 2**15)):
            pass

    def digest(self) -> str:
        columns = sorted((name, digest.digest()) for name, digest in self._digests.items())
        return hashlib.sha256(repr(columns).encode()).hexdigest()

    def old_digest(self, lines: float) -> tuple[str, int]:
        tables = (batch for part in self._parts for batch in part.batches(self.names))
        digest, rows = converted.fingerprint(tables, lines)
        return digest, 1 + rows

    def progress(self) -> tuple[int, int | None, str]:
        return self._line - 1, sum(part.rows for part in self._parts) or None, " rows"

    def files(self) -> list[str | int]:
        return [str(part.path) for part in self._parts]

    def close(self) -> None:
        self._batches.close()


def _cells(array: Any) -> Any:
    """A list, or NumPy's array where that loses nothing. PyArrow's own way would load pandas."""
    import pyarrow as pa

    kind = array.type
    if pa.types.is_dictionary(kind):
        values = array.dictionary
        if str(values.type).endswith("_view"):  # as Polars writes them, and PyArrow cannot take
            values = values.cast(str(values.type).removesuffix("_view"))
        return _cells(values.take(array.indices))
    if pa.types.is_map(kind):
        return [None if pairs is None else dict(pairs) for pairs in array.to_pylist()]
    if pa.types.is_date32(kind):
        return _numbers(array, "i4", math.nan).astype("M8[D]")
    if pa.types.is_timestamp(kind):
        return _numbers(array, "i8", _NOT_A_TIME).view(f"M8[{kind.unit}]")
    if pa.types.is_duration(kind) or pa.types.is_time64(kind):
        spans = _numbers(array, "i8", _NOT_A_TIME).view(f"m8[{kind.unit}]")
        return spans.astype("m8[us]") / np.timedelta64(1, "s")
    if pa.types.is_floating(kind):
        return _numbers(array, f"f{kind.bit_width // 8}", math.nan)
    if pa.types.is_signed_integer(kind) and not array.null_count:
        return _numbers(array, f"i{kind.bit_width // 8}", 0)
    return array.to_pylist()


def _numbers(array: Any, dtype: str, null: float) -> Any:
    validity, content = array.buffers()
    span = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(content, dtype, span.stop)[span]
    if not array.null_count:
        return values
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[span]
    return np.where(is_valid, values, null)


def _as_bytes(array: Any, cells: Any) -> bytes:
    """The same for the same values, however they were cut into blocks."""
    kind = getattr(array.type, "value_type", None) if hasattr(array, "indices") else array.type
    if str(kind).startswith("int") and isinstance(cells, list):
        cells = np.array(cells, np.float64)  # as the blocks that have no gap are
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
        return cells.astype(f"{cells.dtype.kind}8[ms]").tobytes()
    if isinstance(cells, np.ndarray):
        return cells.astype(np.float64).tobytes()
    return f"{repr(cells)[1:-1]}, ".encode()
