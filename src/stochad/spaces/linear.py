"""Affine functions, for regression."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from stochad._base.checks import positive_number, whole_number
from stochad._base.types import Floats, Indices, State
from stochad._core.base.pool import Pool
from stochad._core.pools.regression import CoverPool, DescentPool, LatticePool
from stochad.spaces.base import LOST_RATE, GridTooLarge, Hypothesis, LaneGrid
from stochad.spaces.regression.affine import Frame
from stochad.spaces.regression.cover import Cover, CoverGrid, Purpose

MOST_FEATURES = 1000
# Of a cover's radius, the part spent on rounding the outputs.
ROUNDING_SHARE = 0.25
WILD = 100  # times as far from a column's median as all but a few of its values
FINEST_RADIUS = 2.0**-20


@dataclass(frozen=True)
class Linear:
    """Affine functions of the features, for `EStochAdRegressor`.

    Guarantees are against those that stay within the range of the targets on the inputs.

    Examples:
        >>> import stochad as sa
        >>> best = sa.best_in_hindsight(sa.Linear(), [0, 1, 2, 3], [1, 3, 5, 17])
        >>> round(best.loss, 6)
        10.0
    """


class LinearCover(Cover):
    """A lattice of functions or, where the loss is convex, descent over all of them."""

    rate = "O(sqrt(n d log n))"

    @property
    def descends(self) -> bool:
        return self.purpose.adaptive and self.purpose.targets.loss.convex

    def members(self) -> str:
        return "the affine functions that stay within the range of the targets on the inputs"

    def features(self, width: int) -> int:
        """How many of a row's first entries the functions read."""
        return width

    def check_shape(self, width: int, classes: int) -> None:
        if self.features(width) > MOST_FEATURES:
            raise ValueError(f"Linear takes at most {MOST_FEATURES:,} features, not {width:,}")

    def dimension(self, width: int, classes: int) -> int:
        return self.features(width) + 1

    def _radius(self, inputs: int) -> float:
        # The default's is wider because each round visits the whole cover; the rate is the same.
        return max(FINEST_RADIUS, (1 if self.purpose.paper else 2) / math.sqrt(max(1, inputs)))

    def check_budget(self, rows: Floats, classes: int, max_experts: int) -> None:
        rank = Frame.on(rows).rank
        if len(rows) and lattice(rank, self._radius(len(rows)), max_experts) is None:
            fits = 1 << len(rows).bit_length()
            while fits > 1 and lattice(rank, self._radius(fits - 1), max_experts) is None:
                fits //= 2
            raise GridTooLarge(
                f"a cover of Linear() on {len(rows):,} inputs in {rank} dimensions would pass its "
                f"budget (max_experts={max_experts:,}); {fits - 1:,} inputs would fit"
            )

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> LaneGrid:
        purpose = self.purpose
        width = rows.shape[1]
        rows = rows[:, : self.features(width)]
        frame = Frame.on(rows if purpose.paper else without_wild_rows(rows))
        if self.descends:
            return Ball(frame, width, purpose, self.inputs)
        radius = self._radius(self.inputs)
        while (runs := lattice(frame.rank, radius, purpose.max_experts)) is None:
            radius *= 1.25
        return self._lattice_grid(frame, width, radius, self._radius(self.inputs), runs)

    def _lattice_grid(
        self, frame: Frame, width: int, radius: float, wanted: float, runs: tuple[Indices, Indices]
    ) -> LaneGrid:
        grid = Lattice(frame, width, self.purpose, radius, wanted, *runs)
        if radius > wanted:
            grid.shortfall = (
                f"The budget (max_experts) {LOST_RATE}: the cover's radius is "
                f"{radius:.2g} of the range, where the rate needs {wanted:.2g}. Regret gains that "
                "share of the largest loss a round; the certificate includes it."
            )
        return grid

    def restore_grid(self, state: State, width: int, classes: int) -> LaneGrid:
        frame = Frame.restore(state["frame"], self.features(width))
        if "radius" not in state:
            inputs = whole_number("the saved inputs", state["inputs"], 0, 2**62)
            return Ball(frame, width, self.purpose, inputs)
        radius, wanted = (positive_number(name, state[name]) for name in ("radius", "wanted"))
        valid = FINEST_RADIUS <= radius < 1e6
        if not valid or (runs := lattice(frame.rank, radius, self.purpose.max_experts)) is None:
            raise ValueError("the saved cover does not fit its budget")
        return self._lattice_grid(frame, width, radius, wanted, runs)


