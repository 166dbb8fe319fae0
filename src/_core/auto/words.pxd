cimport cython
from libc.stdint cimport int32_t, uint32_t
from libcpp.vector cimport vector

from stochad._core.auto.hashed cimport HashedModel
from stochad._core.base.extras cimport ExtrasCursor


cdef struct Tally:
    float rows     # those that had a word of this place
    uint32_t mark  # the last call that met it


cdef struct Name:
    uint32_t place
    float strength
    uint32_t letters[14]  # 0 after the end


cdef struct Spelling:
    const void* text
    int32_t start, stop


@cython.final
cdef class WordModel(HashedModel):
    cdef ExtrasCursor cursor
    cdef double prior  # the variance of a score at first
    cdef double rows
    cdef uint32_t calls
    cdef vector[Tally] tallies
    cdef vector[Spelling] spellings  # one a feature
    cdef vector[Name] names          # of some strong features, for `describe`
    cdef vector[float] sums          # scratch

    # After `predict`: each class's evidence from the counts, given the classes' shares of the rows.
    cdef void weigh_counts(self, const double* shares, double* evidence) noexcept nogil

    # After `learn_classes`.
    cdef void count(self, Py_ssize_t label, double weight) noexcept nogil
