"""Messages, the progress bar and the checks on output paths that the commands share."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from stochad._base.text import printable
from stochad.cli.files.reader import Reader


class UsageError(Exception):
    """Options that cannot be used as given."""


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


def check_outputs(outputs: dict[str, str | None], inputs: Iterable[str | int]) -> None:
    """Refuse, before any work, an option's path that is unwritable or is also another file."""
    taken: dict[object, str] = {}
    for given in inputs:
        with suppress(OSError):  # its reader will say what is wrong with it
            taken[_identity(given)] = "the input"
    for option, path in outputs.items():
        if path is None or path == "-" or (identity := _identity(path)) is None:
            continue
        if identity in taken:
            raise UsageError(f"{option} {path} would overwrite {taken[identity]}")
        taken[identity] = f"the file of {option}"
        folder = os.path.dirname(os.path.abspath(path))
        if not os.path.isdir(folder):
            raise FileNotFoundError(errno.ENOENT, "its folder does not exist", path)
        if not os.access(path if os.path.exists(path) else folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


def _identity(path: str | int) -> object:
    """What two names of one file share, or None for a device or a pipe."""
    try:
        status = os.stat("." if path == "" else path)
    except FileNotFoundError:
        return os.path.realpath(str(path))
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path or ".")
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
