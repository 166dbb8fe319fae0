# Turns a policy into a forecast, by counting how often a class came when it had about that mass.
# With no counts the forecast is the policy.

cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class Calibration:
    cdef readonly Py_ssize_t outputs
    cdef vector[double] counts  # by class and knot: the rounds in which it came, then all rounds
    cdef double labels          # the weight of all the rounds

    # Overwrite the masses with the forecast.
    cdef void apply(self, double* masses) noexcept nogil

    cdef void observe(self, const double* masses, Py_ssize_t label, double weight) noexcept nogil
