"""The space of affine halfspaces."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from stochad._base.types import Floats, State
from stochad.spaces.base import Best, GridTooLarge, NamedSpace, first_occurrences
from stochad.spaces.halfspaces.enumeration import enumerate_planes, most_planes
from stochad.spaces.halfspaces.frame import frame, spanning_columns
from stochad.spaces.halfspaces.grid import HalfspaceGrid
from stochad.spaces.halfspaces.search import best_halfspace, reach

# A budget of experts also bounds the doubles that store their planes, though never below 256 MB.
_DOUBLES_PER_EXPERT = 8
_LEAST_DOUBLES = 2**25
_MOST_DOUBLES = 2**40
_MOST_TRIED_CELLS = 2 * 10**6


METHODS = ("auto", "grid", "gaussian")


@dataclass(frozen=True, init=False)
class Halfspaces(NamedSpace):
    """Rules that give one class to each side of a plane, in any number of features.

    A grid on t inputs of d features has up to 2 * sum(C(t - 1, i) for i in 0..d) members with two
    classes. Rows may repeat or lie on common planes, and columns may have any offset and scale.

    Args:
        method: How a learner plays them. "grid" is the paper's learner, which is good only in a
            few features. "gaussian" is fast and accurate in up to 10,000, and has a weaker
            guarantee. "auto" is "gaussian", beside the full grid in up to two features. It is the
            grid alone for two classes on one feature, for `.paper`, and with `eta=`, `growth=`,
            `tracking=` or `known_inputs=`. `grid` and `best_in_hindsight` do not depend on it.

    Raises:
        ValueError: The method is not one of those.

    Example:
        >>> square = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> Halfspaces().grid(square).size  # all 16 labellings but the two of XOR
        14
    """

    method: str = "grid"  # what a pickle from 0.1.0 reads, since it has no fields

    def __init__(self, method: str = "auto") -> None:
        if not isinstance(method, str) or method not in METHODS:
            raise ValueError(f"method must be 'auto', 'grid' or 'gaussian', not {method!r}")
        object.__setattr__(self, "method", str(method))

    def __repr__(self) -> str:
        return "Halfspaces()" if self.method == "auto" else f"Halfspaces(method={self.method!r})"

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> HalfspaceGrid:
        width = rows.shape[1]
        if len(rows) == 0:
            no_planes = np.empty((0, width + 1))
            return HalfspaceGrid(np.zeros(width), np.ones(width), no_planes, classes, 1)
        rows = rows[first_occurrences(rows)]
        centre, scale = frame(rows)
        planes = enumerate_planes((rows - centre) / scale, threads)
        return HalfspaceGrid(centre, scale, planes, classes, classes)

    def restore_grid(self, state: State, width: int, classes: int) -> HalfspaceGrid:
        return HalfspaceGrid.restore(state, width, classes)

    def check_budget(self, rows: Floats, classes: int, max_experts: int) -> None:
        try:
            super().check_budget(rows, classes, max_experts)
        except GridTooLarge:
            # Rows that lie in a flat have only as many dichotomies as its dimension allows.
            rows = rows[first_occurrences(rows)]
            centre, scale = frame(rows)
            allowed = _allowed_planes(max_experts, rows.shape[1], classes)
            ranks = range(1, min(rows.shape[1], 64) + 1)
            fitting = bisect_right(ranks, allowed, key=lambda rank: most_planes(len(rows), rank))
            if allowed < 0 or len(spanning_columns((rows - centre) / scale, fitting)) > fitting:
                raise

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        allowed = _allowed_planes(max_experts, width, classes)
        if allowed < 0:
            return 0
        # Past this width every labelling of the rows that fit is possible.
        width = min(width, allowed.bit_length() + 1)
        counts = range(1, allowed + 2)
        return bisect_right(counts, allowed, key=lambda rows: most_planes(rows, width))

    def dimension(self, width: int, classes: int) -> int:
        # A hypothesis shows two classes, so three or more shattered points all share one pair.
        return width + 1

    def patterns(self, rows: int, width: int, classes: int) -> int:
        return classes + most_planes(rows, width) * classes * (classes - 1) if rows else 1

    def best(self, rows: Floats, losses: Floats, interval: bool = False) -> Best:
        return best_halfspace(rows, losses, interval)

    def exact_within_reach(self, rows: int, width: int, classes: int) -> bool:
        return rows <= reach(width, classes)

    def worth_trying(self, rows: int, width: int, classes: int) -> bool:
        return rows <= max(reach(width, classes), _MOST_TRIED_CELLS // width)

    def best_found(self, rows: Floats, losses: Floats) -> Best:
        return best_halfspace(rows, losses, interval=True, quickly=True)


def _allowed_planes(max_experts: int, width: int, classes: int) -> int:
    doubles = min(max(_LEAST_DOUBLES, _DOUBLES_PER_EXPERT * max_experts), _MOST_DOUBLES)
    return min((max_experts - classes) // (classes * (classes - 1)), doubles // (width + 1))
