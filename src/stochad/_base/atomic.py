"""Writes that a kill or a full disk cannot leave half done."""

import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


class Draft:
    """A new file beside `path`, which takes its place in one step on `commit`.

    It keeps the permissions of a file that it replaces. If there is none and it `is_private`,
    only its owner may read it.
    """

    def __init__(self, path: Path, is_private: bool = False) -> None:
        self._path = path
        self._target = target = path.resolve()
        if target.exists() and not target.is_file():
            raise ValueError(f"cannot save to {path}: it is not a regular file")
        self._draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
        mode = 0o600 if is_private or target.exists() else 0o666
        with self.blamed():
            self.file: BinaryIO = open(  # noqa: SIM115
                self._draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)
            )

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives a fault of the disk the name that the user knows."""
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def finish(self) -> None:
        """Put it on the disk. After that, `commit` has little that can fail."""
        with self.blamed():
            if not self.file.closed:
                self.file.flush()
                os.fsync(self.file.fileno())
                self.file.close()
            if self._target.exists():
                self._draft.chmod(stat.S_IMODE(self._target.stat().st_mode))

    def commit(self) -> None:
        self.finish()
        with self.blamed():
            # Windows refuses while a reader has the target open, which is seldom for long.
            for pause in (0.01, 0.03, 0.1, 0.3, 1, 2):
                try:
                    self._draft.replace(self._target)
                    return
                except PermissionError:
                    time.sleep(pause)
            self._draft.replace(self._target)

    def close(self) -> None:
        """Delete it, unless it was committed."""
        with suppress(OSError):  # a failed write has been reported
            self.file.close()
        self._draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path, is_private: bool = False) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` if the block ends well."""
    draft = Draft(path, is_private)
    try:
        with draft.blamed():
            yield draft.file
        draft.commit()
    finally:
        draft.close()
