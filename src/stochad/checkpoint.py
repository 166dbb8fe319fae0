"""Saving and loading learners. Files, pickles and copies all go through one format."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from stochad import checkpoint_file
from stochad._types import State
from stochad.labels import plain

KINDS = ("BanditEStochAd", "EStochAd", "EStochAdRegressor", "Exp4", "Hedge")


class Saveable:
    """Gives `save`, pickling and copying to a class that can state and restore itself."""

    def _state(self) -> State:
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        raise NotImplementedError

    def _supplied(self) -> dict[str, Any]:
        """The user's own objects, which a file does not hold, by the name that `load` takes."""
        return {}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint for `stochad.load`. The write is atomic, and it holds past rows."""
        save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        content = b"".join(checkpoint_file.encode(self._state()))
        return _unpickle, (type(self), content, self._supplied())


def _unpickle(kind: type[Saveable], content: bytes, supplied: dict[str, Any]) -> Saveable:
    # Stored pickles name this function, so it cannot move.
    with _explained("the pickled learner"):
        return kind._from_state(checkpoint_file.decode(content), supplied)


def save(learner: Saveable, path: str | os.PathLike[str], extra: State | None = None) -> None:
    kind = next(base.__name__ for base in type(learner).__mro__ if base.__name__ in KINDS)
    checkpoint_file.write(Path(path), {"kind": kind, "learner": learner._state(), "extra": extra})


def load(path: str | os.PathLike[str], **supplied: Any) -> Any:
    """Open a checkpoint that `save` wrote. Loading runs no code from the file.

    Args:
        path: The file.
        **supplied: What a file cannot hold, passed again: `space=` if it is `Finite` or your
            own, `experts=`, a `loss=` function, and `classes=`, `actions=` or `columns=` if they
            are objects other than numbers, text, bytes and tuples of these.

    Raises:
        ValueError: The file is damaged, is of a newer format, or needs something passed again.
    """
    return load_with_extra(path, **supplied)[0]


def load_with_extra(path: str | os.PathLike[str], **supplied: Any) -> tuple[Any, State | None]:
    import stochad

    if unknown := set(supplied) - {"space", "experts", "loss", "classes", "actions", "columns"}:
        raise TypeError(f"load() got an unexpected keyword argument {min(unknown)!r}")
    file = Path(path)
    with _explained(str(file)):
        state = checkpoint_file.read(file)
        if state["kind"] not in KINDS:
            raise ValueError(f"it holds an unknown learner, {state['kind']!r}")
        kind = getattr(stochad, state["kind"])
        return kind._from_state(state["learner"], supplied), state["extra"]


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {source}: {error}") from error
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(f"cannot load {source}: its contents are not valid ({error!r})") from error


def passed_again(supplied: Mapping[str, Any], name: str, what: str) -> Any:
    if supplied.get(name) is None:
        raise ValueError(f"a file cannot hold {what}; pass {name}= to load")
    return supplied[name]


def stored_names(values: Sequence[Hashable]) -> list[Any]:
    """Labels or column names as JSON. One that JSON cannot hold is kept as its repr."""

    def stored(value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is tuple:
            return stored_names(value)
        return {"bytes": value.hex()} if type(value) is bytes else {"repr": repr(value)}

    return [stored(plain(value)) for value in values]


def restored_names(stored: list[Any], supplied: Mapping[str, Any], name: str) -> list[Hashable]:
    """The inverse of `stored_names`, which finds other objects among `supplied[name]`."""

    def restored(value: Any) -> Hashable:
        if isinstance(value, list):
            return tuple(map(restored, value))
        if not isinstance(value, dict):
            return value
        if "bytes" in value:
            return bytes.fromhex(value["bytes"])
        raise LookupError

    try:
        return [restored(value) for value in stored]
    except LookupError:
        given = list(passed_again(supplied, name, f"{name} that are objects of your own"))
    if len(given) != len(stored):
        raise ValueError(f"it has {len(stored)} {name}, but {len(given)} were passed")
    # A repr that holds an address matches nothing, and then the order given is trusted.
    forms = stored_names(given)
    if all(forms.count(value) == 1 for value in stored):
        return [given[forms.index(value)] for value in stored]
    return given
