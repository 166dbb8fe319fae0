"""Estimates a number from a row: trees, linear models and the last target, blended."""

cimport cython
from libc.math cimport fabs, sqrt
from libcpp.algorithm cimport nth_element

from stochad._core.cells cimport is_number
from stochad._core.forest cimport FINE, MOST_TREES, NEAR_TREND, RECENT, VIEWS
from stochad._core.kalman cimport absorb, add_scaled, dot, project, shares

import numpy as np

from stochad._saved import saved_array, saved_between

# The sources after the forest's views.
cdef enum:
    LEVEL = VIEWS
    CHANGE
    LAST

# The rows of `misses`.
cdef enum:
    OF_MEAN
    OF_ANCHOR
    OF_LEVEL
    OF_CHANGE
    TRACKED

cdef double LARGEST = 1e302

# A weight's variance at first, and what a round adds to it: in the linear models and the blend.
cdef double LEVEL_PRIOR = 2.0
cdef double LEVEL_DRIFT = 1e-7
cdef double MEAN_PRIOR = 0.05
cdef double MEAN_DRIFT = 1e-6

cdef double HUBER = 2.0  # in a robust model, errors count in full up to this many typical ones
cdef double FIRST_LEVEL = 0.4  # the linear model's weight at first


cdef inline double clip(double value, double limit) noexcept nogil:
    return min(value, limit) if value > -limit else -limit


cdef void track(MeanModel self, Py_ssize_t row, double error) noexcept nogil:
    # A row is a typical size of error, then the least and the largest of the latest few. Those
    # two bring it back at once from an outlier or a change of scale.
    cdef double* miss = &self.misses[row, 0]
    cdef Py_ssize_t seen = self.forest.window.seen
    cdef double size = fabs(error)
    miss[1], miss[2] = min(miss[1], size), max(miss[2], size)
    if self.robust and miss[0] > 0:
        size = min(size, 5 * miss[0])
    miss[0] += (size - miss[0]) / min(seen, 50 if self.robust else 200)
    if seen % 16 == 0:
        miss[0] = max(miss[0], miss[1])
        if miss[2] > 0:
            miss[0] = min(miss[0], miss[2] * (2 if self.robust else 1e3))
        miss[1], miss[2] = 4 * LARGEST, 0


cdef double influence(MeanModel self, Py_ssize_t row, double error) noexcept nogil:
    # Huber's weight, which keeps an outlier's pull bounded.
    cdef double limit = HUBER * self.misses[row, 0]
    return limit / fabs(error) if self.robust and fabs(error) > limit > 0 else 1


cdef int learn_linear(
    MeanModel self, LinearModel model, Py_ssize_t row, const double* x, double error
) except -1 nogil:
    cdef double weight = influence(self, row, error)
    cdef double step = weight * error / (1 + weight * model.variance)
    model.learn(x, &step, weight, LEVEL_DRIFT)
    track(self, row, error)
    return 0


cdef void learn_blend(MeanModel self, double error) noexcept nogil:
    cdef double inputs[SOURCES]
    cdef double gain[SOURCES]
    cdef Py_ssize_t source
    cdef double weight = influence(self, OF_MEAN, error)
    cdef double unit = max(self.misses[OF_MEAN, 0], 0.01 * self.misses[OF_ANCHOR, 0])
    if unit == 0:
        return
    for source in range(SOURCES):
        inputs[source] = clip(self.corrections[source] / unit, 1e4)
    cdef double variance = project(&self.covariance[0, 0], SOURCES, inputs, SOURCES, gain)
    cdef double shrink = 1 / (1 + weight * variance)
    add_scaled(&self.blend[0], shrink * clip(weight * error / unit, 20), gain, SOURCES)
    cdef double root = sqrt(weight * shrink)
    absorb(&self.covariance[0, 0], SOURCES, gain, SOURCES, root, MEAN_DRIFT, MEAN_PRIOR)


