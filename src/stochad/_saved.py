"""Checks for saved arrays whose entries have a known range."""

import numpy as np

from stochad._checks import saved_array
from stochad._types import Floats, Indices, State


def saved_between(state: State, name: str, low: float, high: float, *shape: int | None) -> Floats:
    """A writable copy of `state[name]`, which must have `shape` and lie in [low, high]."""
    array = saved_array(state, name, *shape)
    if not ((low <= array) & (array <= high)).all():
        raise ValueError(f"the saved array {name!r} is out of range")
    return array


def saved_indices(state: State, name: str, start: int, stop: int, *shape: int | None) -> Indices:
    """The same for 32-bit integers in `range(start, stop)`."""
    array = saved_array(state, name, *shape, dtype=np.int32)
    if not ((start <= array) & (array < stop)).all():
        raise ValueError(f"the saved array {name!r} is out of range")
    return array
