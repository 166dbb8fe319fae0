# What Auto's main lane knows of its rows apart from their labels' meaning.

cimport cython
from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector


cdef struct Column:
    double mean, deviation  # of its recent numbers
    double numbers, gaps    # that have been learned, up to a limit


@cython.final
cdef class Gaps:
    # A model knows nothing of a gap in a column that has hardly had one, so it is shown the mean.
    cdef vector[Column] columns

    cdef bint fill(self, double* row) noexcept nogil  # returns whether it changed the row
    cdef void observe(self, const double* row) noexcept nogil


cdef struct Visit:
    uint32_t mark   # of a row with its label; 0 if the place is empty
    uint32_t round


@cython.final
cdef class Passes:
    # Notices that rows which were learned before are being given again.
    cdef vector[Visit] visits  # hashed, and empty until a row is learned
    cdef int64_t rounds
    cdef double usual  # the share of repeats, outside of passes
    cdef double lately  # and in the last few rounds

    cdef bint is_repeated(self, const double* row, Py_ssize_t width, double truth) except -1 nogil
