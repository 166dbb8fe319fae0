"""The mix under full information, and its forecast of the label."""

from libc.math cimport log
from libc.string cimport memcpy

from stochad._core.lane cimport Feedback, Lane
from stochad._core.mixer cimport Mixer

import numpy as np

from stochad._checks import whole_number
from stochad._saved import saved_between

cdef double FORECAST_SHARE = 1e-7  # lets a forecaster that fell behind come back
cdef double FORECAST_FLOOR = 1e-12
cdef Py_ssize_t SHORTEST_REST = 8
cdef Py_ssize_t WAKING_SPELL = 32


cdef class ClassMixer(Mixer):
    """A mix under full information.

    Its forecast has weights of its own, by log loss. A lane may give a class no chance at all, so
    each lane's forecast is first diluted with the class frequencies, as far as its record asks.

    If `may_rest`, the first lane is skipped while it is too far behind to matter. It is charged
    nothing for those rounds, which no hypothesis can beat, so its guarantee holds for the mix.
    """

    cdef double[:, ::1] forecasts
    cdef double[::1] trust     # the weights of the forecasts, which sum to 1
    cdef double[::1] dilution
    cdef double[::1] seen      # a count for each class
    cdef double labels         # the sum of `seen`
    cdef bint may_rest
    cdef Py_ssize_t spell      # the rounds until `resting` is next decided

    def __init__(self, width, outputs, lanes, prior, bint may_rest):
        super().__init__(width, outputs, lanes, prior)
        self.may_rest = may_rest and self.count > 1 and self.prior[0] == min(self.prior)
        self.spell = WAKING_SPELL
        self.forecasts = np.zeros((self.count, outputs))
        self.trust = np.array(self.prior)
        self.dilution = np.full(self.count, 0.1)
        self.seen = np.zeros(outputs)

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        return Mixer.prepare(self, X, min(rows, self.spell) if self.may_rest else rows)

    cdef void plan_spell(self) noexcept nogil:
        # A round takes at most 1 from the lag and adds at most 1 to the gap, so all through a rest
        # the lane's weight stays under 1 / t^2. Others play that weight, at a total cost under 1.
        cdef double margin = 2 * log(2.0 * self.rounds + 2) / self.complexity
        cdef double safe = (self.lags[0] - margin * self.gap) / (margin + 1)
        self.resting = safe >= SHORTEST_REST
        self.spell = <Py_ssize_t>min(safe, <double>self.rounds) if self.resting else WAKING_SPELL

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t lane
        Mixer.distribution(self, x, out)
        for lane in range(self.count):
            memcpy(&self.forecasts[lane, 0], &self.advice[lane, 0], self.outputs * sizeof(double))
            if lane >= self.resting:
                (<Lane>self.members[lane]).forecast(&self.forecasts[lane, 0])
        return 0

    cdef inline double frequency(self, Py_ssize_t label) noexcept nogil:
        return (self.seen[label] + 0.5) / (self.labels + 0.5 * self.outputs)

    cdef int forecast(self, double* out) except -1 nogil:
        cdef Py_ssize_t lane, label
        cdef double chance, frequency
        for label in range(self.outputs):
            chance, frequency = 0, self.frequency(label)
            for lane in range(self.count):
                chance += self.trust[lane] * (
                    (1 - self.dilution[lane]) * self.forecasts[lane, label]
                    + self.dilution[lane] * frequency
                )
            out[label] = (chance + FORECAST_FLOOR) / (1 + FORECAST_FLOOR * self.outputs)
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t lane, output, label = feedback.label
        for lane in range(self.count):
            self.losses[lane] = 0
            for output in range(self.outputs if lane >= self.resting else 0):
                self.losses[lane] += self.advice[lane, output] * feedback.loss[output]
        self.teach(x, feedback)
        self.charge()
        if label < 0:
            label = 0
            for output in range(self.outputs):
                if feedback.loss[output] < feedback.loss[label]:
                    label = output
        self.score_forecasts(label)
        if self.may_rest:
            self.spell -= 1
            if self.spell == 0:
                self.plan_spell()
        return 0

    cdef void score_forecasts(self, Py_ssize_t label) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double fallback, chance, total = 0
        cdef double frequency = self.frequency(label), step = max(4 / (self.labels + 16), 1e-3)
        for lane in range(self.count):
            fallback = max(self.dilution[lane], FORECAST_FLOOR) * frequency
            chance = (1 - self.dilution[lane]) * self.forecasts[lane, label] + fallback
            self.dilution[lane] += step * (fallback / chance - self.dilution[lane])  # online EM
            self.trust[lane] *= chance
            total += self.trust[lane]
        for lane in range(self.count):
            self.trust[lane] /= total
            self.trust[lane] += FORECAST_SHARE * (self.prior[lane] - self.trust[lane])
        self.seen[label] += 1
        self.labels += 1

    def grow(self, width, outputs):
        super().grow(width, outputs)
        self.forecasts = np.zeros((self.count, outputs))
        self.seen = np.append(self.seen, np.zeros(outputs - len(self.seen)))

    def state(self):
        return super().state() | {
            "trust": np.array(self.trust),
            "dilution": np.array(self.dilution),
            "seen": np.array(self.seen),
            "resting": self.resting,
            "spell": self.spell,
        }

    def restore(self, state):
        super().restore(state)
        self.trust = saved_between(state, "trust", 1e-100, 1, self.count)
        self.dilution = saved_between(state, "dilution", 0, 1, self.count)
        self.seen = saved_between(state, "seen", 0, 2**62, self.outputs)
        self.labels = np.sum(self.seen)
        self.resting = self.may_rest and state["resting"] is True
        self.spell = whole_number("the saved spell", state["spell"], 1, 2**62)
