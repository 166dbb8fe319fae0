"""A lane whose play is set from Python before each round."""

from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.lane cimport Feedback, Lane


cdef class AdvisedLane(Lane):
    """Stands in the mix for a user's model, which predicts and learns outside the round."""

    cdef vector[double] policy
    cdef vector[double] probabilities

    def advise(self, policy, probabilities):
        self.policy = policy
        self.probabilities = probabilities

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        if not self.policy.size() == self.probabilities.size() == <size_t> self.outputs:
            raise ValueError("the advice does not fit the lane")
        return 1

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        memcpy(out, self.policy.data(), self.outputs * sizeof(double))
        return 0

    cdef int forecast(self, double* out) except -1 nogil:
        memcpy(out, self.probabilities.data(), self.outputs * sizeof(double))
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        return 0
