# A table of small learners. Each cell chooses among the same options, and has no regret to any one
# of them over its own visits, whatever the losses. Subclasses differ in their feedback.

from libcpp.vector cimport vector

from stochad._core.base.lane cimport Feedback

# A cell's fields.
cdef enum:
    VISITS
    USUAL_COST  # under bandit feedback
    REGRETS     # to each option


cdef class Cells:
    cdef readonly Py_ssize_t options
    cdef vector[double] table   # by cell and field
    cdef vector[double] losses  # scratch

    cdef inline double* row(self, Py_ssize_t cell) noexcept nogil:
        return &self.table[cell * (REGRETS + self.options)]

    cdef int add(self) except -1 nogil

    # Write the cell's distribution over the options. A cell with no preference leaves `out` alone.
    cdef void policy(self, Py_ssize_t cell, double* out) noexcept nogil

    # The loss of each of the learner's outputs, or an estimate of it that suits this cell.
    # `policy` is its distribution over the outputs, or NULL to take the draw for its own.
    cdef const double* estimate(
        self, Py_ssize_t cell, const double* policy, const Feedback* feedback, double share
    ) noexcept nogil

    # The cell played `policy`, and each option lost `losses`. The round counts as `share` of one.
    cdef void charge(
        self, Py_ssize_t cell, const double* policy, const double* losses, double share
    ) noexcept nogil
