"""The default: a mix of lanes for real tables."""

from dataclasses import dataclass

from stochad._types import Floats, State
from stochad.spaces.base import Grid
from stochad.spaces.finite import Finite
from stochad.spaces.stumps import Stumps


@dataclass(frozen=True)
class Auto:
    """A mix of trees, a linear model and the paper's learner on `Stumps`, for real tables.

    It takes columns of any scale, text categories, missing values, and columns and classes that
    first appear late. Its guarantee and its certificate are against `Stumps`.

    Examples:
        >>> import stochad as sa
        >>> learner = sa.EStochAd(sa.Auto(), seed=0)
        >>> learner.learn({"size": 3.5, "colour": "red"}, "apple")
        >>> learner.learn({"size": None, "colour": "yellow"}, "banana")
        >>> learner.classes
        ('apple', 'banana')
    """


class AutoStumps(Stumps):
    """The cold lane of `Auto`, which knows only one class until a second appears."""

    def __repr__(self) -> str:
        return "Stumps()"

    def _build(self, rows: Floats, classes: int, threads: int = 1) -> Grid:
        if classes == 1:
            return _ONLY_CLASS._build(rows[:0], 1)
        return super()._build(rows, classes, threads)

    def _restore_grid(self, state: State, width: int, classes: int) -> Grid:
        if classes == 1:
            return _ONLY_CLASS._restore_grid(state, width, 1)
        return super()._restore_grid(state, width, classes)

    def _capacity(self, max_experts: int, width: int, classes: int) -> int:
        capacity = super()._capacity(max_experts, width, max(2, classes))
        if classes > 2 and width * classes * (classes - 1) > 200:
            # A round then costs about 2 ns for each column, class and row: hold it near 30 us.
            return min(capacity, max(8, 2**14 // (width * classes)))
        return capacity


def always_the_only_class(x: Floats) -> int:
    return 0


_ONLY_CLASS = Finite([always_the_only_class])
