"""A player's best rule against fixed costs, from a named space or from the user's own."""

import numpy as np

from stochad._base.types import Floats, Indices
from stochad.spaces.base import Best, Space
from stochad.spaces.custom import losses_on_grid, only_has_grids

GRID_INPUTS = 512  # the most that a grid is built on, where a space has no search


def is_exact(space: Space, rows: int, width: int, actions: int) -> bool:
    if only_has_grids(space):
        return rows <= GRID_INPUTS
    return space.exact_within_reach(rows, width, actions)


def least_loss(space: Space, rows: Floats, costs: Floats) -> float:
    """`costs` has a column an action. Unless `is_exact`, it is the least that was found."""
    if only_has_grids(space):
        return _reply_from_grid(space, rows, costs)[0]
    return _searched(space, rows, costs).loss


def best_reply(space: Space, rows: Floats, costs: Floats) -> tuple[float, Indices]:
    """The same, with the action that the rule plays at each row."""
    if not only_has_grids(space):
        best = _searched(space, rows, costs)
        if best.hypothesis is not None:  # a user's search may give only the loss
            return best.loss, np.asarray(best.hypothesis.predict(rows), np.intp)
    return _reply_from_grid(space, rows, costs)


def _searched(space: Space, rows: Floats, costs: Floats) -> Best:
    costs = np.ascontiguousarray(costs)
    if space.exact_within_reach(len(rows), rows.shape[1], costs.shape[1]):
        return space.best(rows, costs)
    return space.best_found(rows, costs)


def _reply_from_grid(space: Space, rows: Floats, costs: Floats) -> tuple[float, Indices]:
    stride = -(-len(rows) // GRID_INPUTS)
    grid = space.build_grid(rows[::stride], costs.shape[1])
    totals = losses_on_grid(grid, rows, costs)
    best = int(totals.argmin())
    blocks = np.array_split(rows, stride)
    actions = np.concatenate([grid.predict(block)[best] for block in blocks])
    return float(totals[best]), actions.astype(np.intp)
