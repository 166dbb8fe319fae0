"""A check for saved arrays whose entries have a known range."""

from stochad._checks import saved_array
from stochad._types import Floats, State


def saved_between(state: State, name: str, low: float, high: float, *shape: int | None) -> Floats:
    """A writable copy of `state[name]`, which must have `shape` and lie in [low, high]."""
    array = saved_array(state, name, *shape)
    if not ((low <= array) & (array <= high)).all():
        raise ValueError(f"the saved array {name!r} is out of range")
    return array
