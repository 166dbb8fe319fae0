cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from stochad._core.base.lane cimport Memo


@cython.final
cdef class Redundancy:
    cdef double rounds, delay    # the late labels so far, and their recent mean delay
    cdef double[:, ::1] series   # one row for the errors, one for the labels; see delay.pyx
    cdef vector[double] counts   # of each class
    cdef vector[double] residual
    cdef double runs, last       # the runs of one label so far, and that of the latest

    # Take in a late label, and return how many such are worth one prompt one.
    cdef double observe(self, Memo memo, Py_ssize_t label, int64_t rounds) except -1 nogil

    cdef inline bint has_short_runs(self) noexcept nogil:
        return self.runs > 10 + self.rounds / 32
