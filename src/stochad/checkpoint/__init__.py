"""Saving and loading learners. Files, pickles and copies all go through one format."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from stochad._base import draws
from stochad._base.atomic import replacing
from stochad._base.types import State
from stochad.checkpoint import file as checkpoint_file
from stochad.checkpoint.migrations import migrate

# The learners that a file may name. Each enters itself, with `saved_as=`.
KINDS: dict[str, type[Saveable]] = {}


class Saveable(ABC):
    """Gives `save`, pickling and copying to a class that can state and restore itself."""

    _saved_as: ClassVar[str]
    _holds_rows: ClassVar[bool] = True

    def __init_subclass__(cls, saved_as: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if saved_as is not None:
            cls._saved_as = saved_as
            KINDS[saved_as] = cls

    @abstractmethod
    def _saved_state(self) -> State:
        """All that was learned, and the settings."""

    @classmethod
    @abstractmethod
    def _from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        """The inverse of `_saved_state`, for a state of the current format."""

    def _supplied_objects(self) -> dict[str, Any]:
        """The user's own objects, which a file does not hold, by the name that `load` takes."""
        return {}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint for `stochad.load`. The write is atomic.

        A learner holds past rows, so only its owner may read a new file.

        Args:
            path: The file to write.

        Raises:
            OSError: The file cannot be written. An old one is then left whole.
        """
        save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        content = b"".join(checkpoint_file.encode(self._saved_state()))
        return _unpickle, (type(self), content, self._supplied_objects())


def _unpickle(kind: type[Saveable], content: bytes, supplied: dict[str, Any]) -> Saveable:
    # Stored pickles name this function, so it cannot move.
    with _explained("the pickled learner"):
        learner = checkpoint_file.decode(content)
        file: State = {"kind": kind._saved_as, "learner": learner, "extra": None}
        migrate(file, checkpoint_file.version_of(content))
        copy = kind._from_saved_state(file["learner"], supplied)
    draws.renew(copy)
    return copy


def save(learner: Saveable, path: str | os.PathLike[str], extra: State | None = None) -> None:
    with replacing(Path(path), is_private(learner)) as file:
        file.writelines(parts_of(learner, extra))


def is_private(learner: Saveable) -> bool:
    return learner._holds_rows


def parts_of(learner: Saveable, extra: State | None) -> Iterator[bytes]:
    """What `save` writes."""
    state = {"kind": learner._saved_as, "learner": learner._saved_state(), "extra": extra}
    return checkpoint_file.encode(state)


def load(path: str | os.PathLike[str], **supplied: Any) -> Any:
    """Open a checkpoint that `save` wrote. Loading runs no code from the file.

    Args:
        path: The file.
        **supplied: What a file cannot hold, passed again: `space=` if it is `Finite` or your
            own, `experts=`, a `loss=` or `eta=` function, and `classes=`, `actions=` or `columns=`
            if they are objects other than numbers, text, bytes and tuples of these.

    Returns:
        The learner or frozen model that was saved. If it was given no seed, it draws afresh.

    Raises:
        ValueError: The file is damaged, is of a newer format, or needs something passed again.
    """
    learner, _ = load_with_extra(path, **supplied)
    draws.renew(learner)
    return learner


def load_with_extra(path: str | os.PathLike[str], **supplied: Any) -> tuple[Any, State | None]:
    """With what the command line saved beside it. The learner keeps the draws that it had."""
    known = {"space", "experts", "loss", "eta", "classes", "actions", "columns"}
    unknown = set(supplied) - known
    if unknown:
        raise TypeError(f"load() got an unexpected keyword argument {min(unknown)!r}")
    file = Path(path)
    with _explained(str(file)):
        return from_content(checkpoint_file.read(file), supplied)


def from_content(content: Any, supplied: Mapping[str, Any]) -> tuple[Any, State | None]:
    state = checkpoint_file.decode(content)
    if state["kind"] not in KINDS:
        raise ValueError(f"it holds an unknown learner, {state['kind']!r}")
    migrate(state, checkpoint_file.version_of(content))
    return KINDS[state["kind"]]._from_saved_state(state["learner"], supplied), state["extra"]


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {source}: {error}") from error
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(f"cannot load {source}: its contents are not valid ({error!r})") from error
