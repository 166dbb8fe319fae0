"""Halfspace hypotheses, and grids of them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stochad._base.arrays import number_table
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array
from stochad._base.types import Floats, Indices, State
from stochad._core.base.pool import Pool
from stochad._core.pools.halfspace_dense import DensePool
from stochad._core.pools.halfspace_tree import TreePool
from stochad._core.pools.halfspaces import HalfspacePool
from stochad.spaces.base import Grid, GridTooLarge, Hypothesis

MAX_TABLE_CELLS = 2**32
_BLOCK_CELLS = 2**16
_LEAST_TREE_PLANES = 500
_MOST_TREE_WIDTH = 5


@dataclass(frozen=True, eq=False)
class Halfspace(Hypothesis):
    """One class above a plane and another on or below it; a constant if the two are equal.

    Attributes:
        centre: What is subtracted from each column.
        scale: The power of two by which each column is then divided.
        plane: The normal and then the offset, in those units.
        above: The class index where the normal's product with a row, plus the offset, is above 0.
        below: The class index elsewhere.
    """

    centre: Floats
    scale: Floats
    plane: Floats
    above: int
    below: int

    def predict(self, Z: ArrayLike) -> Indices:
        units = _units(Z, self.centre, self.scale)
        return np.where(_is_above(self.plane[None], units)[0], self.above, self.below)

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        if self.above == self.below or not self.plane[:-1].any():
            return f"always {classes[self.above if self.plane[-1] > 0 else self.below]}"
        # Fractions, since a weight over a scale may pass the range of a double.
        weights = [
            Fraction(weight) / Fraction(scale)
            for weight, scale in zip(self.plane[:-1].tolist(), self.scale.tolist(), strict=True)
        ]
        lead = int(np.abs(self.plane[:-1]).argmax())
        unit = abs(weights[lead])
        at_centre = sum(w * Fraction(c) for w, c in zip(weights, self.centre.tolist(), strict=True))
        cut = (at_centre - Fraction(float(self.plane[-1]))) / unit
        # A cut near 1e9 among inputs that differ by 1 needs more digits than usual.
        digits = min(17, 3 + len(str(int(abs(cut) / Fraction(float(self.scale[lead]))))))
        terms = [
            f"{'-' if weight < 0 else '+'} "
            + ("" if abs(weight) == unit else f"{_decimal(abs(weight) / unit, digits)}*")
            + str(name)
            for weight, name in zip(weights, columns, strict=True)
            if weight
        ]
        first = terms[0][2:] if terms[0][0] == "+" else "-" + terms[0][2:]
        rule = " ".join([first, *terms[1:], ">", _decimal(cut, digits)])
        return f"{classes[self.above]} if {rule}, else {classes[self.below]}"


class HalfspaceGrid(Grid):
    """The constants, then for each plane every ordered pair (above, below) of different classes.

    `planes` has a row (normal, offset) for each plane, with the normal's largest entry exactly 1.
    There are as many `constants` as `classes`, except that the grid on no rows has only class 0.
    """

    def __init__(
        self, centre: Floats, scale: Floats, planes: Floats, classes: int, constants: int
    ) -> None:
        self.centre = centre
        self.scale = scale
        self.planes = planes
        self.classes = classes
        self.constants = constants
        self.size = constants + len(planes) * classes * (classes - 1)

    def __repr__(self) -> str:
        return f"<grid of {self.size:,} halfspaces on {len(self.centre)} feature(s)>"

    @classmethod
    def restore(cls, state: State, width: int, classes: int) -> HalfspaceGrid:
        """The inverse of `state`."""
        centre = saved_array(state, "centre", width)
        scale = saved_array(state, "scale", width)
        planes = saved_array(state, "planes", None, width + 1)
        least = classes if len(planes) else 1
        constants = whole_number(
            "the saved number of constants", state["constants"], least, classes
        )
        normals = planes[:, :-1]
        if (scale <= 0).any() or (normals < -1).any() or (normals.max(axis=1) != 1).any():
            raise ValueError("the saved halfspaces are not scaled as a grid's are")
        return cls(centre, scale, planes, classes, constants)

    def predict(self, Z: ArrayLike) -> Indices:
        units = _units(Z, self.centre, self.scale)
        rows = len(units)
        if self.size * rows > MAX_TABLE_CELLS:
            raise GridTooLarge(
                f"a table of {self.size:,} hypotheses by {rows:,} rows would pass "
                f"{MAX_TABLE_CELLS:,} cells; {MAX_TABLE_CELLS // self.size:,} rows would fit"
            )
        dtype = np.int8 if self.classes <= 128 else np.int16
        table = np.empty((self.size, rows), dtype)
        table[: self.constants] = np.arange(self.constants)[:, None]
        above, below = np.array(np.nonzero(~np.eye(self.classes, dtype=bool)), dtype)[:, :, None]
        by_plane = table[self.constants :].reshape(len(self.planes), len(above), rows)
        step = max(1, _BLOCK_CELLS // max(1, rows))
        for start in range(0, len(self.planes), step):
            block = by_plane[start : start + step]
            sides = _is_above(self.planes[start : start + step], units)
            np.multiply(sides[:, None], above - below, out=block)
            block += below
        return table

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        if self._tree_pays(eta, horizon):
            return TreePool(self, eta)
        return DensePool(self, eta, threads)

    def _dense(self, pool: Pool) -> DensePool:
        dense = DensePool(self, pool.eta, 1)
        dense.restore(pool.state())
        return dense

    def relative_losses(self, pool: Pool) -> Floats:
        return self._dense(pool).contenders()

    def settled_state(self, pool: Pool) -> State:
        return self._dense(pool).state()

    def _tree_pays(self, eta: float, horizon: int) -> bool:
        """Whether the tree should beat the dense engine, by costs measured in dense rounds."""
        width = len(self.centre)
        planes = len(self.planes)
        if planes < _LEAST_TREE_PLANES or width > _MOST_TREE_WIDTH:
            return False
        building = 10 + 200 * planes / self.size
        awake_round = min(2.5, 2 * width * (planes / 16) ** (-1 / width))
        # On a learnable stream most planes are asleep after about 300 / eta rounds.
        awake = horizon if eta * horizon <= 300 else 300 / eta
        return building + awake_round * (awake + 0.25 * (horizon - awake)) < horizon

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        losses = cast(HalfspacePool, pool).contenders()
        known = np.flatnonzero(losses < np.inf)
        lags = losses[known] - losses.min()
        with np.errstate(all="ignore"):
            weights = np.exp(-pool.eta * lags)
        last = min(count, len(lags)) - 1
        near = np.flatnonzero(lags <= np.partition(lags, last)[last])
        chosen = near[np.argsort(lags[near], kind="stable")[:count]]
        shares = weights[chosen] / weights.sum()
        return list(zip(shares.tolist(), map(self._member, known[chosen].tolist()), strict=True))

    def _member(self, index: int) -> Halfspace:
        if index < self.constants:
            return Halfspace(self.centre, self.scale, np.zeros(len(self.centre) + 1), index, index)
        plane, pair = divmod(index - self.constants, self.classes * (self.classes - 1))
        above, other = divmod(pair, self.classes - 1)
        below = other + (other >= above)
        return Halfspace(self.centre, self.scale, self.planes[plane].copy(), above, below)

    def state(self) -> State:
        return {
            "centre": self.centre,
            "scale": self.scale,
            "planes": self.planes,
            "constants": self.constants,
        }


def _units(Z: ArrayLike, centre: Floats, scale: Floats) -> Floats:
    rows = number_table("Z", Z, len(centre))
    with np.errstate(all="ignore"):
        return (rows - centre) / scale


def _is_above(planes: Floats, units: Floats) -> NDArray[np.bool_]:
    """The side test, with the engines' order of operations and so with their rounding."""
    heights = np.repeat(planes[:, -1:], len(units), axis=1)
    with np.errstate(all="ignore"):
        for column in range(units.shape[1]):
            heights += planes[:, column, None] * units[:, column]
        return heights > 0


def _decimal(value: Fraction, digits: int) -> str:
    context = Context(prec=digits)
    number = context.normalize(context.divide(Decimal(value.numerator), Decimal(value.denominator)))
    return format(number, "f" if -5 <= number.adjusted() < 16 else "e")
