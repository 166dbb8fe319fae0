"""Rewrites a file of an earlier format into today's shape, so that no `restore` knows a version.

A step describes two formats as they were released. So it spells out their sizes and orders, and
takes none from the code that learns, which goes on changing.
"""

from stochad._base.types import State
from stochad.checkpoint.migrations import format_1, format_2

_STEPS = {1: format_1.upgrade, 2: format_2.upgrade}


def migrate(file: State, version: int) -> None:
    """Change `file`, which holds a kind, a learner and any extra, in place."""
    for start, upgrade in _STEPS.items():
        if version <= start:
            upgrade(file)
