from cpython.buffer cimport Py_buffer
from libc.stdint cimport uint8_t
from libcpp cimport bool as cbool
from libcpp.vector cimport vector


cdef extern from "hedge/dispatch.hpp" namespace "hedge" nogil:
    enum: BLOCK  # experts in one pass

    cdef cppclass Tally:
        double expected, least, peak

    cdef cppclass Ahead:
        Ahead()
        const char* start
        Py_ssize_t bytes_per_expert

    cdef cppclass Passes:
        double weigh(const double*, const double*, double, double, double*, Py_ssize_t, Ahead) const
        void pay(const double*, const double*, const double*, double*, Py_ssize_t, Tally*) const
        void blend(double*, double, const double*, double, Py_ssize_t) const
        void decay(
            const uint8_t*, Py_ssize_t, Py_ssize_t, double, double*, Py_ssize_t, double*, uint8_t*
        ) const
        cbool mix_choices(
            const double*, cbool, const double*, Py_ssize_t, Py_ssize_t, double*
        ) const
        cbool mix_chances(const double*, const double*, Py_ssize_t, Py_ssize_t, double*) const
        double charge_choices(
            const double*, cbool, Py_ssize_t, double, const double*, double*, Py_ssize_t
        ) const
        double charge_and_shrink(
            const double*, cbool, Py_ssize_t, double, double, const double*, double*,
            const double*, double*, Py_ssize_t,
        ) const
        double charge_chances(
            const double*, Py_ssize_t, double, const double*, double*, Py_ssize_t
        ) const

    const Passes* choose_passes(int widest)


cdef enum:
    PADDING = 8   # the kernels' arrays hold a multiple of this many experts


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
