cimport cython
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.base.lane cimport Memo
from stochad._core.base.extras cimport ExtrasCursor


@cython.final
cdef class Redundancy:
    cdef double rounds, delay    # the late labels so far, and their recent mean delay
    cdef double[:, ::1] series   # one row for the errors, one for the labels; see delay.pyx
    cdef vector[double] counts   # of each class
    cdef vector[double] residual

    # Take in a late label, and return how many such are worth one prompt one.
    cdef double observe(self, Memo memo, Py_ssize_t label, int64_t rounds) except -1 nogil


@cython.final
cdef class LateWatch:
    cdef vector[uint64_t] rows    # hashes of some rows that were predicted, by slot
    cdef vector[int64_t] asked    # the round in which each last was
    cdef Py_ssize_t strikes       # late labels since the last prompt one; -1 once it has warned

    cdef int predicted(self, vector[double]& row, ExtrasCursor extras, int64_t rounds) except -1
    cdef int learning(self, vector[double]& row, ExtrasCursor extras, int64_t rounds) except -1
