"""Format 2 took the fingerprint of a Parquet, Arrow or JSON Lines file from its rows as CSV."""

import hashlib
import io
import math
from collections.abc import Iterable, Iterator
from typing import Any

MARK = "2:"  # begins each fingerprint that was migrated


def json_tables(blocks: Iterable[list[str]]) -> Iterator[Any]:
    """The Arrow table that each block of lines became."""
    import pyarrow.json

    for lines in blocks:
        content = "\n".join(lines).encode()
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1)
        if content.strip():
            yield pyarrow.json.read_json(io.BytesIO(content), options)


def fingerprint(tables: Iterable[Any], lines: float = math.inf) -> tuple[str, int]:
    """That of the first `lines` of these Arrow tables as CSV, and how many rows they hold."""
    import pyarrow as pa

    digest = hashlib.sha256()
    names: list[str] = []
    rows = 0
    try:
        for table in tables:
            if not names:
                names = [name for name in table.schema.names if not name.startswith("__index_lev")]
                digest.update(_as_csv(table.slice(0, 0), names, has_header=True))
                lines -= 1
            text = _as_csv(table, names, has_header=False)
            if text.count(b"\n") >= lines:
                text = b"".join(text.splitlines(keepends=True)[: int(lines)])
            digest.update(text)
            lines -= text.count(b"\n")
            # Every other piece lies between quotes, where a line break ends no row.
            rows += b"".join(text.split(b'"')[::2]).count(b"\n")
            if lines <= 0:
                break
    except pa.ArrowException:
        return "", 0  # format 2 could not have read it either
    return MARK + digest.hexdigest(), rows


def _as_csv(table: Any, names: list[str], has_header: bool) -> bytes:
    import pyarrow as pa
    import pyarrow.csv

    text = io.BytesIO()
    flat = pa.table([_flat(table, name) for name in names], names=names)
    pyarrow.csv.write_csv(flat, text, pyarrow.csv.WriteOptions(include_header=has_header))
    return text.getvalue().replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _flat(table: Any, name: str) -> Any:
    import pyarrow as pa
    import pyarrow.compute

    if name not in table.schema.names:
        return pa.nulls(len(table))
    column = table[name]
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return pyarrow.compute.binary_join(column.cast(pa.list_(pa.string())), " ")
    if pa.types.is_duration(column.type):
        microseconds = column.cast(pa.duration("us"), safe=False).cast("int64")
        return pyarrow.compute.divide(microseconds, 1e6)
    return column.cast(pa.string()) if str(column.type).endswith("_view") else column
