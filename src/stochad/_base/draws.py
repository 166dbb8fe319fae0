"""Keeps copies of a model that was given no seed from making the same draws."""

import os
import secrets
from abc import ABC, abstractmethod
from weakref import WeakSet


class Drawing(ABC):
    """Something that serves random draws."""

    @abstractmethod
    def _draw_from(self, key: int) -> None:
        """Serve draws from `key`. It may be called in a forked child, so it takes no lock."""


_UNSEEDED: WeakSet[Drawing] = WeakSet()


def note_seed(model: Drawing, is_given: bool) -> None:
    if is_given:
        _UNSEEDED.discard(model)
    else:
        _UNSEEDED.add(model)


def is_seeded(model: Drawing) -> bool:
    return model not in _UNSEEDED


def renew(model: object) -> None:
    """Give a new copy draws of its own, unless a seed fixes them."""
    if isinstance(model, Drawing) and model in _UNSEEDED:
        model._draw_from(secrets.randbits(64))


def fix(model: Drawing, key: int) -> None:
    """Give this copy alone the draws of `key`."""
    model._draw_from(key)


def _renew_all() -> None:
    for model in list(_UNSEEDED):
        renew(model)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)
