"""Algorithm 2 for rows in general position: an angular sweep in the plane, and nudges above it.

The sweep. Turn the line through two points a little anticlockwise about their middle. That gives a
dichotomy, and each comes from exactly one pair. A line may turn about either point until it meets a
third, so the mean of the two lines that turn half that far is well inside the dichotomy's cell.

Points are sorted by their second coordinate, and the pair i < j has plane j (j - 1) / 2 + i.
A direction (x, y) with y >= 0 has the *angle* 1 - x / (|x| + y), from 0 to 2 over a half turn.

The nudges. Rows a have length 1, and a plane v is scaled to a.v = 1 for row 0. Among planes that
use only the first k + 1 coordinates, one passes through each set of k other rows. Of its 2^k
nudges, just one gives a dichotomy in whose cell it has the least |v_k|. Over all k and all sets,
that names each dichotomy once, where the paper makes every nudge and then has to drop the copies.
"""

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    INDEX_BITS = 13

MAX_POINTS = 1 << INDEX_BITS

cdef const double TICKS = 2.0**49  # in an angle of 1; a sort key is ticks and then an index
cdef double CLEARANCE = 2.0**-44  # of the largest coordinate; several times the side test's error


def turn_lines(const double[:, ::1] points, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out):
    """For pivots `start` to `stop`, note in `out` the angle to which each of their lines turns.

    Returns False if three points are too near a line for rounding to be harmless.
    """
    cdef Py_ssize_t count = checked_count(points, start, stop, out), pivot, other, k
    sorted_keys = np.empty((stop - start, count - 1), np.uint64)
    cdef uint64_t[:, ::1] keys = sorted_keys
    cdef double[::1] nearest = np.empty(stop - start)
    cdef double x, y, length, closest, angle, following, extent = 0
    cdef uint64_t* line
    with nogil:
        for pivot in range(start, stop):
            line = &keys[pivot - start, 0]
            closest = INFINITY
            for k in range(count - 1):
                other = k + (k >= pivot)
                x = points[max(pivot, other), 0] - points[min(pivot, other), 0]
                y = fabs(points[other, 1] - points[pivot, 1])
                length = fabs(x) + y + 1e-300
                closest = min(closest, length)
                line[k] = <uint64_t><int64_t>((1 - x / length) * TICKS) << INDEX_BITS | other
            nearest[pivot - start] = closest
    # NumPy's vectorised sort is several times quicker than std::sort, and releases the GIL too.
    sorted_keys.sort()
    cdef bint clear = True
    with nogil:
        for k in range(count):
            extent = max(extent, fabs(points[k, 0]), fabs(points[k, 1]))
        for pivot in range(start, stop):
            line = &keys[pivot - start, 0]
            closest = INFINITY
            following = 2 + angle_in(line[0])
            for k in range(count - 2, -1, -1):
                angle = angle_in(line[k])
                other = line[k] & ((1 << INDEX_BITS) - 1)
                closest = min(closest, following - angle)
                out[pair(min(pivot, other), max(pivot, other)), other < pivot] = (
                    (angle + following) / 2
                )
                following = angle
            clear &= closest * min(nearest[pivot - start], extent) > CLEARANCE * extent
    return clear


def join_lines(const double[:, ::1] points, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out):
    """Replace the two angles of each pair i < j by its plane, for j from `start` to `stop`."""
    cdef Py_ssize_t i, j
    cdef double xi, yi, xj, yj, x, y, offset, largest
    cdef double* plane
    checked_count(points, start, stop, out)
    with nogil:
        for j in range(start, stop):
            for i in range(j):
                plane = &out[pair(i, j), 0]
                # The normals of the two directions.
                xi = fabs(plane[0] - 1) - 1
                yi = fabs(plane[0] - 2) - 1
                xj = fabs(plane[1] - 1) - 1
                yj = fabs(plane[1] - 2) - 1
                x = xi + xj
                y = yi + yj
                offset = xi * points[i, 0] + yi * points[i, 1]
                offset += xj * points[j, 0] + yj * points[j, 1]
                plane[0] = x
                plane[1] = y
                largest = plane[fabs(y) > fabs(x)]
                plane[0] = x / largest
                plane[1] = y / largest
                plane[2] = -offset / largest


cdef inline double angle_in(uint64_t key) noexcept nogil:
    return <int64_t>(key >> INDEX_BITS) * (1 / TICKS)


cdef inline Py_ssize_t pair(Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return (j * (j - 1) >> 1) + i


cdef Py_ssize_t checked_count(
    const double[:, ::1] points, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] out
) except -1:
    cdef Py_ssize_t count = points.shape[0]
    if not (
        2 <= count <= MAX_POINTS
        and 0 <= start <= stop <= count
        and (points.shape[1], out.shape[0], out.shape[1]) == (2, pair(0, count), 3)
    ):
        raise ValueError("the points, the pivots and the planes do not fit each other")
    return count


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
    planes = np.empty((count, rank))
    sums = np.empty(count, np.uint64)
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
        start = inverse[j]
        slope = direction[j]
        for i in range(rows):
            heights[i] += start * columns[j * rows + i]
            slopes[i] += slope * columns[j * rows + i]

    cdef double* through = direction + rank
    for j in range(1, rank):
        through[j] = heights[chosen[j]]
        heights[chosen[j]] = slopes[chosen[j]]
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
