"""The comparator in regret."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stochad._base.types import Floats, Indices
from stochad.data.encoding import encode
from stochad.data.fields import Field
from stochad.data.labels import Labels
from stochad.data.losses import cost_matrix, loss_table, mistakes
from stochad.data.schema import Schema
from stochad.data.table import as_table
from stochad.spaces.auto import Auto
from stochad.spaces.base import Best, Hypothesis
from stochad.spaces.custom import as_space
from stochad.spaces.linear import Linear
from stochad.spaces.monotone import Monotone
from stochad.spaces.regression.hindsight import best_regressor


def best_in_hindsight(
    space: Any,
    X: Any,
    y: Any = None,
    *,
    losses: Any = None,
    classes: Any = None,
    costs: Any = None,
    interval: bool = False,
    **regression: Any,
) -> Best:
    """The member of `space` with the least total loss on these rounds, found exactly.

    Args:
        space: A named space, or your own with a `best_in_hindsight` method.
        X: The inputs, one row a round.
        y: The labels, or for regression the targets.
        losses: In place of `y`, any finite losses, one column a class.
        classes: The classes, in the order that `hypothesis.predict` indexes them. By default
            whole-number labels from 0 are their own indices, and other labels are sorted.
        costs: `costs[true][predicted]`, in place of the 0/1 loss.
        interval: Where the exact answer is out of reach, give a good hypothesis and a proven
            `lower_bound` in place of an error.
        **regression: `loss=` and the regressor's other settings for the loss.

    Returns:
        Its `loss`, the `hypothesis`, and a `lower_bound`.

    Raises:
        GridTooLarge: The exact answer is out of reach.

    Examples:
        >>> import stochad as sa
        >>> best = sa.best_in_hindsight(sa.Thresholds(), [1, 2, 3, 4, 5], [0, 0, 1, 1, 0])
        >>> best.loss, best.hypothesis.predict([0, 3]).tolist()
        (1.0, [0, 1])
    """
    if isinstance(space, Auto):
        raise ValueError("Auto is a mix and has no best member; its guarantee is against Stumps()")
    batch = encode(Schema(), as_table(X), learning=True)
    if regression or isinstance(space, Linear | Monotone):
        best = best_regressor(space, batch.table, y, **regression)
    else:
        best = _best_classifier(space, batch.table, y, losses, classes, costs, interval)
    if not batch.schema.is_named or best.hypothesis is None:
        return best
    return replace(best, hypothesis=OnNamedColumns(best.hypothesis, batch.schema.fields))


@dataclass(frozen=True)
class OnNamedColumns(Hypothesis):
    """A hypothesis that was found on a frame, and so matches columns by name."""

    rule: Hypothesis
    fields: tuple[Field, ...]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "columns" in state:  # as pickles of format 1 and 2 have it
            fields = Schema().with_names(state["columns"].names, 0).fields
            state = {"rule": state["rule"], "fields": fields}
        vars(self).update(state)

    def predict(self, Z: Any) -> Indices:
        schema = Schema(fields=self.fields, is_named=True)
        return self.rule.predict(encode(schema, as_table(Z, "Z"), learning=False, name="Z").table)

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        return self.rule.describe(columns, classes)


def _best_classifier(
    space: Any, rows: Floats, y: Any, losses: Any, classes: Any, costs: Any, interval: bool
) -> Best:
    if (y is None) == (losses is None):
        raise ValueError("give either the labels y or the table losses=, not both or neither")
    labels = None if classes is None else Labels.declared("classes", classes, "label")
    if losses is not None:
        if costs is not None:
            raise ValueError("costs= applies to labels, not to losses=")
        table = loss_table(losses, len(rows), None if labels is None else len(labels))
        labels = labels or Labels.declared("the columns of losses", table.shape[1], "label")
    else:
        labels = labels or _labels_in(y, len(rows), 2 if costs is None else len(costs))
        matrix = mistakes(len(labels)) if costs is None else cost_matrix(costs, len(labels))
        table = matrix[labels.indices(y, len(rows))[0]]
    with np.errstate(over="ignore"):
        if not np.isfinite(4 * np.abs(table).sum()):
            raise ValueError("the losses are too large to add up; scale them down")
    searched = as_space(space).with_labels(labels.values)
    searched.check_shape(rows.shape[1], len(labels))
    return searched.best(rows, table, interval)


def _labels_in(y: Any, rows: int, least: int) -> Labels:
    none_yet = Labels((), "label", growing=True)
    found = none_yet.extended(*none_yet.indices(y, rows)[1].values()).shown()
    # Room for a few unseen classes; beyond that the numbers are names, not indices.
    indices = range(max(least, 2 * len(found) + 8))
    if all(isinstance(label, int | float) and label in indices for label in found):
        return Labels(range(max([least, *(int(label) + 1 for label in found)])), "label")  # type: ignore[call-overload]
    return Labels([*found, *(object() for _ in range(least - len(found)))], "label")
