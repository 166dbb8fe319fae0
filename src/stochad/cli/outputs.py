"""The files that a command writes. It replaces none of the user's, and none at all if it fails."""

from __future__ import annotations

import errno
import gzip
import os
import re
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from stochad import checkpoint
from stochad._base.atomic import Draft
from stochad._base.interrupts import uninterrupted
from stochad._base.types import State
from stochad.checkpoint import file as checkpoint_file
from stochad.cli.terminal import UsageError, say

_SCORES = rb"line,([^\n]*,)?prediction(,loss|,likeliest|,probability|,q\(|,reason_1|\n)"
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


class Outputs:
    """Holds drafts, which take their files' places together when the command has succeeded."""

    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._drafts: list[Draft] = []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        with self._stack:
            if kind is not None:
                return
            with suppress(BrokenPipeError):
                print(end="", flush=True)  # a full disk under the log is a failure too
            for draft in self._drafts:
                draft.finish()
            with uninterrupted():
                for draft in self._drafts:
                    draft.commit()

    def claim(self, option: str, path: str | None, is_ours: Callable[[str], bool]) -> None:
        """Refuse a path that holds something which this command did not make."""
        if path is None or self._overwrite or not os.path.isfile(path):
            return
        if os.path.getsize(path) and not is_ours(path):
            advice = "to replace it, give --overwrite"
            if option == "--save" and _kind_in(path):
                advice = f"to go on with that model give --from {path}, or {advice}"
            raise UsageError(f"{option} {path} would replace a file that is there; {advice}")

    def lock(self, path: str | None) -> None:
        if path is not None:
            self._stack.enter_context(_locked(path))

    def draft(self, path: str, is_private: bool = False) -> Draft:
        draft = Draft(Path(path), is_private)
        self._stack.callback(draft.close)
        self._drafts.append(draft)
        return draft

    def save(self, model: Any, path: str, extra: State | None = None) -> None:
        draft = self.draft(path, checkpoint.is_private(model))
        with draft.blamed():
            draft.file.writelines(checkpoint.parts_of(model, extra))

    def save_figure(self, figure: Any, path: str, **options: Any) -> None:
        draft = self.draft(path)
        with draft.blamed():
            figure.savefig(draft.file, format=path[-3:].lower(), **options)


@contextmanager
def summarising() -> Iterator[None]:
    """For a command's last words. That nobody waited for them is no reason to lose its work."""
    with suppress(BrokenPipeError):
        yield
        sys.stdout.flush()


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """Holds `path` against other runs, by a hidden file beside it that any user may take."""
    from filelock import FileLock, Timeout

    folder, name = os.path.split(os.path.realpath(path))
    lock = FileLock(os.path.join(folder, f".{name[:100]}.lock"), mode=0o666)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(errno.EAGAIN, "another run is writing it", path) from None
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        say(f"note: the folder of {path} has no locks, so let only one run at a time write it")
    try:
        yield
    finally:
        lock.release()


def _start_of(path: str) -> bytes:
    opener: Any = gzip.open if path.lower().endswith(".gz") else open
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), opener(path, "rb") as file:
        return file.read(4096)
    return b""


def _kind_in(path: str) -> str | None:
    """That of the model, if the file is a checkpoint."""
    start = _start_of(path)
    found = re.match(rb'\{"kind":"(\w+)"', start[checkpoint_file.HEADER.size :])
    return found[1].decode() if found and start.startswith(checkpoint_file.MAGIC) else None


def holds_scores(path: str) -> bool:
    return re.match(_SCORES, _start_of(path).replace(b'"', b"")) is not None


def holds_a_frozen_model(path: str) -> bool:
    return _kind_in(path) == "FrozenModel"


def holds_a_study(path: str) -> bool:
    return _start_of(path).startswith(b"learner,replicate,round,")


def holds_a_figure(path: str) -> bool:
    return re.match(rb"\x89PNG|%PDF|<\?xml[^\0]*matplotlib", _start_of(path)) is not None


def is_same_file(path: str, other: str | None) -> bool:
    return other is not None and _identity(path) == _identity(other)


def check_outputs(outputs: dict[str, str | None], inputs: Iterable[str | int]) -> None:
    """Refuse, before any work, an option's path that is unwritable or is also another file."""
    taken: dict[object, str] = {}
    for given in inputs:
        with suppress(OSError):  # its reader will say what is wrong with it
            taken[_identity(given)] = "the input"
    for option, path in outputs.items():
        if path is None or path == "-":
            continue
        identity = _identity(path)
        if identity is None:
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
