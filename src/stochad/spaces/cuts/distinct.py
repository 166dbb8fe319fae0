"""The cuts of a table's columns, with one cut for each way of splitting its rows."""

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, Indices
from stochad.spaces.cuts.pieces import cuts_between, line_cuts, missing_lowest

ENTRIES_AT_ONCE = 2**20


def distinct_cuts(rows: Floats) -> tuple[Indices, Floats]:
    """The number of cuts in each column, and the cuts, column by column.

    Where columns split the rows alike, whichever way up, the first of them keeps the cut.
    """
    columns = missing_lowest(rows.T)
    if len(columns) == 1:
        cuts = line_cuts(columns[0])
        return np.array([len(cuts)]), cuts
    order = np.argsort(columns, axis=1)
    columns = columns.take(order + len(rows) * np.arange(len(columns))[:, None])
    lower = columns[:, :-1]
    upper = columns[:, 1:]
    kept = lower < upper
    if kept.any():
        kept.ravel()[repeated_splits(order, kept, row_keys(len(rows)))] = False
    return kept.sum(axis=1), cuts_between(lower, upper)[kept]


def row_keys(count: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


def repeated_splits(order: Indices, is_cut: NDArray[np.bool_], keys: NDArray[np.uint64]) -> Indices:
    """Flat places in `is_cut` of the cuts that repeat an earlier one. `keys` only affect speed."""
    hashes = keys.take(order[:, :-1])
    np.cumsum(hashes, axis=1, out=hashes)
    np.minimum(hashes, keys.sum() - hashes, out=hashes)

    # Most hashes are unique, and sorting values is several times faster than sorting indices.
    ordered = hashes[is_cut]
    ordered.sort()
    suspect = np.zeros(2**16, dtype=bool)
    suspect[ordered[1:][ordered[1:] == ordered[:-1]].astype(np.uint16)] = True
    pending = np.flatnonzero(is_cut & suspect[hashes.astype(np.uint16)])

    repeats = [pending[:0]]
    while len(pending):
        _, firsts, groups = np.unique(hashes.take(pending), return_index=True, return_inverse=True)
        originals = pending[firsts[groups]]
        pending, originals = pending[pending != originals], originals[pending != originals]
        same = split_alike(order, pending, originals)
        repeats.append(pending[same])
        pending = pending[~same]
    return np.concatenate(repeats)


def split_alike(order: Indices, places: Indices, other_places: Indices) -> NDArray[np.bool_]:
    """Whether each two cuts split the rows into the same two sets, exactly."""
    width, count = order.shape
    column, last = np.divmod(places, count - 1)
    other_column, other_last = np.divmod(other_places, count - 1)
    pairs, pair_of = np.unique(column * width + other_column, return_inverse=True)
    ranks = np.empty_like(order)
    others = np.unique(other_column)
    ranks[others[:, None], order[others]] = np.arange(count)

    same = np.zeros(len(places), dtype=bool)
    step = max(1, ENTRIES_AT_ONCE // count)
    for start in range(0, len(pairs), step):
        these, those = np.divmod(pairs[start : start + step], width)
        # The rows below a cut, by their ranks in the other column, are its lowest or its highest.
        other_ranks = ranks[those[:, None], order[these]]
        chosen = (start <= pair_of) & (pair_of < start + step)
        at = (pair_of[chosen] - start, last[chosen])
        highest = np.maximum.accumulate(other_ranks, axis=1)[at]
        lowest = np.minimum.accumulate(other_ranks, axis=1)[at]
        ours = last[chosen]
        theirs = other_last[chosen]
        same[chosen] = ((ours == theirs) & (highest == theirs)) | (
            (ours + theirs == count - 2) & (lowest == theirs + 1)
        )
    return same
