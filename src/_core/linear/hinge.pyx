"""The half-hinge lane: a randomised perceptron whose bound holds on every sequence of rows.

docs/theory.md states and proves the bound. It needs features that never change, so the lane
plays uniformly for its first rows, and fixes its features on them.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.arrays cimport doubles, load_doubles
from stochad._core.base.history cimport History
from stochad._core.base.lane cimport Feedback, Lane
from stochad._core.linear.gaussian cimport RowFrame

import numpy as np

from stochad._base.saved import saved_between


cdef class Features:
    """A fixed map from a row to a vector of length at most 1, of which `active` entries are set."""

    cdef readonly Py_ssize_t columns, size
    cdef Py_ssize_t active
    cdef vector[Py_ssize_t] places
    cdef vector[double] values

    cdef void evaluate(self, const double* x) noexcept nogil:
        pass


cdef class UnitRows(Features):
    """A row's coordinates in `frame`, scaled to length 1. Weights on them are linear rules."""

    cdef RowFrame frame

    def __init__(self, RowFrame frame not None):
        self.frame = frame
        self.columns = frame.columns
        self.size = self.active = frame.columns + 1
        self.places = range(self.size)
        self.values.resize(frame.size)

    cdef void evaluate(self, const double* x) noexcept nogil:
        cdef Py_ssize_t index
        cdef double shrink = 1 / self.frame.apply(x, self.values.data())
        for index in range(self.active):
            self.values[index] *= shrink


cdef enum:
    DEPTH = 5
    BINS = 32


