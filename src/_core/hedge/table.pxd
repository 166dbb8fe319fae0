from cpython.buffer cimport Py_buffer
from libcpp.vector cimport vector

from stochad._core.hedge.passes cimport Ahead


cdef enum:
    ENTRIES_BETWEEN_SIGNALS = 1 << 23


cdef class TableView:
    cdef Py_buffer view
    cdef char kind
    cdef Py_ssize_t rounds, depth  # depth: entries for each expert in a round
    cdef Py_ssize_t block          # the most experts in one `read`, a multiple of PADDING
    cdef bint packed               # a round's entries are adjacent
    cdef bint direct               # and they are doubles, or `integers`
    cdef bint integers             # whether `read` gives 64-bit integers as they are
    cdef vector[double] widened
    cdef double unchecked          # entries read since the last look for Ctrl-C

    cdef Ahead ahead(self, Py_ssize_t round_, Py_ssize_t first) noexcept nogil

    # The entries of `count` experts as adjacent doubles, valid until the next call.
    cdef const double* read(
        self, Py_ssize_t round_, Py_ssize_t first, Py_ssize_t count
    ) except NULL nogil
