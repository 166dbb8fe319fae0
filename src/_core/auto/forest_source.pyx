"""The randomised trees as a source. In regression their estimate is the anchor."""

cimport cython
from libc.math cimport log
from libcpp.algorithm cimport nth_element

from stochad._core.auto.forest cimport FINE, MOST_TREES, NEAR_TREND, RECENT, VIEWS, Forest
from stochad._core.auto.source cimport Lesson, Scene, Source

import numpy as np


@cython.final
cdef class ForestSource(Source):
    """Asleep, it has no trees, but it keeps the latest rows for itself and for others."""

    cdef Forest forest

    def __init__(self, Scene scene not None, Forest forest not None):
        super().__init__(scene, "forest", VIEWS, lasting=RECENT)
        self.forest = forest
        self.price = 0 if scene.is_regression else self.params.forest_price

    cdef int predict(self, const double* x) except -1 nogil:
        cdef Py_ssize_t label, view, outputs = self.scene.outputs
        cdef const double* found = self.forest.views.data()
        cdef double* views
        cdef double smoothing
        self.forest.predict(x)
        if self.scene.is_regression:
            self.set_anchor()
            return 0
        for label in range(outputs):
            views = &self.scene.views[label, self.place]
            smoothing = self.params.prior_smoothing * self.scene.frequencies[label]
            for view in range(NEAR_TREND):
                views[view] = log(found[view * outputs + label] + smoothing)
            for view in range(NEAR_TREND, VIEWS):
                views[view] = self.params.trend_scale * found[view * outputs + label]
        return 0

    cdef void set_anchor(self) noexcept nogil:
        cdef Py_ssize_t index, trees = self.forest.lasting
        cdef double leaves[MOST_TREES]
        cdef double anchor = self.forest.views[FINE]
        if self.scene.robust:
            for index in range(trees):
                leaves[index] = self.forest.leaves[index]
            nth_element(leaves, leaves + trees // 2, leaves + trees)
            anchor = leaves[trees // 2]
        self.scene.anchor = anchor
        for index in range(VIEWS):
            self.scene.views[0, self.place + index] = self.forest.views[index]
        for index in range(NEAR_TREND):
            self.scene.views[0, self.place + index] -= anchor

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        self.forest.redundancy = lesson.redundancy
        self.forest.target_noise = self.scene.noise
        return self.forest.learn(x, lesson.label, lesson.value, lesson.weight, lesson.errors)

    cdef int rest(self, const double* x, const Lesson* lesson) except -1 nogil:
        return self.forest.window.add(x, lesson.label, lesson.value, lesson.weight)

    def latest_rows(self):
        """As `Window.latest`, for all that are kept."""
        window = self.forest.window
        rows, *others = window.latest(window.labels.size())
        return np.ascontiguousarray(rows), *others

    def sleep(self):
        self.forest.fell()

    def wake(self):
        self.forest.regrow()

    def grow(self, width, outputs):
        self.forest.grow(width, outputs)

    def parts(self, weights, columns):
        return {
            f"trees, {self.forest.describe(columns)}": weights[:RECENT].sum(),
            "trees on the latest rows": weights[RECENT:].sum(),
        }

    def state(self):
        return self.forest.state()

    def frozen_state(self):
        return self.forest.frozen_state(self.scene.anchor_miss.typical)

    def restore(self, state):
        self.forest.restore(state)
