cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.auto.parameters cimport Parameters
from stochad._core.auto.splitter cimport Splitter
from stochad._core.auto.trees cimport DEEPEST
from stochad._core.auto.window cimport Window

cdef enum:
    MOST_TREES = 128

# The rows of `Forest.views`.
cdef enum:
    FINE          # the lasting trees' mean estimate at their leaves,
    MEDIUM        # at small nodes
    COARSE        # and at large ones
    RECENT        # the recent trees' at their leaves
    RECENT_MEDIUM
    NEAR_TREND    # the latest errors in the recent trees' small nodes,
    WIDE_TREND    # and in their large ones
    VIEWS


@cython.final
cdef class Forest:
    cdef Parameters params
    cdef Window window
    cdef Splitter splitter
    cdef list trees              # the lasting ones, then the recent ones
    cdef PyObject* members[MOST_TREES]
    cdef Py_ssize_t lasting
    cdef Py_ssize_t count
    cdef Py_ssize_t outputs
    cdef Py_ssize_t history
    cdef uint64_t seed

    cdef int64_t start           # lasting trees are fitted on the rows from this one on
    cdef int64_t due             # the count of rows at which the next is fitted
    cdef Py_ssize_t turn         # and which one that is
    cdef Py_ssize_t bare         # how many are empty, and so are fitted at once
    cdef bint is_felled
    cdef double noise            # classes: the chance that the leaves give to wrong ones
    cdef double cusum            # evidence that the recent trees do better
    cdef double redundancy       # that of the next label, which the owner may set
    cdef double target_noise  # as `Scene.noise`
    cdef vector[vector[double]] trends  # for each recent tree, node and output

    # Set by `predict`.
    cdef vector[double] views    # VIEWS rows of `outputs` entries
    cdef double leaves[MOST_TREES]  # regression: each tree's estimate
    cdef int32_t paths[MOST_TREES][DEEPEST]
    cdef int32_t depths[MOST_TREES]
    cdef int32_t medium[MOST_TREES]
    cdef int32_t coarse[MOST_TREES]

    cdef void predict(self, const double* x) noexcept nogil

    # After `predict` at x. `errors` are those of the owner's forecast, one for each output.
    # `weight` is for regression. For classes it is 1, since there `value` is the row's weight.
    cdef int learn(
        self, const double* x, Py_ssize_t label, double value, double weight,
        const double* errors,
    ) except -1 nogil
