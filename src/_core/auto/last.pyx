"""The sources that do not look at the row: the classes' frequencies, and the last label."""

cimport cython
from libc.math cimport log

from stochad._core.auto.source cimport Lesson, Scene, Source

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_between


@cython.final
cdef class Frequencies(Source):
    """It also sets the scene's frequencies, so it is asked first."""

    cdef double[::1] seen  # the weight of each class so far

    def __init__(self, Scene scene not None):
        super().__init__(scene, "frequencies")
        self.seen = np.zeros(scene.outputs)

    cdef int predict(self, const double* x) except -1 nogil:
        cdef Py_ssize_t label
        cdef double total = 0
        for label in range(self.scene.outputs):
            total += self.seen[label] + 0.5
        for label in range(self.scene.outputs):
            self.scene.frequencies[label] = (self.seen[label] + 0.5) / total
            self.scene.views[label, self.place] = log(self.scene.frequencies[label])
        return 0

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        self.seen[lesson.label] += lesson.value
        return 0

    def grow(self, width, outputs):
        self.seen = np.append(self.seen, np.zeros(outputs - len(self.seen)))

    def state(self):
        return {"seen": np.array(self.seen)}

    def restore(self, state):
        self.seen = saved_between(state, "seen", 0, 1e100, self.scene.outputs)


@cython.final
cdef class LastLabel(Source):
    cdef Py_ssize_t last  # or -1

    def __init__(self, Scene scene not None):
        super().__init__(scene, "last", lasting=0)
        self.last = -1

    cdef int predict(self, const double* x) except -1 nogil:
        cdef Py_ssize_t label
        for label in range(self.scene.outputs):
            self.scene.views[label, self.place] = label == self.last
        return 0

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        self.last = lesson.label
        return 0

    def parts(self, weights, columns):
        return {"the last label": weights[0]}

    def state(self):
        return {"label": self.last}

    def frozen_state(self):
        return {"label": -1}

    def restore(self, state):
        self.last = whole_number("the saved label", state["label"], -1, self.scene.outputs - 1)
