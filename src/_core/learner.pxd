from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.guard cimport Guard
from stochad._core.lane cimport Lane
from stochad._core.rows cimport RowReader


cdef struct Outcome:
    Py_ssize_t choice  # the output drawn; 0 in regression
    double loss
    double expected_loss


cdef class Learner:
    cdef readonly Guard guard
    cdef readonly Lane lane
    cdef readonly uint64_t key
    cdef public int64_t rounds
    cdef public int64_t draws  # since the last round
    cdef public double loss    # realised, summed over all rounds
    cdef RowReader reader      # None sends every row to Python
    cdef vector[double] row    # the row of the step calls
    cdef vector[double] spare
    cdef vector[double] shown  # the lane's distribution at `row`, if `fresh`
    cdef vector[double] lesson
    cdef bint fresh

    cpdef bint read(self, x) except -1
    cdef Py_ssize_t next_draw(self) except -1
    cdef int observe(self) except -1

    # Draw and score one round, changing nothing. `given` has one entry an output.
    cdef int judge(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil

    # Give the lane what it may see of `given`.
    cdef int teach(
        self, const double* x, const double* given, Py_ssize_t label,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil

    cdef void count(self, double loss) noexcept nogil

    # The rest of a round, after `lane.prepare` and `lane.distribution(x, policy)`.
    cdef int finish(
        self, const double* x, const double* given, Py_ssize_t label,
        const double* policy, Outcome* outcome,
    ) except -1 nogil
