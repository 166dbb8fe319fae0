cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.auto.ensemble cimport Ensemble
from stochad._core.auto.oblivious cimport Scratch, Sums
from stochad._core.auto.parameters cimport Parameters


cdef struct Scale:
    # Regression: a target is origin + unit * score, and a miss counts for no more than `limit`.
    double origin, unit, limit


@cython.final
cdef class Fitting:
    cdef Parameters params
    cdef Ensemble ensemble
    cdef Ensemble fresh           # the new block, which joins the others when it is whole
    cdef bint is_regression, robust
    cdef Scale* scale
    cdef double[::1] importance   # for each slot, what its cuts have gained

    cdef int64_t last             # the number of the sample's newest row
    cdef Py_ssize_t span, rows    # the rows that it is drawn from, and its own
    cdef Py_ssize_t read, scored, grown  # the rows, old trees and new trees that are done
    cdef uint64_t key
    cdef int32_t[::1] classes     # those that get new trees
    cdef int32_t[::1] victims     # the trees that will go
    cdef uint8_t[:, ::1] codes    # by slot and row
    cdef float[::1] labels        # a row's class, or its target in units
    cdef float[::1] weights
    cdef float[:, ::1] scores     # by class and row

    cdef vector[Sums] sums
    cdef vector[float] hits
    cdef vector[uint8_t] places
    cdef vector[Scratch] scratch

    # Do a bounded part of the work. Returns whether that finished it.
    cdef int advance(self) except -1 nogil
