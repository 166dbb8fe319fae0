"""What all of Auto's sources have in common."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport fabs

from stochad._core.auto.parameters cimport as_struct

import numpy as np

cdef double FAR = 4e302  # above any error


@cython.final
cdef class Scene:
    """Targets must be under 1e301 in size, so that no sum of them overflows."""

    def __init__(self, outputs, bint is_regression, bint robust, params):
        self.params = as_struct(params)
        self.is_regression = is_regression
        self.robust = robust
        self.grow(outputs)

    cdef void track(self, Miss* miss, double error) noexcept nogil:
        cdef double size = fabs(error)
        cdef int64_t memory = self.params.squared_memory
        miss.least = min(miss.least, size)
        miss.largest = max(miss.largest, size)
        if self.robust:
            memory = self.params.robust_memory
            if miss.typical > 0:
                size = min(size, self.params.tracked_error * miss.typical)
        miss.typical += (size - miss.typical) / min(self.seen, memory)
        if self.seen % 16 == 0:
            miss.typical = max(miss.typical, miss.least)
            if miss.largest > 0:
                miss.typical = min(miss.typical, miss.largest * (2 if self.robust else 1e3))
            miss.least = FAR
            miss.largest = 0

    cdef double influence(self, const Miss* miss, double error) noexcept nogil:
        # Huber's weight, which keeps an outlier's pull bounded.
        cdef double limit = self.params.huber * miss.typical
        return limit / fabs(error) if self.robust and fabs(error) > limit > 0 else 1

    def grow(self, outputs):
        self.outputs = outputs
        self.views = np.zeros((outputs, SLOTS))
        self.frequencies = np.ones(outputs)


cdef class Source:
    """It has `count` views, of which the first `lasting` do not rest on the latest labels."""

    def __init__(self, Scene scene not None, str name, Py_ssize_t count=1, lasting=None):
        self.scene = scene
        self.params = scene.params
        self.name = name
        self.count = count
        self.lasting = count if lasting is None else lasting

    cdef int predict(self, const double* x) except -1 nogil:
        return 0

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        return 0

    cdef int rest(self, const double* x, const Lesson* lesson) except -1 nogil:
        return 0

    cdef void show(self, Py_ssize_t view, const double* scores, double scale) noexcept nogil:
        cdef Py_ssize_t label
        cdef double top = -DBL_MAX
        for label in range(self.scene.outputs):
            top = max(top, scores[label])
        for label in range(self.scene.outputs):
            self.scene.views[label, self.place + view] = max(
                scale * (scores[label] - top), -self.params.least_evidence
            )

    def sleep(self):
        """Let go of what will be stale when it wakes."""

    def wake(self):
        """Catch up on the rows that it missed, where it can."""

    def grow(self, width, outputs):
        """Take more columns or classes."""

    def parts(self, weights, columns):
        """What `leaders` calls it, with how much of these weights of its views each part has."""
        return {}

    def state(self):
        raise NotImplementedError

    def frozen_state(self):
        return self.state()

    def restore(self, state):
        raise NotImplementedError
