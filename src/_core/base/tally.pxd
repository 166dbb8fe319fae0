# A record of the rounds from which the loss of every rule in some class can be bounded from below,
# for any inputs and labels. The base keeps the totals; a subclass keeps what depends on the row.

from libc.stdint cimport int64_t
from libcpp.vector cimport vector


cdef class Tally:
    cdef readonly Py_ssize_t width, outputs
    cdef double mistake          # what a class that has not appeared yet loses in a round
    cdef readonly double least   # the rounds' least losses, summed
    cdef int64_t rounds
    # Losses above a round's least: first for any class still to come, then for each class.
    cdef vector[double] total    # over all rounds
    cdef vector[double] excess   # of the latest

    cdef int add(self, const double* x, const double* loss, double weight) except -1 nogil

    # Note that the row x has `excess`.
    cdef int record(self, const double* x) except -1 nogil
