"""Algorithm 2 in the plane, for points in general position, by an angular sweep.

Turn the line through two points a little anticlockwise about their middle. That gives a dichotomy,
and each dichotomy comes from exactly one pair. A line may turn about either point until it meets a
third, so the mean of the two lines that turn half that far is well inside the dichotomy's cell.

Points are sorted by their second coordinate, and the pair i < j has plane j (j - 1) / 2 + i.
A direction (x, y) with y >= 0 has the *angle* 1 - x / (|x| + y), from 0 to 2 over a half turn.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t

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
            line, closest = &keys[pivot - start, 0], INFINITY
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
            line, closest = &keys[pivot - start, 0], INFINITY
            following = 2 + angle_in(line[0])
            for k in range(count - 2, -1, -1):
                angle, other = angle_in(line[k]), line[k] & ((1 << INDEX_BITS) - 1)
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
                xi, yi = fabs(plane[0] - 1) - 1, fabs(plane[0] - 2) - 1
                xj, yj = fabs(plane[1] - 1) - 1, fabs(plane[1] - 2) - 1
                x, y = xi + xj, yi + yj
                offset = xi * points[i, 0] + yi * points[i, 1]
                offset += xj * points[j, 0] + yj * points[j, 1]
                plane[0], plane[1] = x, y
                largest = plane[fabs(y) > fabs(x)]
                plane[0], plane[1], plane[2] = x / largest, y / largest, -offset / largest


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
