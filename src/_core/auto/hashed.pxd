cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.auto.parameters cimport Parameters
from stochad._core.base.extras cimport ExtrasCursor


cdef struct Weight:
    double mean
    float settled  # the share of its prior variance that the rows have explained
    float count    # words: how much of the feature this class has had; else its rows


cdef struct Feature:
    uint32_t place  # of its first output's weight; the others follow
    float value     # already times the prior's standard deviation


# A linear model on hashed features, with an independent Gaussian for each weight. A subclass's
# `find_features` says what a row has. An output's weights overlap others', so outputs can be added
# without moving any.
cdef class HashedModel:
    cdef Parameters params
    cdef readonly Py_ssize_t outputs
    cdef uint32_t mask          # the table's size, less 1
    cdef object table           # None until something is learned
    cdef Weight* weights
    cdef double drift           # the share of the prior variance that a used weight regains
    cdef vector[Feature] features  # the last row's
    cdef vector[double] scores     # and its score for each output

    cdef int find_features(self, const double* x) except -1 nogil
    cdef int observe(self, const double* x) except -1 nogil  # after each row is learned
    cdef int add(self, uint64_t key, double value) except -1 nogil
    cdef int allocate(self) except -1 nogil
    cdef int predict(self, const double* x) except -1 nogil
    cdef void score(self) noexcept nogil
    cdef void count_rows(self) noexcept nogil  # for each of the last row's features, once learned

    # After `predict`: one Kalman step on an output, for a loss of this slope and curvature.
    cdef void step(self, Py_ssize_t output, double slope, double curvature) noexcept nogil

    # After `predict` at x: learn the chances `target` by log loss, or one score by squared loss.
    cdef int learn_classes(
        self, const double* x, const double* target, double weight
    ) except -1 nogil
    cdef int learn_error(self, const double* x, double error, double weight) except -1 nogil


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