def without_wild_rows(rows: Floats) -> Floats:
    """A function that keeps to the range on a wild row can hardly use that row's column.

    A cover on the other rows holds all the same functions, and more. At most ln(n) rows go.
    """
    most = int(math.log(len(rows))) if len(rows) > 8 else 0
    if not most:
        return rows
    halves = np.nan_to_num(rows) / 2
    distances = np.abs(halves - np.median(halves[:: 1 + len(rows) // 64], axis=0))
    usual = np.partition(distances, -most - 1, axis=0)[-most - 1]
    wild = ((distances / WILD > usual) & (usual > 0)).any(axis=1)
    return rows[~wild] if wild.sum() <= most else rows


def spacing_of(rank: int, radius: float) -> float:
    return 2 * (1 - ROUNDING_SHARE) * radius / math.sqrt(rank + 1)


def lattice(rank: int, radius: float, budget: int) -> tuple[Indices, Indices] | None:
    """The lattice points nearest to some point of the ball of radius 1/2, or None past `budget`.

    They come in runs along the last axis: the other coordinates, and how far each run reaches.
    """
    slopes = np.empty((1, 0), dtype=np.intc)
    room = np.array([(0.5 / spacing_of(rank, radius)) ** 2])
    while True:
        reaches = (np.sqrt(np.maximum(room, 0)) + 0.5).astype(np.intc)
        lengths = 2 * reaches.astype(np.int64) + 1
        size = int(lengths.sum())
        if slopes.shape[1] == rank:
            return (slopes, reaches) if size <= budget else None
        # A run's coordinates take the memory and time of about a quarter as many functions.
        if size > budget or (size > 1 and size * rank > 4 * budget):
            return None
        runs = np.repeat(np.arange(len(lengths)), lengths)
        steps = np.arange(size) - (np.cumsum(lengths) - reaches - 1)[runs]
        slopes = np.column_stack([slopes[runs], steps.astype(np.intc)])
        room = room[runs] - np.maximum(np.abs(steps) - 0.5, 0) ** 2


class Lattice(CoverGrid):
    """On the past inputs, each member of the space is within `radius` of one of these."""

    def __init__(
        self,
        frame: Frame,
        width: int,
        purpose: Purpose,
        radius: float,
        wanted: float,
        slopes: Indices,
        reaches: Indices,
    ) -> None:
        self._frame = frame
        self._width = width
        self._purpose = purpose
        self._radius = radius
        self._wanted = wanted
        self._slopes = slopes
        self._reaches = reaches
        self._spacing = spacing_of(frame.rank, radius)
        # An even number, so that the middle of the range is a level.
        self._levels = 2 * math.ceil(1 / (4 * ROUNDING_SHARE * radius))
        self.size = int((2 * reaches + 1).sum())

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        scale = self._purpose.targets.scale
        random = self._purpose.random
        layout = (self._slopes, self._reaches, self._spacing, self._levels)
        return LatticePool(self._width, eta, scale, random, self._frame.compiled(), *layout)

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        assert isinstance(pool, CoverPool)
        scale = self._purpose.targets.scale
        stops = np.cumsum(2 * self._reaches + 1)
        leaders: list[tuple[float, Hypothesis]] = []
        for share, index in pool.heaviest(count):
            run = np.searchsorted(stops, index, side="right")
            steps = np.r_[self._slopes[run], index - stops[run] + self._reaches[run] + 1]
            function = self._frame.function(
                steps * self._spacing, scale.low, scale.high - scale.low
            )
            leaders.append((share, function))
        return leaders

    def state(self) -> State:
        return {"frame": self._frame.state(), "radius": self._radius, "wanted": self._wanted}


class Ball(CoverGrid):
    """All the functions that a lattice would approximate. Its pool keeps one and moves it."""

    size = 1

    def __init__(self, frame: Frame, width: int, purpose: Purpose, inputs: int) -> None:
        self._frame = frame
        self._width = width
        self._purpose = purpose
        self._inputs = inputs

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        # About sqrt(t) of t inputs can lie farther out, whatever their tails.
        farthest = math.sqrt((self._frame.rank + 1) * math.sqrt(self._inputs + 1))
        scale = self._purpose.targets.scale
        return DescentPool(self._width, scale, self._frame.compiled(), farthest)

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        scale = self._purpose.targets.scale
        coefficients = pool.state()["coefficients"]
        return [(1.0, self._frame.function(coefficients, scale.low, scale.high - scale.low))]

    def state(self) -> State:
        return {"frame": self._frame.state(), "inputs": self._inputs}
