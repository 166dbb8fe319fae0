from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.auto.parameters cimport Parameters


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
