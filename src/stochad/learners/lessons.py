"""A batch's checked feedback, and the order in which it is learned."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from stochad._base.types import Floats, Indices
from stochad._core.backlog import Backlog
from stochad._core.base.lane import Memo


@dataclass(frozen=True)
class Lessons:
    """One entry for each row.

    Attributes:
        given: What the loop takes: each output's loss scaled to [0, 1], or the target.
        labels: The index of the true class, or -1.
        weights: How much the row counts, or None.
        new_classes: By row, those that first come there. Those at -1 are known from the start.
        memos: What was served for the row, or None.
        backlog: In place of those, under `delay=`.
    """

    given: Floats
    labels: Indices
    weights: Floats | None = None
    new_classes: Mapping[int, list[Hashable]] = field(default_factory=dict)
    memos: list[Memo | None] | None = None
    backlog: Backlog | None = None

    def taken(self, order: Indices) -> Lessons:
        """Those of the rows at these places. New classes are numbered again, as they now come."""
        labels = self.labels[order]
        columns = np.arange(self.given.shape[1])
        new_classes = dict(self.new_classes)
        if new_classes and -1 not in new_classes:
            known = len(columns) - len(new_classes)
            names = dict(zip(columns[known:].tolist(), new_classes.values(), strict=True))
            found, firsts = np.unique(labels, return_index=True)
            arrivals = sorted(zip(firsts[found >= known], found[found >= known], strict=True))
            new_classes = {int(row): names[label] for row, label in arrivals}
            columns[known:] = [label for _, label in arrivals]
            labels = np.argsort(columns)[labels]
        return replace(
            self,
            given=self.given[order][:, columns],
            labels=labels,
            weights=None if self.weights is None else self.weights[order],
            new_classes=new_classes,
        )


def in_served_order(memos: list[Memo | None]) -> tuple[Indices, list[Memo | None]] | None:
    """Put rows in the order in which they were served, to be learned so.

    Labels often come sorted, and a model that learned them so would take that for a change. A row
    that was not served keeps its place, and so no later label is learned before it is predicted.

    Returns:
        Their places and their memos, or None if they are in that order.
    """
    times = np.array([(-1, -1) if one is None else (one.rounds, one.serial) for one in memos])
    is_fresh = times[:, 0] < 0
    stretches = np.cumsum(is_fresh | np.r_[False, is_fresh[:-1]])
    order = np.lexsort((times[:, 1], times[:, 0], stretches))
    if (np.diff(order) == 1).all():
        return None
    return order, [memos[row] for row in order.tolist()]


def with_twins_mixed(order: Indices, memos: list[Memo | None]) -> Indices:
    """Rows that are alike took their memos in the order of their labels, which may be sorted."""
    marks = np.array([0 if memo is None else memo.fingerprint for memo in memos], np.uint64)
    stretches = np.cumsum(marks == 0)
    shuffled = np.lexsort((np.random.default_rng(0).random(len(order)), marks, stretches))
    mixed = order.copy()
    mixed[np.lexsort((marks, stretches))] = order[shuffled]
    return mixed
