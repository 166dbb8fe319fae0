"""Finds the columns in which two sets of encoded rows clearly differ."""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats
from stochad._core.base.fields import moments
from stochad.data.schema import Schema

LEAST_ROWS = 50
RISK = 0.002  # that one of the tests finds a change in any column, where there is none
LEAST_GAP = 0.15  # between two shares; a smaller one is no news, however sure
COMMON = 20  # the categories whose shares are compared
NEW_UNIT = 1.5  # the least factor that is put down to a change of unit
MISSING = np.float64(np.nan).view(np.uint64)


def shifts(schema: Schema, old: Floats, new: Floats) -> dict[Hashable, str]:
    """How each such column has changed, by its name."""
    evidence = math.log(2 * schema.width / RISK)
    found = {}
    for field in schema.fields:
        for column in (field.column, *range(field.first_part, field.first_part + field.length)):
            change = _change(old[:, column].copy(), new[:, column].copy(), evidence)
            if change:
                found[field.name] = change
                break
    return found


def _change(old: Floats, new: Floats, evidence: float) -> str | None:
    was_empty, is_empty = (cells.view(np.uint64) == MISSING for cells in (old, new))
    is_emptied = is_empty.all() and _is_sure(was_empty, is_empty, evidence)
    if is_emptied or _shares_differ(was_empty, is_empty, evidence):
        return f"is empty in {is_empty.mean():.0%} of rows, and was in {was_empty.mean():.0%}"
    old = old[~was_empty]
    new = new[~is_empty]
    if not (len(old) and len(new)):
        return None
    was_number = np.isfinite(old)
    is_number = np.isfinite(new)
    if _shares_differ(was_number, is_number, evidence):
        return f"is a number in {is_number.mean():.0%} of cells, and was in {was_number.mean():.0%}"
    change = _change_of_numbers(old[was_number], new[is_number], evidence)
    return change or _change_of_categories(_categories(old), _categories(new), evidence)


def _categories(cells: Floats) -> NDArray[np.uint64]:
    """Times are expected to move on, so they are left out."""
    return cells[np.isnan(cells) & np.isnan(moments(cells))].view(np.uint64)


def _is_sure(old: NDArray[np.bool_], new: NDArray[np.bool_], evidence: float) -> bool:
    pooled = np.r_[old, new].mean()
    variance = pooled * (1 - pooled) * (1 / len(old) + 1 / len(new))
    return bool((old.mean() - new.mean()) ** 2 > 2 * evidence * variance)


def _shares_differ(old: NDArray[np.bool_], new: NDArray[np.bool_], evidence: float) -> bool:
    return abs(old.mean() - new.mean()) > LEAST_GAP and _is_sure(old, new, evidence)


def _distributions_differ(old: Floats, new: Floats, evidence: float) -> bool:
    """The test of Kolmogorov and Smirnov."""
    if not (len(old) and len(new)):
        return False
    values = np.r_[old, new]
    below = [np.sort(cells).searchsorted(values, "right") / len(cells) for cells in (old, new)]
    gap = np.abs(below[0] - below[1]).max()
    return bool(gap > LEAST_GAP and 2 * gap**2 > evidence * (1 / len(old) + 1 / len(new)))


def _change_of_numbers(old: Floats, new: Floats, evidence: float) -> str | None:
    # A column that is mostly zero shows a change of unit only in its other cells.
    old_rest = old[old != 0]
    new_rest = new[new != 0]
    differ = _distributions_differ(old, new, evidence)
    if not (differ or _distributions_differ(old_rest, new_rest, evidence)):
        return None
    if len(old_rest) and len(new_rest):
        old_size, old_shape = _size_and_shape(old_rest)
        new_size, new_shape = _size_and_shape(new_rest)
        factor = new_size / old_size
        is_rescaled = not 1 / NEW_UNIT < factor < NEW_UNIT
        if is_rescaled and not _distributions_differ(old_shape, new_shape, evidence):
            return f"is about {factor:.2g} times what it was, as if its unit had changed"
    was, now = (np.quantile(cells, [0.1, 0.9], method="nearest") for cells in (old, new))
    return (
        f"has shifted: most values are from {now[0]:.4g} to {now[1]:.4g}, "
        f"and were from {was[0]:.4g} to {was[1]:.4g}"
    )


def _size_and_shape(cells: Floats) -> tuple[float, Floats]:
    """The middle size of numbers that are not 0, and their logarithms in units of that."""
    size = float(np.quantile(np.abs(cells), 0.5, method="lower"))
    # Rounded, so that values which tie in one unit also tie in the other.
    logarithms = (np.log(np.abs(cells)) - math.log(size)).round(6)
    return size, np.sign(cells) * (logarithms + 2000)  # the offset keeps the two signs apart


def _change_of_categories(
    old: NDArray[np.uint64], new: NDArray[np.uint64], evidence: float
) -> str | None:
    if not (len(old) and len(new)):
        return None
    values, counts = np.unique(np.r_[old, new], return_counts=True)
    for value in values[np.argsort(-counts)[:COMMON]]:
        if _shares_differ(old == value, new == value, evidence + math.log(COMMON)):
            was = (old == value).mean()
            now = (new == value).mean()
            return f"has shifted: a category that had {was:.0%} of it now has {now:.0%}"
    # By Good and Turing, new rows should be unseen about as often as old ones are alone.
    _, places, counts = np.unique(old, return_inverse=True, return_counts=True)
    is_alone = counts[places] == 1
    is_unseen = ~np.isin(new, old)
    if is_unseen.mean() > is_alone.mean() and _shares_differ(is_alone, is_unseen, evidence):
        return f"has new categories in {is_unseen.mean():.0%} of its cells"
    return None
