# What a bandit or a recommender keeps of the rounds that it is told about, apart from its model.

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector


@cython.final
cdef class LogWeights:
    cdef vector[double] usual  # for each action, the mean of its logged probabilities, or 0
    cdef double mismatch       # how far those have lately been from the learner's own, in [0, 1]
    cdef double comparisons

    cdef void compare(self, double own, double logged) noexcept nogil
    cdef double weigh(self, Py_ssize_t slot, double logged) noexcept nogil


cdef struct Stretch:
    uint64_t mark
    int64_t start, length


@cython.final
cdef class Stretches:
    cdef vector[Stretch] kept
    cdef Stretch open       # it may start in a round that is yet to come
    cdef double bits        # how unlikely it is that other rows repeat it
    cdef vector[uint64_t] contexts  # the distinct ones in it, until they give enough bits
    cdef int64_t rounds
    cdef int64_t spacing    # the least number of rounds from one start to the next
    cdef double outcome     # the last

    cdef int add(
        self, uint64_t context, uint64_t action, double chance, double outcome
    ) except -1 nogil
