"""Classes that stored pickles name, and that only their holders' `__setstate__` reads."""

from collections.abc import Hashable


class Columns:
    """What came before a schema."""

    names: tuple[Hashable, ...]
