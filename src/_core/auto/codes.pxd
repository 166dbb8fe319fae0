# Boosted trees read a row as bytes, one for each of up to 64 columns. A column's place among those
# is its *slot*. A missing value is 0. A number's byte rises with its rank. A category's is the mean
# of its earlier labels or, with more than two classes, a hash.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from stochad._core.auto.window cimport Window

cdef enum:
    MOST_SLOTS = 64
    RANKS = 128


cdef struct Slot:
    double edges[RANKS]     # where each rank starts; those not in use are infinite
    uint8_t codes[RANKS]    # for each rank
    int32_t column
    int32_t ranks           # in use; 0 until it has been cut
    double crowd            # the share of the rows that its fullest rank then had


cdef struct Rate:
    float total, rows


@cython.final
cdef class Codes:
    cdef Window window
    cdef vector[Slot] slots
    cdef bint has_rates       # whether categories are read by their labels
    cdef vector[Rate] rates   # hashed; empty until a category is learned
    cdef Rate overall
    cdef vector[uint8_t] past  # for each row of the window and slot, its category's byte when new

    cdef void encode(self, const double* x, uint8_t* out) noexcept nogil

    # The bytes of the window's row at `place`, `stride` apart.
    cdef void recall(self, Py_ssize_t place, uint8_t* out, Py_ssize_t stride) noexcept nogil

    # After the window has taken x, whose bytes were `row`. `target` is about 1 in size.
    cdef int learn(self, const double* x, const uint8_t* row, double target) except -1 nogil

    # Rank a slot afresh on these rows if it is `due`, or has left its ranks. Returns whether it
    # did, and then `moved` has the new cut that stands for each old one.
    cdef int recut(
        self, Py_ssize_t slot, int64_t last, Py_ssize_t rows, bint due, uint8_t* moved
    ) except -1 nogil
