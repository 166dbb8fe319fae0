"""A space that is a list of functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.limits import MAX_CLASSES
from stochad._base.saved import saved_array
from stochad._base.types import Floats, Indices, State
from stochad.spaces.base import Best, Grid, Hypothesis, NamedSpace
from stochad.spaces.table import TableGrid

BLOCK_ROWS = 256


class Finite(NamedSpace):
    """A fixed list of functions.

    Each takes one row, as a 1-d array, and returns a class: a label, or its index where no label
    is itself a number. For regression each returns a number.

    Attributes:
        functions: The hypotheses, as a tuple.

    Args:
        callables: Functions from a row to a label or, in regression, a number.

    Examples:
        >>> space = Finite([lambda x: 0, lambda x: int(x[0] > 1), lambda x: int(x[0] > 5)])
        >>> space.grid([[0.0], [2.0]]).predict([[3.0]]).tolist()
        [[0], [1]]
    """

    def __init__(self, callables: Iterable[Callable[[Any], Any]]) -> None:
        if not isinstance(callables, Iterable):
            raise ValueError(f"Finite takes a list of functions, not {callables!r}")
        self.functions = tuple(callables)
        if not self.functions:
            raise ValueError("Finite needs at least one function")
        for index, function in enumerate(self.functions):
            if not callable(function):
                raise ValueError(f"item {index} of Finite is {function!r}, not a function")
        self._indices: dict[Hashable, int] = {index: index for index in range(MAX_CLASSES)}

    def __repr__(self) -> str:
        return f"Finite({len(self.functions)} functions)"

    def with_labels(self, labels: Sequence[Hashable]) -> Finite:
        space = Finite(self.functions)
        space._indices = {label: index for index, label in enumerate(labels)}
        if not any(isinstance(label, int | float) for label in labels):
            space._indices |= {index: index for index in range(len(labels))}
        return space

    def evaluate(self, members: Sequence[int], rows: Floats, classes: int) -> Indices:
        table = np.empty((len(members), len(rows)), dtype=np.int16)
        frozen = rows.view()
        frozen.flags.writeable = False
        inputs = list(frozen)
        for line, member in zip(table, members, strict=True):
            line[:] = [self._index(member, x, classes) for x in inputs]
        return table

    def _index(self, member: int, x: Floats, classes: int) -> int:
        output = self.functions[member](x)
        if isinstance(output, np.ndarray) and output.size == 1:
            output = output.item()
        index = self._indices.get(output, classes) if isinstance(output, Hashable) else classes
        if index >= classes:
            raise ValueError(
                f"function {member} of Finite gave {output!r} at x = {x.tolist()}, "
                f"which is not one of the {classes} classes"
            )
        return index

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> Grid:
        # Functions are split by their outputs, and one that stands alone is not called again.
        members = []
        tied = [list(range(len(self.functions)))]
        for start in range(0, len(rows), BLOCK_ROWS):
            groups: dict[tuple[int, bytes], list[int]] = {}
            for group in tied:
                table = self.evaluate(group, rows[start : start + BLOCK_ROWS], classes)
                for member, line in zip(group, table, strict=True):
                    groups.setdefault((group[0], line.tobytes()), []).append(member)
            members += [group[0] for group in groups.values() if len(group) == 1]
            tied = [group for group in groups.values() if len(group) > 1]
        members += [group[0] for group in tied]
        return FiniteGrid(self, sorted(members), rows.shape[1], classes)

    def restore_grid(self, state: State, width: int, classes: int) -> Grid:
        members = saved_array(state, "members", None, dtype=np.int64).tolist()
        if not members or not all(0 <= member < len(self.functions) for member in members):
            raise ValueError("the saved grid does not fit the functions of this Finite")
        return FiniteGrid(self, members, width, classes)

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        if len(self.functions) <= max_experts:
            return 2**62
        return next(rows for rows in range(64) if classes ** (rows + 1) > max_experts)

    def dimension(self, width: int, classes: int) -> int:
        return max(1, len(self.functions).bit_length() - 1)

    def patterns(self, rows: int, width: int, classes: int) -> int:
        return int(min(len(self.functions), classes ** min(rows, 64)))

    def best(self, rows: Floats, losses: Floats, interval: bool = False) -> Best:
        classes = losses.shape[1]
        rounds = np.arange(len(rows))
        totals = [
            float(losses[rounds, self.evaluate([member], rows, classes)[0]].sum())
            for member in range(len(self.functions))
        ]
        return Best(min(totals), Function(self, int(np.argmin(totals)), classes), min(totals))


class FiniteGrid(TableGrid):
    def __init__(self, space: Finite, members: list[int], width: int, classes: int) -> None:
        super().__init__(len(members), width, classes)
        self._space = space
        self._members = members

    def _table(self, rows: Floats) -> Indices:
        return self._space.evaluate(self._members, rows, self._classes)

    def _member(self, index: int) -> Hypothesis:
        return Function(self._space, self._members[index], self._classes)

    def state(self) -> State:
        return {"members": np.array(self._members, dtype=np.int64)}


@dataclass(frozen=True)
class Function(Hypothesis):
    """Function number `index` of a `Finite`."""

    space: Finite
    index: int
    classes: int

    def predict(self, Z: ArrayLike) -> Indices:
        return self.space.evaluate([self.index], number_table("Z", Z), self.classes)[0]

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        name = getattr(self.space.functions[self.index], "__name__", "<lambda>")
        return f"function {self.index}" + ("" if name == "<lambda>" else f" ({name})")
