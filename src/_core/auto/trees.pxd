cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from stochad._core.auto.parameters cimport Parameters


cdef inline Py_ssize_t padded_size(Py_ssize_t size) noexcept nogil:
    # `size` rounded up by at most a quarter, so that most late columns and classes move no memory.
    cdef Py_ssize_t step = 1
    while size > 8 * step:
        step *= 2
    return size if size <= 16 else (size + step - 1) // step * step


@cython.final
cdef class Window:
    cdef Py_ssize_t width
    cdef Py_ssize_t stride    # padded_size(width); the spare cells are missing
    cdef Py_ssize_t capacity  # a power of two: row number t lies in slot t & (capacity - 1)
    cdef int64_t seen
    cdef vector[double] cells
    cdef vector[int32_t] labels  # 0 in regression
    cdef vector[double] values   # a row's weight; in regression, its target
    cdef vector[double] weights  # regression: empty until a row's weight is not 1

    cdef int64_t oldest(self) noexcept nogil
    cdef int add(
        self, const double* x, Py_ssize_t label, double value, double weight
    ) except -1 nogil

    cdef inline double weight_at(self, Py_ssize_t slot) noexcept nogil:
        return 1 if self.weights.empty() else self.weights[slot]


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
