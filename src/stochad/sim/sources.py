"""Where a study's inputs come from. A source is any callable `(n, rng) -> X`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from stochad._base.arrays import number_table
from stochad._base.checks import finite_number, number_range, positive_number, whole_number
from stochad._base.types import Floats

Source: TypeAlias = Callable[[int, Generator], ArrayLike]

MOST_CENTRE_CELLS = 2**26  # clusters by features
MOST_CATEGORIES = 10**6


def draw(source: Source, n: int, rng: Generator) -> NDArray[Any]:
    """`n` checked rows from `source`: numbers or, if any cell is text, an array of objects."""
    given = source(n, rng)
    cells = np.asarray(given, None if isinstance(given, np.ndarray) else object)
    if cells.dtype.kind in "OUT" and any(isinstance(cell, str) for cell in cells.flat):
        rows = cells.astype(object).reshape(len(cells), -1)
    else:
        rows = number_table("the inputs", given)
    if len(rows) != n:
        raise ValueError(f"the source of inputs gave {len(rows):,} rows when asked for {n:,}")
    return rows


@dataclass(frozen=True)
class Uniform:
    """I.i.d. inputs, uniform on the cube [low, high)^dimension.

    Args:
        dimension: The number of features.
        low: Each feature's least value.
        high: Its greatest.

    Examples:
        >>> Uniform(2)(100, np.random.default_rng(0)).shape
        (100, 2)
    """

    dimension: int = 1
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        whole_number("dimension", self.dimension, 1)
        number_range("(low, high)", (self.low, self.high))

    def __call__(self, n: int, rng: Generator) -> Floats:
        return rng.uniform(self.low, self.high, (n, self.dimension))


@dataclass(frozen=True)
class Gaussian:
    """I.i.d. inputs with independent normal features.

    Args:
        dimension: The number of features.
        mean: Each feature's.
        scale: Each feature's standard deviation.

    Examples:
        >>> Gaussian(3, scale=2.0)(100, np.random.default_rng(0)).shape
        (100, 3)
    """

    dimension: int = 1
    mean: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        whole_number("dimension", self.dimension, 1)
        finite_number("mean", self.mean)
        positive_number("scale", self.scale)

    def __call__(self, n: int, rng: Generator) -> Floats:
        return rng.normal(self.mean, self.scale, (n, self.dimension))


@dataclass(frozen=True)
class Lattice:
    """I.i.d. inputs whose features are whole numbers from 0 to `side` - 1.

    Args:
        dimension: The number of features.
        side: The number of values that a feature takes.

    Examples:
        >>> np.unique(Lattice(2, side=3)(100, np.random.default_rng(0)))
        array([0., 1., 2.])
    """

    dimension: int = 1
    side: int = 10

    def __post_init__(self) -> None:
        whole_number("dimension", self.dimension, 1)
        whole_number("side", self.side, 1, 2**53)

    def __call__(self, n: int, rng: Generator) -> Floats:
        return rng.integers(self.side, size=(n, self.dimension)).astype(np.float64)


@dataclass(frozen=True)
class Clusters:
    """I.i.d. inputs in tight clusters. Each game draws its own centres from a standard normal.

    With labels that no plane fits, a learner that searches locally can settle on a poor plane.

    Args:
        dimension: The number of features.
        count: The number of clusters, which are equally likely.
        spread: Each feature's standard deviation within a cluster, from 0 up.

    Examples:
        >>> X = Clusters(2, count=3, spread=0)(100, np.random.default_rng(0))
        >>> len(np.unique(X, axis=0))
        3
    """

    dimension: int
    count: int
    spread: float

    def __post_init__(self) -> None:
        dimension = whole_number("dimension", self.dimension, 1, MOST_CENTRE_CELLS)
        whole_number("count", self.count, 1, MOST_CENTRE_CELLS // dimension)
        if finite_number("spread", self.spread) < 0:
            raise ValueError(f"spread must be 0 or more, not {self.spread!r}")

    def __call__(self, n: int, rng: Generator) -> Floats:
        centres = rng.normal(size=(self.count, self.dimension))
        offsets = rng.normal(0, self.spread, (n, self.dimension))
        return centres[rng.integers(self.count, size=n)] + offsets


@dataclass(frozen=True)
class Categories:
    """I.i.d. inputs whose features are categories: the words "c0", "c1" and so on.

    Only `Auto` learns them, and regret is then to a concept or a rule.

    Args:
        dimension: The number of features.
        count: The number of categories of each.
        skew: Category k has a chance in proportion to (k + 1)^-skew. At 0 all are alike.

    Examples:
        >>> np.unique(Categories(2, count=3)(100, np.random.default_rng(0))).tolist()
        ['c0', 'c1', 'c2']
    """

    dimension: int = 1
    count: int = 10
    skew: float = 0.0

    def __post_init__(self) -> None:
        whole_number("dimension", self.dimension, 1)
        whole_number("count", self.count, 1, MOST_CATEGORIES)
        if finite_number("skew", self.skew) < 0:
            raise ValueError(f"skew must be 0 or more, not {self.skew!r}")

    def __call__(self, n: int, rng: Generator) -> NDArray[Any]:
        names = np.array([f"c{number}" for number in range(self.count)], object)
        weights = np.arange(1.0, self.count + 1) ** -self.skew
        return rng.choice(names, (n, self.dimension), p=weights / weights.sum())


class Resample:
    """I.i.d. inputs drawn with replacement from the rows of your own table of numbers.

    Args:
        table: A table of numbers.

    Examples:
        >>> Resample([[1, 2], [3, 4]])(5, np.random.default_rng(0)).shape
        (5, 2)
    """

    def __init__(self, table: ArrayLike) -> None:
        self._rows = number_table("table", table).copy()
        if not len(self._rows):
            raise ValueError("the table to resample has no rows")

    def __repr__(self) -> str:
        return f"Resample({len(self._rows):,} rows)"

    def __call__(self, n: int, rng: Generator) -> Floats:
        return self._rows[rng.integers(len(self._rows), size=n)]


@dataclass(frozen=True)
class Smoothed:
    """Inputs that are not i.i.d., but whose density on the unit cube never passes 1 / `sigma`.

    Each is uniform on a window of volume `sigma`. By default the window jumps to a random place
    as each epoch begins, where the grid may have seen nothing.

    Attributes:
        dimension: The number of features.
        sigma: In (0, 1]. At 1 the inputs are i.i.d.
        centres: A source that places the window in each round. It is kept inside the cube.

    Examples:
        >>> X = Smoothed(sigma=0.1)(127, np.random.default_rng(0))
        >>> bool(np.ptp(X[63:]) < 0.1)
        True
    """

    dimension: int = 1
    sigma: float = 0.1
    centres: Source | None = None

    def __post_init__(self) -> None:
        whole_number("dimension", self.dimension, 1)
        if positive_number("sigma", self.sigma) > 1:
            raise ValueError(f"sigma must be at most 1, not {self.sigma!r}")
        if self.centres is not None:
            check_source("centres", self.centres)

    def __call__(self, n: int, rng: Generator) -> Floats:
        side = self.sigma ** (1 / self.dimension)
        if self.centres is None:
            corners = rng.uniform(0, 1 - side, (64, self.dimension))[epoch_of(np.arange(n))]
        else:
            centres = number_table("centres", draw(self.centres, n, rng), self.dimension)
            corners = np.clip(centres - side / 2, 0, 1 - side)
        return corners + rng.uniform(0, side, (n, self.dimension))


@dataclass(frozen=True)
class Drifting:
    """Inputs that are not i.i.d.: those of `source`, moved steadily by `shift` over the game.

    Attributes:
        source: Any source.
        shift: One number for all features, or one for each.

    Examples:
        >>> Drifting(Lattice(side=1), shift=4)(5, np.random.default_rng(0)).ravel()
        array([0., 1., 2., 3., 4.])
    """

    source: Source
    shift: ArrayLike = 1.0

    def __post_init__(self) -> None:
        check_source("source", self.source)
        number_table("shift", np.ravel(self.shift))

    def __call__(self, n: int, rng: Generator) -> Floats:
        rows = draw(self.source, n, rng)
        shift = np.ravel(self.shift)
        if len(shift) not in (1, rows.shape[1]):
            raise ValueError(f"shift has {len(shift)} entries for {rows.shape[1]} feature(s)")
        return rows + np.outer(np.linspace(0, 1, n), shift)


@dataclass(frozen=True)
class Bisection:
    """The paper's adversary that chooses inputs as well as labels. Pass it as `inputs=`, alone.

    It shows the midpoint of an interval, answers with the class that the learner finds less
    likely, and keeps the half in which a threshold still fits every label. Any learner's expected
    regret is at least half the rounds. Doubles allow 53 halvings, so a game has at most 53 rounds.

    Examples:
        >>> import stochad as sa
        >>> from stochad.sim import simulate
        >>> learners = {"paper": lambda seed: sa.EStochAd.paper(sa.Thresholds(), seed=seed)}
        >>> study = simulate(learners, Bisection(), space=sa.Thresholds(), rounds=50, replicates=1)
        >>> bool(study.table["expected_regret"][-1] >= 25)
        True
    """


def epoch_of(t: Any) -> Any:
    """The epoch of the round with `t` rounds before it. Epoch k starts at t = 2^k - 1."""
    return np.frexp(t + 1)[1] - 1


def check_source(name: str, source: object) -> None:
    if isinstance(source, type):
        raise ValueError(f"{name} must be an instance, such as {source.__name__}(), not a class")
    if not callable(source):
        raise ValueError(f"{name} must be a callable (n, rng) -> X; Resample(table) draws rows")
