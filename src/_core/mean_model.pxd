cimport cython

from stochad._core.forest cimport Forest
from stochad._core.linear_model cimport LinearModel

cdef enum:
    SOURCES = 10  # the forest's views, two linear models and the last target


@cython.final
cdef class MeanModel:
    # Targets must be under 1e301 in size, so that no sum of them overflows.
    cdef Forest forest
    cdef LinearModel level   # of the target less `origin`
    cdef LinearModel change  # of the target's change, on the cells' changes
    cdef bint robust
    cdef double origin
    cdef double last_target
    cdef double[::1] last_row
    cdef double[::1] blend
    cdef double[:, ::1] covariance
    cdef double[:, ::1] misses  # rows for `track`

    # Set by `predict`.
    cdef double[::1] changes
    cdef double anchor
    cdef double level_guess
    cdef double change_guess
    cdef double corrections[SOURCES]
    cdef double mean

    cdef double predict(self, const double* x) noexcept nogil
    cdef int learn(self, const double* x, double target) except -1 nogil  # after `predict` at x
    cdef double typical_miss(self) noexcept nogil
