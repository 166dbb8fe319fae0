"""Gathers the planes of a halfspace grid."""

from libc.math cimport fabs
from libc.stdint cimport uint64_t

import numpy as np


def keep_new(double[:, ::1] planes, const uint64_t[::1] sums, uint64_t total, uint64_t[::1] seen):
    """Move the planes with new dichotomies to the front, and return their number.

    A dichotomy's name is the sum of random numbers for the rows on one side, and `total` is the sum
    for all rows. `seen` is a hash set of names: zeros at first, and a power of two long.
    """
    cdef Py_ssize_t index, j, kept = 0
    cdef uint64_t name, slot, probes, mask = seen.shape[0] - 1
    if sums.shape[0] != planes.shape[0] or seen.shape[0] == 0:
        raise ValueError("there must be one sum for each plane, and room in the set")
    fresh_array = np.zeros(sums.shape[0], np.uint8)
    cdef unsigned char[::1] fresh = fresh_array
    with nogil:
        # Apart from the copying, this loop is short enough for its cache misses to overlap.
        for index in range(sums.shape[0]):
            name = min(sums[index], total - sums[index])
            slot = name & mask
            probes = 0
            while seen[slot] != 0 and seen[slot] != name and probes <= mask:
                slot = (slot + 1) & mask
                probes += 1
            if name != 0 and seen[slot] != name:
                seen[slot] = name
                fresh[index] = True
        for index in range(sums.shape[0]):
            for j in range(planes.shape[1]):
                planes[kept, j] = planes[index, j]
            kept += fresh[index]
    return kept


def normalise(double[:, ::1] planes):
    """Divide each plane (normal, offset) by its normal's largest entry, which becomes +1."""
    cdef Py_ssize_t index, j
    cdef double largest
    with nogil:
        for index in range(planes.shape[0]):
            largest = 0
            for j in range(planes.shape[1] - 1):
                largest = planes[index, j] if fabs(planes[index, j]) > fabs(largest) else largest
            for j in range(planes.shape[1]):
                planes[index, j] /= largest
