# A Gaussian over linear scores, on which exponential weights run at whatever rate the owner sets.

cimport cython
from libcpp.vector cimport vector

from stochad._core.linear.gaussian cimport GaussianPool

cdef enum:
    RIVALS = 4  # a class is compared with this many of the highest scores


# A class against a rival, at the row last scored.
cdef struct Contest:
    Py_ssize_t own, rival
    double margin     # the lead of its own score, in deviations
    double deviation


@cython.final
cdef class CoolingPool(GaussianPool):
    cdef vector[double] masses      # at the row last scored
    cdef vector[Contest] contests   # those that are in doubt there
    cdef vector[double] factors, slopes, bends  # scratch, one an output
    cdef double kept                # the share of the weight that the last charge left

    # Multiply the covariance, as a lower rate does.
    cdef void temper(self, double factor) noexcept nogil

    # The output with the highest mean score.
    cdef Py_ssize_t favourite(self, const double* x) noexcept nogil
