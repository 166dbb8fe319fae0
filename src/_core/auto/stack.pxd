# A stack asks its sources for their views, and blends those. This base keeps the list, and decides
# which sources sleep. A subclass turns the blends into a forecast, and teaches them.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from stochad._core.auto.blend cimport Blend
from stochad._core.auto.parameters cimport Parameters
from stochad._core.auto.source cimport SLOTS, Lesson, Scene, Source


cdef struct Member:
    PyObject* source
    int64_t wakes_at     # the count of rows; 0 while it is awake
    unsigned on_trial    # the views that would go with it; none if it may not sleep
    double shift[SLOTS]  # how the last blend's weights would then change
    double saved, squares  # the loss that it has lately saved, and the squares of that
    double asked           # what its price asked it to save


cdef struct Losses:
    double mean, square  # over the last few thousand rows
    double cusum         # evidence that the loss has risen


cdef class Stack:
    cdef Scene scene
    cdef Parameters params
    cdef readonly list sources  # in the order of asking
    cdef vector[Member] members
    cdef Py_ssize_t size        # the views in all
    cdef vector[Blend] blends   # the last sees every view
    cdef bint may_sleep
    cdef Losses losses
    cdef Source words                     # or None
    cdef readonly double effect_of_words  # how far they have lately moved a forecast

    cdef int ask(self, const double* x) except -1 nogil
    cdef int teach(self, const double* x, const Lesson* lesson) except -1 nogil

    # Before `teach`: the last blend had this loss, and its score follows `inputs`.
    cdef void appraise(self, const double* inputs, double loss) noexcept nogil

    # How much more it would have lost with its score moved by `shift`.
    cdef double extra_loss(self, double shift) noexcept nogil

    # How far that would have moved its forecast.
    cdef double effect_of(self, double shift) noexcept nogil
