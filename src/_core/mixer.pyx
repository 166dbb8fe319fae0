"""Lanes made of lanes, weighed by AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014)."""

from cpython.object cimport PyObject
from libc.math cimport INFINITY, exp, expm1, log, log1p, sqrt
from libcpp.vector cimport vector

from stochad._core.lane cimport Feedback, Lane
from stochad._core.pool_lane cimport PoolLane

import numpy as np

from stochad._checks import whole_number
from stochad._saved import saved_between

cdef double TOLL = 3  # a pool's toll in a round, for each action and unit of its rate


cdef class Mixer(Lane):
    """What all mixes share. A lane with an empty name describes its own parts in `leaders`."""

    def __init__(self, Py_ssize_t width, Py_ssize_t outputs, dict lanes, prior):
        cdef Lane lane
        super().__init__(width, outputs)
        for lane in lanes.values():
            if lane is None or (lane.width, lane.outputs) != (width, outputs):
                raise ValueError("every lane must have the mix's width and outputs")
            self.members.push_back(<PyObject*>lane)
        self.lanes = dict(lanes)
        self.count = len(lanes)
        self.prior = np.reshape(prior, self.count) / np.sum(prior)
        self.complexity = -log(min(self.prior))
        self.advice = np.zeros((self.count, outputs))
        self.losses, self.lags, self.shares = np.zeros((3, self.count))
        self.reweigh()

    @property
    def weights(self):
        return np.array(self.shares)

    cdef void reweigh(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double total = 0
        for lane in range(self.count):
            self.shares[lane] = self.prior[lane]
            if self.lags[lane] > 0:
                self.shares[lane] *= exp(-self.complexity * (self.lags[lane] / self.gap))
            total += self.shares[lane]
        for lane in range(self.count):
            self.shares[lane] /= total
        self.potential = -log(total) * self.gap / self.complexity if self.gap > 0 else 0

    cdef void charge(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double paid = 0, least = INFINITY, before = self.potential
        for lane in range(self.count):
            # Only differences matter, and equal losses must leave no rounding error in the gap.
            paid += self.shares[lane] * (self.losses[lane] - self.losses[0])
            self.lags[lane] += self.losses[lane] - self.losses[0]
            least = min(least, self.lags[lane])
        for lane in range(self.count):
            self.lags[lane] -= least
        if self.gap > 0:
            self.reweigh()
        self.gap += max(0.0, paid - least - (self.potential - before))
        self.reweigh()
        self.rounds += 1

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        cdef Py_ssize_t lane
        for lane in range(self.resting, self.count):
            rows = (<Lane>self.members[lane]).prepare(X, rows)
        return rows

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t lane, output
        for lane in range(self.resting, self.count):
            (<Lane>self.members[lane]).distribution(x, &self.advice[lane, 0])
        for output in range(self.outputs):
            if self.resting:
                self.advice[0, output] = self.advice[1, output]
            out[output] = 0
            for lane in range(self.count):
                out[output] += self.shares[lane] * self.advice[lane, output]
        return 0

    cdef int teach(self, const double* x, const Feedback* feedback) except -1 nogil:
        # Users' models come last in the list and may raise, so they learn first.
        cdef Py_ssize_t lane
        for lane in range(self.count - 1, self.resting - 1, -1):
            (<Lane>self.members[lane]).update(x, feedback)
        return 0

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        for lane in self.lanes.values():
            lane.grow(width, outputs)
        self.advice = np.zeros((self.count, outputs))
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        found = []
        for (name, lane), weight in zip(self.lanes.items(), self.weights.tolist()):
            parts = lane.leaders(1 if name else count, columns, classes)
            if not name:
                found += [(weight * share, words) for share, words in parts]
            elif parts and parts[0][1] != name:
                found.append((weight, f"{name}: {parts[0][1]}"))
            else:
                found.append((weight, name))
        return sorted(found, key=lambda pair: -pair[0])[:count]

    def state(self):
        return {
            "lanes": [lane.state() for lane in self.lanes.values()],
            "rounds": self.rounds,
            "gap": np.array(self.gap),
            "lags": np.array(self.lags),
        }

    def restore(self, state):
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, 2**62)
        self.gap = saved_between(state, "gap", 0, 1e300)
        self.lags = saved_between(state, "lags", 0, 1e300, self.count)
        if min(self.lags) > 0 or len(state["lanes"]) != self.count:
            raise ValueError("the saved lanes do not fit the learner")
        for lane, saved in zip(self.lanes.values(), state["lanes"]):
            lane.restore(saved)
        self.reweigh()


cdef class BanditMixer(Mixer):
    """A mix under bandit feedback, on loss estimates with implicit exploration (Neu, 2015).

    A pool's lane learns from the mix's draws, which can starve it. So it is charged its mix loss,
    the quantity that its own proof bounds whoever draws. That flatters it by a term in its rate,
    enough to outweigh a lane that is only a little better, so it also pays a toll of that order.
    """

    cdef vector[bint] pooled

    def __init__(self, width, outputs, lanes, prior):
        super().__init__(width, outputs, lanes, prior)
        self.pooled = [isinstance(lane, PoolLane) for lane in lanes.values()]

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t lane
        cdef double estimate, chance, rate
        cdef double exploration = 0.5 / sqrt(self.outputs * (self.rounds + 1.0))
        for lane in range(self.count):
            chance = self.advice[lane, feedback.action]
            rate = (<PoolLane>self.members[lane]).pool.eta if self.pooled[lane] else 0
            estimate = feedback.cost / (feedback.probability + max(exploration, rate / 2))
            if rate > 1e-100:
                self.losses[lane] = -log1p(chance * expm1(-rate * estimate)) / rate
                self.losses[lane] += min(TOLL * self.outputs * rate, 1.0)
            else:
                self.losses[lane] = chance * estimate
        self.teach(x, feedback)
        self.charge()
        return 0
