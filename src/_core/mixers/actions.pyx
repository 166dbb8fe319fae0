"""Mixes of lanes under bandit feedback."""

from libc.math cimport expm1, log1p, sqrt
from libcpp.vector cimport vector

from stochad._core.base.lane cimport Feedback, PoolLane
from stochad._core.mixers.mixer cimport Mixer

import numpy as np

from stochad._base.saved import saved_between

cdef double PENALTY = 3  # a pool's in a round, for each action and unit of its rate,
cdef double MOST_SURCHARGE = 5  # and up to this many times that where the costs vary little
cdef double COST_MEMORY = 1000  # rounds


cdef class TriesMixer(Mixer):
    """What both kinds share: they keep the recent mean and variance of the costs."""

    cdef double usual_cost, cost_variance

    cdef double implicit_exploration(self) noexcept nogil:
        # Added to the probability in an estimate of loss (Neu, 2015).
        return 0.5 / sqrt(self.outputs * (self.rounds + 1.0))

    cdef void note_cost(self, double cost) noexcept nogil:
        cdef double memory = min(self.rounds + 1.0, COST_MEMORY)
        self.usual_cost += (cost - self.usual_cost) / memory
        self.cost_variance += ((cost - self.usual_cost) ** 2 - self.cost_variance) / memory

    def own_state(self):
        return super().own_state() | {"costs": np.array([self.usual_cost, self.cost_variance])}

    def restore(self, state):
        super().restore(state)
        self.usual_cost, self.cost_variance = saved_between(state, "costs", 0, 1, 2)


cdef class BanditMixer(TriesMixer):
    """A mix on loss estimates with implicit exploration.

    A pool's lane learns from the mix's draws, which can starve it. So it is charged its mix loss,
    the quantity that its own proof bounds whoever draws. That flatters it by a term in its rate,
    enough to outweigh a lane that is only a little better, so it also pays a penalty of that order.
    The flattery grows with the mean cost and real differences with the costs' spread, so the
    penalty follows their ratio.
    """

    cdef vector[bint] pooled

    def __init__(self, width, outputs, lanes, prior):
        super().__init__(width, outputs, lanes, prior)
        self.pooled = [isinstance(lane, PoolLane) for lane in lanes.values()]

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t lane
        cdef double estimate, chance, rate, exploration = self.implicit_exploration()
        cdef double surcharge = self.usual_cost / sqrt(max(self.cost_variance, 1e-300))
        cdef double penalty = PENALTY * min(max(surcharge, 1.0), MOST_SURCHARGE)
        for lane in range(self.count):
            chance = self.advice[lane, feedback.action]
            rate = (<PoolLane>self.members[lane]).pool.eta if self.pooled[lane] else 0
            estimate = feedback.cost / (feedback.probability + max(exploration, rate / 2))
            if rate > 1e-100:
                self.losses[lane] = -log1p(chance * expm1(-rate * estimate)) / rate
                self.losses[lane] += min(penalty * self.outputs * rate, 1.0)
            else:
                self.losses[lane] = chance * estimate
        self.update_lanes(x, feedback)
        self.note_cost(feedback.cost)
        self.charge()
        return 0


cdef class CentredMixer(TriesMixer):
    """A mix on losses counted from the recent mean cost.

    So it tells lanes apart at any scale of loss, which `BanditMixer` cannot. It has no proof.
    """

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t lane
        self.note_cost(feedback.cost)
        cdef double surprise = feedback.cost - self.usual_cost
        cdef double estimate = surprise / (feedback.probability + self.implicit_exploration())
        for lane in range(self.count):
            self.losses[lane] = self.advice[lane, feedback.action] * estimate
        self.update_lanes(x, feedback)
        self.charge()
        return 0
