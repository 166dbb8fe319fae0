# A context and the items on offer, as hashed names with values.

cimport cython
from libc.stdint cimport uint64_t
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from stochad._core.base.fields cimport FieldReader, Findings

ctypedef pair[uint64_t, double] Term  # a key and its value


@cython.final
cdef class Rows:
    cdef vector[Term] cells  # as `base/cells.pxd` encodes them; an item's first is its id
    cdef vector[Term] tokens
    cdef vector[pair[size_t, size_t]] starts  # of each row's cells and tokens, and then their ends
    cdef FieldReader field   # reads every cell
    cdef readonly Findings findings

    cdef bint add_cell(self, name, cell, uint64_t side, int depth) except -1
    cdef int add_tokens(self, uint64_t key) except -1
    cdef bint add_row(self, row, uint64_t side) except -1
    cdef Py_ssize_t items(self) noexcept nogil
    cdef uint64_t identity(self, Py_ssize_t item) noexcept nogil  # the hash of its id
    cpdef uint64_t context_mark(self)
