"""The command line's reading and writing of tables. Nothing here is public.

A `Reader` gives a file's rows as tables of cells. What a cell means is left to a model's schema.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import ExitStack

from stochad.cli.files.arrow import ArrowReader, is_arrow
from stochad.cli.files.delimited import DelimitedReader
from stochad.cli.files.json_lines import JsonReader, is_json
from stochad.cli.files.layout import Layout, find_layout
from stochad.cli.files.lines import Lines
from stochad.cli.files.reader import Reader, ReadOptions
from stochad.data.schema import FileForm


def open_table(
    path: str,
    options: ReadOptions,
    form: FileForm,
    expected: Collection[str] = (),
    layout: Layout | None = None,
) -> Reader:
    """The path "-" is standard input.

    Args:
        path: A file, or a folder of Parquet files.
        options: The user's.
        form: That of the file which the model last learned.
        expected: Names that its header probably has.
        layout: For a resumed run, the one that the file had.
    """
    if path != "-" and (os.path.isdir(path) or is_arrow(path)):
        return ArrowReader(path)
    with ExitStack() as on_failure:
        lines = Lines(path, options.encoding, form.encoding)
        on_failure.callback(lines.close)
        if is_json(lines.head()):
            reader: Reader = JsonReader(lines)
        else:
            layout = layout or find_layout(lines, options, form, expected)
            reader = DelimitedReader(lines, layout, options.missing)
        on_failure.pop_all()
    return reader
