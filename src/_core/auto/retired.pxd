cimport cython
from libc.stdint cimport int32_t
from libcpp.vector cimport vector


cdef struct Branch:
    double cut      # a row goes right if its cell is at least this, or is this category
    int32_t column
    int32_t child   # the left one, with the right one after it; 0 in a leaf


@cython.final
cdef class RetiredTrees:
    cdef dict saved
    cdef double origin, unit  # the result is origin + unit * the sum of the leaves
    cdef vector[int32_t] roots
    cdef vector[Branch] branches
    cdef vector[double] values

    cdef double score(self, const double* x) noexcept nogil
