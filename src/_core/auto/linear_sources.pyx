"""The sources that are linear models: of the classes, of the target, and of its change."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

from stochad._core.auto.kalman cimport softmax
from stochad._core.auto.linear_model cimport LinearModel
from stochad._core.auto.source cimport Lesson, Miss, Scene, Source, clip
from stochad._core.base.cells cimport is_number

import numpy as np

from stochad._base.blur import shortened
from stochad._base.saved import saved_array, saved_between

cdef double LARGEST = 1e302


@cython.final
cdef class LinearClasses(Source):
    cdef LinearModel model
    cdef double[::1] scores, steps

    def __init__(self, Scene scene not None, width):
        super().__init__(scene, "linear")
        self.model = LinearModel(width, scene.outputs, self.params.class_prior, self.params)
        self.grow(width, scene.outputs)

    cdef int predict(self, const double* x) except -1 nogil:
        self.model.predict(x, &self.scores[0])
        self.show(0, &self.scores[0], 1 / sqrt(1 + self.params.probit_factor * self.model.variance))
        return 0

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        cdef Py_ssize_t label, outputs = self.scene.outputs
        cdef double spread = 0, miss = 0, weight = lesson.value
        cdef double* chances = &self.steps[0]
        memcpy(chances, &self.scores[0], outputs * sizeof(double))
        softmax(chances, outputs)
        for label in range(outputs):
            spread += chances[label] * (1 - chances[label])
            miss += lesson.target[label] * (1 - chances[label])
        cdef double step = weight / (1 + weight * max(spread, miss / 2) * self.model.variance)
        for label in range(outputs):
            self.steps[label] = step * (lesson.target[label] - chances[label])
        spread = max(spread, self.params.precision_floor * miss)
        cdef double precision = weight * spread / max(outputs - 1, 1)
        cdef double drift = self.params.restless_drift * lesson.unrest * lesson.unrest
        drift = (self.params.class_drift + drift) / lesson.redundancy
        return self.model.learn(x, &self.steps[0], precision, drift)

    def grow(self, width, outputs):
        self.model.grow(width, outputs)
        self.scores, self.steps = np.zeros((2, outputs))

    def parts(self, weights, columns):
        return {f"a linear model, {self.model.describe(columns)}": weights[0]}

    def state(self):
        return self.model.state()

    def frozen_state(self):
        return self.model.frozen_state(0.5)

    def restore(self, state):
        self.model.restore(state)


cdef class LinearTarget(Source):
    """A linear model of how far the target lies from an origin."""

    cdef LinearModel model
    cdef double origin
    cdef double guess  # set by `predict`
    cdef Miss miss

    def __init__(self, Scene scene not None, width, name="level", count=1, lasting=1):
        super().__init__(scene, name, count, lasting)
        self.model = LinearModel(width, 1, self.params.target_prior, self.params)

    cdef int predict(self, const double* x) except -1 nogil:
        self.model.predict(x, &self.guess)
        # A guess that overflowed to NaN becomes a limit, and its model is soon forgotten.
        self.guess = clip(self.origin + self.guess, LARGEST)
        self.scene.views[0, self.place] = self.guess - self.scene.anchor
        if self.lasting:
            self.scene.leverage = self.model.variance
        return 0

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        if self.scene.seen == 1:
            self.origin = self.guess = lesson.value
        cdef double error = lesson.value - self.guess, usual = self.scene.anchor_miss.typical
        cdef double weight = lesson.weight * self.scene.influence(&self.miss, error)
        cdef double step = weight * error / (1 + weight * self.model.variance)
        self.model.learn(x, &step, weight, self.params.target_drift)
        self.scene.track(&self.miss, error)
        # A filter forgets an outlier too slowly, so one that is far behind the trees starts again.
        if self.miss.typical > self.params.restart_ratio * usual > 0:
            self.model.forget()
            self.origin = self.scene.anchor
            self.miss.typical = usual
        return 0

    def grow(self, width, outputs):
        self.model.grow(width, 1)

    def parts(self, weights, columns):
        return {f"a linear model, {self.model.describe(columns)}": weights[0]}

    def state(self):
        miss = np.array([self.miss.typical, self.miss.least, self.miss.largest])
        return {"model": self.model.state(), "origin": np.array(self.origin), "miss": miss}

    def frozen_state(self):
        # The origin is some row's target. The intercept takes up what rounding leaves of it.
        model = self.model.frozen_state(1)
        origin = shortened(self.origin)
        model["weights"][0, 0] += self.origin - origin
        return {"model": model, "origin": np.array(origin), "miss": np.zeros(3)}

    def restore(self, state):
        self.model.restore(state["model"])
        self.origin = saved_between(state, "origin", -LARGEST, LARGEST)
        typical, least, largest = saved_between(state, "miss", 0, 4 * LARGEST, 3).tolist()
        self.miss = Miss(typical, least, largest)


@cython.final
cdef class LinearChange(LinearTarget):
    """The same for the row's change, from the last target. Its second view is that target."""

    cdef double[::1] last_row, changes

    def __init__(self, Scene scene not None, width):
        super().__init__(scene, width, "change", count=2, lasting=0)
        self.price = self.params.cheap_price
        self.last_row = np.zeros(0)
        self.grow(width, 1)

    cdef int predict(self, const double* x) except -1 nogil:
        cdef Py_ssize_t column
        for column in range(self.model.width):
            self.changes[column] = x[column] / 2 - self.last_row[column] / 2
            if not is_number(self.changes[column]):
                self.changes[column] = 0
        self.scene.views[0, self.place + 1] = self.origin - self.scene.anchor
        return LinearTarget.predict(self, &self.changes[0])

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        LinearTarget.learn(self, &self.changes[0], lesson)
        return self.rest(x, lesson)

    cdef int rest(self, const double* x, const Lesson* lesson) except -1 nogil:
        self.origin = lesson.value
        memcpy(&self.last_row[0], x, self.model.width * sizeof(double))
        return 0

    def grow(self, width, outputs):
        self.model.grow(width, 1)
        self.last_row = np.append(self.last_row, np.full(width - len(self.last_row), np.nan))
        self.changes = np.zeros(width)

    def parts(self, weights, columns):
        return {"the last target, adjusted for the change in the row": weights.sum()}

    def state(self):
        return super().state() | {"last_row": np.array(self.last_row)}

    def frozen_state(self):
        blank = LinearChange(self.scene, self.model.width)  # as a frozen blend does not read it
        return blank.state()

    def restore(self, state):
        super().restore(state)
        self.last_row = saved_array(state, "last_row", self.model.width, finite=False)
