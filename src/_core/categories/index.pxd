# Numbers the categories of all columns, in the order that they are added.

cimport cython
from libc.stdint cimport int32_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.base.cells cimport bits_of
from stochad._core.base.random cimport scramble


cdef inline uint64_t key_of(Py_ssize_t column, double cell) noexcept nogil:
    # Saved learners hold these keys, so this function is part of the checkpoint format.
    return scramble(bits_of(cell) + <uint64_t>column * 0x9E3779B97F4A7C15ULL)


@cython.final
cdef class CategoryIndex:
    cdef vector[uint64_t] keys   # by place
    cdef vector[int32_t] places  # a table with open addressing, at most half full; -1 is free

    # The key's place, or -1.
    cdef Py_ssize_t find(self, uint64_t key) noexcept nogil

    # Give a new key the next place, and return that.
    cdef Py_ssize_t add(self, uint64_t key) except -1 nogil
