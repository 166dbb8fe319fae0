"""What a space, its grids and its hypotheses provide."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stochad._base.arrays import number_table
from stochad._base.checks import whole_number
from stochad._base.limits import MAX_CLASSES, PAPER_EXPERTS
from stochad._base.types import Floats, Indices, State
from stochad._core.base.pool import Pool
from stochad.spaces.pool import GridPool

LOST_RATE = "has cost the paper's rate"  # in every sentence that says so


class GridTooLarge(ValueError):
    """A grid or an exact search would pass its budget. The message says what would fit."""


class Hypothesis(ABC):
    """One member of a space."""

    @abstractmethod
    def predict(self, Z: ArrayLike) -> Indices:
        """The class index for each row of `Z`.

        Args:
            Z: A table of numbers.

        Returns:
            An array of shape (rows,).

        Raises:
            ValueError: The table is not valid. The message names the row.
        """

    @abstractmethod
    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        """The rule in words, such as "spam if length >= 4.5, else ham"."""


@dataclass(frozen=True)
class Best:
    """The best hypothesis in hindsight.

    Attributes:
        loss: The total loss of `hypothesis`.
        hypothesis: A member of the space, with `predict(Z)`.
        lower_bound: No member has less. It equals `loss` unless an interval was asked for.
    """

    loss: float
    hypothesis: Hypothesis
    lower_bound: float


class LaneGrid(ABC):
    """What a lane needs of a grid.

    Attributes:
        size: The number of hypotheses.
    """

    size: int

    @abstractmethod
    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        """The fastest engine for about `horizon` rounds on this grid, with all losses at zero."""

    @abstractmethod
    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        """At most `count` hypotheses of `pool` with their shares of the weight, heaviest first."""

    @abstractmethod
    def state(self) -> State:
        """The hypotheses, for `Space.restore_grid`."""


class Grid(LaneGrid):
    """One hypothesis for each way that a space can label some inputs.

    Attributes:
        size: The number of hypotheses.
    """

    @abstractmethod
    def predict(self, Z: ArrayLike) -> Indices:
        """List what every hypothesis predicts.

        Args:
            Z: A table of numbers.

        Returns:
            Class indices, with shape (size, rows).

        Raises:
            GridTooLarge: The result would not fit in memory.
        """

    def pool(self, eta: float, prior: ArrayLike | None = None) -> GridPool:
        """Start exponential weights on this grid, with its fastest engine.

        Args:
            eta: The learning rate, from 0 up.
            prior: The first weights, in any scale and in the order of `predict`, with shape
                (size,). A round then visits every hypothesis.

        Returns:
            A pool in which every loss is 0.

        Raises:
            ValueError: An argument is not valid.
        """
        return GridPool(self, eta, prior)

    @abstractmethod
    def relative_losses(self, pool: Pool) -> Floats:
        """Each hypothesis's total loss in `pool`, less any constant."""

    def settled_state(self, pool: Pool) -> State:
        """`pool.state()`, with no work put off on the strength of its learning rate."""
        return pool.state()


class LaneSpace(ABC):
    """What a lane needs of a space: a grid on past inputs, within a budget."""

    def check_shape(self, width: int, classes: int) -> None:  # noqa: B027
        """Raise a ValueError if the space cannot have this many features or classes."""

    def check_budget(self, rows: Floats, classes: int, max_experts: int) -> None:
        """Raise GridTooLarge if the grid on `rows` might not fit."""
        capacity = self.capacity(max_experts, rows.shape[1], classes)
        if len(rows) <= capacity:
            return
        distinct = len(first_occurrences(rows))
        if distinct > capacity:
            raise GridTooLarge(
                f"a grid of {self!r} on {distinct:,} distinct inputs would pass its budget "
                f"(max_experts={max_experts:,}); {capacity:,} inputs would fit"
            )

    def check_built(self, grid: LaneGrid, max_experts: int) -> None:  # noqa: B027
        """Raise GridTooLarge for a grid whose size could not be known in advance."""

    def rows_that_fit(self, rows: Floats, order: Indices, classes: int, max_experts: int) -> int:
        """The longest start of rows[order] whose grid fits. Repeated rows cost nothing."""
        capacity = self.capacity(max_experts, rows.shape[1], classes)
        count = capacity + 1
        while len(firsts := first_occurrences(rows[order[:count]])) <= capacity:
            if count >= len(rows):
                return len(rows)
            count *= 4
        return int(firsts[capacity])

    @abstractmethod
    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> LaneGrid:
        """The grid on checked `rows`, which may repeat. With no rows it has one hypothesis."""

    @abstractmethod
    def restore_grid(self, state: State, width: int, classes: int) -> LaneGrid:
        """The inverse of `Grid.state`."""

    @abstractmethod
    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        """The most distinct rows whose grid fits `max_experts` stored experts and in memory."""


