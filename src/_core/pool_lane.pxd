from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from stochad._core.history cimport History
from stochad._core.lane cimport Lane
from stochad._core.pool cimport Pool


cdef class PoolLane(Lane):
    cdef readonly Pool pool           # None between epochs; it may be narrower than the lane
    cdef readonly int64_t left        # rounds until `renew`; 0 while there is no pool
    cdef public History past          # each row, then its losses if the history is wide enough
    cdef readonly double smoothing    # Exp4-IX: added to the probability in a loss estimate
    cdef readonly double exploration  # Exp4: the share of play that is uniform
    cdef vector[double] estimate

    cdef void remember(self, const double* x, const double* loss) noexcept nogil
    cdef int play(
        self, const double* X, const double* losses, Py_ssize_t rows, double* out
    ) except -1 nogil
