"""Lanes made of lanes, weighed by AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014)."""

from cpython.object cimport PyObject
from libc.math cimport INFINITY, exp, isnan, log

from stochad._core.base.lane cimport Feedback, Lane, Memo

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_between

cdef double FAR_BEHIND = 44  # temperatures of lag, at which a weight is lost in rounding


cdef class Mixer(Lane):
    """What all mixes share.

    A lane that is asleep plays and pays what the mix of the others does. So the mix's regret to it
    is that of the rounds in which it spoke (Chernov and Vovk, 2009).
    """

    lists_parts = True

    def __init__(self, Py_ssize_t width, Py_ssize_t outputs, dict lanes, prior):
        cdef Lane lane
        super().__init__(width, outputs)
        for lane in lanes.values():
            if lane is None or (lane.width, lane.outputs) != (width, outputs):
                raise ValueError("every lane must have the mix's width and outputs")
            self.members.push_back(<PyObject*>lane)
        self.lanes = dict(lanes)
        self.count = len(lanes)
        self.resting.resize(self.count)
        self.asleep.resize(self.count)
        self.awake_shares = np.zeros(self.count)
        self.prior = np.reshape(prior, self.count) / np.sum(prior)
        self.complexity = -log(min(0.5, *self.prior))
        self.advice = np.zeros((self.count, outputs))
        self.losses, self.lags, self.shares, self.played = np.zeros((4, self.count))
        self.reweigh()

    @property
    def weights(self):
        return np.array(self.shares)

    @property
    def forecast_weights(self):
        return self.weights

    cdef void reweigh(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double total = 0
        for lane in range(self.count):
            self.shares[lane] = self.prior[lane]
            if self.lags[lane] > FAR_BEHIND * self.temperature:
                self.shares[lane] = 0
            elif self.lags[lane] > 0:
                self.shares[lane] *= exp(-self.lags[lane] / self.temperature)
            total += self.shares[lane]
        for lane in range(self.count):
            self.shares[lane] /= total
            self.played[lane] = self.shares[lane]
        self.potential = -log(total) * self.temperature

    cdef bint weigh_awake(self) noexcept nogil:
        # From the lags, since beside a sleeper that is far ahead the others' shares are all 0.
        cdef Py_ssize_t lane
        cdef double lag, least = INFINITY, total = 0
        for lane in range(self.count):
            if not self.asleep[lane]:
                least = min(least, self.lags[lane])
        for lane in range(self.count):
            lag = self.lags[lane] - least
            self.awake_shares[lane] = 0
            if not self.asleep[lane] and lag <= FAR_BEHIND * self.temperature:
                self.awake_shares[lane] = self.prior[lane]
                if lag > 0:
                    self.awake_shares[lane] *= exp(-lag / self.temperature)
            total += self.awake_shares[lane]
        if total == 0:
            return False
        for lane in range(self.count):
            self.awake_shares[lane] /= total
        return True

    cdef void stand_in_for_sleepers(self) noexcept nogil:
        cdef Py_ssize_t lane, output
        cdef double mean
        if not self.weigh_awake():
            return
        for output in range(self.outputs):
            mean = 0
            for lane in range(self.count):
                if not self.asleep[lane]:
                    mean += self.awake_shares[lane] * self.advice[lane, output]
            for lane in range(self.count):
                if self.asleep[lane]:
                    self.advice[lane, output] = mean

    cdef void charge(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double paid = 0, least = INFINITY, before = self.potential
        for lane in range(self.count):
            # Only differences matter, and equal losses must leave no rounding error in the gap.
            paid += self.played[lane] * (self.losses[lane] - self.losses[0])
            self.lags[lane] += self.losses[lane] - self.losses[0]
            least = min(least, self.lags[lane])
        for lane in range(self.count):
            self.lags[lane] -= least
        if self.temperature > 0:
            self.reweigh()
        self.temperature += max(0.0, paid - least - (self.potential - before)) / self.complexity
        self.reweigh()
        self.rounds += 1

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        cdef Py_ssize_t lane
        for lane in range(self.count):
            if not self.resting[lane]:
                rows = (<Lane>self.members[lane]).prepare(X, rows)
        return rows

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t lane, output
        cdef bint has_sleepers = False
        for lane in range(self.count):
            if not self.resting[lane]:
                (<Lane>self.members[lane]).distribution(x, &self.advice[lane, 0])
                self.asleep[lane] = isnan(self.advice[lane, 0])
                has_sleepers |= self.asleep[lane]
        for lane in range(self.count):
            if self.resting[lane]:
                for output in range(self.outputs):
                    self.advice[lane, output] = self.advice[STAND_IN, output]
        if has_sleepers:
            self.stand_in_for_sleepers()
        for output in range(self.outputs):
            out[output] = 0
            for lane in range(self.count):
                out[output] += self.shares[lane] * self.advice[lane, output]
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        # The gap then counts what stale shares have cost, so the rate falls as the delay requires.
        cdef Py_ssize_t lane
        memo.exchange(&self.played[0], self.count)
        for lane in range(self.count):
            memo.exchange_outputs(&self.advice[lane, 0], self.outputs)
            (<Lane>self.members[lane]).exchange(memo)
        return 0

    cdef int update_lanes(self, const double* x, const Feedback* feedback) except -1 nogil:
        # Users' models come last in the list and may raise, so they learn first.
        cdef Py_ssize_t lane
        for lane in range(self.count - 1, -1, -1):
            if not self.resting[lane]:
                (<Lane>self.members[lane]).update(x, feedback)
        return 0

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        for lane in self.lanes.values():
            lane.grow(width, outputs)
        self.advice = np.zeros((self.count, outputs))
        super().grow(width, outputs)

    def reseed(self, key):
        for number, lane in enumerate(self.lanes.values(), 1):
            lane.reseed(key ^ number)

    def leaders(self, count, columns, classes):
        found = []
        for (name, lane), weight in zip(self.lanes.items(), self.weights.tolist()):
            parts = lane.leaders(count if lane.lists_parts else 1, columns, classes)
            if lane.lists_parts:
                found += [(weight * share, words) for share, words in parts]
            elif parts and parts[0][1] != name:
                found.append((weight, f"{name}: {parts[0][1]}"))
            else:
                found.append((weight, name))
        # Lanes that have come to the same rule are one leader.
        totals = {}
        for weight, words in found:
            totals[words] = totals.get(words, 0) + weight
        return sorted(zip(totals.values(), totals), key=lambda pair: -pair[0])[:count]

    def expected_costs(self):
        for lane in self.lanes.values():
            costs = lane.expected_costs()
            if costs is not None:
                return costs

    def state(self):
        return self.own_state() | {"lanes": [lane.state() for lane in self.lanes.values()]}

    def frozen_state(self):
        return self.own_state() | {"lanes": [lane.frozen_state() for lane in self.lanes.values()]}

    def own_state(self):
        return {
            "rounds": self.rounds,
            "temperature": np.array(self.temperature),
            "lags": np.array(self.lags),
        }

    def restore(self, state):
        """A lane that is saved as None has learned nothing yet."""
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, 2**62)
        self.temperature = saved_between(state, "temperature", 0, 1e300)
        self.lags = saved_between(state, "lags", 0, 1e300, self.count)
        if min(self.lags) > 0 or len(state["lanes"]) != self.count:
            raise ValueError("the saved lanes do not fit the learner")
        for lane, saved in zip(self.lanes.values(), state["lanes"]):
            if saved is not None:
                lane.restore(saved)
        self.reweigh()
