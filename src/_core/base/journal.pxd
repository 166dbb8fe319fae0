# What a report is made from: how the latest rounds turned out, the latest rows, and a sample of
# all the rows. It plays no part in learning.

cimport cython
from libc.stdint cimport int64_t

from stochad._core.base.history cimport History, Reservoir


cdef struct Entry:
    double said    # the chance that the label was given; in regression, the prediction
    double truth   # the label's index, or the target
    double top     # the chance of the likeliest class
    double weight


@cython.final
cdef class Journal:
    cdef Py_ssize_t history  # the user's limit on past rows
    cdef readonly History entries
    cdef readonly History latest
    cdef readonly Reservoir sample  # each row is followed by its round

    cdef int add(self, const double* x, Entry entry, int64_t rounds) except -1 nogil