cdef class BinPaths(Features):
    """A constant, and +-1 at each node of a cell's path through a tree of its column's `cuts`.

    Weights on them are the sums of stumps on those cuts. A cell that is no number is below all.
    """

    cdef const double[:, ::1] cuts  # for each column, BINS - 1 in rising order

    def __init__(self, const double[:, ::1] cuts not None):
        if cuts.shape[1] != BINS - 1:
            raise ValueError("the cuts do not fill a tree")
        self.cuts = cuts
        self.columns = cuts.shape[0]
        self.size = 1 + self.columns * (BINS - 1)
        self.active = 1 + self.columns * DEPTH
        self.places.resize(self.active)
        self.values.assign(<size_t>self.active, 1 / sqrt(self.active))

    cdef void evaluate(self, const double* x) noexcept nogil:
        cdef Py_ssize_t column, level, node, side, entry = 1
        cdef Py_ssize_t* places = self.places.data()
        cdef double* values = self.values.data()
        cdef double unit = values[0]
        for column in range(self.columns):
            node = BINS // 2 - 1
            for level in range(DEPTH):
                side = 2 * (x[column] >= self.cuts[column, node]) - 1
                places[entry] = 1 + column * (BINS - 1) + node
                values[entry] = side * unit
                node += side * (BINS // 4 >> level)
                entry += 1


cdef class HalfHinge(Lane):
    """When `first_rows` is full, a subclass's `fix_features` must call `begin`."""

    cdef public History first_rows   # None once there are features
    cdef readonly Features features
    cdef readonly double scale       # c in the bound
    cdef Py_ssize_t models           # 1 for two outputs, and else one for each
    cdef vector[double] weights      # by feature and model
    cdef double squares              # the squared gradients so far, and the most that one can add
    cdef vector[double] scores       # at the last row; with more models, then its policy

    def __init__(self, width, outputs, double scale, Py_ssize_t wait):
        super().__init__(width, outputs)
        self.first_rows = History(np.empty((0, width)), 0, wait)
        self.scale = scale

    def fix_features(self):
        raise NotImplementedError

    def begin(self, Features features not None):
        """Start from weights of 0."""
        if features.columns > self.width:
            raise ValueError("the features do not fit the lane")
        self.models = 1 if self.outputs == 2 else self.outputs
        self.weights.assign(<size_t>(features.size * self.models), 0.0)
        self.scores.resize(self.models)
        self.squares = 1 if self.models == 1 else 2
        self.features = features
        self.first_rows = None

    def grow(self, width, outputs):
        """A new class starts with weights of 0. The third starts all the weights again."""
        before = self.outputs
        super().grow(width, outputs)
        if self.features is None or outputs == before:
            return
        weights = doubles(self.weights).reshape(-1, self.models)
        squares = self.squares
        self.begin(self.features)
        if before > 2:
            load_doubles(self.weights, np.pad(weights, [(0, 0), (0, outputs - before)]))
            self.squares = squares

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        if self.features is None and self.first_rows.seen >= self.first_rows.capacity:
            self.fix_features()
        if self.features is None:
            return min(rows, self.first_rows.capacity - self.first_rows.seen)
        return rows

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t index, model, models = self.models
        cdef double* scores = self.scores.data()
        cdef const double* weights
        cdef double value, rate
        if self.features is None or self.outputs == 1:
            for index in range(self.outputs):
                out[index] = 1.0 / self.outputs
            return 0
        self.features.evaluate(x)
        rate = self.scale / sqrt(self.squares)
        if models == 1:
            value = 0
            for index in range(self.features.active):
                value += self.weights[self.features.places[index]] * self.features.values[index]
            scores[0] = rate * value
            out[1] = (1 + min(max(scores[0], -1.0), 1.0)) / 2
            out[0] = 1 - out[1]
            return 0
        for model in range(models):
            scores[model] = 0
        for index in range(self.features.active):
            weights = &self.weights[self.features.places[index] * models]
            value = rate * self.features.values[index]
            for model in range(models):
                scores[model] += value * weights[model]
        project_on_simplex(scores, models)
        memcpy(out, scores, models * sizeof(double))
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t index, model, best = 0, support = 0, models = self.models
        cdef double* step = self.scores.data()
        cdef double* weights
        cdef double worst = 0, stakes, length = 0
        if self.features is None:
            self.first_rows.reserve(1)
            memcpy(self.first_rows.add(), x, self.width * sizeof(double))
            return 0
        if self.outputs == 1:
            return 0
        for index in range(self.outputs):
            worst = max(worst, feedback.loss[index])
            if feedback.loss[index] < feedback.loss[best]:
                best = index
        stakes = worst - feedback.loss[best]
        if models == 1:
            step[0] = (2 * best - 1) * stakes if (2 * best - 1) * step[0] < 1 else 0
        else:
            for model in range(models):
                support += step[model] > 0
            for model in range(models):
                step[model] = stakes * ((model == best) - (step[model] > 0) / <double>support)
        for model in range(models):
            length += step[model] * step[model]
        self.squares += length
        if length:
            for index in range(self.features.active):
                weights = &self.weights[self.features.places[index] * models]
                for model in range(models):
                    weights[model] += step[model] * self.features.values[index]
        return 0

    def state(self):
        weights = doubles(self.weights).reshape(-1, self.models)
        return {"weights": weights, "squares": np.array(self.squares)}

    def restore(self, state):
        """Follows `begin`."""
        shape = self.features.size, self.models
        load_doubles(self.weights, saved_between(state, "weights", -1e100, 1e100, *shape))
        self.squares = saved_between(state, "squares", 1, 1e100)


cdef void project_on_simplex(double* scores, Py_ssize_t count) noexcept nogil:
    # Michelot (1986): raise the threshold to the mean excess of those above it, until it holds.
    cdef Py_ssize_t index, above, before = count + 1
    cdef double total, threshold = -2, top = scores[0]
    for index in range(count):
        top = max(top, scores[index])
    for index in range(count):
        scores[index] -= top
    while True:
        above = 0
        total = 0
        for index in range(count):
            if scores[index] > threshold:
                above += 1
                total += scores[index]
        if above >= before:
            break
        before = above
        threshold = (total - 1) / above
    for index in range(count):
        scores[index] = max(scores[index] - threshold, 0.0)
