"""Auto's lanes for regression."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs

from stochad._core.forest cimport COARSE, Forest
from stochad._core.lane cimport Feedback, Lane
from stochad._core.mean_model cimport MeanModel
from stochad._core.target_loss cimport CUSTOM, SQUARED, TargetLoss

import numpy as np

from stochad._saved import saved_array, saved_between

cdef enum:
    OFFSETS = 49

cdef double UNIT = 2.0 ** 24  # targets are divided by this, so that sums of them cannot overflow

TREES = 21
SPREAD_TREES = 4


@cython.final
cdef class Predictor(Lane):
    """A central estimate, moved by the multiple of the local spread that has cost least.

    That multiple makes it a median, a quantile or whatever else the loss asks for.
    """

    cdef TargetLoss loss
    cdef MeanModel model
    cdef Forest spreads       # of the model's absolute errors
    cdef double[::1] offsets  # the multiples, smallest in size first
    cdef double[::1] records  # the recent mean loss of each
    cdef double low, high     # the range of the targets so far
    cdef double spread        # set by `distribution`

    def __init__(self, width, TargetLoss loss not None, history, seed):
        super().__init__(width, 1)
        self.loss = loss
        self.model = MeanModel(width, loss.form != SQUARED, TREES, history, seed)
        self.spreads = Forest(width, 1, True, SPREAD_TREES, history, seed ^ 1)
        steps = np.array(sorted(range(-(OFFSETS // 2), OFFSETS // 2 + 1), key=abs))
        self.offsets = 0.3 * np.sinh(steps / 5.5)
        self.records = np.zeros(OFFSETS)
        self.low, self.high = DBL_MAX, -DBL_MAX

    cdef double moved(self, Py_ssize_t offset) noexcept nogil:
        cdef double prediction = UNIT * (self.model.mean + self.offsets[offset] * self.spread)
        if self.loss.form == CUSTOM:  # it may not be defined beyond the targets
            return min(max(prediction, self.low), self.high)
        return min(max(prediction, -DBL_MAX), DBL_MAX)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t offset, best = 0
        cdef double typical
        self.model.predict(x)
        if self.loss.form != SQUARED:
            self.spreads.predict(x)
            typical = self.model.typical_miss()
            self.spread = min(max(self.spreads.views[COARSE], typical / 20), 20 * typical)
            for offset in range(OFFSETS):
                if self.records[offset] < self.records[best]:
                    best = offset
        out[0] = self.moved(best) if self.low <= self.high else NAN
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef double target = feedback.loss[0]
        if self.loss.form != SQUARED and self.low <= self.high:
            self.learn_offsets(x, target)
        self.model.learn(x, target / UNIT)
        self.low, self.high = min(self.low, target), max(self.high, target)
        return 0

    cdef int learn_offsets(self, const double* x, double target) except -1 nogil:
        cdef double losses[OFFSETS]
        cdef Py_ssize_t offset
        cdef double nothing = 0, error = target / UNIT - self.model.mean
        cdef double standard = min(max(error / self.spread, -20.0), 20.0) if self.spread > 0 else 0
        cdef double size = fabs(error), typical = self.model.typical_miss()
        for offset in range(OFFSETS):
            if self.loss.form == CUSTOM:
                losses[offset] = self.loss.value(self.moved(offset), target)
            else:
                losses[offset] = self.loss.value(self.offsets[offset], standard)
        self.spreads.learn(x, 0, min(size, 20 * typical, 1e301), &nothing)
        for offset in range(OFFSETS):
            self.records[offset] += (
                (losses[offset] - self.records[offset]) / min(self.spreads.window.seen, 1000)
            )
        return 0

    def grow(self, width, outputs):
        self.model.grow(width)
        self.spreads.grow(width, 1)
        super().grow(width, 1)

    def leaders(self, count, columns, classes):
        return self.model.leaders(columns)[:count]

    def state(self):
        return {
            "model": self.model.state(),
            "spreads": self.spreads.state(),
            "records": np.array(self.records),
            "range": np.array([self.low, self.high]),
        }

    def restore(self, state):
        self.model.restore(state["model"])
        self.spreads.restore(state["spreads"])
        self.records = saved_between(state, "records", 0, DBL_MAX, OFFSETS)
        self.low, self.high = saved_array(state, "range", 2)


cdef class Echo(Lane):
    """Repeats the last target, and abstains before the first."""

    cdef double last

    def __init__(self, width):
        super().__init__(width, 1)
        self.last = NAN

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        out[0] = self.last
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        self.last = feedback.loss[0]
        return 0

    def leaders(self, count, columns, classes):
        return []

    def state(self):
        return {"last": np.array(self.last)}

    def restore(self, state):
        self.last = saved_array(state, "last", finite=False)
