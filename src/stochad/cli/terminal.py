"""The messages and the progress bar that the commands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stochad._base.text import printable
from stochad.cli.files.reader import Reader


class UsageError(Exception):
    """Options that cannot be used as given."""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def say(message: str) -> None:
    if sys.stderr is not None:
        print(f"stochad: {printable(message)}", file=sys.stderr, flush=True)


@contextmanager
def progress_bar(reader: Reader, title: str, shown: bool = True) -> Iterator[Callable[[], object]]:
    """Gives a function to call after each batch. The bar is drawn only on a terminal."""
    if not (shown and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda: None
        return
    from tqdm import tqdm

    done, total, unit = reader.progress()
    # Containers often report a terminal of no size, on which tqdm would draw nothing.
    try:
        columns, rows = os.get_terminal_size(sys.stderr.fileno())
    except OSError:
        columns = rows = 0
    shape = {"ncols": columns - 1 if columns else 79, "nrows": rows or 24, "leave": False}
    with tqdm(desc=title, total=total, initial=done, unit=unit, unit_scale=True, **shape) as bar:
        yield lambda: bar.update(reader.progress()[0] - bar.n)
