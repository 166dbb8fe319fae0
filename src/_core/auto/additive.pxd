cimport cython
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from stochad._core.auto.hashed cimport HashedModel


cdef enum:
    VOTES = 5  # a cut is the median of the first values to reach it


cdef struct Cut:
    double value
    int32_t votes  # the values so far, up to VOTES; then more for the first few that equal it
    int32_t spare


@cython.final
cdef class AdditiveModel(HashedModel):
    cdef Py_ssize_t width, levels
    cdef double crowd          # scales every feature
    cdef vector[Cut] cuts      # for each column, a binary tree in the order of a heap
    cdef vector[double] early  # for each cut, VOTES - 1 values that wait
    cdef vector[int32_t] reached  # for each column, the cut that took the last row's vote, or -1
