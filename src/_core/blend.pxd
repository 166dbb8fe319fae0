cimport cython
from libc.math cimport exp

from stochad._core.forest cimport VIEWS

# The sources of evidence about a class, from the simplest to the most fleeting.
cdef enum:
    LINEAR
    FREQUENCY
    FOREST  # the first of its views
    LAST = FOREST + VIEWS
    SOURCES

cdef enum:
    MODELS = 3


cdef inline void softmax(double* scores, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    cdef double top = scores[0], total = 0
    for index in range(count):
        top = max(top, scores[index])
    for index in range(count):
        scores[index] = exp(max(scores[index] - top, -40.0))
        total += scores[index]
    for index in range(count):
        scores[index] /= total


@cython.final
cdef class Blend:
    cdef double[:, ::1] weights        # one row a model
    cdef double[:, :, ::1] covariance
    cdef double[::1] trust             # each model's posterior probability
    cdef double[:, ::1] evidence       # one row a class; the owner fills it
    cdef double[:, ::1] forecasts      # one row a model

    cdef void predict(self, double* chances) noexcept nogil
    cdef void learn(self, Py_ssize_t label, double weight) noexcept nogil
