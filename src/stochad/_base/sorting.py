"""Tells batches that were sorted by label from a stream whose labels really come in runs."""

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, Indices

LEAST_CHANGES = 40  # of label, that chance would give
SORTED = 0.2  # of those, below which the labels are in runs
UNRELATED = 0.8  # of the distance between strangers, above which neighbours are like them
COLUMNS = 64
LEAST_ROWS = 300
COMMON = 0.05  # of the rows, for a class to be missed
CONFUSED = 0.15  # of the smaller group, above which new classes have taken old ones' places


def came_sorted(rows: Floats, labels: Indices) -> bool:
    """Whether labels are in runs, while a row is no more like the next than any with its label."""
    shares = np.bincount(labels) / max(len(labels), 1)
    by_chance = len(labels) * (1 - shares @ shares)
    if by_chance < LEAST_CHANGES or np.count_nonzero(np.diff(labels)) > SORTED * by_chance:
        return False
    rows = rows[labels == shares.argmax(), :: 1 + rows.shape[1] // COLUMNS]
    cells = np.where(np.isnan(rows), rows.view(np.int64), rows)  # a category is as its hash
    ranks = np.column_stack([np.sort(column).searchsorted(column) for column in cells.T])
    near = np.abs(np.diff(ranks, axis=0)).mean(axis=0)
    far = np.abs(ranks - np.random.default_rng(0).permutation(ranks)).mean(axis=0)
    return bool(far.any() and np.median(near[far > 0] / far[far > 0]) > UNRELATED)


def absent_classes(labels: Indices) -> NDArray[np.bool_]:
    """For each class, whether it is common, and yet in none of the last third of the rows."""
    counts = np.bincount(labels)
    lately = np.bincount(labels[len(labels) * 2 // 3 :], minlength=len(counts))
    return (counts >= COMMON * len(labels)) & (lately == 0) & (len(labels) >= LEAST_ROWS)


def were_only_away(labels: Indices, guesses: Indices) -> bool:
    """Whether a model of all the rows tells the absent classes from those that are still there."""
    absent = np.flatnonzero(absent_classes(labels))
    was_absent = np.isin(labels, absent)
    seems_absent = np.isin(guesses, absent)
    mistaken = np.count_nonzero(was_absent != seems_absent)
    return bool(mistaken < CONFUSED * min(was_absent.sum(), (~was_absent).sum()))
