"""What the chain spaces share: cuts on a line, and hypotheses that are constant between them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.types import Floats, Indices
from stochad._core.pools.cells import best_pieces
from stochad.spaces.base import Best, GridTooLarge, Hypothesis, NamedSpace, first_occurrences

MEMORY_LIMIT = 2**30
LARGEST_TABLE = 2**28


@dataclass(frozen=True)
class Pieces(Hypothesis):
    """A class for each piece of one column.

    Attributes:
        width: The number of features.
        column: The feature that is read.
        cuts: Increasing. An input equal to a cut belongs to the piece above it.
        classes: One more class index than there are cuts.
    """

    width: int
    column: int
    cuts: tuple[float, ...]
    classes: tuple[int, ...]

    def predict(self, Z: ArrayLike) -> Indices:
        values = number_table("Z", Z, self.width)[:, self.column]
        return np.array(self.classes)[np.searchsorted(self.cuts, values, side="right")]

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        if not self.cuts:
            return f"always {classes[self.classes[0]]}"
        rules = [
            f"{classes[label]} if {columns[self.column]} >= {cut:.12g}"
            for cut, label in zip(self.cuts, self.classes[1:], strict=True)
        ]
        return ", else ".join([*reversed(rules), str(classes[self.classes[0]])])


class ChainSpace(NamedSpace):
    """A space whose engine stores cuts and not hypotheses, so that only memory limits it."""

    def check_budget(self, rows: Floats, classes: int, max_experts: int) -> None:
        capacity = self.capacity(max_experts, rows.shape[1], classes)
        if len(rows) <= capacity:
            return
        distinct = len(first_occurrences(rows))
        if distinct > capacity:
            raise GridTooLarge(
                f"a grid of {self!r} with {classes} classes on {distinct:,} distinct inputs would "
                f"pass the limits of its engine; {capacity:,} inputs would fit"
            )


def cuts_between(lower: Floats, upper: Floats) -> Floats:
    """A cut with lower < cut <= upper for each pair: the midpoint, where doubles have one."""
    with np.errstate(under="ignore"):
        middle = lower * 0.5
        middle += upper * 0.5
    np.copyto(middle, upper, where=middle <= lower)
    return middle


def line_cuts(values: Floats) -> Floats:
    """A cut between each two neighbouring values."""
    ordered = np.sort(values)
    cuts = cuts_between(ordered[:-1], ordered[1:])
    distinct = ordered[1:] > ordered[:-1]
    return cuts if distinct.all() else cuts[distinct]


def missing_lowest(values: Floats) -> Floats:
    """`values` with NaN, which lies below every cut, as minus infinity."""
    return np.fmax(values, -np.inf, order="C")


def losses_by_cell(values: Floats, losses: Floats) -> tuple[Floats, Floats]:
    """The cuts between `values`, and the rows of `losses` summed in each cell that they make."""
    if not len(values):
        return np.empty(0), np.zeros((1, losses.shape[1]))
    values = missing_lowest(values)
    order = np.argsort(values)
    ordered = values[order]
    firsts = 1 + np.flatnonzero(ordered[1:] > ordered[:-1])
    sums = np.take(losses, order, axis=0)
    if len(firsts) + 1 < len(values):
        sums = np.add.reduceat(sums, np.r_[0, firsts], axis=0)
    return cuts_between(ordered[firsts - 1], ordered[firsts]), sums


def excess_losses(losses: Floats) -> Floats:
    """Losses that rank hypotheses as `losses` do, but are >= 0 and cannot sum to infinity."""
    if max(losses.max(initial=0), -losses.min(initial=0)) > 2.0**960:
        losses = losses * 2.0**-64
    return losses - losses.min(axis=1, keepdims=True)


def best_on_column(
    width: int, column: int, cuts: Floats, cell_losses: Floats, most_cuts: int
) -> tuple[float, Pieces]:
    loss, starts, classes = best_pieces(cell_losses, most_cuts)
    chosen = tuple(float(cuts[start - 1]) for start in starts[1:])
    return loss, Pieces(width, column, chosen, tuple(classes))


def scored(hypothesis: Pieces, rows: Floats, losses: Floats) -> Best:
    """`hypothesis`, known to be best, with its total of `losses`."""
    pieces = np.searchsorted(
        hypothesis.cuts, missing_lowest(rows[:, hypothesis.column]), side="right"
    )
    paid = losses[np.arange(len(rows)), np.array(hypothesis.classes)[pieces]]
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(paid.sum())
    if not math.isfinite(total):
        total = math.fsum(paid * 2.0**-64) * 2.0**64
    return Best(total, hypothesis, total)


def empty_table(size: int, rows: int) -> Indices:
    """Room for the class of each of `size` hypotheses on each of `rows` rows."""
    if size * max(rows, 8) > LARGEST_TABLE:
        raise GridTooLarge(
            f"a table of {size:,} hypotheses by {rows:,} rows is too large; "
            f"{LARGEST_TABLE:,} entries and {LARGEST_TABLE // 8:,} hypotheses would fit"
        )
    return np.empty((size, rows), dtype=np.int16)
