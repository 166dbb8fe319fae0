# The quantiles that a regressor serves. They are a `QuantileLane`'s, unless those have been so far
# from their levels that the guarantee is at stake. docs/theory.md has the proof.

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from stochad._core.auto.quantiles cimport QuantileLane
from stochad._core.base.lane cimport Feedback, Lane, Memo


@cython.final
cdef class Bands:
    cdef QuantileLane inner
    cdef Lane lane                # that one, with the parts of times
    cdef double low, high         # the stated range, or infinite
    cdef double least, greatest   # of the targets so far
    cdef double[::1] debts        # for each level: the targets below it, less its share of them
    cdef readonly int64_t rounds  # those that the debts count
    cdef readonly int64_t delay   # the longest so far
    cdef readonly int64_t escapes  # the targets that were beyond a quantile meant to be past all

    # Set by `evaluate`, or by `recall`.
    cdef vector[double] served
    cdef Py_ssize_t split         # the levels before this are forced low, the others high; or -1
    cdef double served_rounds     # -1 if they are not to count

    cdef int evaluate(self, const double* x, double centre) except -1 nogil
    cdef int write(self, Memo memo) except -1 nogil
    cdef int recall(self, Memo memo) except -1 nogil
    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil
