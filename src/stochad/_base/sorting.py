"""Tells batches that were sorted by label from a stream whose labels really come in runs."""

import numpy as np

from stochad._base.types import Floats, Indices

LEAST_CHANGES = 40  # of label, that chance would give
SORTED = 0.2  # of those, below which the labels are in runs
UNRELATED = 0.8  # of the distance between strangers, above which neighbours are like them
COLUMNS = 64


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
