"""Algorithm 2 in any dimension, for rows in general position, with one nudge for each plane.

Rows a have length 1, and a plane v is scaled to a.v = 1 for row 0. Among planes that use only the
first k + 1 coordinates, one passes through each set of k other rows. Of its 2^k nudges, just one
gives a dichotomy in whose cell it has the least |v_k|. Over all k and all sets, that names each
dichotomy once, where the paper's algorithm makes every nudge and then has to drop the copies.
"""

from libc.math cimport copysign, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np

cdef double MARGIN = 2.0**-42


def nudged_planes(
    const double[:, ::1] columns, const uint64_t[::1] names, chosen_rows, Py_ssize_t count
):
    """The planes for `count` sets of rows, from `chosen_rows` on in dictionary order.

    `columns` is the transpose of the rows, and each set begins with row 0. Each plane comes with a
    sum of `names` over the rows above it. The answer is None if a plane is not clear of some row.
    """
    cdef Py_ssize_t[::1] chosen = np.array(chosen_rows, np.intp)
    cdef Py_ssize_t rank = chosen.shape[0], rows = columns.shape[1], index, level, stale = 0
    if not (
        1 <= rank <= columns.shape[0]
        and names.shape[0] == rows
        and 0 <= min(chosen_rows) <= max(chosen_rows) < rows
    ):
        raise ValueError("the chosen rows do not fit the table")
    # In inverses[k], vector j < k is 1 at chosen row j and 0 at the other first k. The rest are 0.
    cdef double[:, :, ::1] inverses = np.tile(np.eye(rank), (rank + 1, 1, 1))
    cdef double[::1] scratch = np.empty(2 * (rows + rank))
    planes, sums = np.empty((count, rank)), np.empty(count, np.uint64)
    cdef double[:, ::1] planes_view = planes
    cdef uint64_t[::1] sums_view = sums
    cdef bint clear = True
    with nogil:
        for index in range(count):
            for level in range(stale, rank):
                memcpy(&inverses[level + 1, 0, 0], &inverses[level, 0, 0], 8 * rank * rank)
                pivot(
                    &inverses[level + 1, 0, 0], rank, level,
                    &columns[0, chosen[level]], rows, &scratch[0],
                )
            clear = nudge(
                &inverses[rank, 0, 0], &chosen[0], rank, &columns[0, 0], &names[0], rows,
                &scratch[0], &planes_view[index, 0], &sums_view[index],
            )
            stale = rank - 1
            while stale > 0 and chosen[stale] >= rows - rank + stale:
                stale -= 1
            if not clear or stale == 0:
                break
            chosen[stale] += 1
            for level in range(stale + 1, rank):
                chosen[level] = chosen[level - 1] + 1
    return (planes[: index + 1], sums[: index + 1]) if clear and count else None


cdef inline void pivot(
    double* inverse, Py_ssize_t rank, Py_ssize_t level, const double* row, Py_ssize_t stride,
    double* values,
) noexcept nogil:
    # One step of Gauss-Jordan elimination. A zero pivot spreads NaN, which `nudge` refuses.
    cdef Py_ssize_t i, j, largest = level
    cdef double total
    cdef double* own = inverse + level * rank
    for i in range(rank):
        total = 0
        for j in range(rank):
            total += inverse[i * rank + j] * row[j * stride]
        values[i] = total
        if i > level and fabs(total) > fabs(values[largest]):
            largest = i
    cdef double* other = inverse + largest * rank
    cdef double reciprocal = 1 / values[largest]
    values[largest] = values[level]
    for j in range(rank):
        total = other[j] * reciprocal
        other[j] = own[j]
        own[j] = total
    for i in range(rank):
        if i != level:
            total = values[i]
            for j in range(rank):
                inverse[i * rank + j] -= total * own[j]


cdef inline bint nudge(
    const double* inverse, const Py_ssize_t* chosen, Py_ssize_t rank, const double* columns,
    const uint64_t* names, Py_ssize_t rows, double* scratch, double* plane, uint64_t* above,
) noexcept nogil:
    # Moves the plane inverse[0] halfway to the first row that it would cross.
    cdef double* heights = scratch
    cdef double* slopes = scratch + rows
    cdef double* direction = scratch + 2 * rows
    cdef Py_ssize_t i, j
    cdef double sign, start, slope, size = 0, approach = 0.5
    for j in range(rank):
        direction[j] = 0
    for i in range(1, rank):
        sign = copysign(1, inverse[i * rank + rank - 1] * inverse[rank - 1])
        for j in range(rank):
            direction[j] += sign * inverse[i * rank + j]
    for i in range(2 * rows):
        scratch[i] = 0
    for j in range(rank):
        start, slope = inverse[j], direction[j]
        for i in range(rows):
            heights[i] += start * columns[j * rows + i]
            slopes[i] += slope * columns[j * rows + i]

    cdef double* through = direction + rank
    for j in range(1, rank):
        through[j], heights[chosen[j]] = heights[chosen[j]], slopes[chosen[j]]
    for i in range(rows):
        approach = max(approach, -slopes[i] / heights[i])
    for j in range(1, rank):
        heights[chosen[j]] = through[j]
    cdef double step = 0.5 / approach
    for j in range(rank):
        plane[j] = inverse[j] + step * direction[j]
        size += fabs(inverse[j]) + step * fabs(direction[j])

    cdef double value, margin = MARGIN * size
    cdef uint64_t total = 0
    cdef bint clear = True
    for i in range(rows):
        value = heights[i] + step * slopes[i]
        clear &= fabs(value) > margin
        total += names[i] * (value > 0)
    above[0] = total
    return clear
