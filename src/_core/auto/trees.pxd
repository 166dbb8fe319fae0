cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.auto.splitter cimport Split, Splitter
from stochad._core.auto.window cimport Window


cdef enum:
    DEEPEST = 48  # no path has more nodes


cdef struct Node:
    # A leaf has no split and reuses its fields, so that two nodes fit a cache line: `cut` is the
    # size at which it may next try to split, `first` its only class or -1, `second` its list.
    Split split
    int32_t child  # the left one, with the right one after it; 0 in a leaf
    int32_t rows


@cython.final
cdef class Tree:
    cdef Window window
    cdef Splitter splitter
    cdef Py_ssize_t outputs
    cdef Py_ssize_t stride      # of `sums`; at least `outputs`
    cdef vector[Node] nodes     # a child comes after its parent
    # For each node and class, its rows' values. In regression, their weighted targets and weights.
    cdef vector[double] sums
    cdef int64_t base           # the number of its first row; other rows are offsets from it
    cdef vector[int32_t] links  # for each row, the next in its leaf's list, or -1
    cdef vector[int32_t] offsets, others  # scratch

    cdef int fit(self, int64_t base, uint64_t key) except -1 nogil
    cdef int learn(
        self, const int32_t* path, Py_ssize_t depth, int32_t highest, uint64_t key
    ) except -1 nogil
