cimport cython

from stochad._core.auto.source cimport SLOTS, Lesson, Miss
from stochad._core.auto.stack cimport Stack
from stochad._core.base.lane cimport Memo

# The blends of classes.
cdef enum:
    SIMPLEST
    LASTING
    WHOLE
    MODELS


@cython.final
cdef class ClassStack(Stack):
    cdef double[::1] trust         # each blend's posterior probability
    cdef double[:, ::1] forecasts  # one row a blend
    cdef Py_ssize_t classes        # those that `forecasts` is over
    cdef double chance             # that which the last blend gave the label being learned

    # For a late label: the views and the blends' forecasts as they were served.
    cdef bint is_late
    cdef Py_ssize_t served_classes
    cdef double[:, ::1] served_views, served_forecasts

    cdef int predict(self, const double* x, double* chances) except -1 nogil
    cdef int exchange(self, Memo memo) except -1 nogil

    # After `predict` at x. The blends learn only from a round that `is_scored`.
    cdef int learn(self, const double* x, Lesson* lesson, bint is_scored) except -1 nogil


cdef enum:
    STEADY  # the blend of the lasting views, for a model that labels reach late or never
    FULL


cdef struct Said:
    double mean
    double anchor
    double corrections[SLOTS]  # the views, kept within reach of the anchor
    double blends[2]


@cython.final
cdef class TargetStack(Stack):
    cdef double outlier  # typical errors, past which one moves the weights no further
    cdef bint steady  # whether it predicts by the blend that has no fleeting view
    cdef Miss miss
    cdef double error  # the last blend's, in typical errors, on the target being learned

    cdef double lateness  # the recent share of targets that came late
    cdef double lead      # of the steady blend over the other, on what they served, in log odds

    # Set by `predict`. For a late target, `served` is older than `fresh`.
    cdef Said fresh, served
    cdef bint is_late

    cdef double predict(self, const double* x) except? -1 nogil
    cdef int exchange(self, Memo memo) except -1 nogil

    # After `predict` at x. The blends take the round as `credit` of one.
    cdef int learn(
        self, const double* x, double target, double weight, double credit
    ) except -1 nogil
