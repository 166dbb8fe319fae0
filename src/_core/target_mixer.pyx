"""The mix in regression."""

from libc.math cimport INFINITY, NAN, fabs, isnan, log2
from libc.stdint cimport uint64_t

from stochad._core.draws cimport keyed_uniform, pick
from stochad._core.lane cimport Feedback, Lane
from stochad._core.mixer cimport Mixer
from stochad._core.target_loss cimport CUSTOM, SQUARED, TargetLoss

import numpy as np

from stochad._checks import whole_number
from stochad._saved import saved_between

cdef Py_ssize_t SPELL = 32  # the rounds between looks at whether to start again


cdef class TargetMixer(Mixer):
    """A mix of predictions: their weighted mean if the loss is convex, else one drawn by weight.

    A lane abstains with NaN, and then plays what the first lane does. One wild target would slow
    AdaHedge for ever, so the mix may start again, at most log2(n) times in n rounds.
    """

    cdef TargetLoss loss
    cdef uint64_t seed
    cdef double played
    cdef double unit         # the largest size; losses are relative to it, so none can overflow
    cdef double[::1] recent  # the mean size in this spell, for each lane and then for the mix
    cdef Py_ssize_t restarts

    def __init__(self, width, lanes, prior, TargetLoss loss not None, uint64_t seed):
        super().__init__(width, 1, lanes, prior)
        self.loss = loss
        self.seed = seed
        self.recent = np.zeros(self.count + 1)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t lane
        cdef double mean = 0, low = INFINITY, high = -INFINITY
        cdef double* advice = &self.advice[0, 0]
        for lane in range(self.count):
            (<Lane>self.members[lane]).distribution(x, advice + lane)
            if isnan(advice[lane]):
                advice[lane] = advice[0]
            mean += self.shares[lane] * advice[lane]
            low, high = min(low, advice[lane]), max(high, advice[lane])
        if isnan(advice[0]):
            self.played = NAN
        elif self.loss.convex:
            self.played = min(max(mean, low), high)  # rounding may not leave the lanes' range
        else:
            lane = pick(&self.shares[0], self.count, keyed_uniform(self.seed, self.rounds, 0))
            self.played = advice[lane]
        out[0] = self.played
        return 0

    cdef double size(self, double prediction, double target) except? -1 nogil:
        # Proportional to the loss, or for the squared loss to its root, and always finite.
        if isnan(self.played):
            return 0
        if self.loss.form == CUSTOM:
            return self.loss.value(prediction, target) / 2
        if self.loss.form == SQUARED:
            return fabs(prediction / 4 - target / 4)
        return self.loss.value(prediction / 4, target / 4)

    cdef double relative(self, double size) noexcept nogil:
        size = size / self.unit if size > 0 else 0
        return size * size if self.loss.form == SQUARED else size

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t lane
        cdef double before = self.unit, own = self.size(self.played, feedback.loss[0])
        for lane in range(self.count):
            self.losses[lane] = self.size(self.advice[lane, 0], feedback.loss[0])
        self.teach(x, feedback)
        self.recent[self.count] += own / SPELL
        for lane in range(self.count):
            self.recent[lane] += self.losses[lane] / SPELL
            self.unit = max(self.unit, self.losses[lane])
        if self.unit > before:
            self.rescale(self.relative(before))
        for lane in range(self.count):
            self.losses[lane] = self.relative(self.losses[lane])
        self.charge()
        if self.rounds % SPELL == 0:
            self.review()
        return 0

    cdef void rescale(self, double factor) noexcept nogil:
        cdef Py_ssize_t lane
        self.gap *= factor
        for lane in range(self.count):
            self.lags[lane] *= factor
        self.reweigh()

    cdef void review(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double own = self.recent[self.count], best = own
        for lane in range(self.count + 1):
            best = min(best, self.recent[lane])
            self.recent[lane] = 0
        if own > 1.25 * best and self.unit > 100 * best and self.restarts + 2 <= log2(self.rounds):
            self.restarts += 1
            self.unit = 0
            self.rescale(0)

    def state(self):
        return super().state() | {
            "unit": np.array(self.unit),
            "recent": np.array(self.recent),
            "restarts": self.restarts,
        }

    def restore(self, state):
        super().restore(state)
        self.unit = saved_between(state, "unit", 0, INFINITY)
        self.recent = saved_between(state, "recent", 0, INFINITY, self.count + 1)
        self.restarts = whole_number("the saved restarts", state["restarts"], 0, 64)
