"""Quantiles whose levels hold on any sequence of targets."""

cimport cython
from libc.math cimport INFINITY, fabs, ldexp, sqrt

from stochad._core.auto.quantiles cimport Basis

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_array
from stochad._core.auto.times import TimePartsLane

cdef double LARGEST = 1e100  # of a target
cdef double SLACK = 10       # rounds of debt at each level that never force anything


cdef double tolerated(Py_ssize_t levels, double rounds, double delay) noexcept nogil:
    # The length of the vector of debts past which quantiles are forced.
    return sqrt(levels) * (SLACK + sqrt(rounds * (1 + delay)))


cdef Py_ssize_t forced_split(Bands self) noexcept nogil:
    # Where the debts from there on have their least sum. The round then cannot add to them.
    cdef Py_ssize_t index, best = self.debts.shape[0]
    cdef double square = 0, total = 0, least = 0
    for index in range(self.debts.shape[0] - 1, -1, -1):
        square += self.debts[index] * self.debts[index]
        total += self.debts[index]
        if total < least:
            least = total
            best = index
    return best if sqrt(square) > tolerated(self.debts.shape[0], self.rounds, self.delay) else -1


cdef double margin(Bands self) noexcept nogil:
    # Each escape widens it so much that a few dozen take it past every allowed target.
    cdef double span = max(self.greatest - self.least, 1e-9 * fabs(self.least), 1e-200)
    cdef int64_t escapes = min(self.escapes, <int64_t>64)
    return min(ldexp(span, <int>(escapes * escapes - 4)), 2 * LARGEST)


@cython.final
cdef class Bands:
    def __init__(self, width, levels, double low, double high, history, seed, params):
        self.inner = QuantileLane(width, levels, history, seed, params)
        self.lane = TimePartsLane(self.inner)
        self.low = low
        self.high = high
        self.least = LARGEST
        self.greatest = -LARGEST
        self.debts = np.zeros(len(levels))
        self.served.resize(len(levels))

    cdef int evaluate(self, const double* x, double centre) except -1 nogil:
        cdef Py_ssize_t index
        cdef double value
        self.inner.fresh.centre = centre
        self.lane.distribution(x, self.served.data())
        self.split = forced_split(self)
        self.served_rounds = self.rounds if self.inner.rounds else -1
        for index in range(self.debts.shape[0]):
            value = self.served[index]
            if index < self.split:
                value = self.low if self.low > -INFINITY else self.least - margin(self)
            elif self.split >= 0:
                value = self.high if self.high < INFINITY else self.greatest + margin(self)
            self.served[index] = min(max(value, self.low), self.high)
        return 0

    cdef int write(self, Memo memo) except -1 nogil:
        memo.bands = self.served
        memo.bands.push_back(self.split)
        memo.bands.push_back(self.served_rounds)
        memo.bands.push_back(self.inner.served.spread)
        memo.bands.push_back(self.inner.served.rounds)
        return 0

    cdef int recall(self, Memo memo) except -1 nogil:
        cdef size_t count = self.served.size()
        if memo.bands.size() != count + 4:
            return 0
        self.served.assign(memo.bands.begin(), memo.bands.begin() + count)
        self.inner.quantiles = self.served
        self.split = <Py_ssize_t>min(max(memo.bands[count], -1.0), <double>count)
        self.served_rounds = min(memo.bands[count + 1], <double>self.rounds)
        self.inner.served = Basis(
            centre=min(max(memo.policy.at(0), self.low), self.high),
            spread=memo.bands[count + 2],
            rounds=memo.bands[count + 3],
        )
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t index
        cdef double level, step, target = feedback.loss[0]
        cdef bint has_escaped = False
        self.lane.update(x, feedback)
        self.least = min(self.least, target)
        self.greatest = max(self.greatest, target)
        if self.served_rounds < 0:
            return 0
        for index in range(self.debts.shape[0]):
            level = self.inner.levels[index]
            step = (target < self.served[index]) - level
            if self.split >= 0:
                has_escaped |= index < self.split and target < self.served[index]
                has_escaped |= index >= self.split and target > self.served[index]
            if target == self.served[index]:
                # A tie may count as any share of a target below.
                step = min(max(-self.debts[index], -level), 1 - level)
            self.debts[index] += feedback.share * step
        self.escapes += has_escaped
        self.delay = max(self.delay, self.rounds - <int64_t>self.served_rounds)
        self.rounds += 1
        return 0

    @property
    def width(self):
        return self.lane.width

    def grow(self, width):
        self.lane.grow(width, self.lane.outputs)

    def state(self):
        return {
            "lane": self.lane.state(),
            "range": np.array([self.least, self.greatest]),
            "debts": np.array(self.debts),
            "counts": [self.rounds, self.delay, self.escapes],
        }

    def frozen_state(self):
        """A fixed model has no guarantee, and so no debts."""
        blank = {"range": np.zeros(2), "debts": np.zeros(len(self.debts)), "counts": [0, 0, 0]}
        return blank | {"lane": self.lane.frozen_state()}

    def restore(self, state):
        self.lane.restore(state["lane"])
        self.least, self.greatest = saved_array(state, "range", 2)
        self.debts = saved_array(state, "debts", len(self.debts))
        self.rounds, self.delay, self.escapes = [
            whole_number("a saved count", count, 0, 2**60) for count in state["counts"]
        ]
