# Two summaries of a regressor's recent rounds, from which its quantiles are read.

cimport cython

cdef enum:
    BINS = 256


@cython.final
cdef class Histogram:
    # Of errors in units of the local spread. Its bins widen in proportion far from 0.
    cdef double memory  # rows
    cdef double rows    # since it was cleared
    cdef double masses[BINS]
    cdef double below[BINS + 1]  # the share under each edge, as last summed

    cdef void clear(self) noexcept nogil
    cdef void add(self, double error, double weight, double redundancy) noexcept nogil
    cdef double quantile(self, double level) noexcept nogil


@cython.final
cdef class Atom:
    # A value that many targets have exactly, such as the 0 of most claims.
    cdef bint exists
    cdef double value
    cdef double share  # of the recent targets
    cdef double below  # the share of the others that are less
    cdef double rows, others  # since `value` was taken up

    # Returns whether `exists` has changed.
    cdef bint add(self, double target, double weight) noexcept nogil
