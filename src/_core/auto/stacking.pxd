cimport cython

from stochad._core.auto.source cimport SLOTS, Lesson, Miss
from stochad._core.auto.stack cimport Stack
from stochad._core.base.lane cimport Memo

cdef enum:
    MODELS = 3


@cython.final
cdef class ClassStack(Stack):
    cdef double[::1] trust         # each blend's posterior probability
    cdef double[:, ::1] forecasts  # one row a blend
    cdef Py_ssize_t classes        # those that `forecasts` is over
    cdef double chance             # that which the last blend gave the label being learned

    cdef int predict(self, const double* x, double* chances) except -1 nogil
    cdef int exchange(self, Memo memo, double* chances) except -1 nogil

    # After `predict` at x. The blends learn only from a round that `is_scored`.
    cdef int learn(self, const double* x, Lesson* lesson, bint is_scored) except -1 nogil


@cython.final
cdef class TargetStack(Stack):
    cdef bint steady  # whether it predicts by the blend that has no fleeting view
    cdef Miss miss
    cdef double error  # the last blend's, in typical errors, on the target being learned

    # Set by `predict`.
    cdef double served_anchor
    cdef double corrections[SLOTS]  # the views, kept within reach of the anchor
    cdef double mean
    cdef double served  # the mean that is scored; a late target's is older than `mean`

    cdef double predict(self, const double* x) except? -1 nogil
    cdef int exchange(self, Memo memo) except -1 nogil

    # After `predict` at x. The blends take the round as `credit` of one.
    cdef int learn(
        self, const double* x, double target, double weight, double credit
    ) except -1 nogil