@cython.final
cdef class MeanModel:
    """The trees' estimate, corrected by a regression on how each source differs from it.

    A `robust` model discounts outliers, and so aims between the mean and the median.
    """

    def __init__(self, width, bint robust, trees, history, seed):
        self.forest = Forest(width, 1, True, trees, history, seed)
        self.level = LinearModel(width, 1, LEVEL_PRIOR)
        self.change = LinearModel(width, 1, LEVEL_PRIOR)
        self.robust = robust
        self.last_row = np.zeros(0)
        self.blend = np.zeros(SOURCES)
        self.blend[LEVEL] = FIRST_LEVEL
        self.covariance = MEAN_PRIOR * np.eye(SOURCES)
        self.misses = np.zeros((TRACKED, 3))
        self.grow(width)

    cdef double typical_miss(self) noexcept nogil:
        return self.misses[OF_MEAN, 0]

    cdef double predict(self, const double* x) noexcept nogil:
        cdef Py_ssize_t index, trees = self.forest.lasting
        cdef double leaves[MOST_TREES]
        self.forest.predict(x)
        self.anchor = self.forest.views[FINE]
        if self.robust:
            for index in range(trees):
                leaves[index] = self.forest.leaves[index]
            nth_element(leaves, leaves + trees // 2, leaves + trees)
            self.anchor = leaves[trees // 2]
        for index in range(self.level.width):
            self.changes[index] = x[index] / 2 - self.last_row[index] / 2
            if not is_number(self.changes[index]):
                self.changes[index] = 0
        self.level.predict(x, &self.level_guess)
        self.change.predict(&self.changes[0], &self.change_guess)
        # A guess that overflowed to NaN becomes a limit, and its model is soon forgotten.
        self.level_guess = clip(self.origin + self.level_guess, LARGEST)
        self.change_guess = clip(self.last_target + self.change_guess, LARGEST)
        for index in range(VIEWS):
            self.corrections[index] = self.forest.views[index] - self.anchor * (index < NEAR_TREND)
        self.corrections[LEVEL] = self.level_guess - self.anchor
        self.corrections[CHANGE] = self.change_guess - self.anchor
        self.corrections[LAST] = self.last_target - self.anchor
        for index in range(SOURCES):
            self.corrections[index] = clip(
                self.corrections[index], (10 if self.robust else 1e3) * self.misses[OF_ANCHOR, 0]
            )
        self.mean = clip(self.anchor + dot(self.corrections, &self.blend[0], SOURCES), LARGEST)
        return self.mean

    cdef int learn(self, const double* x, double target) except -1 nogil:
        cdef Py_ssize_t column
        cdef bint first = self.forest.window.seen == 0
        cdef double error = 0 if first else target - self.mean
        cdef double bounded = error * influence(self, OF_MEAN, error)
        self.forest.learn(x, 0, target, &bounded)
        if first:
            self.origin = self.level_guess = self.change_guess = self.anchor = target
        learn_blend(self, error)
        track(self, OF_MEAN, error)
        track(self, OF_ANCHOR, target - self.anchor)
        learn_linear(self, self.level, OF_LEVEL, x, target - self.level_guess)
        learn_linear(self, self.change, OF_CHANGE, &self.changes[0], target - self.change_guess)
        # A filter forgets an outlier too slowly, so one that is far behind the trees starts again.
        if self.misses[OF_LEVEL, 0] > 100 * self.misses[OF_ANCHOR, 0] > 0:
            self.level.forget()
            self.origin, self.misses[OF_LEVEL, 0] = self.anchor, self.misses[OF_ANCHOR, 0]
        if self.misses[OF_CHANGE, 0] > 100 * self.misses[OF_ANCHOR, 0] > 0:
            self.change.forget()
            self.misses[OF_CHANGE, 0] = self.misses[OF_ANCHOR, 0]
        self.last_target = target
        for column in range(self.level.width):
            self.last_row[column] = x[column]
        return 0

    def grow(self, width):
        self.forest.grow(width, 1)
        self.level.grow(width, 1)
        self.change.grow(width, 1)
        self.last_row = np.append(self.last_row, np.full(width - len(self.last_row), np.nan))
        self.changes = np.zeros(width + 1)

    def leaders(self, columns):
        """Each source's share of the blend, with its description."""
        blend = np.array(self.blend)
        parts = {
            f"trees, {self.forest.describe(columns)}":
                1 - blend[RECENT:NEAR_TREND].sum() - blend[LEVEL:].sum(),
            "trees on the latest rows": blend[RECENT:VIEWS].sum(),
            f"a linear model, {self.level.describe(columns)}": blend[LEVEL],
            "the last target, adjusted for the change in the row": blend[CHANGE:].sum(),
        }
        return shares(parts)

    def state(self):
        return {
            "forest": self.forest.state(),
            "level": self.level.state(),
            "change": self.change.state(),
            "targets": np.array([self.origin, self.last_target]),
            "last_row": np.array(self.last_row),
            "blend": np.array(self.blend),
            "covariance": np.array(self.covariance),
            "misses": np.array(self.misses),
        }

    def restore(self, state):
        self.forest.restore(state["forest"])
        self.level.restore(state["level"])
        self.change.restore(state["change"])
        self.origin, self.last_target = saved_between(state, "targets", -LARGEST, LARGEST, 2)
        self.last_row = saved_array(state, "last_row", self.level.width, finite=False)
        self.blend = saved_array(state, "blend", SOURCES)
        self.covariance = saved_array(state, "covariance", SOURCES, SOURCES)
        self.misses = saved_between(state, "misses", 0, 4 * LARGEST, TRACKED, 3)
