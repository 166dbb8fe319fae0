from libc.math cimport erfc, fabs
from libcpp.vector cimport vector

from stochad._core.base.pool cimport Pool


cdef extern from "linear/algebra.hpp" namespace "linear" nogil:
    cppclass Algebra:
        double dot(const double*, const double*, Py_ssize_t size) const
        void add_scaled(double* total, double scale, const double* part, Py_ssize_t size) const
        void multiply(
            const double* matrix, Py_ssize_t size, Py_ssize_t block, const double* vector,
            double* out,
        ) const
        void add_outer(
            double* matrix, Py_ssize_t size, Py_ssize_t block, const double* vector, double sign
        ) const

    const Algebra* choose_algebra(int widest)

cdef enum:
    SURE = 8  # this many deviations out, the weight on the far side is under 1e-15


cdef inline double normal_cdf(double z) noexcept nogil:
    return 0.5 * erfc(-z * 0.7071067811865476) if fabs(z) < SURE else z > 0


cdef class RowFrame:
    cdef const Algebra* algebra
    cdef readonly Py_ssize_t columns
    cdef readonly Py_ssize_t size     # columns + 1, rounded up to a multiple of 4
    cdef vector[double] centres, scales
    cdef vector[double] whitening     # a block-diagonal matrix, or empty for the identity
    cdef Py_ssize_t block
    cdef vector[double] scaled

    # Writes the `size` coordinates of x, and returns their length.
    cdef double apply(self, const double* x, double* out) noexcept nogil


# A Gaussian over the weights of each model. With two outputs and pairwise updates, one model scores
# the second against the first; otherwise each output has its own. Rows come from a `RowFrame`.
cdef class GaussianPool(Pool):
    cdef const Algebra* algebra
    cdef Py_ssize_t models, block
    cdef double noise               # the variance of a score that no weights explain
    cdef readonly double drift      # what each round adds to each weight's variance
    cdef bint regresses             # whether scores are regressions of 1 - loss, for a bandit
    cdef vector[double] means       # by model and weight
    cdef vector[double] covariances  # by model, then as `Algebra` lays a matrix out
    cdef long long steps

    # At the row last scored. A variance is below 0 until it is asked for.
    cdef vector[double] row, scores, variances, gains
    cdef bint scored

    cdef void score(self, const double* x) noexcept nogil
    cdef double variance(self, Py_ssize_t model) noexcept nogil
    cdef void move(self, Py_ssize_t model, double step, double shrink) noexcept nogil
    cdef void finish_step(self) noexcept nogil
    cdef void rescale(self) noexcept nogil

    # Learn that `action` lost `cost`, and nothing of the others.
    cdef void charge_tried(
        self, const double* x, Py_ssize_t action, double cost, double* scratch
    ) noexcept nogil
