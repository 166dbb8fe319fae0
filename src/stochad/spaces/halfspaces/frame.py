"""The coordinates in which halfspaces are found and stored."""

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, Indices

_FLAT = 1e-12


def frame(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's centre and power-of-two scale, from medians so that outliers blur nothing."""
    count, width = rows.shape
    centre = np.partition(rows, (count - 1) // 2, axis=0)[(count - 1) // 2].copy()
    with np.errstate(over="ignore"):
        centre[np.isinf(rows - centre).any(axis=0)] = 0
    distances = np.sort(np.abs(rows - centre), axis=0)
    # Most of a column may equal its median, so only the other values set the scale.
    typical = distances[count - 1 - np.count_nonzero(distances, axis=0) // 2, np.arange(width)]
    exponents = np.frexp(np.maximum(typical, distances[-1] * 2.0**-1000))[1]
    return centre, np.ldexp(1.0, np.minimum(exponents, 1023))


def lifted(units: Floats) -> Floats:
    """Each row with a 1 appended, then scaled by a power of two to a largest entry near 1."""
    rows = np.ones((len(units), units.shape[1] + 1))
    rows[:, :-1] = units
    return np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])


def spanning_columns(units: Floats, most: int) -> Indices:
    """Columns of which the rest are affine functions. It stops at `most` + 1 of them."""
    residual = lifted(units)
    sizes = np.abs(residual).max(axis=0)
    residual /= np.where(sizes > 0, sizes, 1)
    columns: list[int] = []
    column = units.shape[1]
    # Gaussian elimination with complete pivoting, but starting from the constant.
    while len(columns) <= most:
        pivots = residual[:, column]
        row = np.abs(pivots).argmax()
        residual -= np.outer(pivots / pivots[row], residual[row])
        sizes = np.abs(residual).max(axis=0)
        column = int(sizes.argmax())
        if sizes[column] <= _FLAT:
            break
        columns.append(column)
    return np.array(sorted(columns), dtype=np.intp)


def cuts_between(values: Floats) -> Floats:
    """A plane in one column between each two neighbours among increasing `values`."""
    low = values[:-1]
    high = values[1:]
    middles = low / 2 + high / 2
    cuts = np.where((low <= middles) & (middles < high), middles, low)
    return np.column_stack([np.ones(len(cuts)), -cuts])


def widened(planes: Floats, columns: Indices, width: int) -> Floats:
    """Planes in `columns` alone, as planes in all `width` columns."""
    if len(columns) == width:
        return planes
    wide = np.zeros((*planes.shape[:-1], width + 1))
    wide[..., [*columns, -1]] = planes
    return wide


def unit_rows(units: Floats) -> tuple[Floats, Floats]:
    """The lifted rows at length 1 in a basis of their span, and that basis, one vector a row."""
    rows = lifted(units)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    used = np.flatnonzero(rows.any(axis=0))
    basis = np.zeros((min(len(rows), len(used)), rows.shape[1]))
    if len(rows) < len(used):
        basis[:, used] = np.linalg.qr(rows[:, used].T)[0].T
    else:
        basis[:, used] = np.eye(len(used))
    return rows @ basis.T, basis


def shuffle(count: int) -> Indices:
    """A fixed order that is random enough to make sorted inputs as quick as any."""
    return np.argsort(random_names(count))


def random_names(count: int) -> NDArray[np.uint64]:
    """The same `count` random 64-bit numbers on every machine."""
    return np.random.PCG64(0).random_raw(count)
