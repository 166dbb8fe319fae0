"""How a set of real-valued functions is presented to the paper's lane: as one with one output."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochad._checks import as_number, number_table
from stochad._core.cover_pool import CoverPool, FunctionPool
from stochad._core.pool import Pool
from stochad._core.target_scale import Dice
from stochad._types import Floats, State
from stochad.spaces.base import Best, Grid, Hypothesis, Space
from stochad.spaces.finite import Finite
from stochad.targets import Targets


@dataclass(frozen=True)
class Purpose:
    """What the learner asks of its covers."""

    targets: Targets
    dice: Dice
    paper: bool
    fixed_eta: bool
    max_experts: int

    @property
    def adaptive(self) -> bool:
        """Whether a pool may choose its own learning rate."""
        return not (self.paper or self.fixed_eta)


class Curve(Hypothesis):
    """A real-valued hypothesis."""

    @abstractmethod
    def predict(self, Z: ArrayLike) -> Any:
        """The value at each row of `Z`."""


class CoverGrid(Grid):
    """Its pools' `best_loss` is a lower bound for the whole space, in the scale's units."""

    shortfall: str | None = None  # a sentence, if a budget has cost the paper's rate

    def predict(self, Z: ArrayLike) -> Any:
        raise NotImplementedError


class Cover(Space, ABC):
    """A regression space, for one learner."""

    rate: str
    approximates = True  # so a certificate needs the loss's Lipschitz constant
    samples_inputs = False  # so a certificate pays for the gaps between the sampled inputs

    def __init__(self, space: Any, purpose: Purpose) -> None:
        self.space = space
        self.purpose = purpose
        self.inputs = 0  # seen or known so far, which sets how fine the next cover is

    def __repr__(self) -> str:
        return repr(self.space)

    def members(self) -> str:
        """The functions that guarantees are against, in words."""
        raise NotImplementedError

    def _capacity(self, max_experts: int, width: int, classes: int) -> int:
        return sys.maxsize

    def _patterns(self, rows: int, width: int, classes: int) -> int:
        raise NotImplementedError

    def _best(self, rows: Floats, losses: Floats, interval: bool = False) -> Best:
        raise NotImplementedError


@dataclass(frozen=True)
class RealFunction(Curve):
    """Function number `index` of a `Finite`."""

    function: Callable[[Any], Any]
    index: int

    def predict(self, Z: ArrayLike) -> Any:
        rows = number_table("Z", Z).copy()
        return np.array([checked_output(self.index, x, self.function(x)) for x in rows])

    def _describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        name = getattr(self.function, "__name__", "<lambda>")
        return f"function {self.index}" + ("" if name == "<lambda>" else f" ({name})")


def checked_output(index: int, x: Floats, output: Any) -> float:
    if isinstance(output, np.ndarray) and output.size == 1:
        output = output.item()
    number = output if isinstance(output, float) else as_number(output)
    if number is None or not abs(number) < np.inf:
        raise ValueError(
            f"function {index} of Finite gave {output!r} at x = {x.tolist()}, "
            "which is not a finite number"
        )
    return number


def real_functions(space: Finite) -> list[RealFunction]:
    return [RealFunction(function, index) for index, function in enumerate(space.functions)]


class FiniteCover(Cover):
    """A list of functions is its own cover."""

    rate = "O(sqrt(n log N)) for N functions"
    approximates = False

    def members(self) -> str:
        return "its functions, with their values held to the range of the targets"

    def _build(self, rows: Floats, classes: int, threads: int = 1) -> Grid:
        return FunctionGrid(real_functions(self.space), rows.shape[1], self.purpose)

    def _restore_grid(self, state: State, width: int, classes: int) -> Grid:
        if state["functions"] != len(self.space.functions):
            raise ValueError("the saved grid does not fit the functions of this Finite")
        return self._build(np.empty((0, width)), classes)

    def _dimension(self, width: int, classes: int) -> int:
        return 1


class FunctionGrid(CoverGrid):
    def __init__(self, functions: list[RealFunction], width: int, purpose: Purpose) -> None:
        self._functions = functions
        self._width = width
        self._purpose = purpose
        self.size = len(functions)

    def _pool(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        scale, dice = self._purpose.targets.scale, self._purpose.dice
        functions = [member.function for member in self._functions]
        return FunctionPool(self._width, eta, scale, dice, functions, checked_output)

    def _leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        assert isinstance(pool, CoverPool)
        return [(share, self._functions[index]) for share, index in pool.heaviest(count)]

    def _state(self) -> State:
        return {"functions": self.size}
