cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from stochad._core.auto.parameters cimport Parameters
from stochad._core.auto.window cimport Window


cdef enum:
    SAMPLE = 64  # the most rows on which a split is judged
    HINTS = 64


cdef struct Split:
    # A row goes right if x[first] + slope * x[second] >= cut, or if x[first] is the same missing
    # value or category as `cut`.
    double slope
    double cut
    int32_t first
    int32_t second


cdef inline bint goes_right(const Split* split, const double* x) noexcept nogil:
    return (x[split.first] + split.slope * x[split.second] >= split.cut) | (
        memcmp(&x[split.first], &split.cut, sizeof(double)) == 0
    )


@cython.final
cdef class Splitter:
    cdef Parameters params
    cdef Window window
    cdef bint regression
    cdef uint64_t random
    cdef double least               # a node with fewer rows stays a leaf
    cdef vector[double] importance  # for each column, how much the splits on it have explained
    cdef int32_t hints[HINTS]       # columns, each as often as its importance asks

    # The sample. A group is a class, renumbered; in regression, a side of the mean.
    cdef Py_ssize_t size
    cdef Py_ssize_t groups
    cdef const double* rows[SAMPLE]
    cdef int32_t group[SAMPLE]
    cdef double targets[SAMPLE]     # regression: centred, and at most 1 in size
    cdef double totals[SAMPLE]      # the rows in each group
    cdef double impurity
    cdef vector[int32_t] group_of   # for each class; -1 between calls

    cdef void refresh_hints(self) noexcept nogil
    cdef bint choose(
        self, int64_t base, const int32_t* offsets, Py_ssize_t count, bint credit, Split* best
    ) noexcept nogil
