"""Nondecreasing functions, for regression."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array
from stochad._base.types import Floats, State
from stochad._core.base.pool import Pool
from stochad._core.pools.regression import MonotonePool
from stochad.spaces.base import GridTooLarge, Hypothesis, LaneGrid
from stochad.spaces.cuts.pieces import MEMORY_LIMIT, line_cuts
from stochad.spaces.regression.cover import Cover, CoverGrid, Curve, Purpose

BYTES_A_LEVEL = 36  # for each cut
MOST_LEVELS = 1024
PIECES_SHOWN = 5


@dataclass(frozen=True)
class Monotone:
    """Nondecreasing functions of a single feature, for `EStochAdRegressor` with a convex loss.

    Examples:
        >>> import stochad as sa
        >>> best = sa.best_in_hindsight(sa.Monotone(), [1, 2, 3], [0, 4, 2], loss="squared")
        >>> best.loss, best.hypothesis.predict([1, 2, 3]).tolist()
        (2.0, [0.0, 3.0, 3.0])
    """


@dataclass(frozen=True, eq=False)
class Steps(Curve):
    """One value for each piece between `cuts`. An input on a cut takes the value above it."""

    cuts: Floats
    values: Floats

    def predict(self, Z: ArrayLike) -> Any:
        return self.values[self.cuts.searchsorted(number_table("Z", Z, 1)[:, 0], side="right")]

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        rules = [
            f"{value:.4g} if {columns[0]} >= {cut:.6g}"
            for cut, value in zip(self.cuts, self.values[1:], strict=True)
        ]
        return "about " + ", else ".join([*reversed(rules), f"{self.values[0]:.4g}"])


class MonotoneCover(Cover):
    """Step functions that rise between past inputs, through evenly spaced levels."""

    rate = "O(sqrt(n log n))"
    needs_convex_loss = True

    def __init__(self, space: Monotone, purpose: Purpose) -> None:
        super().__init__(space, purpose)
        targets = purpose.targets
        untested = targets.stated is None and targets.declared_convex is None
        if not targets.loss.convex and not untested:
            raise ValueError("Monotone needs a loss that is convex in the prediction")

    def members(self) -> str:
        return "the nondecreasing functions into the range of the targets"

    def check_shape(self, width: int, classes: int) -> None:
        if width != 1:
            raise ValueError(f"Monotone takes 1 feature, not {width}")

    def _levels(self, inputs: int) -> int:
        return math.ceil(math.sqrt(max(1, inputs)) / (2 if self.purpose.paper else 4))

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        fits = most_cuts(min(self._levels(self.inputs), MOST_LEVELS)) + 1
        # A sample of a few sqrt(t log t) inputs keeps the rate.
        return fits if self.purpose.paper else min(fits, 1 + 16 * math.isqrt(self.inputs))

    def check_budget(self, rows: Floats, classes: int, max_experts: int) -> None:
        levels = self._levels(len(rows))
        if levels > MOST_LEVELS or len(line_cuts(rows[:, 0])) > most_cuts(levels):
            fits = int((2 * most_cuts(1)) ** (2 / 3) * 0.99)
            raise GridTooLarge(
                f"a cover of Monotone() on {len(rows):,} inputs would pass the limits of its "
                f"engine; {fits:,} inputs would fit"
            )

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> LaneGrid:
        levels = min(self._levels(self.inputs), MOST_LEVELS)
        return Stack(line_cuts(rows[:, 0]), levels, self.purpose)

    def restore_grid(self, state: State, width: int, classes: int) -> LaneGrid:
        cuts = saved_array(state, "cuts", None)
        levels = whole_number("the saved levels", state["levels"], 1, MOST_LEVELS)
        if (cuts[1:] <= cuts[:-1]).any() or len(cuts) > most_cuts(levels):
            raise ValueError("the saved cuts do not make a grid")
        return Stack(cuts, levels, self.purpose)

    def dimension(self, width: int, classes: int) -> int:
        return 1

    def gap_events(self, sampled: int, others: int, width: int, classes: int) -> int:
        return sampled + 1


def most_cuts(levels: int) -> int:
    return MEMORY_LIMIT // (BYTES_A_LEVEL * levels)


class Stack(CoverGrid):
    """A threshold for each level. `size` counts one level's, since that sets the learning rate."""

    def __init__(self, cuts: Floats, levels: int, purpose: Purpose) -> None:
        self._cuts = cuts
        self._levels = levels
        self._purpose = purpose
        self.size = len(cuts) + 2
        if levels == MOST_LEVELS:
            self.shortfall = (
                f"The range has its most levels, {MOST_LEVELS:,}. Regret gains half a level's loss "
                "a round; the certificate includes it."
            )

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        rate = None if self._purpose.adaptive else eta
        scale = self._purpose.targets.scale
        return MonotonePool(rate, scale, self._cuts, self._levels)

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        # The mean that is played, at the middle of each of a few equally likely pieces.
        pieces = min(PIECES_SHOWN, len(self._cuts) + 1)
        marks = np.r_[-np.finfo(float).max, self._cuts][
            (np.arange(1, 2 * pieces) * (len(self._cuts) + 1)) // (2 * pieces)
        ]
        values = np.concatenate([pool.mass_at(np.array([x])) for x in marks[::2]])
        return [(1.0, Steps(marks[1::2], values))]

    def state(self) -> State:
        return {"cuts": self._cuts.copy(), "levels": self._levels}