class ProofSpace(ABC):
    """What a proof needs of a space, to bound how far a grid can fall short of it."""

    @abstractmethod
    def dimension(self, width: int, classes: int) -> int:
        """An upper bound on the VC dimension; with more classes, the Natarajan dimension."""

    @abstractmethod
    def gap_events(self, sampled: int, others: int, width: int, classes: int) -> int:
        """M in the gap lemma: how many sets of rows might separate a hypothesis from the grid.

        It is 0 if the pool's best loss is a bound for the whole space, whatever the inputs.
        """


class Space(LaneSpace):
    """A set of classifiers, with grids that can be listed and a best member in hindsight."""

    def grid(self, X: ArrayLike, classes: int = 2) -> Grid:
        """One hypothesis for each way of labelling the rows of `X` with `classes` classes.

        Args:
            X: A table of numbers.
            classes: The number of classes.

        Returns:
            The grid, with `size`, `predict` and `pool`.

        Raises:
            GridTooLarge: It would pass 2^24 hypotheses.
        """
        rows = number_table("X", X)
        classes = whole_number("classes", classes, 2, MAX_CLASSES)
        self.check_shape(rows.shape[1], classes)
        self.check_budget(rows, classes, PAPER_EXPERTS)
        return self.build_grid(rows, classes)

    def with_labels(self, labels: Sequence[Hashable]) -> Space:
        """The space for these classes, where its hypotheses give labels and not indices."""
        return self

    @abstractmethod
    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> Grid: ...

    @abstractmethod
    def patterns(self, rows: int, width: int, classes: int) -> int:
        """An upper bound on the number of ways that the space labels `rows` inputs."""

    @abstractmethod
    def best(self, rows: Floats, losses: Floats, interval: bool = False) -> Best:
        """The least total of any finite `losses`, one column a class.

        Out of reach, it raises GridTooLarge quickly, or with `interval` gives proven bounds.
        """

    def exact_within_reach(self, rows: int, width: int, classes: int) -> bool:
        """Whether `best` can be expected to be exact on this many rows."""
        return True

    def worth_trying(self, rows: int, width: int, classes: int) -> bool:
        """Whether `best` could be exact on this many rows, if their labels are easy."""
        return self.exact_within_reach(rows, width, classes)

    def best_found(self, rows: Floats, losses: Floats) -> Best:
        """As `best`, but where that is slow, only a good member."""
        return self.best(rows, losses, interval=True)


class NamedSpace(Space, ProofSpace):
    """A built-in set of classifiers, whose dimension is known."""

    def gap_events(self, sampled: int, others: int, width: int, classes: int) -> int:
        return math.comb(self.patterns(sampled + others, width, classes), 2)


def first_occurrences(rows: Floats) -> Indices:
    """The indices, in order, of the rows that repeat no earlier row."""
    return np.sort(np.unique(whole_rows(rows), return_index=True)[1])


def whole_rows(rows: Floats) -> NDArray[np.void]:
    """Each row as one value, so that equal rows compare equal, missing values too."""
    # Adding 0.0 makes -0.0 and 0.0 the same bytes.
    return (rows + 0.0).view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
