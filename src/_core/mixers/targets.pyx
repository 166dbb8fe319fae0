"""The mix of a regressor's lanes."""

from libc.math cimport INFINITY, NAN, fabs, isnan, log2
from libc.stdint cimport uint64_t

from stochad._core.base.lane cimport Feedback, Lane, Memo
from stochad._core.base.losses cimport CUSTOM, SQUARED, TargetLoss
from stochad._core.base.random cimport keyed_uniform, pick, scramble
from stochad._core.base.signs cimport with_sign_of, within_signs
from stochad._core.mixers.mixer cimport Mixer

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_between

cdef double HEAVIEST = 100  # of a row, beside the mean one
cdef Py_ssize_t SPELL = 32  # the rounds between looks at whether to start again


cdef class TargetMixer(Mixer):
    """A mix of predictions: their weighted mean if the loss is convex, else one drawn by weight.

    One wild target would slow AdaHedge for ever, so the mix may start again, at most log2(n) times
    in n rounds.
    """

    cdef TargetLoss loss
    cdef uint64_t seed
    cdef double prediction
    cdef double unit         # the largest size; losses are relative to it, so none can overflow
    cdef double[::1] recent  # the mean size in this spell, for each lane and then for the mix
    cdef Py_ssize_t restarts
    cdef int signs

    def __init__(self, width, lanes, prior, TargetLoss loss not None, uint64_t seed):
        super().__init__(width, 1, lanes, prior)
        self.loss = loss
        self.seed = seed
        self.recent = np.zeros(self.count + 1)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t lane
        cdef double* advice = &self.advice[0, 0]
        cdef bint has_sleepers = False
        for lane in range(self.count):
            (<Lane>self.members[lane]).distribution(x, advice + lane)
            self.asleep[lane] = isnan(advice[lane])
            has_sleepers |= self.asleep[lane]
        if not has_sleepers:
            self.prediction = self.blended(&self.shares[0])
        elif self.weigh_awake():
            self.prediction = self.blended(&self.awake_shares[0])
        else:
            self.prediction = NAN
        for lane in range(self.count):
            if self.asleep[lane]:
                advice[lane] = self.prediction
        out[0] = self.prediction = within_signs(self.signs, self.prediction)
        return 0

    cdef double blended(self, const double* shares) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double mean = 0, low = INFINITY, high = -INFINITY
        if not self.loss.convex:
            lane = pick(shares, self.count, keyed_uniform(self.seed, self.rounds, 0))
            return self.advice[lane, 0]
        for lane in range(self.count):
            if not self.asleep[lane]:
                mean += shares[lane] * self.advice[lane, 0]
                low = min(low, self.advice[lane, 0])
                high = max(high, self.advice[lane, 0])
        return min(max(mean, low), high)  # rounding may not leave their range

    cdef int exchange(self, Memo memo) except -1 nogil:
        memo.exchange(&self.prediction, 1)
        return Mixer.exchange(self, memo)

    def reseed(self, key):
        super().reseed(key)
        self.seed = scramble(key)

    cdef double size(self, double prediction, double target) except? -1 nogil:
        # Proportional to the loss, or for the squared loss to its root, and always finite.
        if isnan(self.prediction):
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
        # By its share of the largest, one heavy row would slow the mix for ever.
        cdef double weight = min(feedback.weight, HEAVIEST)
        cdef double before = self.unit, own = self.size(self.prediction, feedback.loss[0])
        for lane in range(self.count):
            self.losses[lane] = self.size(self.advice[lane, 0], feedback.loss[0])
        self.update_lanes(x, feedback)
        self.signs = with_sign_of(self.signs, feedback.loss[0])
        self.recent[self.count] += own / SPELL
        for lane in range(self.count):
            self.recent[lane] += self.losses[lane] / SPELL
            self.unit = max(self.unit, self.losses[lane])
        if self.unit > before:
            self.rescale(self.relative(before))
        for lane in range(self.count):
            self.losses[lane] = weight * self.relative(self.losses[lane])
        self.charge()
        if self.rounds % SPELL == 0:
            self.review()
        return 0

    cdef void rescale(self, double factor) noexcept nogil:
        cdef Py_ssize_t lane
        self.temperature *= factor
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

    def own_state(self):
        return super().own_state() | {
            "unit": np.array(self.unit),
            "recent": np.array(self.recent),
            "restarts": self.restarts,
            "signs": self.signs,
        }

    def restore(self, state):
        super().restore(state)
        self.unit = saved_between(state, "unit", 0, INFINITY)
        self.recent = saved_between(state, "recent", 0, INFINITY, self.count + 1)
        self.restarts = whole_number("the saved restarts", state["restarts"], 0, 64)
        self.signs = whole_number("the saved signs", state["signs"], 0, 7)
