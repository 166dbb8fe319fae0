"""The two ways in which baselines use a space: as a fixed list, or through its best member."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stochad._base.types import Floats, Indices
from stochad.data.labels import Labels
from stochad.spaces.auto import Auto
from stochad.spaces.base import Grid, Hypothesis, Space
from stochad.spaces.custom import as_space
from stochad.spaces.finite import Finite, Function


def checked_space(space: Any, labels: Labels) -> Space:
    if isinstance(space, Auto):
        raise ValueError("a baseline needs a named space, such as Halfspaces(), and not Auto")
    return as_space(space).with_labels(labels.values)


class Experts:
    """A `Finite`, a list of functions or a grid, as a fixed list of hypotheses."""

    def __init__(self, experts: Any, labels: Labels) -> None:
        self._classes = len(labels)
        self._source: Finite | Grid
        if isinstance(experts, Grid):
            self._source = experts
            self.size = experts.size
        elif isinstance(experts, Finite | Iterable):
            finite = experts if isinstance(experts, Finite) else Finite(experts)
            self._source = finite.with_labels(labels.values)
            self.size = len(finite.functions)
        else:
            raise ValueError(
                "experts must be a Finite, a list of functions or a grid such as "
                f"Thresholds().grid(X), not {experts!r}"
            )

    def outputs(self, row: Floats) -> Indices:
        if isinstance(self._source, Finite):
            return self._source.evaluate(range(self.size), row[None], self._classes)[:, 0]
        outputs = self._source.predict(row[None])[:, 0]
        if outputs.max() >= self._classes:
            raise ValueError(f"the grid has more than the learner's {self._classes} classes")
        return outputs


class Past:
    """Rounds so far, and the member of a space that did best on them."""

    def __init__(self, space: Any, labels: Labels) -> None:
        self.space = checked_space(space, labels)
        self.count = 0
        self._classes = len(labels)
        self._experts = Experts(self.space, labels) if isinstance(self.space, Finite) else None
        # Each round's losses, then its row, or for a Finite its outputs, which are slow to get.
        self._table = np.empty((0, 0))

    @property
    def losses(self) -> Floats:
        return self._table[: self.count, : self._classes]

    def add(self, row: Floats, losses: Floats) -> None:
        self.space.check_shape(len(row), self._classes)
        entry = np.append(losses, row if self._experts is None else self._experts.outputs(row))
        if self.count in (0, len(self._table)):
            self._table = np.resize(self._table, (2 * self.count + 16, len(entry)))
        self._table[self.count] = entry
        self.count += 1

    def add_and_lead(self, row: Floats, losses: Floats) -> Hypothesis:
        """Add a round and find the new leader, or if that fails, change nothing."""
        self.add(row, losses)
        try:
            return self.leader(row)
        except BaseException:
            self.count -= 1
            raise

    def leader(self, row: Floats, losses: Floats | None = None) -> Hypothesis:
        """The best member for `losses`, by default the true ones. `row` is the next input."""
        self.space.check_shape(len(row), self._classes)
        seen = np.ascontiguousarray(self._table[: self.count, self._classes :])
        losses = np.ascontiguousarray(self.losses if losses is None else losses)
        if self.count == 0:
            best = self.space.best(row[None], np.zeros((1, self._classes))).hypothesis
        elif isinstance(self.space, Finite):
            totals = np.take_along_axis(losses, seen.astype(np.intp), axis=1).sum(axis=0)
            best = Function(self.space, int(totals.argmin()), self._classes)
        else:
            best = self.space.best(seen, losses).hypothesis
        if best is None:
            raise ValueError(f"the best in hindsight of {self.space!r} must have a .hypothesis")
        return best


def output(hypothesis: Hypothesis, row: Floats) -> int:
    return int(hypothesis.predict(row[None])[0])
