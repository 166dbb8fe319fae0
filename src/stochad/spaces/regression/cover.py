"""How a set of real-valued functions is presented to the paper's lane: as one with one output."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.checks import as_number
from stochad._base.types import Floats, State
from stochad._core.base.losses import RoundRandom
from stochad._core.base.pool import Pool
from stochad._core.pools.regression import CoverPool, FunctionPool
from stochad.data.targets import Targets
from stochad.spaces.base import Hypothesis, LaneGrid, LaneSpace, ProofSpace
from stochad.spaces.finite import Finite


@dataclass(frozen=True)
class Purpose:
    """What the learner asks of its covers."""

    targets: Targets
    random: RoundRandom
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


class CoverGrid(LaneGrid):
    """Its pools' `best_loss` is a lower bound for the whole space, in the scale's units."""

    shortfall: str | None = None  # a sentence, if a budget has cost the paper's rate


class Cover(LaneSpace, ProofSpace):
    """A regression space, for one learner."""

    rate: str
    approximates = True  # so a certificate needs the loss's Lipschitz constant
    needs_convex_loss = False

    def __init__(self, space: Any, purpose: Purpose) -> None:
        self.space = space
        self.purpose = purpose
        self.inputs = 0  # seen or known so far, which sets how fine the next cover is

    def __repr__(self) -> str:
        return repr(self.space)

    @abstractmethod
    def members(self) -> str:
        """The functions that guarantees are against, in words."""

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        return sys.maxsize

    def gap_events(self, sampled: int, others: int, width: int, classes: int) -> int:
        return 0


@dataclass(frozen=True)
class RealFunction(Curve):
    """Function number `index` of a `Finite`."""

    function: Callable[[Any], Any]
    index: int

    def predict(self, Z: ArrayLike) -> Any:
        rows = number_table("Z", Z).copy()
        return np.array([checked_output(self.index, x, self.function(x)) for x in rows])

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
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

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> LaneGrid:
        return FunctionGrid(real_functions(self.space), rows.shape[1], self.purpose)

    def restore_grid(self, state: State, width: int, classes: int) -> LaneGrid:
        if state["functions"] != len(self.space.functions):
            raise ValueError("the saved grid does not fit the functions of this Finite")
        return self.build_grid(np.empty((0, width)), classes)

    def dimension(self, width: int, classes: int) -> int:
        return 1


class FunctionGrid(CoverGrid):
    def __init__(self, functions: list[RealFunction], width: int, purpose: Purpose) -> None:
        self._functions = functions
        self._width = width
        self._purpose = purpose
        self.size = len(functions)

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        scale = self._purpose.targets.scale
        random = self._purpose.random
        functions = [member.function for member in self._functions]
        return FunctionPool(self._width, eta, scale, random, functions, checked_output)

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        assert isinstance(pool, CoverPool)
        return [(share, self._functions[index]) for share, index in pool.heaviest(count)]

    def state(self) -> State:
        return {"functions": self.size}
