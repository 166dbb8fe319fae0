cimport cython
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from stochad._core.auto.codes cimport Codes
from stochad._core.auto.oblivious cimport Block, Kernels, Leaf, Tree


@cython.final
cdef class Ensemble:
    # Each tree adds to one score: a class's log odds against the rest, or a target in units.
    cdef const Kernels* kernels
    cdef Codes codes
    cdef vector[Block] blocks
    cdef vector[Leaf] leaves     # by tree
    cdef vector[int32_t] owners  # each tree's output
    cdef vector[float] worth     # the loss that each has lately saved on rows that were new to it,
    cdef vector[double] tried    # and on how many, less `rows`
    cdef double rows
    cdef vector[double] biases   # for each output, the score before any tree

    cdef double merit(self, Py_ssize_t number) noexcept nogil
    cdef Tree tree(self, Py_ssize_t number) noexcept nogil
    cdef void put(self, Py_ssize_t number, const Tree* tree) noexcept nogil
