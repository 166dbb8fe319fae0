"""Rows that are like those learned, and are none of them."""

import numpy as np

from stochad._base.blur import LEAST_SHARED, grain, rounded
from stochad._base.types import Floats
from stochad._core.base.fields import moments

ROWS = 32
HOUR = 3_600_000  # milliseconds


def background_of(sample: Floats) -> Floats | None:
    """Each column holds its own quantiles or common values, and is shuffled apart from the rest."""
    if not len(sample):
        return None
    rng = np.random.default_rng(0)
    return np.column_stack([rng.permutation(_typical(cells.copy())) for cells in sample.T])


def _typical(cells: Floats) -> Floats:
    # Sorted so, numbers are in order, and each category or time is beside its like.
    cells = cells[np.lexsort((cells.view(np.uint64), cells))]
    typical = cells[((np.arange(ROWS) + 0.5) * len(cells) / ROWS).astype(np.intp)]
    values, counts = np.unique(cells.view(np.uint64), return_counts=True)
    is_rare = counts[values.searchsorted(typical.view(np.uint64))] < LEAST_SHARED
    numbers = cells[np.isfinite(cells)]
    step = grain(np.subtract(*np.quantile(numbers / 64, [0.9, 0.1]))) if len(numbers) else 0
    blurred = rounded(typical, step)
    if len(numbers) and not step:
        blurred[:] = np.median(numbers)
    blurred[np.isnan(typical)] = np.nan
    # A time is a count of milliseconds in the low bits of its cell.
    milliseconds = np.nan_to_num(moments(typical)).astype(np.uint64)
    hours = (typical.view(np.uint64) - milliseconds % np.uint64(HOUR)).view(np.float64)
    blurred = np.where(milliseconds > 0, hours, blurred)
    return np.where(is_rare, blurred, typical)
